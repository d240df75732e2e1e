apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: 1
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: main
          image: example.test/hoarder:1
          resources:
            requests: {cpu: 0.5, memory: 1024Mi}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}
webhooks:
  - name: hoarder.example.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      caBundle: ""
      service: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
