"""Typed settings, and every message about bad input."""
