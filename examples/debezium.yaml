# Mirrors a PostgreSQL table from Debezium's change events. docs/changes.md explains the settings.
#
# Suppose that the topic holds these events, shortened here, in JSON without schemas:
#   {"op": "r", "source": {"connector": "postgresql", "ts_ms": 1, "lsn": 10}, "after": {"id": 1, "country": "PE", "balance": "BNI="}}
#   {"op": "c", "source": {"connector": "postgresql", "ts_ms": 2, "lsn": 20}, "after": {"id": 2, "country": "JP", "balance": "BNI="}}
#   {"op": "u", "source": {"connector": "postgresql", "ts_ms": 3, "lsn": 30}, "after": {"id": 1, "country": "NO", "balance": "E4k="}}
#   {"op": "d", "source": {"connector": "postgresql", "ts_ms": 4, "lsn": 40}, "before": {"id": 2}}
#   null
#
# Account 1 moves to another partition, account 2 is deleted, and the tombstone is skipped.
# Apart from the _event_ columns that the writer adds, the table then has this row:
#   {"id": 1, "country": "NO", "balance": 50.01}
apiVersion: tributary.dev/v1alpha1
kind: HudiTable
metadata:
  name: accounts
spec:
  location: s3://lake/accounts
  storage:
    endpoint: http://minio:9000      # Remove this line on AWS.
    region: us-east-1
    credentials:
      secretRef: {name: lake}
  # Copy-on-write can keep a large value that PostgreSQL leaves out of an update.
  type: CopyOnWrite
  # You can leave the schema out if the events carry their own, or if they use a schema registry.
  schema:
    avro: |
      {"type": "record", "name": "account", "fields": [
        {"name": "id", "type": "long"},
        {"name": "country", "type": ["null", "string"], "default": null},
        {"name": "balance", "default": null,
         "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}]}]}
  # The record key is the primary key of the source table.
  recordKey: [id]
  # The writer fills this column, so that changes apply in the order in which the database made them.
  orderingFields: [_event_seq]
  partitionBy:
    - field: country
  # A delete carries only the key, so the writer must be able to find a row without knowing its partition.
  index: {type: Simple, scope: Global}
---
apiVersion: tributary.dev/v1alpha1
kind: StreamWriter
metadata:
  name: accounts
spec:
  tableRef: {name: accounts}
  source:
    kafka:
      bootstrapServers: kafka:9092
      topics: [bank.public.accounts]
  format:
    type: Json
    envelope: Debezium
    # By default, the connector sends a decimal as its unscaled value in base64.
    decimals: Bytes
