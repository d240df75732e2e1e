apiVersion: v2
name: mini-operator
description: The CRDs that argocd-operator brings, with no schema, and a pod. A test plays the operator's part.
version: 1.0.0
