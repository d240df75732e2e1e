{{- range $name, $application := .Values.applications }}
{{- if $application }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ $name | quote }}
  {{- with $application.namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  {{- range $field, $entries := dict "annotations" $application.additionalAnnotations "labels" $application.additionalLabels }}
  {{- with $entries }}
  {{ $field }}:
    {{- range $key, $value := . }}
    {{ $key | quote }}: {{ $value | quote }}
    {{- end }}
  {{- end }}
  {{- end }}
  {{- with $application.finalizers }}
  finalizers: {{ toJson . }}
  {{- end }}
spec:
  {{- /* Empty fields are left out, as argocd-apps does. */}}
  {{- range $field := list "project" "source" "sources" "sourceHydrator" "destination" "syncPolicy" "revisionHistoryLimit" "ignoreDifferences" "info" }}
  {{- with get $application $field }}
  {{ $field }}: {{ toJson . }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
