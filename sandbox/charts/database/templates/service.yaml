apiVersion: v1
kind: Service
metadata:
  {{- include "database.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "database.selector" . | nindent 4 }}
  clusterIP: None
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
