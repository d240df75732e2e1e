replicas: 1
image: nginx:1.27.3
podAnnotations: {}
# Environment variables, as a map from name to value.
env: {}
# The ConfigMap's data. A change rolls the pods.
config: {}
resources:
  requests: {cpu: 10m, memory: 32Mi}
