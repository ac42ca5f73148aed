"""What a writer does about whole source tables: their truncations, their columns and keys, and several in one table."""

from decimal import Decimal

import pytest

from harness.cases import only_with_full
from harness.change_log import ChangeLog, mirrored, source_columns

DEBEZIUM = {"type": "Json", "envelope": "Debezium"}
BY_SEQUENCE = {"schema": None, "orderingFields": ["_event_seq"]}
# Types as Kafka Connect spells them.
INT = {"type": "int32"}
DATE = {"type": "int32", "name": "io.debezium.time.Date"}
TIMESTAMP = {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}
DIGITS = {"scale": "2", "connect.decimal.precision": "20"}
DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": DIGITS}


@pytest.fixture
def log(kafka):
    return ChangeLog(kafka)


def test_a_truncation_is_a_bad_record_until_the_spec_asks_for_it(on_disk, log):
    table = on_disk("simple", **BY_SEQUENCE)
    writer = table.writer(topic=log.topic("orders"), format=DEBEZIUM)
    log.fill("orders")
    before = log.rows("orders")
    log.truncate("orders")
    assert "set truncations to Delete" in table.stall("BadRecord", writer)
    assert mirrored(table.location) == before

    writer.spec["truncations"] = "Delete"
    table.catch_up(writer)
    assert mirrored(table.location) == [] and writer.offsets() == {0: 3}


@pytest.mark.parametrize(
    ("kind", "ordering"),
    [
        ("mor", "_event_seq"),
        ("global", "_event_lsn"),
        *only_with_full(("bucket", "_event_origin_ts_ms"), ("simple", "_event_seq"), ("mor", "_event_lsn")),
    ],
)
def test_a_truncation_deletes_only_older_rows_and_is_remembered(on_disk, spark, log, kind, ordering):
    by_value = {"partitionBy": [{"field": "v"}]} if kind == "global" else {}
    table = on_disk(kind, schema=None, orderingFields=[ordering], **by_value)
    writer = table.writer(topic=log.topic("orders"), format=DEBEZIUM, truncations="Delete")
    log.create("orders", partitions=3)
    log.upsert("orders", *({"id": n, "v": f"old{n % 2}"} for n in range(20)))
    table.catch_up(writer)
    log.upsert("orders", *({"id": n, "v": "unread"} for n in range(15, 30)))
    log.truncate("orders")
    log.upsert("orders", *({"id": n, "v": "new"} for n in range(0, 30, 4)))
    table.catch_up(writer)
    assert source_columns(spark.read(table.location)) == log.rows("orders")

    if kind == "mor":
        table.command("maintain", "compact")
    writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
    table.catch_up(writer)
    assert source_columns(spark.read(table.location)) == log.rows("orders")


def test_a_truncation_needs_an_order_of_events(on_disk, log):
    table = on_disk("simple", schema=None, orderingFields=["updated_at"])
    writer = table.writer(topic=log.topic("orders"), format=DEBEZIUM, truncations="Delete")
    refused = table.tributary.with_files(table.manifests(writer), "check")
    assert refused.returncode == 1 and "_event_seq" in refused.stderr


def test_two_source_tables_are_merged_only_if_the_spec_says_so(on_disk, log):
    table = on_disk("simple", **BY_SEQUENCE)
    writer = table.writer(topic=log.topic("orders"), format=DEBEZIUM)
    log.fill("orders")
    table.catch_up(writer)
    log.fill("customers")
    writer.topics.append(log.topic("customers"))
    message = table.stall("SeveralSourceTables", writer)
    assert "public.customers" in message and "public.orders" in message and "sharedKeys" in message
    assert mirrored(table.location) == log.rows("orders")

    writer.spec["sharedKeys"] = True
    table.catch_up(writer)
    assert mirrored(table.location) == log.rows("customers")


def test_a_filter_picks_one_source_table_of_a_topic(on_disk, log):
    table = on_disk("simple", **BY_SEQUENCE)
    only_orders = {"filter": [{"path": "event.source.table", "operator": "In", "values": ["orders"]}]}
    writer = table.writer(topic=log.topic("orders"), format=DEBEZIUM, transform=only_orders, truncations="Delete")
    log.fill("orders")
    log.send("orders", log.event("customers", "c", after={"id": 1, "v": "another table's"}))
    log.send("orders", log.event("customers", "t"))
    table.catch_up(writer)
    assert mirrored(table.location) == log.rows("orders")


def typed(row, op="c", **types):
    """An event in Kafka Connect's JSON with a schema. Its id is also its time."""
    fields = [{"field": name, "optional": True} | more for name, more in ({"id": INT} | types).items()]
    after = {"field": "after", "type": "struct", "fields": fields}
    of_source = [{"field": "ts_ms", "type": "int64"}, {"field": "connector", "type": "string"}]
    parts = [after | {"field": "before"}, after, {"field": "source", "type": "struct", "fields": of_source}]
    schema = {"type": "struct", "fields": [*parts, {"field": "op", "type": "string"}]}
    source = {"ts_ms": row["id"], "connector": "postgresql"}
    return {"schema": schema, "payload": {"op": op, "before" if op == "d" else "after": row, "source": source}}


@pytest.mark.parametrize(
    ("types", "advice"),
    [
        ({"v": INT, "note": INT}, None),
        ({"note": INT}, "has lost v and gained note"),
        ({"v": INT, "note": INT | {"default": 7}}, "has gained note with a default"),
        ({"v": {"type": "double"}, "note": INT | {"default": 7}}, "has gained note with a default"),
    ],
)
def test_a_new_column_that_older_rows_have_a_value_in_asks_for_a_snapshot(on_disk, types, advice):
    table = on_disk("simple", **BY_SEQUENCE)
    writer = table.writer(format=DEBEZIUM)
    writer.ingest([typed({"id": 1, "v": 1}, v=INT)])
    later = dict.fromkeys(types, 5) | {"id": 2}
    writer.ingest([typed(later, **types)])
    assert sorted(mirrored(table.location), key=lambda row: row["id"]) == [{"id": 1, "v": 1}, later]
    said = table.tributary.processes[-1].log
    assert advice in said if advice else "snapshot" not in said


def test_a_mirror_that_starts_after_expired_events_asks_for_a_snapshot(on_disk, kafka, log):
    table = on_disk("simple", **BY_SEQUENCE)
    log.fill("orders")
    kafka.delete_records(log.topic("orders"), 0, below=1)
    table.catch_up(table.writer(topic=log.topic("orders"), format=DEBEZIUM))
    assert "no longer has the events before offset 1" in table.tributary.processes[-1].log


@pytest.mark.parametrize(("before", "after"), [({"type": "int64"}, TIMESTAMP), (DATE, INT)])
def test_a_column_whose_numbers_change_their_meaning_stalls_its_writer(on_disk, before, after):
    table = on_disk("simple", **BY_SEQUENCE)
    writer = table.writer(format=DEBEZIUM)
    writer.ingest([typed({"id": 1, "v": 2021}, v=before)])
    writer.send([typed({"id": 2, "v": 2021}, v=after)])
    assert "field v" in table.stall("SchemaIncompatible", writer)
    assert [row["id"] for row in mirrored(table.location)] == [1]


def test_an_int_that_becomes_a_decimal_is_widened(on_disk, spark):
    table = on_disk("simple", **BY_SEQUENCE)
    writer = table.writer(format=DEBEZIUM)
    writer.ingest([typed({"id": 1, "v": 7}, v=INT)])
    writer.ingest([typed({"id": 2, "v": "APo="}, v=DECIMAL)])
    table.assert_hudi_reads(spark, [{"id": 1, "v": Decimal("7.00")}, {"id": 2, "v": Decimal("2.50")}], "id, v")


def test_a_delete_whose_key_postgresql_has_not_logged_stalls_its_writer(on_disk, log):
    table = on_disk("simple", **BY_SEQUENCE)
    writer = table.writer(topic=log.topic("orders"), format=DEBEZIUM)
    log.create("orders")
    log.upsert("orders", {"id": 0, "v": "zero"}, {"id": 7, "v": "seven"})
    log.delete("orders", id=0, v="")
    log.upsert("orders", {"id": 0, "v": "zero"})
    log.send("orders", log.event("orders", "d", before={"id": 0, "v": "seven"}), key={"id": 0})
    assert "REPLICA IDENTITY USING INDEX" in table.stall("BadRecord", writer)
    assert mirrored(table.location) == log.rows("orders")

    writer.spec["requireSourceKey"] = False
    table.catch_up(writer)
    assert mirrored(table.location) == [{"id": 7, "v": "seven"}]


def test_a_default_in_a_delete_is_no_sign_of_a_key_that_was_not_logged(on_disk):
    table, with_default = on_disk("simple", **BY_SEQUENCE), INT | {"default": 7}
    writer = table.writer(format=DEBEZIUM)
    writer.ingest([typed({"id": 0, "v": 1}, v=with_default), typed({"id": 0, "v": 7}, "d", v=with_default)])
    assert mirrored(table.location) == []
    writer.send([typed({"id": 0, "v": 8}, "d", v=with_default)])
    assert "REPLICA IDENTITY" in table.stall("BadRecord", writer)
