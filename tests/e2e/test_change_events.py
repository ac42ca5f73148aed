"""Debezium's envelope. tests/debezium runs the real connector."""

import base64
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from harness.manifests import avro_record

DEBEZIUM = {"type": "Json", "envelope": "Debezium"}
PLACEHOLDER = "__debezium_unavailable_value"
ROW = avro_record("row", id="long", body="string?", blob="bytes?", n="int?", created="long?")
BY_LSN = {"schema": ROW, "orderingFields": ["_event_lsn"]}
BY_DAY = [{"field": "day", "from": "created", "dateFormat": "yyyy-MM-dd", "epochUnit": "Milliseconds"}]
MARCH_4 = 1_772_582_400_000


def event(op, lsn, **row):
    source = {"connector": "postgresql", "ts_ms": 1, "txId": 7, "lsn": lsn}
    return {"op": op, "source": source, "before": row if op == "d" else None, "after": None if op == "d" else row}


def set_aside(folder):
    return {"policy": "DeadLetter", "location": f"file://{folder}/bad"}


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_a_delete_and_its_tombstone(on_disk, spark, tmp_path, kind):
    table = on_disk(kind, **BY_LSN)
    writer = table.writer(format=DEBEZIUM, badRecords=set_aside(tmp_path))
    writer.ingest([event("r", None, id=5, n=1), event("d", 20, id=5), None, {"payload": event("c", 30, id=6, n=2)}])
    writer.ingest([None, None])
    assert writer.offsets() == {0: 6} and writer.dead_letters() == []
    table.assert_hudi_reads(
        spark, [{"id": 6, "n": 2, "_event_lsn": 30, "_event_tx_id": 7}], "id, n, _event_lsn, _event_tx_id"
    )


def test_a_delete_with_only_its_key_finds_its_partition_or_the_spec_is_refused(on_disk, spark):
    table = on_disk("global", partitionBy=BY_DAY, **BY_LSN)
    writer = table.writer(format=DEBEZIUM)
    writer.ingest([event("c", 10, id=7, created=MARCH_4), event("c", 11, id=8, created=MARCH_4)])
    writer.ingest([event("d", 20, id=7, created=0)])
    table.assert_hudi_reads(spark, [{"id": 8}], "id")
    assert {name.split("/")[0] for name in table.location.data_files()} == {"day=2026-03-04"}

    table.spec["index"] = {"type": "Simple"}
    refused = table.tributary.with_files(table.manifests(writer), "check")
    assert refused.returncode == 1 and "index.scope Global" in refused.stderr


@pytest.mark.parametrize(("kind", "together"), [("simple", True), ("bucket", False), ("global", False)])
def test_an_unchanged_large_value_is_kept(on_disk, spark, kind, together):
    table = on_disk(kind, **BY_LSN, **({"partitionBy": BY_DAY} if kind == "global" else {}))
    writer = table.writer(format=DEBEZIUM)
    unchanged = {"body": PLACEHOLDER, "blob": base64.b64encode(PLACEHOLDER.encode()).decode()}
    create = event("c", 10, id=1, body="long text", blob="AAE=", n=1, created=0)
    update = event("u", 20, id=1, n=2, created=MARCH_4, **unchanged)
    for batch in [[create, update]] if together else [[create], [update]]:
        writer.ingest(batch)
    table.assert_hudi_reads(spark, [{"body": "long text", "blob": b"\0\1", "n": 2}], "body, blob, n")

    # The connector replays what the table has, and goes on.
    writer.ingest([event("u", 30, id=1, n=3, created=MARCH_4, **unchanged | {"body": None})])
    writer.ingest([create, update, event("u", 40, id=1, n=4, created=MARCH_4, **unchanged)])
    table.assert_hudi_reads(spark, [{"blob": b"\0\1", "n": 4}], "body, blob, n")


@pytest.mark.parametrize(("kind", "why"), [("simple", "no earlier row"), ("mor", "REPLICA IDENTITY FULL")])
def test_a_placeholder_that_nothing_can_fill_is_a_bad_record(on_disk, tmp_path, kind, why):
    table = on_disk(kind, **BY_LSN)
    writer = table.writer(format=DEBEZIUM)
    lacking = [event("u", lsn, id=2, body=PLACEHOLDER) for lsn in (20, 30)]
    writer.send([event("c", 10, id=1, body="whole"), *lacking, event("c", 40, id=3)])
    message = table.stall("BadRecord", writer)
    assert "offset 1, field body" in message and why in message and writer.offsets() == {0: 1}

    writer.spec["badRecords"] = set_aside(tmp_path)
    table.catch_up(writer)
    assert [(letter["offset"], letter["field"]) for letter in writer.dead_letters()] == [(1, "body"), (2, "body")]
    assert sorted((row["id"], row.get("body")) for row in table.tributary.scan(table.location)) == [
        (1, "whole"),
        (3, None),
    ]


def test_mysql_events_over_avro_make_their_own_table(on_disk, registry, spark):
    table = on_disk("mor", schema=None, orderingFields=["_event_seq"])
    writer = table.writer(format=registry.format("Avro", envelope="Debezium"))
    row = avro_record(
        "Value",
        id="int",
        price={"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2},
        day={"type": "int", "connect.name": "io.debezium.time.Date"},
        at={"type": "string", "connect.name": "io.debezium.time.ZonedTimestamp"},
    )
    source = avro_record("Source", connector="string", ts_ms="long", file="string", pos="long", row="int")
    encode = registry.avro(
        writer.topic, avro_record("Envelope", before=["null", row], after=["null", "Value"], source=source, op="string")
    )

    def change(op, file, pos, number, price):
        row = {"id": number, "price": Decimal(price), "day": 20454, "at": "2026-01-01T01:00:00+01:00"}
        source = {"connector": "mysql", "ts_ms": 1, "file": f"bin.{file:06}", "pos": pos, "row": 0}
        return encode({"op": op, "source": source, "before" if op == "d" else "after": row})

    writer.ingest([change("c", 1, 900, 1, "1.00"), change("c", 1, 950, 2, "2.00")])
    writer.ingest(
        [change("u", 1, 1000, 1, "-3.50"), change("u", 1, 990, 1, "9.99"), change("d", 2, 4, 2, "2.00"), None]
    )
    expected = {"id": 1, "price": Decimal("-3.50"), "day": date(2026, 1, 1), "at": datetime(2026, 1, 1, tzinfo=UTC)}
    table.assert_hudi_reads(spark, [expected | {"_event_pos": 1000}], "id, price, day, at, _event_pos")


@pytest.mark.parametrize(("decimals", "spelled"), [("Bytes", "BNI="), ("Text", "12.34")])
def test_decimals_without_a_schema(on_disk, decimals, spelled):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}
    table = on_disk("simple", **BY_LSN | {"schema": avro_record("row", id="long", price=price)})
    table.writer(format=DEBEZIUM | {"decimals": decimals}).ingest([event("c", 1, id=1, price=spelled)])
    assert json.dumps(table.tributary.scan(table.location)[0]["price"]).strip('"') == "12.34"


def in_binlog(op, file, pos, server, second, **row):
    source = {"connector": "mysql", "ts_ms": MARCH_4 + second * 1000, "server_id": server, "file": file, "pos": pos}
    return event(op, None, **row) | {"source": source}


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_changes_apply_after_a_failover_and_a_replay_changes_nothing(on_disk, spark, kind):
    table = on_disk(kind, schema=ROW, orderingFields=["_event_seq"])
    writer = table.writer(format=DEBEZIUM)
    writer.ingest([in_binlog("c", "b.000412", 900 + key, 1, 9, id=key, n=1) for key in (1, 2)])
    # The new server's clock is behind, too.
    writer.ingest([in_binlog("u", "b.000003", 154, 2, 7, id=1, n=2), in_binlog("d", "b.000003", 300, 2, 7, id=2)])
    table.assert_hudi_reads(spark, [{"id": 1, "n": 2}], "id, n")

    before = table.tributary.scan(table.location)
    for sequence, offset in [(1, 0), (2, 3)]:
        writer.spec["reset"] = {"sequence": sequence, "to": writer.position(offset)}
        table.catch_up(writer)
        table.assert_holds(before)
    writer.ingest([in_binlog("u", "b.000003", 400, 2, 8, id=1, n=3)])
    table.assert_hudi_reads(spark, [{"id": 1, "n": 3}], "id, n")


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_a_snapshot_takes_its_place_among_the_changes(on_disk, spark, kind):
    table = on_disk(kind, **BY_LSN)
    writer = table.writer(format=DEBEZIUM)
    # The update's transaction was open while the first snapshot was taken.
    writer.ingest([event("r", 500, id=key, n=1) for key in (1, 2, 3)])
    writer.ingest([event("u", 450, id=1, n=2)])
    writer.ingest([event("r", None, id=2, n=2), event("r", None, id=3, n=2)])
    writer.ingest([event("d", 480, id=3)])
    table.assert_hudi_reads(spark, [{"id": 1, "n": 2}, {"id": 2, "n": 2}], "id, n")


@pytest.mark.parametrize("kind", ["mor", "simple"])
@pytest.mark.parametrize(
    ("column", "stored", "change"),
    [
        ({"_event_seq": "string?"}, "000003.154", in_binlog("u", "b.000004", 4, 1, 0, id=1, n=2)),
        ({"_event_lsn": "long?"}, 500, event("r", None, id=1, n=2)),
    ],
)
def test_a_change_replaces_a_row_that_another_program_ordered(on_disk, spark, kind, column, stored, change):
    table = on_disk(kind, schema=avro_record("row", id="long", n="int?", **column), orderingFields=list(column))
    table.writer("earlier").ingest([{"id": 1, "n": 1} | dict.fromkeys(column, stored)])
    table.writer(format=DEBEZIUM).ingest([change])
    table.assert_hudi_reads(spark, [{"id": 1, "n": 2}], "id, n")


@pytest.mark.parametrize("ordering", ["_event_seq", "_event_lsn"])
@pytest.mark.parametrize("successor", ["partition", "topic", "writer"])
def test_a_change_wins_over_a_raised_value_from_where_its_key_was_before(on_disk, kafka, ordering, successor):
    table = on_disk("simple", schema=ROW, orderingFields=[ordering])
    writer = table.writer(format=DEBEZIUM)
    # The second statement began first, so its value is raised.
    writer.ingest([in_binlog("c", "b.000003", 100, 1, 10, id=2, n=1), in_binlog("c", "b.000003", 400, 1, 5, id=1, n=1)])
    later = in_binlog("u", "b.000003", 900, 1, 7, id=1, n=2)
    if successor == "partition":
        kafka.grow_topic(writer.topic, 2)
    elif successor == "topic":
        kafka.delete_topic(writer.topic)
        kafka.create_topic(writer.topic)
        writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
    else:
        writer = table.writer("next", format=DEBEZIUM)
    writer.send([later], partition=int(successor == "partition"))
    table.catch_up(writer)
    assert {row["id"]: row["n"] for row in table.tributary.scan(table.location)} == {1: 2, 2: 1}
