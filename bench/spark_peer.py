"""Spark Structured Streaming into Hudi: spark_peer.py append|mor|cow TOPIC FOLDER BATCH_SIZE REPORT [COPY]

Drains TOPIC, and writes to REPORT what the batches after the third, when the JVM is warm, cost it. Given the folder
COPY, it compacts a copy of the table to warm up, and then another there. PEER_OPTIONS, in JSON, adds Hudi options.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col, from_json

from bench import peer_settings
from bench.peer_settings import WARM_UP_BATCHES, cpu_seconds, memory_mib

SCHEMA = (
    "id string, ts long, city string, rider string, driver string, begin_lat double, begin_lon double, "
    "end_lat double, end_lon double, fare double, passengers int, status string, note string"
)

workload, topic, folder, batch_size, report, *copy = sys.argv[1:]
options = (
    peer_settings.options(workload) | {"hoodie.table.name": "trips"} | json.loads(os.environ.get("PEER_OPTIONS", "{}"))
)
spark = SparkSession.builder.getOrCreate()
spark.sparkContext._jsc.hadoopConfiguration().set("parquet.compression.codec.zstd.level", "1")
jvm = os.getppid()
clocks: list[tuple[float, float]] = []


def write(batch: DataFrame, _number: int) -> None:
    batch.write.format("hudi").options(**options).mode("append").save(f"file://{folder}")
    clocks.append((time.time(), cpu_seconds(jvm)))


def cost(records: int, start: tuple[float, float], end: tuple[float, float]) -> dict[str, float]:
    return {
        "records": records,
        "seconds": end[0] - start[0],
        "cpu_seconds": end[1] - start[1],
        "peak_mib": memory_mib(jvm),
    }


def compact(place: str, records: int) -> dict[str, float]:
    shutil.rmtree(place, ignore_errors=True)
    shutil.copytree(folder, place)
    listed = ",".join(
        f"{name}={value}" for name, value in (options | {"hoodie.compact.inline.max.delta.commits": "1"}).items()
    )
    start = time.time(), cpu_seconds(jvm)
    plans = spark.sql(
        f"call run_compaction(op => 'scheduleandexecute', path => 'file://{place}', options => '{listed}')"
    )
    assert plans.collect(), "Hudi found nothing to compact"
    return cost(records, start, (time.time(), cpu_seconds(jvm)))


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
figures = {"first_commit": clocks[0][0], "ingestion": cost(read[last] - read[warm], clocks[warm], clocks[last])}
for place in copy:
    compact(f"{place}-warm-up", read[last])
    figures["compaction"] = compact(place, read[last])
Path(report).write_text(json.dumps(figures))
