{{- if (.Values.podMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "tributary.metadata" . | nindent 2 }}
    {{- with .Values.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "tributary.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: status, interval: {{ .Values.podMonitor.interval | default "30s" }}}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}-pods
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  namespaceSelector: {{ with .Values.watchNamespace }}{matchNames: [{{ . | quote }}]}{{ else }}{any: true}{{ end }}
  selector: {{- include "tributary.pods" . | nindent 4 }}
  podMetricsEndpoints:
    - port: status
      interval: {{ .Values.podMonitor.interval | default "30s" }}
      # A set's pod has neither label, and names the table and the writer in each of its metrics instead.
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_label_tributary_dev_table], targetLabel: table}
        - {sourceLabels: [__meta_kubernetes_pod_label_tributary_dev_writer], targetLabel: writer}
{{- end }}
{{- if (.Values.alerts).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "tributary.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "LAG_SECONDS" (.Values.alerts.lagSeconds | default 900 | int | toString) | nindent 2 }}
{{- end }}
{{- if (.Values.dashboard).enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  tributary.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
