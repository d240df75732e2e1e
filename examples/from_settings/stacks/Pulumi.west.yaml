config:
  kubernetes:context: west
  playground:extends: [stacks/shared.yaml]
  playground:owner: helm
