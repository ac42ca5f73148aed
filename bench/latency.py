"""Time on an object store: with slow requests, and from a record's sending until readers can see it."""

import json
import subprocess
import threading
import time
from contextlib import closing
from statistics import median, quantiles

from bench.rig import SCHEMA, TABLES, TRIBUTARY, Cost, Rig, commits, markdown, moment, progress
from bench.trips import Trips
from harness.proxy import Proxy, matching
from harness.storage import S3

DELAY = 0.030
RECORDS_PER_TICK, TICK, SECONDS = 20, 0.01, 20


def with_slow_storage(rig: Rig) -> str:
    trips, s3, lines = Trips(rig.scaled(4_000_000), rig.scaled(1_000_000)), S3.from_environment(), []
    topic = rig.topic(trips)
    for table in ["append", "mor"]:
        rows = trips.count if table == "append" else trips.keys
        runs: dict[float, list[Cost]] = {0: [], DELAY: []}
        requests = []
        for delay in [*runs] * rig.runs:
            with closing(Proxy(s3.endpoint)) as proxy:
                proxy.delay(matching(".*"), delay)
                runs[delay].append(
                    cost := rig.ingest(proxy.before(location := s3.location()), TABLES[table], topic, trips.count)
                )
                requests.append(len(proxy.requests) / cost.commits)
            progress(f"{table}, {delay} s: {cost}")
            rig.verify(location, rows, trips.keys, trips.checksum(slice(-rows, None)))
        quick, slow = (Cost.median(costs).records_per_second for costs in runs.values())
        lines.append(
            [
                table,
                f"{round(quick, -3):,.0f}",
                f"{round(slow, -3):,.0f}",
                f"{slow / quick:.2f}",
                f"{median(requests):.0f}",
            ]
        )
    rig.kafka.delete_topic(topic)
    title = f"Records per second to MinIO through a proxy, from process start; medians of {rig.runs} runs."
    return markdown(
        title,
        ["Workload", "No delay", f"{DELAY * 1000:.0f} ms on every request", "Ratio", "Requests per commit"],
        lines,
    )


def produce_to_visible(rig: Rig) -> str:
    lines = []
    for delay in (0, DELAY):
        runs = [_visibility(rig, delay) for _ in range(rig.runs)]
        middle, tail, requests, commit = (median(figures) for figures in zip(*runs, strict=True))
        lines.append(
            [f"{delay * 1000:.0f} ms", f"{middle:.2f} s", f"{tail:.2f} s", f"{commit * 1000:.0f} ms", f"{requests:.0f}"]
        )
    title = f"{RECORDS_PER_TICK / TICK:,.0f} records a second to MinIO, at a 1 s interval; medians of {rig.runs} runs."
    return markdown(
        title, ["Added to each request", "Median", "99th percentile", "A commit takes", "Requests per commit"], lines
    )


def _visibility(rig: Rig, delay: float) -> tuple[float, float, float, float]:
    """A record counts as visible when its commit is logged, which is after it is published."""
    s3, topic = S3.from_environment(), rig.kafka.create_topic()
    location, total = s3.location(), rig.scaled(round(SECONDS / TICK)) * RECORDS_PER_TICK
    table = TABLES["mor"] | {"index": {"type": "Bucket", "buckets": 1}}
    sent: list[float] = []

    def produce(first: int, count: int) -> None:
        producer = rig.kafka.producer()
        for number in range(first, first + count):
            sent.append(time.time())
            producer.produce(topic, json.dumps({"id": f"k{number}", "ts": number, "city": "lima"}))
            if number % RECORDS_PER_TICK == 0:
                time.sleep(TICK)
        producer.flush()

    with closing(Proxy(s3.endpoint)) as proxy:
        proxy.delay(matching(".*"), delay)
        command = [
            TRIBUTARY,
            "run",
            "-o",
            "json",
            "-f",
            rig.manifests(proxy.before(location), SCHEMA, table, topic, {}),
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                log = commits(process.stderr or [])
                produce(0, 1)
                next(log)
                proxy.requests.clear()
                sent.clear()
                threading.Thread(target=produce, args=(1, total), daemon=True).start()
                visible: list[float] = []
                durations = []
                while len(visible) < total:
                    visible += [moment(commit := next(log))] * commit["rows"]
                    durations.append(commit["millis"] / 1000)
                requests = len(proxy.requests) / len(durations)
            finally:
                process.terminate()
                process.communicate()
    rig.verify(location, total + 1, total + 1, sum(range(total + 1)), sum_of="ts")
    waits = [seen - produced for seen, produced in zip(visible, sent, strict=True)]
    return median(waits), quantiles(waits, n=100)[98], requests, median(durations)
