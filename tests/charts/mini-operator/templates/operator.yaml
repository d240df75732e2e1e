{{- range $kind, $version := .Values.kinds }}
{{- if $version }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.argoproj.io
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: {{ $kind }}, plural: {{ lower $kind }}s}
  versions:
    - name: {{ $version }}
      served: true
      storage: true
      {{- if eq $kind "ArgoCD" }}
      subresources: {status: {}}
      {{- end }}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - {name: operator, image: "images.example.test/operator:1.0.0"}
