replicas: 1
image: postgres:17.2
podAnnotations: {}
password: example
storage: 1Gi
resources:
  requests: {cpu: 50m, memory: 128Mi}
