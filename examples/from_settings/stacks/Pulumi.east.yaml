config:
  kubernetes:context: east
  playground:extends: [stacks/shared.yaml]
