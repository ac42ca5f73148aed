# Mirrors every table of a PostgreSQL schema from Debezium's change events. docs/sets.md explains the settings.
apiVersion: tributary.dev/v1alpha1
kind: TableSet
metadata:
  name: shop
spec:
  replicas: 2
  table:
    location: s3://lake/shop/{table}
    storage:
      endpoint: http://minio:9000      # Remove this line on AWS.
      region: us-east-1
      credentials:
        secretRef: {name: lake}
  writer:
    source:
      kafka:
        bootstrapServers: kafka:9092
        topicPattern: 'pg\.shop\.(?P<table>.+)'
    format: {type: Json, envelope: Debezium}
