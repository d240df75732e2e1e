# The sandbox's own small charts. After `make sandbox`, set playground:chartMirror to $SANDBOX_CHARTS_URL.
config:
  playground:owner: helm
  playground:argocd:
    chart: {name: mini-argocd, version: 1.0.0}
  playground:root:
    source: {repoURL: https://charts.example.test, chart: mini-root, targetRevision: 1.0.0}
  playground:tools:
    database:
      chart: {name: database, version: 1.0.0}
    shop:
      chart: {name: web, version: 1.0.0}
      values: {replicas: 2}
      dependsOn: [database]
    inbox:
      chart: {name: inbox, version: 1.0.0}
      namespace: monitoring
