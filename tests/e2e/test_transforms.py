"""What a writer does to records, and which topics it finds."""

import json
import uuid
from base64 import b64decode

import pytest

from e2e.table import deletion, events
from e2e.test_change_events import set_aside
from e2e.test_files import ENCODERS
from harness.manifests import avro_record
from harness.storage import Location
from harness.wait import wait_until_equal


def test_filter_delete_set_and_drop(on_disk, kafka, spark):
    table = on_disk("mor")
    transform = {
        "filter": [{"path": "value.meta.tenant", "operator": "NotIn", "values": ["test", "7"]}],
        "deleteWhen": [{"path": "headers.op", "operator": "In", "values": ["D"]}],
        "set": [
            {"field": "region", "value": "us"},
            {"field": "at", "path": "kafka.offset"},
            {"field": "city", "path": "key"},
        ],
        "drop": ["v"],
    }
    writer = table.writer(transform=transform)
    for row, headers in [
        ({"id": "a", "ts": 1, "v": "secret", "city": "ignored"}, None),
        ({"id": "b", "ts": 1, "meta": {"tenant": "test"}}, None),
        ({"id": "c", "ts": 1, "meta": {"tenant": 7}}, None),
        ({"id": "d", "ts": 1}, None),
        ({"id": "d", "ts": 2}, [("op", b"D")]),
        ({"id": "e", "ts": 1, "meta": {"tenant": "real"}}, [("op", b"U")]),
    ]:
        kafka.produce_message(writer.topic, row, b"lima", headers)
    table.catch_up(writer)
    common = {"ts": 1, "region": "us", "city": "lima"}
    table.assert_hudi_reads(spark, [{"id": "a", "at": 0} | common, {"id": "e", "at": 5} | common])


@pytest.mark.parametrize("kind", ENCODERS)
def test_every_transform_works_on_files(on_disk, spark, tmp_path, kind):
    table, raw = on_disk("mor"), Location.local(tmp_path / "raw")
    operations = [("I", "a", "x"), ("I", "b", "x"), ("I", "c", "test"), ("D", "b", "x")]
    rows = [
        {"Op": op, "id": key, "ts": 1, "tenant": tenant, "v": "secret", "city": "c"} for op, key, tenant in operations
    ]
    raw.write("changes", ENCODERS[kind](rows))
    load = table.file_writer("load", raw, kind)
    load.spec["transform"] = {
        "filter": [{"path": "value.tenant", "operator": "NotIn", "values": ["test"]}],
        "deleteWhen": [{"path": "value.op", "operator": "In", "values": ["D"]}],
        "set": [{"field": "v", "value": "masked"}],
        "drop": ["City"],
    }
    table.catch_up(load)
    table.assert_hudi_reads(spark, [{"id": "a", "ts": 1, "v": "masked"}])


@pytest.mark.parametrize("source", ["Json", "Avro", "Parquet"])
def test_what_is_dropped_is_in_no_row_schema_or_dead_letter(on_disk, kafka, registry, spark, tmp_path, source):
    user = avro_record("user", name="string", email="string?")
    table = on_disk("simple", schema=avro_record("row", id="string", ts="long", user=user))
    rows = [{"id": key, "ts": 1, "user": {"name": "ann", "email": "secret"}, "card": "secret"} for key in ("a", "")]
    if source == "Parquet":
        (raw := Location.local(tmp_path / "raw")).write("a", ENCODERS[source](rows))
        writer = table.file_writer("load", raw, source)
    elif source == "Avro":
        writer = table.writer(format=registry.format(source))
        encode = registry.avro(writer.topic, avro_record("row", id="string", ts="long", user=user, card="string"))
        key = registry.avro(writer.topic, avro_record("key", card="string"), "key")(rows[0])
        for row in rows:
            kafka.produce_message(writer.topic, encode(row), key)
    else:
        (writer := table.writer()).send(rows)
    writer.spec |= {"transform": {"drop": ["user.email", "value.Card"]}, "badRecords": set_aside(tmp_path)}
    table.catch_up(writer)
    table.assert_hudi_reads(spark, [{"id": "a", "ts": 1, "user": {"name": "ann", "email": None}}])
    assert b"secret" not in b64decode(writer.dead_letters()[0].get("key") or "")
    assert "card" not in spark.read(table.location)[0]
    assert [json.loads(b64decode(it["value"])) for it in writer.dead_letters()] == [
        {"id": "", "ts": 1, "user": {"name": "ann"}}
    ]


def test_a_record_that_cannot_be_redacted_stalls_until_it_may_be_kept(on_disk, tmp_path):
    table = on_disk("append")
    writer = table.writer(transform={"drop": ["v"]}, badRecords=set_aside(tmp_path))
    writer.send([b'{"id": "a", "v": "secret", '])
    message = table.stall("BadRecord", writer)
    assert "badRecords.keepOriginal" in message and "secret" not in message and writer.dead_letters() == []
    writer.spec["badRecords"]["keepOriginal"] = True
    table.catch_up(writer)
    assert b"secret" in b64decode(writer.dead_letters()[0]["value"])


def test_a_misspelled_name_is_refused_and_one_that_has_matched_stays_valid(on_disk, registry):
    table = on_disk("append")
    is_named = {"path": "value.nmae", "operator": "Exists"}
    writer = table.writer(format=registry.format("Avro"), transform={"filter": [is_named]})
    named = registry.avro(writer.topic, avro_record("row", id="string", ts="long", name="string"))
    writer.send([named({"id": "a", "ts": 1, "name": "ann"})])
    assert "names value.nmae, which matches no field" in table.stall("InvalidSpec", writer)
    assert writer.offsets() == {0: 0}

    is_named["path"] = "value.name"
    table.catch_up(writer)
    writer.ingest([registry.avro(writer.topic, avro_record("row", id="string", ts="long"))({"id": "b", "ts": 1})])
    table.assert_holds([{"id": "a", "ts": 1, "name": "ann"}])


@pytest.mark.parametrize(("kind", "outdated"), [("simple", 3), ("mor", 2)])
def test_every_record_is_counted(on_disk, tmp_path, kind, outdated):
    table = on_disk(kind)
    is_wanted = {"path": "value.city", "operator": "DoesNotExist"}
    writer = table.writer(transform={"filter": [is_wanted]}, badRecords=set_aside(tmp_path))
    writer.ingest([{"id": "stored", "ts": 5}, deletion("deleted", 5)])
    late = [{"id": key, "ts": 4} for key in ("stored", "deleted", "new")]
    writer.ingest([{"id": "new", "ts": 5, "extra": {"a": 1}}, *late, {"id": "x", "city": "lima"}, None, b"junk"])
    # Merge-on-read looks no stored row up, and leaves that to its readers.
    counts = {"applied": 4 - outdated, "outdated": outdated, "filtered": 2, "deadLettered": 1}
    assert writer.batches()[-1]["records"] == counts
    [checkpoint] = table.command("checkpoints", "--counts")
    assert checkpoint["records"] == counts | {"applied": 6 - outdated} and checkpoint["unknownFields"] == {"extra": 1}


@pytest.mark.parametrize("kind", ["simple", "mor"])
def test_a_tombstone_deletes_its_key(on_disk, kafka, spark, kind):
    table = on_disk(kind)
    writer = table.writer(tombstones="Delete")
    if kind == "mor":
        assert "ordering value" in table.stall("InvalidSpec", writer)
        writer.spec["transform"] = {"set": [{"field": "ts", "path": "kafka.offset"}]}
    writer.ingest(events(0, 3))
    for key in [b"k0", b'{"id": "k2"}', b"unknown"]:
        kafka.produce_message(writer.topic, None, key)
    table.catch_up(writer)
    table.assert_hudi_reads(spark, events(1, 2))


def test_a_pattern_finds_topics_as_they_come_and_go(on_disk, kafka):
    table, prefix = on_disk("append"), uuid.uuid4().hex
    first, unrelated = kafka.create_topic(f"{prefix}.a.orders"), kafka.create_topic(f"{prefix}.a.orders.old")
    source = {"kafka": {"bootstrapServers": kafka.address, "topicPattern": rf"{prefix}\..*\.orders"}}
    writer = table.writer(topic=first, source=source)
    kafka.produce(unrelated, events(0, 5, "never"))
    writer.send(events(0, 2))
    process = table.start(writer)
    writer.wait_until_caught_up()
    kafka.delete_topic(first)
    second = kafka.create_topic(f"{prefix}.b.orders", 2)
    kafka.produce(second, events(2, 6))
    wait_until_equal(lambda: table.tributary.offsets(table.location, "web"), {first: {0: 2}, second: {0: 2, 1: 2}})
    process.stop()
    table.assert_holds(events(0, 6))


def test_every_compression_codec(on_disk, kafka):
    table = on_disk("append")
    writer, codecs = table.writer(), ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        producer = kafka.producer(**{"compression.type": codec})
        producer.produce(writer.topic, f'{{"id": "{codec}", "ts": 1, "v": "{"x" * 999}"}}')
        producer.flush()
    table.catch_up(writer)
    table.assert_holds([{"id": codec, "ts": 1, "v": "x" * 999} for codec in codecs])


def test_check_needs_no_secret_and_reads_files_as_people_save_them(tributary, tmp_path):
    manifests = """\ufeff# orders
---
---
apiVersion: tributary.dev/v1alpha1
kind: HudiTable
metadata: {name: orders}
spec:
  location: s3://lake/orders
  storage: {endpoint: "http://127.0.0.1:1", credentials: {secretRef: {name: lake}}}
  recordKey: [id]
  schema: {avro: '{"type": "record", "name": "r", "fields": [{"name": "id", "type": "long"}]}'}
---
apiVersion: tributary.dev/v1alpha1
kind: StreamWriter
metadata: {name: cdc}
spec:
  tableRef: {name: orders}
  source: {kafka: {bootstrapServers: "127.0.0.1:1", topicPattern: "pg.*"}}
  format:
    type: Avro
    schemaRegistry: {url: "http://127.0.0.1:1", username: {value: u}, password: {secretKeyRef: {name: r, key: p}}}
"""

    def check(old="", new=""):
        (tmp_path / "m.yaml").write_text(manifests.replace(old, new), newline="\r\n")
        return tributary.command("check", "-f", str(tmp_path / "m.yaml"))

    assert check().stdout.split()[2:] == ["HudiTable", "orders", "valid", "StreamWriter", "cdc", "valid"]
    for old, new, named in [
        ("topicPattern", "topicPatern", "topicPatern"),
        ("[id]", "[di]", "`di`"),
        ("pg.*", "pg(", "topicPattern"),
    ]:
        result = check(old, new)
        assert result.returncode == 1 and named in result.stderr
