"""Writes valid inputs for each parser, taken from real tables: seeds.py FOLDER, under tests/testbed/kafka."""

import base64
import hashlib
import io
import itertools
import json
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import fastavro
from pyarrow import BufferReader, parquet

from differential import as_avro
from differential.model import Schemas
from differential.sql_queries import EXPRESSIONS, QUERIES
from differential.values import Values
from e2e.table import LEDGER, ONE_BUCKET, Table, deletion, events
from e2e.test_schemas import EVERY_TYPE, samples
from harness import Row
from harness.kafka import Kafka
from harness.manifests import avro_record
from harness.spark import Spark
from harness.storage import Location
from harness.tributary import Tributary
from harness.wait import wait_for

Seed = tuple[str, bytes]
PROMPTLY = {"compaction": {"interval": "1s"}, "cleaning": {"retention": "1s"}}
SEPARATOR = b"\n--\n"
PROTOBUF_SAMPLES = [
    ("repeated sint32 list = 2; double ratio = 3;", b"\x12\x02\x01\x02\x19" + bytes(8)),
    ("map<string, uint64> counts = 2;", b"\x12\x05\x0a\x01a\x10\x07"),
    ("enum Kind { A = 0; B = 1; } oneof choice { Kind kind = 2; bytes blob = 3; }", b"\x10\x01"),
    ("google.protobuf.Timestamp at = 2; google.protobuf.Int32Value n = 3;", b"\x12\x02\x08\x05\x1a\x02\x08\x01"),
    ("message Inner { string secret = 1; int32 skip = 2; } Inner inner = 2;", b"\x12\x03\x0a\x01a"),
]
EVENT_SOURCES: list[Row] = [
    {"connector": "mysql", "file": "b.000412", "pos": 9, "row": 0, "server_id": 1, "gtid": "a:7", "snapshot": "false"},
    {"connector": "postgresql", "name": "db", "lsn": 500, "txId": 7, "sequence": '["400","500"]'},
    {"connector": "sqlserver", "commit_lsn": "00000027:00000758:0005"},
    {"connector": "oracle", "commit_scn": "2122185"},
]


def tables(folder: Path) -> Iterator[Location]:
    """Each table, at each moment when it has files of a new kind."""
    kafka = Kafka(os.environ["KAFKA"])
    with closing(Tributary(folder)) as tributary, closing(Spark(folder)) as spark:
        logs = Table(tributary, kafka, Location.local(folder / "logs"), "mor", index=ONE_BUCKET)
        old = Table(tributary, kafka, Location.local(folder / "old"), "simple", tableVersion=6)
        for table in (logs, old):
            writer = table.writer(partitions=2)
            writer.ingest(events(0, 4))
            writer.ingest([*events(2, 6, v="é"), deletion("k0", 9)])
            yield table.location

        logs.spec["maintenance"] = PROMPTLY
        keeper = logs.start()
        wait_for(lambda: any(name.endswith(".clean") for name in logs.location.files()), "a clean")
        keeper.stop()
        yield logs.location

        # Avro blocks, dynamic bloom filters, and metadata with all of Hudi's fields.
        for table in (logs, old):
            spark.upsert(table.location, [*events(3, 8), deletion("k1", 9)], {"hoodie.index.bloom.num_entries": "10"})
            yield table.location


def of_table(location: Location) -> Iterator[Seed]:
    for path, content in location.contents().items():
        name = path.rsplit("/", 1)[-1]
        if name.endswith(".crc"):
            continue
        yield "names", name.encode()
        if path == LEDGER:
            yield "ledger", content
        elif name == "hoodie.properties":
            yield "properties", content
        elif ".log." in name:
            yield "log", content
        elif name.endswith((".compaction.requested", ".clean.requested")):
            yield "plan", content
        elif name.endswith((".commit", ".deltacommit")):
            yield "commit", content
            if content.startswith(b"{") and (
                carried := json.loads(content)["extraMetadata"].get("tributary.checkpoints")
            ):
                yield "checkpoints", carried.encode()
        elif name.endswith(".parquet"):
            footer = parquet.read_metadata(BufferReader(content)).metadata or {}
            if bloom := footer.get(b"org.apache.hudi.bloomfilter"):
                yield "bloom", base64.b64decode(bloom)


def of_types() -> Iterator[Seed]:
    """A column at a time, since the fuzzer does best on small inputs."""
    rows: list[Row] = samples("k", 0)  # type: ignore[no-untyped-call]
    columns = [
        (field["name"], field["type"], [row.get(field["name"]) for row in rows]) for field in EVERY_TYPE["fields"]
    ]
    union = ["null", "long", "string", avro_record("point", x="int")]
    for name, kind, values in [*columns, ("union", union, [1, "a", {"x": 2}, {"long": 3}])]:
        schema = json.dumps(avro_record("row", **{name: kind}))
        yield "schema", schema.encode()
        yield "records", "\n".join([schema, *(json.dumps({name: value}) for value in values)]).encode()


def of_producers() -> Iterator[Seed]:
    """A schema and its messages, or change events, with the separator that fuzz/src/messages.rs knows."""
    for case in range(20):
        rng = random.Random(case)
        schema, values = Schemas("Avro", rng).first(), Values(rng, has_null_elements=True)
        parts = [json.dumps(as_avro.schema(schema)).encode()]
        for _ in range(2):
            fastavro.schemaless_writer(
                message := io.BytesIO(), as_avro.schema(schema), as_avro.value(schema, values.of(schema))
            )
            parts.append(message.getvalue())
        yield "avro", SEPARATOR.join(parts)
    for fields, encoded in PROTOBUF_SAMPLES:
        imports = 'import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";'
        text = f'syntax = "proto3"; {imports} message Row {{ int64 id = 1; {fields} }}'
        # A message starts with the place of its type, and then has its id.
        yield "protobuf", SEPARATOR.join([text.encode(), b"\0\x08\x01" + encoded, b"\0"])
    row = {"id": 1, "body": "__debezium_unavailable_value", "price": "BNI=", "inner": {"secret": "a"}}
    for choice, source in enumerate(EVENT_SOURCES):
        changes = [
            {"op": op, "before": row, "after": row, "source": source | {"ts_ms": 5}, "ts_ms": 6} for op in "rudt"
        ]
        framed = {"schema": connect_schema(changes[1]), "payload": changes[1]}
        yield "events", bytes([choice]) + SEPARATOR.join(json.dumps(it).encode() for it in [*changes, framed])


def of_queries() -> Iterator[Seed]:
    """Records without a schema, alone and under each expression that is compared with DuckDB."""
    first = {"id": 1, "word": "a,b", "n": 7, "price": 2, "ts": "2026-03-04T17:36:25Z", "tags": [], "visitor": {}}
    second = {"price": 2.5, "tags": ["a"], "visitor": {"first name": "b"}, "items": [{"sku": "c", "codes": [1]}]}
    records = f"{json.dumps(first)}\n{json.dumps(second)}"
    yield "inferred", records.encode()
    for expression in itertools.chain(*EXPRESSIONS.values()):
        ours = expression if isinstance(expression, str) else expression[0]
        yield "query", f"SELECT {ours} AS v FROM records\n{records}".encode()
    for query in QUERIES.values():
        yield "query", f"{' '.join(query.split())}\n{records}".encode()


def connect_schema(value: object) -> Row:
    if isinstance(value, dict):
        return {"type": "struct", "fields": [connect_schema(item) | {"field": name} for name, item in value.items()]}
    decimal = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "3"}}
    return decimal if value == "BNI=" else {"type": "int64" if isinstance(value, int) else "string"}


def main(corpus: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        seeds = [
            *of_types(),
            *of_producers(),
            *of_queries(),
            *(seed for location in tables(Path(scratch)) for seed in of_table(location)),
        ]
    for parser, content in [*seeds, ("streamer", b"pg.orders,0:120,1:98")]:
        (corpus / parser).mkdir(parents=True, exist_ok=True)
        (corpus / parser / hashlib.sha256(content).hexdigest()[:16]).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
