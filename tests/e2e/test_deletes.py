"""A deleted key stays deleted, whenever an older record arrives."""

import random
import time

import pyarrow as pa
import pytest
from pyarrow import parquet

from e2e.table import BY_CITY, LEDGER, deletion
from harness.cases import only_with_full
from harness.manifests import avro_record
from harness.proxy import matching
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import wait_for

BASE_FILE = matching("PUT|POST", r"^(?!.*/\.hoodie/).*\.parquet")


def row(key, ts, **fields):
    return {"id": key, "ts": ts} | fields


def lists(table):
    return table.location.read_json(LEDGER).get("deletes", {}).get("lists", [])


def replay(table, writer):
    writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
    table.catch_up(writer)


@pytest.mark.parametrize("kind", ["mor", "global", *only_with_full("bucket", "simple")])
def test_shuffled_records_make_the_same_rows_in_any_batches_and_after_a_replay(on_disk, kind):
    rng = random.Random(1)
    records = []
    for ts in range(1, 2401):
        key = rng.randrange(600)
        fields = {"city": f"c{key % 3}"}
        records.append((deletion if rng.random() < 0.2 else row)(f"k{key}", ts, **fields))
    latest = {record["id"]: record for record in records}
    expected = [record for record in latest.values() if "_hoodie_is_deleted" not in record]
    rng.shuffle(records)

    table = on_disk(kind, partitionBy=BY_CITY)
    east, west = table.writer("east"), table.writer("west")
    for number in range(6):
        (east, west)[number % 2].ingest(records[400 * number : 400 * (number + 1)])
        if kind == "mor":
            table.command("maintain", "compact")
    table.assert_holds(expected)

    replay(table, east)
    assert len(east.batches()) > 3
    table.assert_holds(expected)
    assert table.command("verify")["faults"] == []


@pytest.mark.parametrize(("release", "version"), [("1.2.0", 9), *only_with_full(("1.0.2", 8), ("1.2.0", 8))])
def test_hudi_hides_an_older_record_before_during_and_after_two_compactions(on_s3, proxy, spark_for, release, version):
    spark, table = spark_for(release), on_s3("mor", tableVersion=version)
    deleter, lagging = table.writer("deleter"), table.writer("lagging")
    moments = ["before", "during-1", "after-1", "during-2", "after-2"]
    keys = [f"{age}-{moment}" for moment in moments for age in ("older", "newer")]
    deleter.ingest([row(key, 10) for key in keys])
    deleter.ingest([deletion(key, 50) for key in keys])
    expected = []

    def arrive(moment):
        expected.append(row(f"newer-{moment}", 60))
        lagging.send([row(f"older-{moment}", 20), expected[-1]])
        table.catch_up(lagging, via=proxy)
        assert_rows(spark.read(table.location), expected, f"Hudi, {moment}")
        table.assert_holds(expected)

    arrive("before")
    for number in (1, 2):
        denied = proxy.fail(BASE_FILE, 403, "AccessDenied")
        table.tributary.command("maintain", table.location.url, "compact", location=proxy.before(table.location))
        arrive(f"during-{number}")
        assert [entry["action"] for entry in table.pending()] == ["compaction"]
        denied.lift()
        table.command("maintain", "compact")
        arrive(f"after-{number}")


def test_a_delete_outlasts_hudis_own_compaction(on_disk, spark):
    table = on_disk("mor")
    writer = table.writer()
    writer.ingest([row("1", 200), deletion("2", 200)])
    writer.ingest([deletion("1", 100), row("2", 100)])
    spark.compact(table.location)
    assert_rows(spark.read_optimized(table.location), [row("1", 200)])
    writer.ingest([row("2", 100), row("3", 100)])
    table.assert_holds([row("1", 200), row("3", 100)])


@pytest.mark.parametrize("kind", ["bucket", "simple", "global"])
def test_a_tombstone_hides_what_it_removed_but_not_what_follows_it_in_its_partition(on_disk, kafka, kind):
    table = on_disk(kind)
    own, other = table.writer("own", tombstones="Delete"), table.writer("other")
    own.ingest([row(key, 10) for key in ("same", "newer", "again")])
    for key in (b"same", b"newer", b"again"):
        kafka.produce_message(own.topic, None, key)
    table.catch_up(own)
    other.ingest([row("same", 10), row("newer", 11), row("again", 9)])
    own.ingest([row("again", 5)])
    table.assert_holds([row("newer", 11), row("again", 5)])


def test_a_replayed_tombstone_spares_a_newer_row_and_one_that_was_passed_over_acts(on_disk, kafka):
    table = on_disk("simple")
    own, other = table.writer("own"), table.writer("other")
    own.ingest([row("passed-over", 5), row("removed", 5)])
    kafka.produce_message(own.topic, None, b"passed-over")
    table.catch_up(own)
    own.spec["tombstones"] = "Delete"
    for key in (b"removed", b"absent"):
        kafka.produce_message(own.topic, None, key)
    table.catch_up(own)
    other.ingest([row("removed", 9), row("absent", 1)])
    for writer in (own, other):
        replay(table, writer)
        table.assert_holds([row("removed", 9), row("absent", 1)])


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_a_delete_must_name_its_partition_also_where_that_may_be_null(on_disk, tmp_path, kind):
    table = on_disk(kind, partitionBy=BY_CITY)
    writer = table.writer()
    writer.ingest([row("1", 1, city="lima"), row("2", 1), deletion("2", 2, city=None)])
    table.assert_holds([row("1", 1, city="lima")])
    writer.send([deletion("1", 2)])
    message = table.stall("BadRecord", writer)
    assert "city" in message and "index.scope" in message

    (folder := tmp_path / "erasures").mkdir()
    parquet.write_table(pa.Table.from_pylist([deletion("1", 2)]), folder / "1.parquet")
    assert "index.scope" in table.stall("BadRecord", table.file_writer("erase", Location.local(folder), "Parquet"))


def test_replays_neither_bring_back_nor_remove_a_column_groups_values(on_disk, spark):
    schema = avro_record("order", id="string", ts="long?", seq="long?", score="double?", scored="long?")
    group = {"name": "risk", "fields": ["score", "scored"], "orderingFields": ["scored"]}
    table = on_disk("simple", schema=schema, columnGroups=[group], orderingFields=["ts", "seq"])
    orders, risk = table.writer("orders"), table.writer("risk", columnGroup="risk")
    orders.ingest([row(key, 5, seq=0) for key in "12"])
    risk.ingest([{"id": key, "score": 0.5, "scored": 10} for key in "12"])
    orders.ingest([deletion(key, 6, seq=0) for key in "12"])
    risk.ingest([later := {"id": "2", "score": 0.9, "scored": 11}])
    for writer in (risk, orders):
        replay(table, writer)
        table.assert_hudi_reads(spark, [later])


def test_a_column_groups_delete_is_remembered_under_its_own_ordering(on_disk):
    schema = avro_record("order", id="string", ts="long?", score="double?", scored="long?")
    group = {"name": "risk", "fields": ["score", "scored"], "orderingFields": ["scored"]}
    table = on_disk("simple", schema=schema, columnGroups=[group])
    orders, risk = table.writer("orders"), table.writer("risk", columnGroup="risk")
    orders.ingest([row("1", 1000)])
    risk.ingest([{"id": key, "score": 0.5, "scored": 10} for key in "12"])
    risk.ingest([{"id": key, "scored": 50, "_hoodie_is_deleted": True} for key in "12"])
    risk.ingest([{"id": key, "score": 0.9, "scored": 20} for key in "12"])
    table.assert_holds([row("1", 1000)])
    orders.ingest([row("2", 1)])
    table.assert_holds([row("1", 1000), row("2", 1)])


def test_a_delete_is_forgotten_after_its_retention(on_disk):
    table = on_disk("simple", deletes={"retention": "1d"})
    writer = table.writer()
    writer.ingest([deletion("1", 50)])
    deleted_at = time.monotonic()
    writer.ingest([row("1", 20), row("2", 20)])
    table.assert_holds([row("2", 20)])

    table.spec["deletes"] = {"retention": "1s"}
    wait_for(lambda: time.monotonic() > deleted_at + 1.5, "the retention to pass")
    writer.ingest([row("1", 20)])
    table.assert_holds([row("1", 20), row("2", 20)])
    table.command("maintain", "clean")
    assert lists(table) == []


@pytest.mark.parametrize(
    ("release", "version", "kind", "has_ledger"),
    [("1.2.0", 9, "mor", True), *only_with_full(("1.0.2", 8, "simple", False))],
)
def test_sparks_restore_takes_deletes_back_with_the_rows(on_s3, spark_for, release, version, kind, has_ledger):
    spark, table = spark_for(release), on_s3(kind, tableVersion=version)
    deleter, lagging = table.writer("deleter"), table.writer("lagging")
    deleter.ingest([row("undone", 10), deletion("kept", 50)])
    saved = deleter.batches()[-1]["instant"]
    deleter.ingest([deletion("undone", 50)])
    spark.savepoint(table.location, saved)
    spark.restore(table.location, saved)
    if not has_ledger:
        table.location.delete(LEDGER)

    lagging.ingest([row("undone", 20), row("kept", 20)])
    assert_rows(spark.read(table.location), [row("undone", 20)])
    table.catch_up(deleter)
    assert spark.read(table.location) == []


def test_a_missing_list_is_damage_until_it_is_back(on_disk):
    table = on_disk("simple")
    writer = table.writer()
    writer.ingest([row("1", 1), deletion("2", 50)])
    path = f".hoodie/.aux/tributary/deletes/{lists(table)[0]['name']}"
    stored = table.location.read(path)
    table.location.delete(path)
    writer.send([row("2", 20)])
    assert path in table.stall("TableDamaged", writer)
    verified = table.tributary.command("verify", table.location.url)
    assert verified.returncode == 1 and path in verified.stdout

    table.location.write(path, stored)
    table.catch_up(writer)
    table.assert_holds([row("1", 1)])
