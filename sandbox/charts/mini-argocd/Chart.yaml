apiVersion: v2
name: mini-argocd
description: The least that Argo CD needs to run in the sandbox. Not for real clusters.
version: 1.0.0
