kinds:
  ArgoCD: v1beta1
  Application: v1alpha1
  AppProject: v1alpha1
