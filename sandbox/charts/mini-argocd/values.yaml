# The paths under `configs`, `controller` and `crds` mean the same as in the argo-cd chart.
configs:
  cm: {}
  params: {}
  secret:
    createSecret: true
controller:
  replicas: 1
  env: []
crds:
  keep: true

image: quay.io/argoproj/argocd:v3.4.3
resources:
  requests: {cpu: 50m, memory: 128Mi}
