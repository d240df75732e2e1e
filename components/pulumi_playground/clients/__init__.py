"""The only code that talks to Kubernetes, helm and git."""
