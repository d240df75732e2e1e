apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "web.metadata" . | nindent 2 }}
