"""What every benchmark does: load a topic, measure a run, have Apache Hudi check the table, print figures."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

from pyarrow import parquet

from bench.trips import CHECKSUM_SQL, RECORD_BYTES, TOPIC_PARTITIONS, Trips
from harness import manifests
from harness.kafka import Kafka
from harness.spark import Spark
from harness.storage import Location

TRIBUTARY = os.environ.get("TRIBUTARY_BIN", "tributary")
# Records in a batch.
BATCH = 500_000
SCHEMA = json.loads(Path(__file__).with_name("trips.avsc").read_text())
KEYED = {"recordKey": ["id"], "orderingFields": ["ts"]}
INDEXES: dict[str, dict[str, Any]] = {"Bucket": {"type": "Bucket", "buckets": 4}, "Simple": {"type": "Simple"}}
TABLES: dict[str, dict[str, Any]] = {
    "append": {"type": "CopyOnWrite"},
    "mor": {"type": "MergeOnRead", "index": INDEXES["Bucket"], **KEYED},
    "cow": {"type": "CopyOnWrite", "index": INDEXES["Bucket"], **KEYED},
}
NO_SERVICES: dict[str, Any] = {name: {"suspend": True} for name in ["compaction", "clustering", "cleaning", "archival"]}


@dataclass(frozen=True)
class Cost:
    records: int
    seconds: float
    cpu_seconds: float
    peak_mib: float
    # From process start.
    first_commit_seconds: float = 0
    commits: int = 0
    table_mib: float = 0

    @property
    def records_per_cpu_second(self) -> float:
        return self.records / self.cpu_seconds

    @property
    def records_per_second(self) -> float:
        return self.records / self.seconds

    @classmethod
    def median(cls, runs: Iterable["Cost"]) -> "Cost":
        """Of each figure apart."""
        return cls(*(median(figures) for figures in zip(*map(astuple, runs), strict=True)))


@dataclass(frozen=True)
class Rig:
    kafka: Kafka
    judge: Spark
    folder: Path
    scale: float
    runs: int

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def topic(self, trips: Trips | None = None) -> str:
        topic = self.kafka.create_topic(partitions=TOPIC_PARTITIONS, config={"retention.ms": "-1"})
        if trips:
            progress(f"Loading {trips.count:,} records")
            trips.load(self.kafka, topic)
        return topic

    def ingest(
        self,
        location: Location,
        table: dict[str, Any],
        topic: str,
        records: int,
        *,
        schema: dict[str, Any] | None = SCHEMA,
        wrapper: Sequence[str] = (),
        **writer: Any,
    ) -> Cost:
        """Runs a writer, named after its topic, from process start until it has caught up."""
        commit = {"interval": "1h", "maxBytes": f"{max(1024, self.scaled(BATCH) * RECORD_BYTES // 1024)}Ki"}
        table = {"partitionBy": [{"field": "city"}], "maintenance": NO_SERVICES} | table
        file = self.manifests(location, schema, table, topic, {"commit": commit} | writer)
        return self.measure([*wrapper, TRIBUTARY, "run", "-f", file, "--until-caught-up", "-o", "json"], records)

    def manifests(
        self, location: Location, schema: Any, table: dict[str, Any], topic: str, writer: dict[str, Any]
    ) -> str:
        """Returns the file that holds them."""
        resources = [
            *([manifests.secret(location.s3)] if location.s3 else []),
            manifests.hudi_table("trips", location, schema, **table),
            manifests.stream_writer(topic, "trips", self.kafka.address, [topic], **writer),
        ]
        file = self.folder / "run.yaml"
        file.write_text(manifests.to_yaml(resources))
        return str(file)

    def measure(self, command: list[str], records: int) -> Cost:
        usage, started = self.folder / "usage", time.time()
        # Not wait4 from here: a child's peak memory starts from that of the process that forked it.
        log = run(["/usr/bin/time", "--format=%e %U %S %M", f"--output={usage}", *command])
        seconds, user, system, peak_kib = map(float, usage.read_text().split())
        times = [moment(commit) - started for commit in commits(log.splitlines())]
        return Cost(records, seconds, user + system, peak_kib / 1024, min(times, default=0), len(times))

    def yardstick(self, topic: str, records: int, schema: dict[str, Any] = SCHEMA) -> Cost:
        schema_file, output = self.folder / "schema.avsc", self.folder / "yardstick.parquet"
        schema_file.write_text(json.dumps(schema))
        arguments = [self.kafka.address, topic, TOPIC_PARTITIONS, records, schema_file, output]
        cost = self.measure([os.environ["YARDSTICK_BIN"], *map(str, arguments)], records)
        if (found := parquet.read_metadata(output).num_rows) != records:
            sys.exit(f"the yardstick wrote {found} rows, not {records}")
        return cost

    def verify(self, location: Location, rows: int, keys: int, checksum: int, sum_of: str = CHECKSUM_SQL) -> None:
        sql = f"select count(*) rows, count(distinct id) keys, sum({sum_of}) checksum from t"
        [found] = self.judge.query(location, sql)
        if found != (expected := {"rows": rows, "keys": keys, "checksum": checksum}):
            sys.exit(f"{location.url} is wrong: Apache Hudi reads {found}, not {expected}")

    @contextmanager
    def table(self) -> Iterator[Location]:
        """A new place on local disk, which is deleted after the block."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield Location.local(Path(folder, "table"))


def commits(log: Iterable[str]) -> Iterator[dict[str, Any]]:
    """The lines of a JSON log that tell of a batch's commit."""
    return (json.loads(line) for line in log if '"message":"committed"' in line)


def moment(event: dict[str, Any]) -> float:
    return datetime.fromisoformat(event["timestamp"]).timestamp()


def data_mib(location: Location) -> float:
    return sum(Path(location.path, name).stat().st_size for name in location.data_files()) / 2**20


def run(command: list[str]) -> str:
    """Returns its standard error."""
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout[-4000:]}{result.stderr[-4000:]}")
    return result.stderr


def progress(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def markdown(title: str, header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows]]
    return "\n".join([title, "", *lines, ""])
