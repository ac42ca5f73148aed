"""Apache Hudi reads back each value that was sent, or its record was refused by name. `--cases` sets how many."""

import random
import re
from dataclasses import dataclass
from typing import Any

import pytest

from differential import as_avro, as_parquet, as_protobuf
from differential.model import Node, Schemas
from differential.values import Comparison, Values
from harness.storage import Location

VERSIONS = 4
RECORDS = 12


@dataclass
class Sent:
    schema: Node
    value: Any
    # Whether its schema has had a change that a table may refuse.
    is_doubtful: bool
    is_unstorable: bool


def generate(format, rng):
    """Each version's records. A record's id is its place among all."""
    schemas, values = Schemas(format, rng), Values(rng, has_null_elements=format != "Protobuf")
    schema, is_doubtful, versions = schemas.first(), False, []
    for version in range(VERSIONS):
        versions.append([])
        for place in range(RECORDS):
            values.has_unstorable = False
            value = values.of(schema) | {1: version * RECORDS + place}
            versions[-1].append(Sent(schema, value, is_doubtful, values.has_unstorable))
        schema, has_become_doubtful = schemas.changed(schema)
        is_doubtful |= has_become_doubtful
    return versions


def send(format, versions, table, registry, folder, rng):
    if format == "Parquet":
        first = versions[0][0].schema
        table.schema = as_avro.schema(first, is_all_optional=True)
        for number, records in enumerate(versions):
            folder.write(f"{number}.parquet", as_parquet.file(records[0].schema, [it.value for it in records], rng))
            for record in records:
                record.schema = as_parquet.with_columns_of(record.schema, first)
        return table.file_writer("load", folder, "Parquet")

    writer = table.writer(format=registry.format(format))
    for number, records in enumerate(versions):
        schema = records[0].schema
        # Under a subject of its own, so that the table starts from the first version and must follow the others.
        subject = f"{writer.topic}-{number}"
        if format == "Avro":
            encode = registry.avro(subject, as_avro.schema(schema))
            writer.send([encode(as_avro.value(schema, record.value)) for record in records])
        else:
            encode = registry.protobuf(subject, "T0", as_protobuf.descriptor(schema))
            writer.send([encode(as_protobuf.value(schema, record.value)) for record in records])
            for record in records:
                record.value = as_protobuf.as_read(schema, record.value)
    return writer


# Hudi 1.2.0 cannot read a column that holds a union, and 1.0.2 only with its earlier reader.
@pytest.mark.parametrize(("format", "release"), [("Avro", "1.0.2"), ("Protobuf", "1.2.0"), ("Parquet", "1.2.0")])
def test_a_value_is_stored_as_it_was_sent_or_refused_by_name(
    on_disk, registry, spark_for, tmp_path, record_property, format, release, case
):
    rng = random.Random(f"{format}-{case}")
    versions = generate(format, rng)
    table = on_disk("append", schema=None, tableVersion=8)
    writer = send(format, versions, table, registry, Location.local(tmp_path / "files"), rng)
    writer.spec["badRecords"] = {"policy": "DeadLetter", "location": f"file://{tmp_path}/bad", "maxPercent": 100}
    process = table.tributary.start(*table.manifests(writer), until_caught_up=True)
    is_stalled = process.wait() != 0

    options = {"hoodie.file.group.reader.enabled": "false"} if format == "Avro" else {}
    rows = {row["id"]: row for row in spark_for(release).read(table.location, options=options)}
    letters = {
        it["offset"] + RECORDS * int(it["topic"][0] if format == "Parquet" else 0): it for it in writer.dead_letters()
    }
    sent, taken = [record for records in versions for record in records], len(rows) + len(letters)
    assert sorted([*rows, *letters]) == list(range(taken)) and is_stalled == (taken < len(sent)), process.log
    if is_stalled:
        assert sent[taken].is_doubtful and re.search(r"SchemaIncompatible: .*field `\w+", process.log), process.log
    for number, letter in letters.items():
        assert letter["field"] and (sent[number].is_doubtful or sent[number].is_unstorable), letter
    comparison = Comparison()
    for number, row in rows.items():
        comparison.require_same(sent[number].schema, sent[number].value, row)
    for outcome, count in {"stored": len(rows), "set aside": len(letters), "behind a stall": len(sent) - taken}.items():
        record_property(f"{format} records {outcome}", count)
