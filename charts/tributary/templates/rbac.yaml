{{- $role := empty .Values.watchNamespace | ternary "ClusterRole" "Role" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "tributary.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ include "tributary.name" . }}
  {{- with .Values.watchNamespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
rules:
  - apiGroups: [tributary.dev]
    resources: [tablesets]
    verbs: [list, watch]
  # It makes and removes the tables and writers of each TableSet.
  - apiGroups: [tributary.dev]
    resources: [huditables, streamwriters]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [tributary.dev]
    resources: [huditables/status, streamwriters/status, tablesets/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch, create, patch, delete]
  # With neither `bind` nor `escalate`, it can grant only what it holds.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  # It needs `update` to grant it to each table's pods.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ include "tributary.name" . }}
  {{- with .Values.watchNamespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role }}
  name: {{ include "tributary.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "tributary.name" . }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "tributary.name" . }}]
    verbs: [get, watch, update]
  # A right to create cannot name its object.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-election
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-election}
subjects:
  - kind: ServiceAccount
    name: {{ include "tributary.name" . }}
    namespace: {{ .Release.Namespace | quote }}
