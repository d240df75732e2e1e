# Argo CD, with one Application for each tool. Certificates are self-signed, and MailHog catches all mail.
config:
  playground:owner: argocd
  playground:domain: staging.example.com
  playground:argocd:
    install: helm
  playground:tools:
    ingress: true
    cert-manager: true
    monitoring: true
    mailhog: true
    vault: true
    external-secrets: true
    scm-manager: true
    registry: true
    jenkins: true
