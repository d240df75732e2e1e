"""Argo CD itself: one module per way of having it."""
