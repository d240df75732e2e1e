apiVersion: v1
kind: Service
metadata:
  {{- include "inbox.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "inbox.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8025, targetPort: http}
    - {name: smtp, port: 1025, targetPort: smtp}
