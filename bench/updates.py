"""What a small batch of updates costs on a large copy-on-write table."""

import shutil
from statistics import median

from bench.rig import INDEXES, KEYED, Rig, markdown, progress
from bench.trips import Trips
from harness.proxy import Proxy
from harness.storage import S3, Location

ROWS_PER_PARTITION = 1_000
REPEATS = 3


def spread_over_the_table(rig: Rig) -> str:
    count = rig.scaled(100_000)
    base = Trips(100 * count, 100 * count)
    updates = Trips(count, count, stride=100, first=base.count)
    base_topic, updates_topic = rig.topic(base), rig.topic(updates)
    checksum = base.checksum(slice(None)) - base.checksum(slice(None, None, 100)) + updates.checksum(slice(None))
    lines = []
    for name, index in INDEXES.items():
        location, table = Location.local(rig.folder / name), {"type": "CopyOnWrite", "index": index, **KEYED}
        for step, topic, records in [("load", base_topic, base.count), ("update", updates_topic, count)]:
            progress(f"{name} index: {step}")
            cost = rig.ingest(location, table, topic, records)
            figures = [f"{cost.seconds:.1f} s", f"{cost.cpu_seconds:.1f} s", f"{cost.peak_mib:,.0f} MiB"]
            lines.append([name, f"{step} {records:,}", *figures])
        rig.verify(location, base.count, base.count, checksum)
        shutil.rmtree(location.path)
    rig.kafka.delete_topic(base_topic)
    title = f"{count:,} updates spread over {base.count:,} rows, by a new process."
    return markdown(title, ["Index", "Step", "Time", "CPU", "Peak memory"], lines)


def within_one_partition(rig: Rig) -> str:
    few = max(2, rig.scaled(50))
    lines = [_update_one_partition(rig, name, partitions) for name in INDEXES for partitions in (few, 10 * few)]
    title = f"{ROWS_PER_PARTITION:,} updates to one partition on MinIO, by a new process. Medians of {REPEATS} runs."
    return markdown(title, ["Index", "Partitions", "Time", "CPU", "Storage requests"], lines)


def _update_one_partition(rig: Rig, index: str, partitions: int) -> list[str]:
    progress(f"{index} index: {partitions} partitions")
    s3 = S3.from_environment()
    location, table = s3.location(), {"type": "CopyOnWrite", "index": INDEXES[index], **KEYED}
    rows = partitions * ROWS_PER_PARTITION
    base = Trips(rows, rows, keys_per_city=ROWS_PER_PARTITION)
    topic = rig.topic(base)
    rig.ingest(location, table, topic, rows)

    runs = []
    for repeat in range(REPEATS):
        first = rows + repeat * ROWS_PER_PARTITION
        updates = Trips(ROWS_PER_PARTITION, ROWS_PER_PARTITION, first=first, keys_per_city=ROWS_PER_PARTITION)
        updates.load(rig.kafka, topic)
        counter = Proxy(s3.endpoint)
        cost = rig.ingest(counter.before(location), table, topic, updates.count)
        counter.close()
        runs.append((cost.seconds, cost.cpu_seconds, len(counter.requests)))
    rig.verify(location, rows, rows, base.checksum(slice(ROWS_PER_PARTITION, None)) + updates.checksum(slice(None)))
    seconds, cpu_seconds, requests = (median(figures) for figures in zip(*runs, strict=True))
    return [index, f"{partitions:,}", f"{seconds:.2f} s", f"{cpu_seconds:.2f} s", f"{requests:.0f}"]
