# The whole platform under one root Application. Put your own domain, mail server and address in place of example.com.
config:
  playground:owner: app-of-apps
  playground:domain: platform.example.com
  playground:argocd:
    install: helm
  playground:root:
    name: platform
  playground:smtp:
    host: smtp.example.com
    sender: platform@example.com
    # For a login, add `username`, and run:
    # pulumi config set --secret --path playground:secrets.smtp.password
  playground:tools:
    ingress:
      values:
        deployment:
          replicas: 2
    cert-manager:
      acme:
        email: platform@example.com
    monitoring:
      values:
        prometheus:
          prometheusSpec:
            retention: 30d
            storageSpec:
              volumeClaimTemplate:
                spec:
                  accessModes: [ReadWriteOnce]
                  resources:
                    requests:
                      storage: 50Gi
    vault: true # initialise and unseal it after the first `up`
    external-secrets: true
    scm-manager: true
    registry: true
    jenkins: true
    flux: true
