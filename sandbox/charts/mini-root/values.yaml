# A map from an Application's name to its fields, shaped as in the argocd-apps chart: namespace, additionalAnnotations,
# additionalLabels, finalizers, and the fields of the spec.
applications: {}
