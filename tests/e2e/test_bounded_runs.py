"""`stopAt`, and runs that are published in one commit."""

import uuid

import pytest

from e2e.faults import DATA_FILE, from_the_nth
from e2e.table import BY_CITY, KINDS, deletion, events
from harness.rows import assert_rows
from harness.wait import wait_for, wait_until_equal

LATEST = {"type": "Latest"}
# Every chunk of messages fills a batch.
ATOMIC = {"stopAt": LATEST, "commit": {"atomic": True, "maxBytes": 1}}


def stop_at(writer, *offsets):
    writer.spec["stopAt"] = writer.position(*offsets)


def test_latest_is_resolved_once(on_disk):
    table = on_disk("append")
    writer = table.writer(partitions=2, stopAt=LATEST, replicas=2)
    writer.send(events(0, 10))
    assert table.start(writer).wait() == 0
    writer.send(events(10, 20))
    assert table.start(writer).wait() == 0
    table.assert_holds(events(0, 10))

    del writer.spec["stopAt"]
    table.catch_up(writer)
    table.assert_holds(events(0, 20))


def test_offsets_stop_short_of_the_end_or_wait_for_it(on_disk):
    table = on_disk("append")
    writer = table.writer(partitions=3)
    for partition, prefix in enumerate("abc"):
        writer.send(events(0, 5, prefix), partition)
    stop_at(writer, 3, 7)
    process = table.start(writer)
    wait_for(lambda: writer.offsets() == {0: 3, 1: 5, 2: 0}, "what there is to be committed")
    assert process.running
    writer.send(events(5, 9, "b"), 1)
    assert process.wait() == 0, process.log
    table.assert_holds(events(0, 3, "a") + events(0, 7, "b"))

    stop_at(writer, 1, 1, 1, 1)
    assert f"{writer.topic}/3" in table.stall("InvalidSpec", writer)


def test_replicas_that_start_apart_reach_the_stop_though_the_pattern_matches_more_topics(on_s3, kafka, proxy):
    table, prefix = on_s3("append"), uuid.uuid4().hex
    writer = table.writer(topic=kafka.create_topic(f"{prefix}-m", partitions=2), replicas=2)
    writer.spec |= {"kafka": {"topics": None, "topicPattern": f"{prefix}-.*"}, "stopAt": writer.position(1, 2)}
    writer.send(events(0, 2))
    process = table.start(writer, via=proxy)
    wait_until_equal(writer.offsets, {0: 1, 1: 1})

    # The first shard has ended. The second starts a new session, and finds a topic that sorts before its own.
    kafka.create_topic(f"{prefix}-a")
    failure = proxy.fail(DATA_FILE, 403, "AccessDenied")
    writer.send(events(2, 3), partition=1)
    process.wait_for_log("StorageDenied")
    failure.lift()
    assert process.wait() == 0, process.log
    table.assert_holds(events(0, 3))


def test_a_topic_that_is_deleted_before_its_stop_is_named(on_disk, kafka):
    table, prefix = on_disk("append"), uuid.uuid4().hex
    writer = table.writer(topic=kafka.create_topic(f"{prefix}-a"), replicas=2)
    kafka.create_topic(f"{prefix}-b")
    writer.spec |= {"kafka": {"topics": None, "topicPattern": f"{prefix}-.*"}, "stopAt": writer.position(2)}
    writer.send(events(0, 1))
    table.catch_up(writer)
    kafka.delete_topic(writer.topic)
    assert f"{writer.topic}/0" in table.stall("TopicNotFound", writer)


@pytest.mark.parametrize("kind", KINDS)
def test_an_atomic_run_is_one_commit_of_many_batches(on_disk, spark, kind):
    table = on_disk(kind, partitionBy=BY_CITY)
    writer = table.writer()
    before = events(0, 3, city="lima", v="before")
    writer.ingest(before)
    # A chunk holds 1 MiB at most, so the run takes several batches, each touching the last one's files.
    rows = [{"id": f"k{n % 7}", "ts": 10 + n, "city": "lima", "v": f"{n:0100000}"} for n in range(1, 40) if n % 7]
    rows += events(7, 9, city="osaka")
    writer.send(rows + ([] if kind == "append" else [deletion("k1", 99, city="lima")]))
    writer.spec |= ATOMIC
    table.catch_up(writer)

    upserted = {row["id"]: row for row in before + rows if row["id"] != "k1"}
    expected = before + rows if kind == "append" else list(upserted.values())
    assert_rows(spark.read(table.location), expected, "Apache Hudi")
    table.assert_holds(expected)
    _, run = writer.batches()
    assert table.location.data_files() == table.committed_files()
    assert run["files"] > 3 if kind in ("append", "mor") else run["inserts"] - run["deletes"] == len(expected) - 3
    writer.assert_read_each_offset_once()


@pytest.mark.parametrize("ending", ["kill", "stop", "bad record"])
def test_an_interrupted_atomic_run_publishes_nothing(on_s3, proxy, ending):
    table = on_s3("append")
    writer = table.writer(**ATOMIC)
    rows = events(0, 40, v="x" * 100_000)
    writer.send(rows)
    if ending == "bad record":
        writer.send([{"id": None}])
        assert "offset 40" in table.stall("BadRecord", writer)
    else:
        held = proxy.hold(from_the_nth(2, DATA_FILE))
        process = table.start(writer, via=proxy)
        held.wait_until_caught()
        assert table.location.data_files()
        if ending == "kill":
            process.kill()
        else:
            process.terminate()
            process.wait_for_log("stopping")
        held.lift()
        process.wait()
    assert writer.offsets() == {0: 0}
    table.assert_holds([])

    stop_at(writer, 40)
    table.catch_up(writer)
    assert len(writer.batches()) == 1
    table.assert_holds(rows)
