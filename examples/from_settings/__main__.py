"""A platform from the `playground:` keys of the stack, in a project of any name."""

import pulumi

from pulumi_playground import Playground, load_settings

platform = Playground("platform", load_settings())

pulumi.export("tools", platform.tools)
pulumi.export("credentials", platform.credentials)
