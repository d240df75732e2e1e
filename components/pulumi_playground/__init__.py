"""Argo CD and a platform's tools on Kubernetes."""
