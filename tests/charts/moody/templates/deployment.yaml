apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations:
        helm: {{ .Capabilities.HelmVersion.Version | quote }}
        revision: {{ .Release.Revision | quote }}
        {{- if .Release.IsUpgrade }}
        upgraded: "true"
        {{- end }}
    spec:
      containers:
        - {name: main, image: example.test/moody:1}
{{- if and .Values.migration .Release.IsUpgrade }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-migration
{{- end }}
