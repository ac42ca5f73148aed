"""Spark writes, drops and restores between our commits."""

import json
import time
from datetime import UTC, datetime

import pytest

from e2e.faults import DATA_FILE
from e2e.table import BY_CITY, LEDGER, ONE_BUCKET, events
from harness.cases import only_with_full
from harness.rows import assert_rows
from harness.spark import PROPERTIES
from harness.storage import Location
from harness.wait import holds_for, wait_for

OPERATION = "hoodie.datasource.write.operation"
LOCK = ".hoodie/.locks/table_lock.json"


def begin_foreign_commit(table):
    instant = datetime.now(UTC).strftime("%Y%m%d%H%M%S%f")[:17]
    files = [f".hoodie/timeline/{instant}.{state}" for state in ("commit.requested", "inflight")]
    for name in [f".hoodie/.heartbeat/{instant}", *files]:
        table.location.write(name, b"")
    return files


def test_writers_resume_past_sparks_commit_and_leave_its_unfinished_one_alone(on_disk, spark):
    table = on_disk("append")
    writer = table.writer()
    writer.ingest(events(0, 30))
    spark.write(table.location, events(0, 5, "spark"), None, {OPERATION: "insert"})
    theirs = begin_foreign_commit(table)
    writer.send(events(30, 40))
    assert "is unfinished" in table.stall("ExternalWriter", writer)
    assert writer.offsets() == {0: 30}

    table.spec["externalWriters"] = "StorageLock"
    table.catch_up(writer)
    assert writer.offsets() == {0: 40} and set(theirs) < set(table.location.files())
    assert_rows(spark.read(table.location), events(0, 40) + events(0, 5, "spark"))
    assert b"StorageBasedLockProvider" in table.location.read(PROPERTIES)


@pytest.mark.parametrize("kind", ["mor", "bucket"])
def test_rows_written_after_spark_dropped_their_partition_are_visible(on_disk, spark, kind):
    table = on_disk(kind, partitionBy=BY_CITY)
    writer = table.writer()
    north, south = ({"id": "1", "ts": 1, "city": city} for city in ("north", "south"))
    process = table.start(writer)
    writer.send([north, south])
    writer.wait_until_caught_up()
    spark.write(table.location, [north], None, {OPERATION: "delete_partition"})
    assert_rows(spark.read(table.location), [south])
    writer.send([north | {"ts": 0}])
    writer.wait_until_caught_up()
    process.stop()
    assert_rows(spark.read(table.location), [south, north | {"ts": 0}])


def test_a_column_that_spark_adds_while_the_table_is_suspended_is_kept(on_disk, spark):
    table = on_disk("simple")
    writer = table.writer()
    writer.ingest(events(0, 2))
    table.spec["suspend"] = True
    writer.send(events(2, 3))
    table.catch_up(writer)
    assert writer.offsets() == {0: 2}
    columns = "id string, ts long, city string, v string, _hoodie_is_deleted boolean, tier string"
    frame = {"hoodie.datasource.write.reconcile.schema": "true"}
    spark.write(table.location, [{"id": "k0", "ts": 5, "tier": "gold"}], columns, frame)
    table.spec["suspend"] = False
    writer.ingest([{"id": "k3", "ts": 3, "tier": "tin"}])
    expected = [{"id": "k0", "ts": 5, "tier": "gold"}, *events(1, 3), {"id": "k3", "ts": 3, "tier": "tin"}]
    assert_rows(spark.read(table.location), expected)


@pytest.mark.parametrize(
    ("release", "version", "kept", "has_ledger"),
    [("1.0.2", 8, 2, False), ("1.2.0", 9, 4, True), *only_with_full(("1.0.2", 8, 2, True))],
)
def test_after_a_restore_each_writer_reads_again_exactly_what_was_removed(
    on_s3, proxy, spark_for, release, version, kept, has_ledger
):
    """The saved commit began first and completed last, so it carries the offsets of a commit that 1.0.2 removes."""
    spark, table = spark_for(release), on_s3("append", tableVersion=version)
    slow, quick = table.writer("slow"), table.writer("quick")
    quick.ingest(events(0, 2, "q"))
    table.catch_up(slow)
    held = proxy.hold(DATA_FILE)
    slow.send(events(0, 3, "s"))
    process = table.start(slow, via=proxy)
    held.wait_until_caught()
    quick.ingest(events(2, 4, "q"))
    held.lift()
    slow.wait_until_caught_up()
    process.stop()
    slow.ingest(events(3, 5, "s"))

    spark.savepoint(table.location, slow.batches()[0]["instant"])
    spark.restore(table.location, slow.batches()[0]["instant"])
    assert_rows(spark.read(table.location), events(0, kept, "q") + events(0, 3, "s"))
    if not has_ledger:
        table.location.delete(LEDGER)
    assert (slow.offsets(), quick.offsets()) == ({0: 3}, {0: kept})
    table.catch_up(slow, quick)
    assert_rows(spark.read(table.location), events(0, 4, "q") + events(0, 5, "s"))
    assert table.command("verify")["faults"] == []


def test_a_commit_that_is_gone_without_a_restore_stalls(on_disk):
    table = on_disk("append")
    writer = table.writer()
    writer.ingest(events(0, 2))
    instant = writer.batches()[0]["instant"]
    for name in [name for name in table.location.files() if name.startswith(f".hoodie/timeline/{instant}")]:
        table.location.delete(name)
    assert f"{instant} is gone" in table.stall("TableDamaged", writer)


def test_hudis_storage_lock_is_awaited_taken_when_lapsed_and_released(on_s3):
    table = on_s3("append", externalWriters="StorageLock")
    writer = table.writer()
    writer.ingest(events(0, 1))
    assert table.location.read_json(LOCK)["expired"] is True
    process = table.start(writer)
    held = {"expired": False, "validUntil": int(time.time() + 600) * 1000, "owner": "spark", "unknown": 1}
    table.location.write(LOCK, json.dumps(held).encode())
    writer.send(events(1, 2))
    process.wait_for_log("holds Hudi's storage lock")
    holds_for(1, lambda: writer.offsets() == {0: 1} and table.location.read_json(LOCK) == held, "the wait")
    table.location.write(LOCK, json.dumps(held | {"validUntil": int(time.time() - 1) * 1000}).encode())
    writer.wait_until_caught_up()
    process.stop()
    assert table.location.read_json(LOCK).keys() == {"expired", "validUntil", "owner"}


def test_a_rewrite_that_sparks_commit_overtook_is_made_again(on_s3, proxy, spark):
    table = on_s3("bucket", index=ONE_BUCKET, externalWriters="StorageLock")
    writer = table.writer()
    writer.ingest(events(0, 2))
    held = proxy.hold(DATA_FILE)
    writer.send(events(2, 3))
    process = table.start(writer, via=proxy)
    held.wait_until_caught()
    # Spark's client for the lock is not in its bundle. Nobody holds the lock here, so it does without.
    without_lock(table.location)
    spark.upsert(table.location, events(3, 4))
    held.lift()
    wait_for(lambda: "changed meanwhile" in process.log, "the conflict to be found")
    writer.wait_until_caught_up()
    process.stop()
    assert_rows(spark.read(table.location), events(0, 4))


def without_lock(location: Location):
    lines = location.read(PROPERTIES).splitlines(keepends=True)
    location.write(PROPERTIES, b"".join(line for line in lines if b".lock." not in line and b"concurrency" not in line))
