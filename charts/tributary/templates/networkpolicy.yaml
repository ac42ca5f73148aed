{{- if (.Values.networkPolicy).enabled }}
{{- $scrapers := .Values.networkPolicy.metricsFrom }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tributary.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tributary.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with $scrapers }}
  ingress:
    - ports: [{port: status}]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
{{- range .Values.networkPolicy.namespaces | default (list (.Values.watchNamespace | default .Release.Namespace)) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-pods
  namespace: {{ . | quote }}
  labels: {{- include "tributary.labels" $ | nindent 4 }}
spec:
  podSelector: {{- include "tributary.pods" $ | nindent 4 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: status}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels: {{- include "tributary.selector" $ | nindent 14 }}
        {{- with $scrapers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
