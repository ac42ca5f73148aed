"""Records from Confluent's serializers, through a real registry."""

import json
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.json_schema import JSONSerializer

from harness.manifests import avro_record
from harness.proxy import Proxy, matching
from harness.registry import bind

V1 = avro_record("user", id="long", ts="long", name="string")
V2 = avro_record("user", id="long", ts="long", tier="string?", name="string")


def user(number, **more):
    return {"id": number, "ts": number, "name": f"n{number}"} | more


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_old_and_new_schemas_meet_in_a_running_writer(on_disk, registry, spark, kind):
    table = on_disk(kind, schema=None)
    writer = table.writer(format=registry.format("Avro"))
    old, new = registry.avro(writer.topic, V1), registry.avro(writer.topic, V2)
    writer.send([old(user(0))])
    process = table.start(writer)
    writer.wait_until_caught_up()
    writer.send([old(user(1)), new(user(2, tier="gold")), old(user(3))])
    writer.wait_until_caught_up()
    process.stop()
    writer.assert_read_each_offset_once()
    table.assert_hudi_reads(spark, [user(0), user(1), user(2, tier="gold"), user(3)])


def test_an_outage_is_retried_and_makes_no_dead_letter(on_disk, registry, tmp_path):
    url = urlsplit(registry.url)
    with closing(Proxy(f"http://{url.netloc}")) as proxy:
        table = on_disk("simple", schema=V1)
        behind = {"type": "Avro", "schemaRegistry": {"url": proxy.endpoint + url.path}}
        writer = table.writer(format=behind, badRecords={"policy": "DeadLetter", "location": f"file://{tmp_path}/bad"})
        unknown = b"\0\x7f\0\0\1abc"
        writer.send([registry.avro(writer.topic, V1)(user(1)), unknown, b"{}"])
        outage = proxy.fail(matching("GET"), 503)
        table.start(writer).wait_for_log("RegistryUnreachable")
        assert writer.offsets() == {0: 0}
        outage.lift()
        writer.wait_until_caught_up()
    table.assert_holds([user(1)])
    assert [letter["offset"] for letter in writer.dead_letters()] == [1, 2]


def test_writers_evolve_at_once_and_an_incompatible_one_stalls_alone(on_disk, registry, spark):
    table = on_disk("mor", schema=avro_record("user", id="long", ts="long", name="string", n="int?"))
    writers, expected = [], []
    for number, (field, kind, value) in enumerate(
        [("a", "string?", "x"), ("b", "double", 1.5), ("n", "long?", 1 << 40)]
    ):
        writer = table.writer(f"w{number}", format=registry.format("Avro"))
        schema = avro_record("user", id="long", ts="long", name="string", **{field: kind})
        expected.append(user(number, **{field: value}))
        writer.send([registry.avro(writer.topic, schema)(expected[-1])])
        writers.append(writer)
    table.catch_up(*writers)

    odd = table.writer("odd", format=registry.format("Avro"))
    odd.send([registry.avro(odd.topic, avro_record("user", id="long", ts="long", name="boolean"))(user(9, name=True))])
    writers[0].send([registry.avro(writers[0].topic, V1)(user(5))])
    assert "`name`" in table.stall("SchemaIncompatible", odd, writers[0])
    table.assert_hudi_reads(spark, [*expected, user(5)])


def test_a_fixed_schema_stalls_at_a_new_field_unless_it_is_dropped(on_disk, registry):
    table = on_disk("simple", schema=None)
    table.spec["schema"] = {"avro": json.dumps(V1), "evolution": "None"}
    writer = table.writer(format=registry.format("Avro"))
    writer.send([registry.avro(writer.topic, V2)(user(1, tier="gold"))])
    assert "`tier`" in table.stall("SchemaIncompatible", writer)
    writer.spec["transform"] = {"drop": ["tier"]}
    table.catch_up(writer)
    table.assert_holds([user(1)])


def test_avro_types_and_references(on_disk, registry, spark):
    table = on_disk("mor", schema=None)
    writer = table.writer(format=registry.format("Avro"))
    place = avro_record("place", lat="double", tags={"type": "array", "items": "string"})
    registry.client.register_schema(f"{writer.topic}-place", Schema(json.dumps(place), "AVRO"))
    schema = avro_record(
        "trip",
        id="string",
        ts={"type": "long", "logicalType": "timestamp-millis"},
        fine={"type": "long", "logicalType": "timestamp-micros"},
        day={"type": "int", "logicalType": "date"},
        fare={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        state={"type": "enum", "name": "state", "symbols": ["NEW", "DONE"]},
        raw="bytes",
        at="place",
    )
    references = [SchemaReference("place", f"{writer.topic}-place", 1)]
    encode = registry.avro(writer.topic, Schema(json.dumps(schema), "AVRO", references))
    first = {
        "id": "a",
        "ts": datetime(2026, 1, 1, 0, 0, 0, 123000, UTC),
        "fine": datetime(2026, 1, 1, 0, 0, 0, 123456, UTC),
        "day": date(2026, 1, 1),
        "fare": Decimal("-12.30"),
        "state": "NEW",
        "raw": b"\0\xff",
        "at": {"lat": 1.5, "tags": ["x", "y"]},
    }
    later = first | {"ts": first["ts"].replace(microsecond=124000), "fine": datetime(9999, 12, 31, 23, 59, 59, 0, UTC)}
    for row in [first, later, first | {"state": "DONE"}, first | {"id": "b"}]:
        writer.ingest([encode(row)])
    table.assert_hudi_reads(spark, [later, first | {"id": "b"}])


def test_a_refund_stays_a_refund_when_its_union_is_reordered_and_grows(on_disk, registry):
    table = on_disk("simple", schema=None)
    writer = table.writer(format=registry.format("Avro"))
    paid, refunded, disputed = (avro_record(name, amount="long") for name in ("Paid", "Refunded", "Disputed"))
    expected = []
    for branches in ([paid, refunded], [disputed, refunded, paid]):
        encode = registry.avro(writer.topic, avro_record("event", id="long", ts="long", body=["null", *branches]))
        for branch in branches:
            number, member = len(expected), [paid, refunded, disputed].index(branch)
            writer.send([encode({"id": number, "ts": 1, "body": (branch["name"], {"amount": number})})])
            body = dict.fromkeys(["member0", "member1", "member2"]) | {f"member{member}": {"amount": number}}
            expected.append({"id": number, "ts": 1, "body": body})
        table.catch_up(writer)
    table.assert_holds(expected)


PLACE = """name: "place.proto" package: "geo" syntax: "proto3"
message_type { name: "Place" field { name: "lat" number: 1 type: TYPE_DOUBLE label: LABEL_OPTIONAL } }"""
TRIP = """name: "trip.proto" package: "geo" syntax: "proto3"
dependency: "place.proto" dependency: "google/protobuf/timestamp.proto"
enum_type { name: "State" value { name: "NEW" number: 0 } value { name: "DONE" number: 1 } }
message_type { name: "Unused" }
message_type { name: "Trip"
  field { name: "id" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
  field { name: "ts" number: 2 type: TYPE_SINT64 label: LABEL_OPTIONAL }
  field { name: "state" number: 3 type: TYPE_ENUM type_name: ".geo.State" label: LABEL_OPTIONAL }
  field { name: "legs" number: 4 type: TYPE_INT32 label: LABEL_REPEATED }
  field { name: "at" number: 5 type: TYPE_MESSAGE type_name: ".geo.Place" label: LABEL_OPTIONAL }
  field { name: "seen" number: 9 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" label: LABEL_OPTIONAL }
}"""


def test_protobuf_with_imports_and_a_second_message_type(on_disk, registry, spark):
    table = on_disk("mor", schema=None)
    writer = table.writer(format=registry.format("Protobuf"))
    encode = registry.protobuf(writer.topic, "geo.Trip", PLACE, TRIP)
    seen = datetime(2026, 1, 1, 0, 0, 0, 123456, UTC)
    full = {"id": "a", "ts": -5, "state": "DONE", "legs": [1, -2], "at": {"lat": 1.5}, "seen": seen}
    writer.ingest([encode(full), encode({"id": "b"})])
    table.assert_hudi_reads(spark, [full, {"id": "b", "ts": 0, "state": "NEW", "legs": []}])


def test_framed_json_takes_its_columns_from_its_schema(on_disk, registry):
    table = on_disk("simple", schema=None)
    writer = table.writer(format=registry.format("Json"))
    fields = {"id": {"type": "integer"}, "ts": {"type": "integer"}, "name": {"type": "string"}}
    schema = json.dumps({"title": "user", "type": "object", "properties": fields})
    writer.ingest([bind(JSONSerializer(schema, registry.client), writer.topic)(user(1))])
    table.assert_holds([user(1)])


def test_a_sample_shows_bad_records_and_new_columns_and_writes_nothing(on_disk, registry, tributary):
    table = on_disk("simple", schema=V1)
    writer = table.writer(format=registry.format("Avro"))
    writer.send([registry.avro(writer.topic, V2)(user(1, tier="gold")), b"junk", b"beyond the sample"])
    result = tributary.with_files(table.manifests(writer), "check", "--sample", "2", "-o", "json")
    sample = json.loads(result.stdout)[1]["sample"]
    assert (result.returncode, sample["records"], sample["rows"], sample["changedColumns"]) == (1, 2, 1, ["tier"])
    assert [bad["record"] for bad in sample["bad"]] == [f"{writer.topic}/0@1"]
    assert table.location.files() == []
