# One image runs the operator, the keepers and the workers.
image:
  repository: localhost/tributary
  tag: dev
  pullPolicy: IfNotPresent

# Service accounts that a resource may name in spec.pod.serviceAccountName, for workload identity.
# Whoever may create a HudiTable in a namespace can act as that namespace's account of such a name.
allowedServiceAccounts: []

# The rest is the operator's own pod. Keepers and workers take theirs from spec.pod.
# One replica is elected; any others stand by.
replicas: 1
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}
imagePullSecrets: []
nodeSelector: {}
tolerations: []
affinity: {}
