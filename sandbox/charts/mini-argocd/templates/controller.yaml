{{- $self := list . "argocd-application-controller" -}}
{{- $settings := dict
  "ARGOCD_RECONCILIATION_TIMEOUT" "timeout.reconciliation"
  "ARGOCD_RECONCILIATION_JITTER" "timeout.reconciliation.jitter"
-}}
{{- $params := dict
  "ARGOCD_APPLICATION_CONTROLLER_STATUS_PROCESSORS" "controller.status.processors"
  "ARGOCD_APPLICATION_CONTROLLER_OPERATION_PROCESSORS" "controller.operation.processors"
  "ARGOCD_APPLICATION_CONTROLLER_KUBECTL_PARALLELISM_LIMIT" "controller.kubectl.parallelism.limit"
  "ARGOCD_APPLICATION_CONTROLLER_SELF_HEAL_TIMEOUT_SECONDS" "controller.self.heal.timeout.seconds"
  "ARGOCD_APPLICATION_CONTROLLER_SERVER_SIDE_DIFF" "controller.diff.server.side"
  "ARGOCD_APPLICATION_CONTROLLER_PERSIST_RESOURCE_HEALTH" "controller.resource.health.persist"
  "ARGOCD_APPLICATION_CONTROLLER_LOGLEVEL" "controller.log.level"
  "ARGOCD_APPLICATION_NAMESPACES" "application.namespaces"
-}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "mini-argocd.metadata" $self | nindent 2 }}
    app.kubernetes.io/component: application-controller
spec:
  replicas: {{ .Values.controller.replicas }}
  serviceName: argocd-application-controller
  selector:
    matchLabels:
      {{- include "mini-argocd.selector" $self | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "mini-argocd.labels" $self | nindent 8 }}
        app.kubernetes.io/component: application-controller
      annotations:
        checksum/configs: {{ toJson (list .Values.configs.cm .Values.configs.params) | sha256sum | quote }}
    spec:
      serviceAccountName: argocd-application-controller
      containers:
        - name: application-controller
          image: {{ .Values.image | quote }}
          args: [argocd-application-controller]
          env:
            {{- range $configMap, $keys := dict "argocd-cm" $settings "argocd-cmd-params-cm" $params }}
            {{- range $variable, $key := $keys }}
            - name: {{ $variable }}
              valueFrom:
                configMapKeyRef: {name: {{ $configMap }}, key: {{ $key }}, optional: true}
            {{- end }}
            {{- end }}
            {{- with .Values.controller.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
