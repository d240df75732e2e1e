apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  json: {{ toJson .Values | quote }}
  go: {{ printf "%#v" .Values.AsMap | quote }}
