"""Writes valid inputs for each parser, taken from real tables: seeds.py FOLDER, under tests/testbed/kafka."""

import base64
import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from pyarrow import BufferReader, parquet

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


def main(corpus: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        seeds = [*of_types(), *(seed for location in tables(Path(scratch)) for seed in of_table(location))]
    for parser, content in [*seeds, ("streamer", b"pg.orders,0:120,1:98")]:
        (corpus / parser).mkdir(parents=True, exist_ok=True)
        (corpus / parser / hashlib.sha256(content).hexdigest()[:16]).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
