apiVersion: v1
kind: Secret
metadata:
  {{- include "database.metadata" . | nindent 2 }}
type: Opaque
data:
  password: {{ toString .Values.password | b64enc | quote }}
