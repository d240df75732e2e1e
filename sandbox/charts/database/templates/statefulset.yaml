apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "database.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: {{ .Release.Name | quote }}
  selector:
    matchLabels:
      {{- include "database.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "database.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- range $key, $value := . }}
        {{ $key | quote }}: {{ $value | quote }}
        {{- end }}
      {{- end }}
    spec:
      containers:
        - name: database
          image: {{ .Values.image | quote }}
          env:
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ .Release.Name | quote }}
                  key: password
          ports:
            - {name: postgres, containerPort: 5432}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
  volumeClaimTemplates:
    {{- /* The API server adds apiVersion and kind. Without them here, server-side apply in Argo CD stays OutOfSync. */}}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: {{ .Values.storage }}
