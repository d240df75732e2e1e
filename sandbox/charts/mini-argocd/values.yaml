# The paths under `configs`, `controller`, `server` and `crds` mean the same as in the argo-cd chart.
configs:
  cm: {}
  params: {}
  rbac: {}
  secret:
    createSecret: true
  tls:
    certificates: {}
  ssh:
    extraHosts: ""
server:
  service:
    type: ClusterIP
    nodePortHttps: 30443
controller:
  replicas: 1
  env: []
crds:
  keep: true

image: quay.io/argoproj/argocd:v3.4.3
resources:
  requests: {cpu: 50m, memory: 128Mi}
