# Scales the writer `web` by its lag, which KEDA reads from the offsets that are mirrored to status.groupId.
# Leave `replicas` out of the writer's manifest.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: tributary.dev/v1alpha1, kind: StreamWriter, name: web}
  minReplicaCount: 1
  maxReplicaCount: 4
  # Each change restarts all of the writer's workers.
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp: {stabilizationWindowSeconds: 120}
        scaleDown: {stabilizationWindowSeconds: 900}
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka:9092
        consumerGroup: tributary.default.trips.web
        topic: trips-web
        offsetResetPolicy: earliest
        # Offsets move only at a commit, so this must exceed what one worker takes in one commit.interval.
        lagThreshold: "2000000"
