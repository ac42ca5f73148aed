"""The tables and writers under test, and the records that they are fed."""

import json
import random
import threading
from dataclasses import dataclass
from typing import Any

from harness import Row
from harness.kafka import Kafka
from harness.manifests import Manifest, avro_record, hudi_table, stream_writer
from harness.storage import S3, Location
from harness.wait import PATIENCE

# No freeze or cut comes near it, even with TCP's backoff added.
GRACE_SECONDS = 45
PARTITIONS = 3
SCHEMA = avro_record("event", id="string", ts="long", city="string", writer="string")
KEYED = {"recordKey": ["id"], "orderingFields": ["ts"]}
SERVICES = {"cleaning": {"retention": "30s"}, "archival": {"keepCommits": 10, "gracePeriod": f"{GRACE_SECONDS}s"}}
# One table for each way in which writers meet.
SPECS: dict[str, dict[str, Any]] = {
    "append": {"maintenance": SERVICES | {"clustering": {"interval": "10s"}}},
    "mor": {
        "type": "MergeOnRead",
        "index": {"buckets": 1},
        "maintenance": SERVICES | {"compaction": {"interval": "10s"}},
        **KEYED,
    },
    "cow": {"maintenance": SERVICES, **KEYED},
}


@dataclass
class Writer:
    name: str
    topic: str
    replicas: int
    # By partition.
    sent: list[int]


class Table:
    def __init__(self, name: str, kafka: Kafka, s3: S3) -> None:
        self.name = name
        self.location: Location = s3.location()
        self.writers = [
            Writer(f"{name}-{suffix}", kafka.create_topic(partitions=PARTITIONS), replicas, [0] * PARTITIONS)
            for suffix, replicas in (("web", 2), ("app", 1))
        ]
        self.rows: list[Row] = []

    def manifests(self, brokers: str) -> list[Manifest]:
        table = hudi_table(self.name, self.location, SCHEMA, partitionBy=[{"field": "city"}], **SPECS[self.name])
        return [table] + [
            stream_writer(
                each.name, self.name, brokers, [each.topic], replicas=each.replicas, commit={"interval": "4s"}
            )
            for each in self.writers
        ]

    def expected(self) -> list[Row]:
        is_upsert = "recordKey" in SPECS[self.name]
        return list({row["id"]: row for row in self.rows}.values()) if is_upsert else self.rows

    def ledger(self) -> dict[str, Any]:
        return dict(self.location.read_json(".hoodie/.aux/tributary/ledger.json"))


class Feed:
    """Two records a second to each partition. The producer is idempotent and outlasts any restart of the broker."""

    def __init__(self, kafka: Kafka, tables: list[Table], seed: int) -> None:
        self._producer = kafka.producer(**{"message.timeout.ms": 0, "reconnect.backoff.max.ms": 1000})
        self._tables, self._random = tables, random.Random(seed)
        self._failures: list[object] = []
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()
        assert self._producer.flush(PATIENCE) == 0 and not self._failures, f"the feed failed: {self._failures[:3]}"

    def _run(self) -> None:
        while not self._stopped.wait(0.5):
            for table in self._tables:
                for writer in table.writers:
                    for partition in range(PARTITIONS):
                        self._send(table, writer, partition)
            self._producer.poll(0)

    def _send(self, table: Table, writer: Writer, partition: int) -> None:
        # Writers meet on a window of keys. It moves on, so that later rows do not paper over a lost batch.
        ts = len(table.rows)
        key = ts // 2 + self._random.randrange(100)
        row = {"id": f"k{key}", "ts": ts, "city": ("oslo", "lima")[key % 2], "writer": writer.name}
        self._producer.produce(writer.topic, json.dumps(row), partition=partition, on_delivery=self._delivered)
        table.rows.append(row)
        writer.sent[partition] += 1

    def _delivered(self, error: object, _message: object) -> None:
        if error:
            self._failures.append(error)
