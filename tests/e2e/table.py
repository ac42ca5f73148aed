"""A table under test, and its writers."""

import copy
import json
import random
from dataclasses import dataclass
from typing import Any

from harness import Row, hudi_rs, manifests
from harness.kafka import Kafka, Value
from harness.manifests import Manifest, avro_record
from harness.proxy import Proxy
from harness.rows import assert_rows, without_meta
from harness.spark import Spark
from harness.storage import Location
from harness.tributary import Process, Tributary
from harness.wait import wait_until_equal

SCHEMA = avro_record("event", id="string", ts="long", city="string?", v="string?", _hoodie_is_deleted="boolean?")
KEYED = {"recordKey": ["id"], "orderingFields": ["ts"]}
KINDS: dict[str, dict[str, Any]] = {
    "append": {"type": "CopyOnWrite"},
    "mor": {"type": "MergeOnRead", **KEYED, "index": {"type": "Bucket", "buckets": 2}},
    "bucket": {"type": "CopyOnWrite", **KEYED, "index": {"type": "Bucket", "buckets": 2}},
    "simple": {"type": "CopyOnWrite", **KEYED, "index": {"type": "Simple"}},
    "global": {"type": "CopyOnWrite", **KEYED, "index": {"type": "Simple", "scope": "Global"}},
}
ADOPT = {"timelineTimeZone": "UTC"}
UPSERT_KINDS = ["mor", "bucket", "simple", "global"]
BY_CITY = [{"field": "city"}]
ONE_BUCKET = {"type": "Bucket", "buckets": 1}
LEDGER = ".hoodie/.aux/tributary/ledger.json"


def events(start: int, stop: int, prefix: str = "k", **fields: Any) -> list[Row]:
    return [{"id": f"{prefix}{number}", "ts": number} | fields for number in range(start, stop)]


def padded(rows: list[Row], random_bytes: int) -> list[Row]:
    """Each row takes about that many more bytes in a compressed file."""
    rng = random.Random(1)
    return [row | {"v": rng.randbytes(random_bytes).hex()} for row in rows]


def deletion(key: str, ts: int, **fields: Any) -> Row:
    return {"id": key, "ts": ts, "_hoodie_is_deleted": True} | fields


@dataclass
class Writer:
    table: "Table"
    name: str
    kafka: Kafka
    topics: list[str]
    spec: dict[str, Any]

    @property
    def topic(self) -> str:
        return self.topics[0]

    def send(self, values: list[Value] | list[Row], partition: int | None = None) -> None:
        self.kafka.produce(self.topic, values, partition)

    def ingest(self, rows: list[Row]) -> None:
        """Sends the rows, and runs this writer until it has committed them."""
        self.send(rows)
        self.table.catch_up(self)

    def offsets(self) -> dict[int, int]:
        return self._checkpoint().get(self.topic, {})

    def position(self, *offsets: int) -> dict[str, Any]:
        """For a spec: these offsets of the topic's first partitions."""
        listed = [{"topic": self.topic, "partition": place, "offset": offset} for place, offset in enumerate(offsets)]
        return {"type": "Offsets", "offsets": listed}

    def wait_until_caught_up(self) -> None:
        wait_until_equal(self._checkpoint, {topic: self.kafka.end_offsets(topic) for topic in self.topics})

    def dead_letters(self, *flags: str) -> list[dict[str, Any]]:
        result = self.table.tributary.with_files(
            self.table.manifests(self), "dead-letters", self.name, *flags, "-o", "json"
        )
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    def batches(self) -> list[dict[str, Any]]:
        """Its completed commits that read records, oldest first."""
        own = (entry for entry in self.table.timeline() if entry.get("writerId") == self.name)
        return [entry for entry in own if entry.get("completed") and entry.get("ranges")]

    def assert_read_each_offset_once(self) -> None:
        reached = {topic: dict.fromkeys(self.kafka.end_offsets(topic), 0) for topic in self.topics}
        for batch in self.batches():
            for span in batch["ranges"]:
                assert span["from"] == reached[span["topic"]][span["partition"]], batch
                reached[span["topic"]][span["partition"]] = span["to"]
        assert reached == {topic: self.kafka.end_offsets(topic) for topic in self.topics} == self._checkpoint()

    def manifest(self, interval: str) -> Manifest:
        spec: dict[str, Any] = {"commit": {"interval": interval}} | self.spec
        return manifests.stream_writer(self.name, self.table.name, self.kafka.address, self.topics, **spec)

    def _checkpoint(self) -> dict[str, dict[int, int]]:
        return self.table.tributary.offsets(self.table.location, self.name)


class Table:
    """Tests change `schema` and `spec`, here and on a writer, between runs."""

    def __init__(
        self, tributary: Tributary, kafka: Kafka, location: Location, kind: str, schema: Any = SCHEMA, **spec: Any
    ) -> None:
        self.name = "events"
        self.tributary = tributary
        self.location = location
        self.schema = copy.deepcopy(schema)
        self.spec = copy.deepcopy(KINDS[kind] | spec)
        self._kafka = kafka

    def writer(
        self, name: str = "web", partitions: int = 1, topic: str | None = None, broker: Kafka | None = None, **spec: Any
    ) -> Writer:
        """Reads a new topic, unless one is named."""
        broker = broker or self._kafka
        return Writer(self, name, broker, [topic or broker.create_topic(partitions=partitions)], spec)

    def file_writer(self, name: str, folder: Location, kind: str = "Json", **files: Any) -> Writer:
        spec = {"source": {"files": {"location": folder.url} | files}, "format": {"type": kind}}
        return Writer(self, name, self._kafka, [], spec)

    def command(self, verb: str, *arguments: str) -> Any:
        """Runs a command on the table, and returns its JSON."""
        result = self.tributary.command(verb, self.location.url, *arguments, "-o", "json", location=self.location)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)

    def manifests(self, *writers: Writer) -> list[Manifest]:
        return self._manifests(writers, "10m", None)

    def start(self, *writers: Writer, via: Proxy | None = None) -> Process:
        return self.tributary.start(*self._manifests(writers, "300ms", via))

    def catch_up(self, *writers: Writer, via: Proxy | None = None) -> None:
        """The interval is long, so each writer takes all that waits in one batch."""
        self.tributary.catch_up(*self._manifests(writers, "10m", via))

    def stall(self, reason: str, *writers: Writer, via: Proxy | None = None) -> str:
        return self.tributary.stall(reason, *self._manifests(writers, "10m", via))

    def timeline(self) -> list[dict[str, Any]]:
        return sorted(self.tributary.timeline(self.location), key=lambda entry: entry["instant"])

    def pending(self) -> list[dict[str, Any]]:
        return [entry for entry in self.timeline() if not entry.get("completed")]

    def write_stats(self, batch: dict[str, Any]) -> list[dict[str, Any]]:
        return hudi_rs.write_stats(hudi_rs.commits(self.location)[batch["instant"]])

    def committed_files(self) -> list[str]:
        commits = hudi_rs.commits(self.location).values()
        return sorted(stat["path"] for commit in commits for stat in hudi_rs.write_stats(commit))

    def assert_holds(self, expected: list[Row]) -> None:
        assert_rows(hudi_rs.read(self.location), expected, "hudi-rs")
        assert_rows(self.tributary.scan(self.location), expected, "scan")

    def assert_hudi_reads(self, spark: Spark, expected: list[Row], columns: str = "*") -> None:
        """Before and after a compaction, where the table has logs."""
        sql = f"select {columns} from t"
        assert_rows(without_meta(spark.query(self.location, sql)), expected, "Hudi")
        if self.spec["type"] == "MergeOnRead":
            self.command("maintain", "compact")
            assert_rows(without_meta(spark.query(self.location, sql)), expected, "Hudi, after compaction")

    def _manifests(self, writers: tuple[Writer, ...], interval: str, via: Proxy | None) -> list[Manifest]:
        location = via.before(self.location) if via else self.location
        return [
            *([manifests.secret(location.s3)] if location.s3 else []),
            manifests.hudi_table(self.name, location, self.schema, **self.spec),
            *(writer.manifest(interval) for writer in writers),
        ]
