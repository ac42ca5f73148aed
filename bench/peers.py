"""Runs Hudi on Spark Structured Streaming, and Hudi Streamer."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from bench import peer_settings
from bench.peer_settings import JAVA_OPTIONS, WARM_UP_BATCHES, cpu_seconds, memory_mib
from bench.rig import BATCH, SCHEMA, Cost, Rig, run
from harness import ROOT, TESTBED
from harness.storage import Location
from harness.streamer import Streamer


def spark(rig: Rig, workload: str, topic: str, location: Location, copy: Location | None) -> tuple[Cost, Cost | None]:
    """The cost of ingesting and, with a place for a copy, of compacting that."""
    report, started = rig.folder / "peer.json", time.time()
    command = ["env", f"SPARK_JAVA_OPTIONS={JAVA_OPTIONS}", f"PYTHONPATH={ROOT}", TESTBED / "spark"]
    command += [
        Path(__file__).with_name("spark_peer.py"),
        workload,
        topic,
        location.path,
        str(rig.scaled(BATCH)),
        report,
    ]
    run([*map(str, command), *([copy.path] if copy else [])])
    figures = json.loads(report.read_text())
    ingestion = Cost(**figures["ingestion"], first_commit_seconds=figures["first_commit"] - started)
    return ingestion, Cost(**figures["compaction"]) if copy else None


def streamer(rig: Rig, workload: str, topic: str, location: Location, records: int) -> Cost:
    """It runs continuously, and is measured from outside as its commits appear."""
    settings, batch = peer_settings.options(workload), rig.scaled(BATCH)
    job = Streamer(
        rig.folder, location, SCHEMA, rig.kafka.address, topic, settings["hoodie.datasource.write.operation"].upper()
    )
    # It refuses to upsert without combining first.
    job.settings = settings | {"hoodie.bucket.index.hash.field": "id", "hoodie.combine.before.upsert": "true"}
    job.table_type = settings.get("hoodie.datasource.write.table.type", "COPY_ON_WRITE")
    command = [*job.command(), "--continuous", "--disable-compaction", "--source-limit", str(batch)]
    log, started = rig.folder / "streamer.log", time.time()
    clocks: list[tuple[float, float]] = []
    environment = os.environ | {"SPARK_JAVA_OPTIONS": JAVA_OPTIONS}
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=rig.folder, env=environment, stdout=output, stderr=output) as jvm,
    ):
        try:
            while len(clocks) * batch < records:
                if jvm.poll() is not None:
                    sys.exit(f"Hudi Streamer failed:\n{log.read_text()[-4000:]}")
                if len(list(Path(location.path, ".hoodie").glob("[0-9]*commit"))) > len(clocks):
                    clocks.append((time.time(), cpu_seconds(jvm.pid)))
                time.sleep(0.05)
            peak = memory_mib(jvm.pid)
        finally:
            jvm.kill()
    (warm_at, warm_cpu), (end, cpu) = clocks[WARM_UP_BATCHES - 1], clocks[-1]
    return Cost(records - WARM_UP_BATCHES * batch, end - warm_at, cpu - warm_cpu, peak, clocks[0][0] - started)
