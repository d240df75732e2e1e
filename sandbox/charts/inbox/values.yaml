replicas: 1
image: axllent/mailpit:v1.21.8
podAnnotations: {}
resources:
  requests: {cpu: 10m, memory: 32Mi}
