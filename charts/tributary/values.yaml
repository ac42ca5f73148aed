# One image runs the operator, the keepers and the workers.
image:
  repository: localhost/tributary
  tag: dev
  pullPolicy: IfNotPresent

# Service accounts that a resource may name in spec.pod.serviceAccountName, for workload identity.
# Whoever may create a HudiTable in a namespace can act as that namespace's account of such a name.
allowedServiceAccounts: []

# The only namespace whose resources this release serves. Empty, it serves all, and must be the only release.
watchNamespace: ""

# How many keepers and workers are restarted at once when the image changes.
upgradeWave: 10

# Leaves every table's ledger in the format that it has, so that `helm rollback` stays possible for all of them.
# Otherwise each ledger is upgraded as soon as its own table's pods run the new release well.
holdLedgerUpgrades: false

# Admits only the operator, and metricsFrom, to the pods' port. Outgoing traffic is not restricted.
networkPolicy:
  enabled: false
  # Where keepers and workers run. Default: watchNamespace, or else the release's.
  namespaces: []
  # NetworkPolicy peers, such as [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}].
  metricsFrom: []

# These two need the Prometheus operator's CRDs. The labels are those that your Prometheus selects.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  lagSeconds: 900
  labels: {}

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# The rest is the operator's own pod. Keepers and workers take theirs from spec.pod.
# One replica is elected; any others stand by.
replicas: 2
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
imagePullSecrets: []
nodeSelector: {}
tolerations: []
affinity: {}
