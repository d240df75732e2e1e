"""Observe the cluster, decide what to do, act."""
