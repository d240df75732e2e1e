apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "web.metadata" . | nindent 2 }}
{{- with .Values.config }}
data:
  {{- range $key, $value := . }}
  {{ $key | quote }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
{{- end }}
