"""The peer, Spark Structured Streaming into Hudi: spark_peer.py append|mor|cow TOPIC LOCATION BATCH_SIZE REPORT

Drains TOPIC, and writes to REPORT what the batches after the third, when the JVM is warm, cost it.
"""

import json
import os
import sys
import time
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col, from_json

WARM_UP_BATCHES = 3
SCHEMA = (
    "id string, ts long, city string, rider string, driver string, begin_lat double, begin_lon double, "
    "end_lat double, end_lon double, fare double, passengers int, status string, note string"
)
# Like for like with our tables: zstd, and no metadata table or inline services.
COMMON = {
    "table.name": "trips",
    "datasource.write.partitionpath.field": "city",
    "parquet.compression.codec": "zstd",
    "metadata.enable": "false",
    "clean.automatic": "false",
    "compact.inline": "false",
    "embed.timeline.server": "false",
}
UPSERT = {
    "datasource.write.operation": "upsert",
    "datasource.write.recordkey.field": "id",
    "datasource.write.precombine.field": "ts",
    "index.type": "BUCKET",
    "bucket.index.num.buckets": "4",
}
WORKLOADS = {
    "append": {"datasource.write.operation": "bulk_insert"},
    "mor": {**UPSERT, "datasource.write.table.type": "MERGE_ON_READ"},
    "cow": UPSERT,
}

workload, topic, location, batch_size, report = sys.argv[1:]
options = {f"hoodie.{name}": value for name, value in (COMMON | WORKLOADS[workload]).items()}
spark = SparkSession.builder.getOrCreate()
jvm = Path(f"/proc/{os.getppid()}")
clocks: list[tuple[float, float]] = []


def write(batch: DataFrame, _number: int) -> None:
    batch.write.format("hudi").options(**options).mode("append").save(location)
    user_and_system_ticks = (jvm / "stat").read_text().rsplit(")", 1)[1].split()[11:13]
    clocks.append((time.monotonic(), sum(map(int, user_and_system_ticks)) / os.sysconf("SC_CLK_TCK")))


query = (
    spark.readStream.format("kafka")
    .options(subscribe=topic, startingOffsets="earliest", maxOffsetsPerTrigger=batch_size)
    .option("kafka.bootstrap.servers", os.environ["KAFKA"])
    .load()
    .select(from_json(col("value").cast("string"), SCHEMA).alias("trip"))
    .select("trip.*")
    .writeStream.foreachBatch(write)
    .trigger(availableNow=True)
    .start()
)
query.awaitTermination()

read = {batch["batchId"]: sum(batch["sources"][0]["endOffset"][topic].values()) for batch in query.recentProgress}
warm, last = WARM_UP_BATCHES - 1, len(clocks) - 1
cost = {
    "records": read[last] - read[warm],
    "seconds": clocks[last][0] - clocks[warm][0],
    "cpu_seconds": clocks[last][1] - clocks[warm][1],
    "peak_mib": int((jvm / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024,
}
Path(report).write_text(json.dumps(cost))
