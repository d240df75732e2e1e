{{- range $kind := list "Application" "ApplicationSet" "AppProject" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.argoproj.io
  labels:
    app.kubernetes.io/name: {{ lower $kind }}s.argoproj.io
    app.kubernetes.io/part-of: argocd
  {{- if $.Values.crds.keep }}
  annotations:
    helm.sh/resource-policy: keep
  {{- end }}
spec:
  group: argoproj.io
  scope: Namespaced
  names:
    kind: {{ $kind }}
    plural: {{ lower $kind }}s
    singular: {{ lower $kind }}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
      {{- if eq $kind "Application" }}
      additionalPrinterColumns:
        - {name: Sync, type: string, jsonPath: .status.sync.status}
        - {name: Health, type: string, jsonPath: .status.health.status}
      {{- end }}
{{- end }}
