# Takes a table over from Hudi Streamer. Stop the Streamer job before you apply this file.
# `tributary import` generates such manifests from your job's properties, as docs/migration.md#from-hudi-streamer shows.
#
# Suppose that Streamer has read offsets 0 and 1 of the topic, and has left these rows in the table:
#   {"id": "a", "ts": 1, "status": "placed"}
#   {"id": "b", "ts": 1, "status": "placed"}
#
# These messages have arrived since then:
#   {"id": "b", "ts": 2, "status": "paid"}
#   {"id": "c", "ts": 1, "status": "placed"}
#
# The writer starts at offset 2. The table then has these rows:
#   {"id": "a", "ts": 1, "status": "placed"}
#   {"id": "b", "ts": 2, "status": "paid"}
#   {"id": "c", "ts": 1, "status": "placed"}
apiVersion: tributary.dev/v1alpha1
kind: HudiTable
metadata:
  name: orders
spec:
  location: s3://lake/orders
  storage:
    endpoint: http://minio:9000      # Remove this line on AWS.
    region: us-east-1
    credentials:
      secretRef: {name: lake}
  # The table keeps its own type, version, schema, key, ordering and partitions.
  adopt:
    # This must be the time zone of the JVM that ran Streamer. You cannot change it later.
    timelineTimeZone: UTC
    # Tributary deletes Hudi's metadata table, which would otherwise hide new commits from readers.
    metadataTable: Disable
  # Hudi does not store which index the job used. Simple stands for Hudi's SIMPLE and BLOOM.
  index: {type: Simple}
---
apiVersion: tributary.dev/v1alpha1
kind: StreamWriter
metadata:
  name: orders
spec:
  tableRef: {name: orders}
  source:
    kafka:
      bootstrapServers: kafka:9092
      topics: [orders]
  format:
    type: Json
  # The writer continues from the last checkpoint that Streamer stored in the table.
  startFrom: {type: HudiStreamer}
  # Every commit also carries the offsets in Streamer's form, so that you can go back to Streamer.
  streamerCheckpoint: Write
