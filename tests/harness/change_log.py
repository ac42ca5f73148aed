"""Change events as Debezium sends them for PostgreSQL, without a database. tests/debezium runs the real one."""

import json
import time
import uuid
from collections.abc import Iterable
from typing import Any

from harness import Row, hudi_rs
from harness.kafka import Kafka
from harness.rows import canonical
from harness.storage import Location
from harness.wait import PATIENCE


class ChangeLog:
    """Sends each table's events to the topic `PREFIX.TABLE`, and keeps the rows that the table then has."""

    def __init__(self, kafka: Kafka, prefix: str | None = None) -> None:
        self.prefix = prefix or f"db{uuid.uuid4().hex[:8]}"
        self.pattern = rf"{self.prefix}\.(?P<table>.+)"
        # The columns of each table's key.
        self.keys: dict[str, list[str]] = {}
        self._rows: dict[str, dict[str, Row]] = {}
        self._kafka = kafka
        self._producer = kafka.producer(**{"linger.ms": 1, "queue.buffering.max.messages": 0})
        self._position = 0

    def topic(self, table: str) -> str:
        return f"{self.prefix}.{table}"

    def create(self, table: str, key: Iterable[str] = ("id",), partitions: int = 1) -> None:
        self._kafka.create_topic(self.topic(table), partitions)
        self.keys[table], self._rows[table] = list(key), {}

    def fill(self, *tables: str) -> None:
        """Creates each table, with two rows."""
        for table in tables:
            self.create(table)
            self.upsert(table, {"id": 1, "v": table}, {"id": 2, "v": table})

    def rows(self, table: str) -> list[Row]:
        return canonical(self._rows[table].values())

    def upsert(self, table: str, *rows: Row) -> None:
        for row in rows:
            key = self._key(table, row)
            self._send(table, key, self.event(table, "u" if key in self._rows[table] else "c", after=row))
            self._rows[table][key or str(self._position)] = row
        self._flush()

    def delete(self, table: str, **key: Any) -> None:
        spelled = self._key(table, key)
        self._send(table, spelled, self.event(table, "d", before=key))
        self._send(table, spelled, None)
        del self._rows[table][spelled or ""]
        self._flush()

    def truncate(self, table: str) -> None:
        self.send(table, self.event(table, "t"))
        self._rows[table].clear()

    def send(self, table: str, event: Row, key: Row | None = None, partition: int = 0) -> None:
        """Sends any event, and leaves the table's rows as they are."""
        self._producer.produce(self.topic(table), json.dumps(event), json.dumps(key) if key else None, partition)
        self._flush()

    def event(self, table: str, op: str, before: Row | None = None, after: Row | None = None) -> Row:
        """Each is later than the one before."""
        self._position += 8
        names = {"connector": "postgresql", "name": self.prefix, "db": "shop", "schema": "public", "table": table}
        source = names | {"ts_ms": time.time_ns() // 1_000_000, "txId": 7, "lsn": self._position}
        return {"op": op, "source": source, "before": before, "after": after}

    def _key(self, table: str, row: Row) -> str | None:
        return json.dumps({name: row[name] for name in self.keys[table]}) if self.keys[table] else None

    def _send(self, table: str, key: str | None, event: Row | None) -> None:
        self._producer.produce(self.topic(table), json.dumps(event) if event else None, key)
        self._producer.poll(0)

    def _flush(self) -> None:
        assert self._producer.flush(PATIENCE) == 0


def source_columns(rows: Iterable[Row]) -> list[Row]:
    """Leaves out the columns that Hudi and the writer add, and puts the rows in a fixed order."""
    return canonical({name: value for name, value in row.items() if not name.startswith("_")} for row in rows)


def mirrored(location: Location) -> list[Row] | None:
    """What hudi-rs reads of the source's columns, or None while there is no table."""
    if not any(name.endswith(("commit", "deltacommit")) for name in location.files()):
        return None
    return source_columns(hudi_rs.read(location))
