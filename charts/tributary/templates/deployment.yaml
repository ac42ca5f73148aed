apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tributary.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "tributary.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tributary.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "tributary.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tributary.selector" . | nindent 14 }}
      containers:
        - name: operator
          image: {{ include "tributary.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --image={{ include "tributary.image" . }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            - --election-lease={{ include "tributary.name" . }}
            {{- with .Values.watchNamespace }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- with .Values.upgradeWave }}
            - --upgrade-wave={{ int . }}
            {{- end }}
            {{- if .Values.holdLedgerUpgrades }}
            - --hold-ledger-upgrades
            {{- end }}
            {{- range .Values.allowedServiceAccounts }}
            - {{ printf "--allow-service-account=%s" . | quote }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: status, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: status}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: status}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with index $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tributary.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tributary.selector" . | nindent 6 }}
{{- end }}
