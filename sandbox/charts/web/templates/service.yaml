apiVersion: v1
kind: Service
metadata:
  {{- include "web.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "web.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
