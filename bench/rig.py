"""What every benchmark does: load a topic, measure a run, have Apache Hudi check the table, print figures."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.trips import CHECKSUM_SQL, RECORD_BYTES, TOPIC_PARTITIONS, Trips
from harness import manifests
from harness.kafka import Kafka
from harness.spark import Spark
from harness.storage import Location

SCHEMA = json.loads(Path(__file__).with_name("trips.avsc").read_text())
KEYED = {"recordKey": ["id"], "orderingFields": ["ts"]}
INDEXES: dict[str, dict[str, Any]] = {"Bucket": {"type": "Bucket", "buckets": 4}, "Simple": {"type": "Simple"}}
NO_SERVICES: dict[str, Any] = {name: {"suspend": True} for name in ["compaction", "clustering", "cleaning", "archival"]}


@dataclass(frozen=True)
class Cost:
    records: int
    seconds: float
    cpu_seconds: float
    peak_mib: float

    @property
    def records_per_cpu_second(self) -> float:
        return self.records / self.cpu_seconds


@dataclass(frozen=True)
class Rig:
    kafka: Kafka
    judge: Spark
    folder: Path
    scale: float

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def topic(self, trips: Trips | None = None) -> str:
        topic = self.kafka.create_topic(partitions=TOPIC_PARTITIONS, config={"retention.ms": "-1"})
        if trips:
            progress(f"Loading {trips.count:,} records")
            trips.load(self.kafka, topic)
        return topic

    def ingest(self, location: Location, table: dict[str, Any], topic: str, records: int, **writer: Any) -> Cost:
        """Runs a writer, named after its topic, from process start until it has caught up."""
        commit = {"interval": "1h", "maxBytes": f"{max(1024, self.scaled(500_000) * RECORD_BYTES // 1024)}Ki"}
        table = {"partitionBy": [{"field": "city"}], "maintenance": NO_SERVICES} | table
        resources = [
            *([manifests.secret(location.s3)] if location.s3 else []),
            manifests.hudi_table("trips", location, SCHEMA, **table),
            manifests.stream_writer(topic, "trips", self.kafka.address, [topic], commit=commit, **writer),
        ]
        file = self.folder / "run.yaml"
        file.write_text(manifests.to_yaml(resources))
        return self.measure(["run", "-f", str(file), "--until-caught-up"], records)

    def measure(self, arguments: list[str], records: int) -> Cost:
        usage = self.folder / "usage"
        # Not wait4 from here: a child's peak memory starts from that of the process that forked it.
        timed = ["/usr/bin/time", "--format=%e %U %S %M", f"--output={usage}"]
        run([*timed, os.environ["TRIBUTARY_BIN"], *arguments])
        seconds, user, system, peak_kib = map(float, usage.read_text().split())
        return Cost(records, seconds, user + system, peak_kib / 1024)

    def verify(self, location: Location, rows: int, keys: int, checksum: int) -> None:
        progress("Verifying with Apache Hudi")
        sql = f"select count(*) rows, count(distinct id) keys, sum({CHECKSUM_SQL}) checksum from t"
        [found] = self.judge.query(location, sql)
        if found != (expected := {"rows": rows, "keys": keys, "checksum": checksum}):
            sys.exit(f"{location.url} is wrong: Apache Hudi reads {found}, not {expected}")


def run(command: list[str]) -> None:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout[-4000:]}{result.stderr[-4000:]}")


def progress(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def markdown(title: str, header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows]]
    return "\n".join([title, "", *lines, ""])
