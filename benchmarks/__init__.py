"""`make bench`: the product beside its baselines. docs/performance.md has the method."""
