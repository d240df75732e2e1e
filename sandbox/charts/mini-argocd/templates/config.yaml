{{- $configMaps := dict
  "argocd-cm" .Values.configs.cm
  "argocd-cmd-params-cm" .Values.configs.params
  "argocd-rbac-cm" .Values.configs.rbac
  "argocd-tls-certs-cm" .Values.configs.tls.certificates
  "argocd-ssh-known-hosts-cm" (dict "ssh_known_hosts" .Values.configs.ssh.extraHosts)
-}}
{{- range $name, $data := $configMaps }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "mini-argocd.metadata" (list $ $name) | nindent 2 }}
{{- with omit $data "create" "annotations" }}
data:
  {{- range $key, $value := . }}
  {{ $key | quote }}: {{ ternary $value (toYaml $value) (kindIs "string" $value) | quote }}
  {{- end }}
{{- end }}
{{- end }}
{{- if .Values.configs.secret.createSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "mini-argocd.metadata" (list . "argocd-secret") | nindent 2 }}
type: Opaque
{{- end }}
