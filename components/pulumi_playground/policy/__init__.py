"""A policy pack that sees inside Helm releases and Argo CD Applications, of this program or any other."""

from pulumi_playground.policy.pack import policies, serve

__all__ = ["policies", "serve"]
