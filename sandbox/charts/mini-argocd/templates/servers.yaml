{{- range $component, $port := dict "server" 8080 "repo-server" 8081 }}
{{- $self := list $ (print "argocd-" $component) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "mini-argocd.metadata" $self | nindent 2 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  selector:
    matchLabels:
      {{- include "mini-argocd.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "mini-argocd.labels" $self | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
    spec:
      containers:
        - name: {{ $component }}
          image: {{ $.Values.image | quote }}
          args: [argocd-{{ $component }}]
          {{- if eq $component "repo-server" }}
          env:
            - name: ARGOCD_REPO_SERVER_PARALLELISM_LIMIT
              valueFrom:
                configMapKeyRef: {name: argocd-cmd-params-cm, key: reposerver.parallelism.limit, optional: true}
          {{- end }}
          ports:
            - {name: {{ $component }}, containerPort: {{ $port }}}
          resources:
            {{- toYaml $.Values.resources | nindent 12 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "mini-argocd.metadata" (list . "argocd-server") | nindent 2 }}
    app.kubernetes.io/component: server
spec:
  type: {{ .Values.server.service.type }}
  selector:
    {{- include "mini-argocd.selector" (list . "argocd-server") | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: 8080}
    - name: https
      port: 443
      targetPort: 8080
      {{- if eq .Values.server.service.type "NodePort" }}
      nodePort: {{ .Values.server.service.nodePortHttps }}
      {{- end }}
