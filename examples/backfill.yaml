# Loads history from Parquet files while a live stream writes to the same table.
# docs/files.md explains the files source.
#
# Suppose that the file s3://raw/exports/parcels/part-0.parquet holds these rows:
#   {"id": "a", "version": 1, "status": "delivered"}
#   {"id": "b", "version": 1, "status": "packed"}
#   {"id": "c", "version": 1, "status": "packed"}
#
# The topic holds these newer messages:
#   {"id": "b", "version": 2, "status": "shipped"}
#   {"id": "c", "version": 2, "_hoodie_is_deleted": true}
#   {"id": "d", "version": 1, "status": "packed"}
#
# The history neither overwrites parcel b nor brings parcel c back, whichever writer commits first.
# The table then has these rows:
#   {"id": "a", "version": 1, "status": "delivered"}
#   {"id": "b", "version": 2, "status": "shipped"}
#   {"id": "d", "version": 1, "status": "packed"}
apiVersion: tributary.dev/v1alpha1
kind: HudiTable
metadata:
  name: parcels
spec:
  location: s3://lake/parcels
  # The writers also use these settings to reach the files that they load.
  storage:
    endpoint: http://minio:9000      # Remove this line on AWS.
    region: us-east-1
    credentials:
      secretRef: {name: lake}
  # On merge-on-read, the two writers do not have to wait for each other's rewrites.
  type: MergeOnRead
  schema:
    avro: |
      {"type": "record", "name": "parcel", "fields": [
        {"name": "id", "type": "string"},
        {"name": "version", "type": "long"},
        {"name": "status", "type": ["null", "string"], "default": null}]}
  recordKey: [id]
  # The ordering field makes the backfill safe. Without it, old rows would replace new ones.
  orderingFields: [version]
  index: {type: Bucket, buckets: 4}
---
apiVersion: tributary.dev/v1alpha1
kind: StreamWriter
metadata:
  name: parcels-live
spec:
  tableRef: {name: parcels}
  source:
    kafka:
      bootstrapServers: kafka:9092
      topics: [parcels]
  format:
    type: Json
---
apiVersion: tributary.dev/v1alpha1
kind: StreamWriter
metadata:
  name: parcels-history
spec:
  tableRef: {name: parcels}
  source:
    files:
      location: s3://raw/exports/parcels
      pattern: "**/*.parquet"
  format:
    type: Parquet
  # The writer reads the files that exist when it starts. Its pod is then removed. To wait for that, run
  # `kubectl wait streamwriter/parcels-history --for=condition=Complete --timeout=1h`.
  stopAt: {type: Latest}
