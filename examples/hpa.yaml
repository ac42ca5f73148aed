# Scales the writer `web` by its workers' CPU. Needs a metrics server, and a CPU request in the writer's spec.pod.
# Leave `replicas` out of the writer's manifest. More replicas than partitions would be idle.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: tributary.dev/v1alpha1, kind: StreamWriter, name: web}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  # Each change restarts all of the writer's workers.
  behavior:
    scaleUp: {stabilizationWindowSeconds: 120}
    scaleDown: {stabilizationWindowSeconds: 900}
