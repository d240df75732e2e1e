{{- /* Each template takes a list of the root context and a name. */}}

{{- define "mini-argocd.selector" -}}
app.kubernetes.io/name: {{ index . 1 }}
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
{{- end }}

{{- define "mini-argocd.labels" -}}
{{ include "mini-argocd.selector" . }}
app.kubernetes.io/part-of: argocd
app.kubernetes.io/managed-by: {{ (index . 0).Release.Service }}
{{- end }}

{{- define "mini-argocd.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (index . 0).Release.Namespace | quote }}
labels:
  {{- include "mini-argocd.labels" . | nindent 2 }}
{{- end }}
