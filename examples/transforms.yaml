# Filters and reshapes records on their way into a table. docs/sql.md#the-short-forms explains the settings.
#
# Suppose that the topic holds these messages, from offset 0:
#   {"id": "a", "ts": 1, "tenant": "acme", "user": {"name": "Ana", "email": "ana@example.com"}, "card": "4111"}
#   {"id": "b", "ts": 1, "tenant": "test"}
#   {"id": "c", "ts": 1, "tenant": "acme"}
#   {"id": "c", "ts": 2, "tenant": "acme", "status": "cancelled"}
#   {"id": "d", "ts": "yesterday", "tenant": "acme", "card": "4111"}
#
# Payment b is filtered out, and payment c is deleted. The table then has this row:
#   {"id": "a", "ts": 1, "tenant": "acme", "customer": "Ana", "region": "us", "kafka_offset": 0}
#
# Payment d is a bad record, because its ts is not a number. Its dead letter has this value, without the card:
#   {"id": "d", "ts": "yesterday", "tenant": "acme"}
apiVersion: tributary.dev/v1alpha1
kind: HudiTable
metadata:
  name: payments
spec:
  location: s3://lake/payments
  storage:
    endpoint: http://minio:9000      # Remove this line on AWS.
    region: us-east-1
    credentials:
      secretRef: {name: lake}
  type: MergeOnRead
  # The writer adds the three columns that its transform sets.
  schema:
    avro: |
      {"type": "record", "name": "payment", "fields": [
        {"name": "id", "type": "string"},
        {"name": "ts", "type": "long"},
        {"name": "tenant", "type": ["null", "string"], "default": null}]}
  recordKey: [id]
  orderingFields: [ts]
  index: {type: Bucket, buckets: 4}
---
apiVersion: tributary.dev/v1alpha1
kind: StreamWriter
metadata:
  name: payments
spec:
  tableRef: {name: payments}
  source:
    kafka:
      bootstrapServers: kafka:9092
      topics: [payments]
  format:
    type: Json
  transform:
    # The writer keeps only the records that match every condition.
    filter:
      - {path: value.tenant, operator: NotIn, values: [test]}
    # A record that matches every condition deletes its key.
    deleteWhen:
      - {path: value.status, operator: In, values: [cancelled]}
    # A column can come from another field, from a constant, or from the message's metadata.
    set:
      - {field: customer, path: value.user.name}
      - {field: region, value: us}
      - {field: kafka_offset, path: kafka.offset}
    # These fields are stored nowhere, not even in a dead letter.
    drop: [card, user.email]
  # Without this setting, a bad record would stall the writer.
  badRecords:
    policy: DeadLetter
    location: s3://lake/quarantine/payments
