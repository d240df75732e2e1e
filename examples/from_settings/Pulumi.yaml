name: my-platform
description: A platform from stack settings
runtime: python
stackConfigDir: stacks
