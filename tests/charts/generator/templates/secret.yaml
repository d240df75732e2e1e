{{- $certificate := genSelfSignedCertWithKey "generator" nil nil 30 (genPrivateKey "ecdsa") }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ .Values.password | default (randAlphaNum 16) | b64enc }}
  tls.crt: {{ $certificate.Cert | b64enc }}
  tls.key: {{ $certificate.Key | b64enc }}
  remembered: {{ dig "data" "remembered" (randAlphaNum 16 | b64enc) $existing }}
stringData:
  token: {{ randAlphaNum 16 | quote }}
  server.conf: |
    port = {{ .Values.port }}
    cookie = {{ randAlphaNum 16 }}
