{{- define "tributary.name" -}}
{{ .Release.Name }}-operator
{{- end }}

{{- define "tributary.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | toString }}
{{- end }}

{{- define "tributary.selector" -}}
app.kubernetes.io/name: tributary
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "tributary.labels" -}}
{{ include "tributary.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Ends with the labels, so that more may follow. */}}
{{- define "tributary.metadata" -}}
name: {{ include "tributary.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "tributary.labels" . | nindent 2 }}
{{- end }}

{{/* Selects keepers, workers, and the pods that the tables of a set share. */}}
{{- define "tributary.pods" -}}
matchLabels: {app.kubernetes.io/managed-by: tributary}
matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [keeper, worker, set]}]
{{- end }}
