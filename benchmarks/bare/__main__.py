"""The baseline for previews: the same charts as plain Releases."""

import pulumi
from pulumi_kubernetes.helm.v3 import Release

config = pulumi.Config()
for name, tool in config.require_object("tools").items():
    Release(
        name,
        name=name,
        namespace=name,
        create_namespace=True,
        chart=tool["chart"]["name"],
        version=tool["chart"]["version"],
        repository_opts={"repo": config.require("chartMirror")},
        values=tool["values"],
    )
