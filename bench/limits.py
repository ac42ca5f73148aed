"""One worker, short of memory or of cores."""

import os
import random
import re
from typing import Any

from bench.rig import TABLES, Cost, Rig, markdown, progress
from bench.trips import RECORD_BYTES, WORDS, Trips
from harness.memory import memory_limit

POD_MIB = 512
DEFAULT_BATCH = {"interval": "1h"}
LARGE_RECORD_BYTES, HUGE_RECORD_BYTES, HUGE_EVERY = 1000, 900_000, 10_000


def within_a_small_pod(rig: Rig) -> str:
    trips, lines = Trips(rig.scaled(4_000_000), rig.scaled(1_000_000)), []
    topic = rig.topic(trips)

    def measure(name: str, table: str, topic: str, records: int, size: float, **expected: Any) -> None:
        runs = []
        for _ in range(rig.runs):
            with rig.table() as location, memory_limit(POD_MIB) as wrapper:
                runs.append(rig.ingest(location, TABLES[table], topic, records, wrapper=wrapper, commit=DEFAULT_BATCH))
                progress(f"{name}: {runs[-1]}")
                rig.verify(location, **expected)
        cost = Cost.median(runs)
        rates = [f"{round(cost.records_per_cpu_second, -3):,.0f}", f"{cost.records_per_cpu_second * size / 1e6:.0f}"]
        lines.append(
            [name, f"{records:,}", *rates, f"{cost.commits:.0f}", f"{max(run.peak_mib for run in runs):.0f} MiB"]
        )

    latest = {"rows": trips.keys, "keys": trips.keys, "checksum": trips.checksum(slice(-trips.keys, None))}
    for table in ["mor", "cow"]:
        measure(table, table, topic, trips.count, RECORD_BYTES, **latest)
    for name, times, more in [("append", 1, 0), ("append, ten times the backlog", 10, 9)]:
        for _ in range(more):
            trips.load(rig.kafka, topic)
        count, checksum = times * trips.count, times * trips.checksum(slice(None))
        measure(name, "append", topic, count, RECORD_BYTES, rows=count, keys=trips.keys, checksum=checksum)
    rig.kafka.delete_topic(topic)

    large, topic = Trips(rig.scaled(2_000_000), rig.scaled(2_000_000)), rig.topic()
    large.load(rig.kafka, topic, _enlarge)
    size = LARGE_RECORD_BYTES + HUGE_RECORD_BYTES / HUGE_EVERY
    every = {"rows": large.count, "keys": large.count, "checksum": large.checksum(slice(None))}
    measure("append, large records to 1,000 partitions", "append", topic, large.count, size, **every)
    rig.kafka.delete_topic(topic)
    title = (
        f"Default settings under a memory limit of {POD_MIB} MiB. Medians of {rig.runs} runs, and their highest peak."
    )
    return markdown(
        title, ["Workload", "Records", "Records per CPU-second", "MB per CPU-second", "Commits", "Peak memory"], lines
    )


_TEXT = " ".join(random.Random(1).choices(WORDS.split(), k=400_000)).encode()
_CITY = re.compile(rb'"city":"\w+"')


def _enlarge(number: int, record: bytes) -> bytes:
    """Every record goes to another partition than the one before it."""
    start, length = (
        number * 7919 % 1_000_000,
        (LARGE_RECORD_BYTES if number % HUGE_EVERY else HUGE_RECORD_BYTES) - len(record),
    )
    record = _CITY.sub(b'"city":"c%d"' % (number // 8 % 1000), record)
    return record.replace(b'"driver":"', b'"driver":"' + _TEXT[start : start + length])


def on_one_core_and_two(rig: Rig) -> str:
    trips, lines = Trips(rig.scaled(4_000_000), rig.scaled(1_000_000)), []
    topic, cores = rig.topic(trips), sorted(os.sched_getaffinity(0))
    for table in ["append", "mor"]:
        rows = trips.count if table == "append" else trips.keys
        runs: dict[int, list[Cost]] = {1: [], 2: []}
        for count in [1, 2] * rig.runs:
            with rig.table() as location:
                wrapper = ["taskset", "--cpu-list", ",".join(map(str, cores[:count]))]
                runs[count].append(rig.ingest(location, TABLES[table], topic, trips.count, wrapper=wrapper))
                rig.verify(location, rows, trips.keys, trips.checksum(slice(-rows, None)))
        one, two = (Cost.median(costs).records_per_second for costs in runs.values())
        lines.append([table, f"{round(one, -3):,.0f}", f"{round(two, -3):,.0f}", f"{two / one:.2f}"])
    rig.kafka.delete_topic(topic)
    title = (
        f"Records per second of one worker; medians of {rig.runs} runs. The broker may use any of {len(cores)} cores."
    )
    return markdown(title, ["Workload", "One core", "Two cores", "Ratio"], lines)
