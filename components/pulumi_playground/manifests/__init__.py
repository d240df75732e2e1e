"""Pure functions over values, Kubernetes objects and Application specs."""
