apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "inbox.metadata" . | nindent 2 }}
