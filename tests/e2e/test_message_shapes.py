"""Messages that hold several records, and values that have another shape than their column."""

import base64
import json
from datetime import UTC, datetime

import pytest
from google.protobuf import descriptor_pb2, empty_pb2, struct_pb2

from e2e.faults import commit_point
from e2e.table import SCHEMA, events
from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows


def array(rows, **options):
    return json.dumps(rows, **options).encode()


def lines(rows, end="\n"):
    return "".join(json.dumps(row) + end for row in rows).encode()


def set_aside(folder):
    return {"policy": "DeadLetter", "location": f"file://{folder}/bad"}


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["declared", "inferred"])
def test_each_record_of_an_array_or_of_lines_is_a_row(on_disk, schema):
    table = on_disk("append", schema=schema)
    writer = table.writer()
    rows = events(0, 14, v='a "]},{" and a\nline')
    writer.ingest(
        [
            array(rows[0:2]),
            array(rows[2:4], indent=2),
            b" [ ] ",
            lines(rows[4:6]),
            lines(rows[6:8], "\r\n\r\n"),
            lines(rows[8:10]).rstrip(),
            json.dumps(rows[10], indent=2).encode(),
            b"\xef\xbb\xbf" + array(rows[11:13]),
            rows[13],
        ]
    )
    table.assert_holds(rows)
    writer.assert_read_each_offset_once()


def test_the_later_of_two_records_in_a_message_wins_a_tie(on_disk):
    table = on_disk("mor")
    versions = [{"id": "k", "ts": 1, "v": str(number)} for number in range(50)]
    table.writer().ingest([array(versions)])
    table.assert_holds(versions[-1:])


@pytest.mark.parametrize(
    ("message", "bad"),
    [
        (b'[{"id":"k1","ts":1},{"id":"bad","ts":"soon"},{"id":"k2","ts":2}]', b'{"id":"bad","ts":"soon"}'),
        (b'[{"id":"k1","ts":1},7,{"id":"k2","ts":2}]', b"7"),
        (b'{"id":"k1","ts":1}\n{"id":\n{"id":"k2","ts":2}', b'{"id":'),
    ],
    ids=["a bad value", "no object", "a torn line"],
)
def test_one_bad_record_neither_loses_nor_doubles_its_neighbours(on_disk, tmp_path, message, bad):
    table = on_disk("append")
    writer = table.writer()
    writer.send([array(events(0, 1)), message, lines(events(3, 5))])
    # An offset cannot point into a message, so a stall commits nothing of the one that has the bad record.
    assert "offset 1" in table.stall("BadRecord", writer)
    table.assert_holds(events(0, 1))

    writer.spec["badRecords"] = set_aside(tmp_path)
    table.catch_up(writer)
    table.assert_holds(events(0, 5))
    assert [(letter["offset"], base64.b64decode(letter["value"])) for letter in writer.dead_letters()] == [(1, bad)]
    writer.assert_read_each_offset_once()


def test_a_message_that_is_neither_an_array_nor_lines_is_one_dead_letter(on_disk, tmp_path):
    table = on_disk("append")
    writer = table.writer(badRecords=set_aside(tmp_path))
    # The second could be a torn object, whose inner lines are no records.
    torn = [array(events(1, 3))[:-1], b'{"id":\n' + lines(events(3, 5))]
    writer.ingest([*torn, *events(0, 1)])
    table.assert_holds(events(0, 1))
    assert [base64.b64decode(letter["value"]) for letter in writer.dead_letters()] == torn


def test_two_bad_records_in_a_message_are_two_dead_letters(on_disk, tmp_path):
    table = on_disk("simple")
    writer = table.writer(badRecords=set_aside(tmp_path))
    # The first cannot be decoded, and the second fails only when its key is made.
    bad = [{"id": "a", "ts": "soon"}, {"id": "", "ts": 1}]
    writer.ingest([array([*events(0, 1), bad[0], *events(1, 2), bad[1], *events(2, 3)])])
    table.assert_holds(events(0, 3))
    assert [json.loads(base64.b64decode(letter["value"])) for letter in writer.dead_letters()] == bad


def test_small_batches_and_a_crash_apply_each_record_of_an_array_once(on_s3, proxy):
    table = on_s3("append")
    writer = table.writer(commit={"maxBytes": "1Mi"})
    rows = events(0, 12_000, v="x" * 250)
    writer.send([array(rows[start : start + 1000]) for start in range(0, len(rows), 1000)])
    held = proxy.hold(commit_point())
    process = table.start(writer, via=proxy)
    held.wait_until_caught()
    process.kill()
    held.lift()

    table.catch_up(writer)
    assert_rows(hudi_rs.read(table.location), rows)
    assert len(writer.batches()) > 1
    writer.assert_read_each_offset_once()


def test_a_declared_string_column_takes_any_json_as_its_text(on_disk):
    table = on_disk("append", schema=avro_record("event", id="string", v="string?"))
    texts = ['{"a":[1,{"b":null}],"é":"\\""}', "[1,2]", "{}", "12345678901234567890.10", "1e3", "true"]
    table.writer().ingest([f'{{"id":{number},"v":{text}}}'.encode() for number, text in enumerate(texts)])
    table.assert_holds([{"id": str(number), "v": text} for number, text in enumerate(texts)])


def descriptor(module):
    return str(descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb))


VISIT = """
name: "visit.proto" package: "web" syntax: "proto3"
dependency: ["google/protobuf/timestamp.proto", "google/protobuf/struct.proto", "google/protobuf/empty.proto"]
message_type {
  name: "Visit"
  field { name: "id" number: 1 type: TYPE_STRING }
  field { name: "ts" number: 2 type: TYPE_INT64 }
  field { name: "seen" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "traits" number: 4 type: TYPE_MESSAGE type_name: ".google.protobuf.Struct" }
  field { name: "page" number: 5 type: TYPE_MESSAGE type_name: ".web.Page" }
  field { name: "bounced" number: 6 type: TYPE_MESSAGE type_name: ".web.Bounced" oneof_index: 0 }
  field { name: "closed" number: 7 type: TYPE_MESSAGE type_name: ".google.protobuf.Empty" oneof_index: 0 }
  field { name: "bought" number: 8 type: TYPE_STRING oneof_index: 0 }
  oneof_decl { name: "outcome" }
}
message_type {
  name: "Page"
  field { name: "widgets" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".google.protobuf.Struct" }
}
message_type { name: "Bounced" }
"""


def visit_encoder(registry, writer):
    return registry.protobuf(writer.topic, "web.Visit", descriptor(struct_pb2), descriptor(empty_pb2), VISIT)


def test_protobufs_structs_empty_messages_and_nanoseconds(on_disk, registry, spark):
    table = on_disk("mor", schema=None)
    writer = table.writer(format=registry.format("Protobuf"))
    encode = visit_encoder(registry, writer)
    traits = {"plan": 'the "é"', "seats": 3, "share": 0.25, "tags": [True, None, [], {"deep": {"er": {}}}]}
    widgets = [{"kind": {"of": "list"}}, {}]
    writer.ingest(
        [
            encode({"id": "a", "traits": traits, "page": {"widgets": widgets}, "bounced": {}}),
            encode({"id": "b", "seen": {"seconds": 1_772_645_785, "nanos": 123_456_789}, "closed": {}}),
            encode({"id": "c", "seen": {"seconds": -1, "nanos": 999_999_999}, "traits": {}, "bought": "hat"}),
        ]
    )

    rows = spark.query(table.location, "select id, seen, traits, page.widgets, bounced, closed, bought from t")
    for row in rows:
        row["traits"] = row["traits"] and json.loads(row["traits"])
        row["widgets"] = row["widgets"] and [json.loads(text) for text in row["widgets"]]
    expected = [
        {"id": "a", "traits": traits, "widgets": widgets, "bounced": True},
        {"id": "b", "seen": datetime(2026, 3, 4, 17, 36, 25, 123456, UTC), "closed": True},
        {"id": "c", "seen": datetime(1969, 12, 31, 23, 59, 59, 999999, UTC), "traits": {}, "bought": "hat"},
    ]
    assert_rows(rows, expected)


def test_protobufs_nanoseconds_are_not_cut_in_an_ordering_field(on_disk, registry):
    table = on_disk("simple", schema=None, orderingFields=["seen"])
    writer = table.writer(format=registry.format("Protobuf"))
    encode = visit_encoder(registry, writer)
    writer.send([encode({"id": "a", "seen": {"seconds": 1_772_645_785, "nanos": nanos}}) for nanos in (1000, 1001)])
    message = table.stall("BadRecord", writer)
    assert "offset 1, field seen" in message and "finer" in message
