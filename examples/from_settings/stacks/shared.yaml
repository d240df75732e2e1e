# What every cluster gets. Each stack names this file under playground:extends.
config:
  playground:owner: argocd
  playground:argocd:
    install: helm
  playground:tools:
    mailhog: true
