"""Records per CPU-second, beside Apache Hudi on Spark reading the same topic."""

import json
import shutil
from pathlib import Path
from typing import Any

from bench.rig import INDEXES, KEYED, Cost, Rig, markdown, progress, run
from bench.trips import Trips
from harness import TESTBED
from harness.storage import Location

TABLES: dict[str, dict[str, Any]] = {
    "append": {"type": "CopyOnWrite"},
    "mor": {"type": "MergeOnRead", "index": INDEXES["Bucket"], **KEYED},
    "cow": {"type": "CopyOnWrite", "index": INDEXES["Bucket"], **KEYED},
}


def measure(rig: Rig, workloads: list[str], with_peer: bool) -> str:
    trips = Trips(rig.scaled(4_000_000), rig.scaled(1_000_000))
    topic = rig.topic(trips)
    lines = []
    for workload in workloads:
        location = Location.local(rig.folder / workload)
        rows = trips.count if workload == "append" else trips.keys
        checksum = trips.checksum(slice(-rows, None))
        costs: dict[str, Cost] = {}
        for engine in ["Tributary", "Hudi on Spark"][: 1 + with_peer]:
            progress(f"{workload}: {engine}")
            if engine == "Tributary":
                costs[engine] = rig.ingest(location, TABLES[workload], topic, trips.count)
            else:
                location = Location.local(rig.folder / f"{workload}-peer")
                costs[engine] = _run_peer(rig, workload, topic, location)
            progress(str(costs[engine]))
            rig.verify(location, rows, trips.keys, checksum)
            shutil.rmtree(location.path)
        peer = costs.get("Hudi on Spark")
        lines += [_line(workload, engine, cost, peer) for engine, cost in costs.items()]
    rig.kafka.delete_topic(topic)
    title = f"{trips.count:,} records over {trips.keys:,} keys. Spark counts from the end of its third batch."
    header = ["Workload", "Engine", "Records per CPU-second", "Ratio", "Records per second", "Peak memory"]
    return markdown(title, header, lines)


def _line(workload: str, engine: str, cost: Cost, peer: Cost | None) -> list[str]:
    rate = cost.records_per_cpu_second
    ratio = f"{rate / peer.records_per_cpu_second:.1f}" if peer else ""
    return [workload, engine, f"{rate:,.0f}", ratio, f"{cost.records / cost.seconds:,.0f}", f"{cost.peak_mib:,.0f} MiB"]


def _run_peer(rig: Rig, workload: str, topic: str, location: Location) -> Cost:
    report = rig.folder / "peer.json"
    program = Path(__file__).with_name("spark_peer.py")
    run([str(TESTBED / "spark"), str(program), workload, topic, location.url, str(rig.scaled(500_000)), str(report)])
    return Cost(**json.loads(report.read_text()))
