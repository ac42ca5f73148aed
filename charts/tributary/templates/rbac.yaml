apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "tributary.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tributary.name" . }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
rules:
  - apiGroups: [tributary.dev]
    resources: [huditables, streamwriters]
    verbs: [list, watch]
  - apiGroups: [tributary.dev]
    resources: [huditables/status, streamwriters/status]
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
    verbs: [get, list, watch, create, patch]
  # With neither `bind` nor `escalate`, it can grant only what it holds.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch]
  # It needs `update` for its election, and to grant it to each table's pods.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch, update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "tributary.name" . }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "tributary.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "tributary.name" . }}
    namespace: {{ .Release.Namespace }}
