"""What both peers are given. The Spark peer imports this in Spark's own environment, so it needs only Python."""

import os
from pathlib import Path

WARM_UP_BATCHES = 3
JAVA_OPTIONS = "-XX:+UseParallelGC -Xms2g"
# Like for like with our tables: zstd at its lowest level, and no metadata table, bloom filters or services.
COMMON = {
    "datasource.write.partitionpath.field": "city",
    "parquet.compression.codec": "zstd",
    "parquet.bloom.filter.enabled": "false",
    "metadata.enable": "false",
    "clean.automatic": "false",
    "compact.inline": "false",
    "embed.timeline.server": "false",
    "write.markers.type": "DIRECT",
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
    # Readers merge a log's rows by their ordering anyway.
    "mor": {**UPSERT, "datasource.write.table.type": "MERGE_ON_READ", "combine.before.upsert": "false"},
    "cow": UPSERT,
}


def options(workload: str) -> dict[str, str]:
    hudi = {f"hoodie.{name}": value for name, value in (COMMON | WORKLOADS[workload]).items()}
    return hudi | {"parquet.compression.codec.zstd.level": "1"}


def cpu_seconds(pid: int) -> float:
    user_and_system_ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return sum(map(int, user_and_system_ticks)) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid: int, figure: str = "VmHWM") -> float:
    """By default its peak."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{figure}:")[1].split()[0]) / 1024
