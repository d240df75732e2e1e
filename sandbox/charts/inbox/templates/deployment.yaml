apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "inbox.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "inbox.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "inbox.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- range $key, $value := . }}
        {{ $key | quote }}: {{ $value | quote }}
        {{- end }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      containers:
        - name: inbox
          image: {{ .Values.image | quote }}
          ports:
            - {name: http, containerPort: 8025}
            - {name: smtp, containerPort: 1025}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
