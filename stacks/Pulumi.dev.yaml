# A local cluster: a few tools as plain Helm releases, and no Argo CD.
# Reach them with `kubectl -n ingress port-forward service/ingress-traefik 8080:80`,
# then at http://vault.localhost:8080 and http://mailhog.localhost:8080.
config:
  playground:owner: helm
  playground:domain: localhost
  playground:tools:
    ingress:
      serviceType: ClusterIP # needs no load balancer
    mailhog: true
    vault:
      mode: dev # unsealed and in memory
    external-secrets: true
