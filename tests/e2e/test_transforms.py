"""What a writer does to records, and which topics it finds."""

import uuid

import pytest

from e2e.table import events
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
