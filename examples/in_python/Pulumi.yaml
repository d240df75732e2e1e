name: my-cluster
description: Components composed in Python, on a cluster that the same program provides
runtime: python
stackConfigDir: stacks
