apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tributary.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "tributary.labels" . | nindent 4 }}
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
      containers:
        - name: operator
          image: {{ include "tributary.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - operator
            - --image={{ include "tributary.image" . }}
            - --image-pull-policy={{ .Values.image.pullPolicy }}
            - --election-lease={{ include "tributary.name" . }}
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
