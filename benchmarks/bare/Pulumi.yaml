name: playground
runtime: python
stackConfigDir: stacks
