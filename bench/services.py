"""What the table services cost: a compaction, and a table that has been running for a long time."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import mean, median

from bench.rig import KEYED, NO_SERVICES, SCHEMA, TRIBUTARY, Rig, commits, data_mib, markdown, progress
from bench.trips import Trips
from harness.proxy import Proxy
from harness.storage import S3, Location

BUDGET_MIB = 256
KEYS = 10_000
RECORDS_PER_COMMIT = 100
# The default settings, shrunk so that the first window already spans whole cycles of every service.
QUICK_SERVICES = {
    "compaction": {"interval": "2s"},
    "clustering": {"interval": "2s"},
    "cleaning": {"retention": "2s"},
    "archival": {"gracePeriod": "1s"},
}
ONE_BUCKET = {"type": "MergeOnRead", "index": {"type": "Bucket", "buckets": 1}, **KEYED}


def compact_one_large_group(rig: Rig) -> str:
    keys = rig.scaled(3_000_000)
    trips = Trips(keys + keys // 3, keys)
    location, topic = Location.local(rig.folder / "compaction"), rig.topic(trips)
    services = NO_SERVICES | {"memoryBudget": f"{BUDGET_MIB}Mi"}
    rig.ingest(location, ONE_BUCKET | {"partitionBy": [], "maintenance": services}, topic, trips.count)
    log_mib = data_mib(location)
    progress("Compacting")
    cost = rig.measure([TRIBUTARY, "maintain", location.url, "compact"], trips.count)
    rig.verify(location, keys, keys, trips.checksum(slice(-keys, None)))
    shutil.rmtree(location.path)
    rig.kafka.delete_topic(topic)
    title = f"Compaction of one file group of {trips.count:,} records over {keys:,} keys."
    figures = [f"{log_mib:,.0f} MiB", f"{BUDGET_MIB} MiB", f"{cost.peak_mib:,.0f} MiB", f"{cost.cpu_seconds:.1f} s"]
    return markdown(title, ["Logs, compressed", "Budget", "Peak memory", "CPU"], [figures])


@dataclass(frozen=True)
class Sample:
    latency_ms: float
    requests: float
    resident_mib: float
    open_files: float
    data_files: float
    timeline_files: float


def run_for_long(rig: Rig) -> str:
    """Each figure is taken over a window, since every service makes its own sawtooth."""
    total = rig.scaled(5_000)
    window = total // 20
    s3 = S3.from_environment()
    location, topic, proxy = s3.location(), rig.kafka.create_topic(), Proxy(s3.endpoint)
    table, writer = ONE_BUCKET | {"maintenance": QUICK_SERVICES}, {"commit": {"interval": "5ms"}}
    command = [
        TRIBUTARY,
        "run",
        "-f",
        rig.manifests(proxy.before(location), SCHEMA, table, topic, writer),
        "-o",
        "json",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            made = _commits(rig, topic, process)
            windows = {}
            for end in (total // 10 + window // 2, total):
                progress(f"Committing up to {end:,}")
                windows[end] = _sample(made, end, window, process.pid, proxy, location)
        finally:
            process.terminate()
            process.communicate()
    proxy.close()

    sent = total * RECORDS_PER_COMMIT
    rows, timestamps = min(KEYS, sent), range(max(0, sent - KEYS), sent)
    [found] = rig.judge.query(location, "select count(*) rows, sum(ts) ts from t")
    if found != {"rows": rows, "ts": sum(timestamps)}:
        raise SystemExit(f"{location.url} is wrong: Apache Hudi reads {found}")
    names = ["Commit latency, ms", "Storage requests per commit", "Resident memory, MiB", "Open files"]
    early, late = (astuple(sample) for sample in windows.values())
    lines = [
        [name, f"{first:.1f}", f"{last:.1f}", f"{last / first - 1:+.0%}"]
        for name, first, last in zip([*names, "Data files", "Timeline files"], early, late, strict=True)
    ]
    title = f"{total:,} commits of {RECORDS_PER_COMMIT} records over {KEYS:,} keys on MinIO, in windows of {window}."
    return markdown(title, ["Measure", f"Around commit {total // 10:,}", "At the end", "Change"], lines)


def _commits(rig: Rig, topic: str, process: "subprocess.Popen[str]") -> Iterator[tuple[int, float]]:
    """Sends one batch at a time, ten a second at most. Yields each commit's number, and its milliseconds."""
    assert process.stderr
    events = commits(process.stderr)
    producer, sent = rig.kafka.producer(), 0
    while True:
        due = time.monotonic() + 0.1
        for number in range(sent, sent + RECORDS_PER_COMMIT):
            producer.produce(topic, json.dumps({"id": f"k{number % KEYS}", "ts": number, "city": "lima"}))
        producer.flush()
        sent += RECORDS_PER_COMMIT
        rows = 0
        while rows < RECORDS_PER_COMMIT:
            event = next(events)
            rows += event["rows"]
        yield sent // RECORDS_PER_COMMIT, event["millis"]
        time.sleep(max(0.0, due - time.monotonic()))


def _sample(
    made: Iterator[tuple[int, float]], end: int, window: int, pid: int, proxy: Proxy, location: Location
) -> Sample:
    next(number for number, _ in made if number == end - window)
    proxy.requests.clear()
    latencies, states = [], []
    for number, latency in made:
        latencies.append(latency)
        if number % 5 == 0:
            resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
            files = location.files()
            data = sum(".parquet" in name or ".log." in name for name in files if not name.startswith(".hoodie/"))
            timeline = sum(name.startswith(".hoodie/timeline/2") for name in files)
            states.append((resident, len(os.listdir(f"/proc/{pid}/fd")), data, timeline))
        if number == end:
            break
    return Sample(
        median(latencies), len(proxy.requests) / window, *(mean(state) for state in zip(*states, strict=True))
    )
