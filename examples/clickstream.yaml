# Lands a JSON clickstream that has no schema. The table takes its columns from the query's result.
apiVersion: tributary.dev/v1alpha1
kind: HudiTable
metadata: {name: clicks}
spec:
  location: s3://lake/clicks
  storage:
    endpoint: http://minio:9000      # Remove this line on AWS.
    region: us-east-1
    credentials: {secretRef: {name: lake}}
  partitionBy: [{field: event_day, from: event_time, dateFormat: yyyy-MM-dd}]
---
apiVersion: tributary.dev/v1alpha1
kind: StreamWriter
metadata: {name: clicks}
spec:
  tableRef: {name: clicks}
  source: {kafka: {bootstrapServers: "kafka:9092", topics: [clicks]}}
  format: {type: Json}
  commit: {interval: 10s}
  transform:
    sql: |
      SELECT event_id, CAST(ts AS TIMESTAMP) AS event_time, sha256(lower(visitor.email)) AS email_hash,
             item.sku, item.quantity, item.price * item.quantity AS total
      FROM records, unnest(items) AS t(item)
      WHERE coalesce(user_agent, '') NOT ILIKE '%bot%'
