"""Exactly once, whatever is killed, frozen or cut off."""

import random

import pytest

from e2e.faults import (
    BATCH_WRITE,
    COMPLETED_INSTANT,
    DATA_FILE,
    after_a_data_file,
    commit_point,
    from_the_nth,
    large_data_file,
    only_the_first,
)
from e2e.table import BY_CITY, ONE_BUCKET, events, padded
from harness.background import repeating
from harness.cases import only_with_full
from harness.rows import assert_rows
from harness.wait import wait_for


@pytest.mark.parametrize(
    ("moment", "survives"),
    [
        pytest.param(lambda: DATA_FILE, False, id="writing-a-file"),
        pytest.param(commit_point, False, id="before-the-commit-point"),
        pytest.param(lambda: after_a_data_file(COMPLETED_INSTANT), True, id="before-publishing"),
    ],
)
def test_a_frozen_process_cannot_undo_its_successor(on_s3, proxy, spark, moment, survives):
    table = on_s3("append")
    writer = table.writer(commit={"interval": "10m"})
    writer.send(events(0, 100))
    held = proxy.hold(moment())
    frozen = table.start(writer, via=proxy)
    held.wait_until_caught()
    frozen.freeze()

    writer.ingest(events(100, 150))
    held.lift()
    wait_for(lambda: held.answered, "the late request to reach the store")
    frozen.thaw()
    frozen.stop()

    table.assert_holds(events(0, 150))
    assert_rows(spark.read(table.location), events(0, 150))
    assert [batch["ranges"][0]["to"] for batch in writer.batches()] == ([100, 150] if survives else [150])
    writer.assert_read_each_offset_once()


def test_two_live_copies_of_a_writer_double_nothing(on_disk):
    table = on_disk("append")
    writer = table.writer(partitions=2)
    processes = [table.start(writer), table.start(writer)]
    for round in range(5):
        writer.send(events(20 * round, 20 * round + 20))
        writer.wait_until_caught_up()
    for process in processes:
        process.stop()
    table.assert_holds(events(0, 100))
    writer.assert_read_each_offset_once()


def test_a_dead_first_write_to_a_file_group_hides_no_later_rows(on_s3, proxy, spark):
    table = on_s3("mor", index=ONE_BUCKET)
    doomed, other = table.writer("doomed"), table.writer("other")
    doomed.send(events(0, 5, "doomed"))
    held = proxy.hold(DATA_FILE)
    process = table.start(doomed, via=proxy)
    held.wait_until_caught()
    process.kill()

    other.ingest(events(0, 5, "other"))
    other.ingest(events(5, 8, "other"))
    held.lift()
    wait_for(lambda: held.answered, "the dead writer's file to land")
    assert_rows(spark.read(table.location), events(0, 8, "other"))

    table.catch_up(doomed)
    assert_rows(spark.read(table.location), events(0, 8, "other") + events(0, 5, "doomed"))
    table.assert_holds(events(0, 8, "other") + events(0, 5, "doomed"))


def test_a_killed_write_is_rolled_back_and_a_slower_live_one_is_not(on_s3, new_proxy):
    table = on_s3("append")
    slow, doomed, healthy = (table.writer(name) for name in ("slow", "doomed", "healthy"))
    slow_proxy, doomed_proxy = new_proxy(), new_proxy()
    slow_rows = padded(events(0, 5, "slow"), 300_000)
    slow.spec["commit"] = {"interval": "10m"}
    slow.send(slow_rows)
    slow_file = slow_proxy.hold(large_data_file)
    table.start(slow, via=slow_proxy)
    slow_file.wait_until_caught()
    [slow_write] = table.pending()

    doomed.send(events(0, 5, "doomed"))
    doomed_commit = doomed_proxy.hold(commit_point())
    process = table.start(doomed, via=doomed_proxy)
    doomed_commit.wait_until_caught()
    process.kill()
    dead_files = set(table.location.data_files())
    assert dead_files

    healthy.ingest(events(0, 5, "healthy"))
    wait_for(lambda: not dead_files & set(table.location.data_files()), "the dead write's files to be deleted")
    wait_for(lambda: table.pending() == [slow_write], "only the slow write to be pending")

    slow_file.lift()
    slow.wait_until_caught_up()
    assert [batch["instant"] for batch in slow.batches()] == [slow_write["instant"]]
    table.assert_holds(slow_rows + events(0, 5, "healthy"))


@pytest.mark.parametrize("kind", ["mor", *only_with_full("append", "simple")])
def test_a_kill_at_each_write_of_a_batch_loses_and_doubles_nothing(on_s3, new_proxy, kind):
    table = on_s3(kind, **({"index": ONE_BUCKET} if kind == "mor" else {}))
    writer = table.writer()
    writer.ingest(events(0, 1))
    sent = 1
    while True:
        proxy = new_proxy()
        held = proxy.hold(from_the_nth(sent, BATCH_WRITE))
        writer.send(events(sent, sent + 1))
        sent += 1
        process = table.start(writer, via=proxy)
        wait_for(lambda: held.caught or writer.offsets() == {0: sent}, "a write or a commit")  # noqa: B023
        process.kill()
        if not held.caught:
            break
        assert sent < 20, "the batch never ends"
        held.lift()
        table.catch_up(writer)
        table.assert_holds(events(0, sent))

    assert sent > 6, "a batch has more writes than this"
    table.assert_holds(events(0, sent))
    writer.assert_read_each_offset_once()


@pytest.mark.parametrize("kind", ["append", *only_with_full("mor", "global")])
def test_kills_in_mid_stream_lose_and_double_nothing(on_disk, spark, kind):
    table = on_disk(kind, partitionBy=BY_CITY)
    writers = [table.writer("web", partitions=2, replicas=2), table.writer("shop")]
    rng, sent = random.Random(7), []

    def feed(_):
        for writer in writers:
            keys = rng.sample(range(60), 5)
            rows = [{"id": f"k{key}", "ts": len(sent) + n, "city": "ab"[key % 2]} for n, key in enumerate(keys)]
            sent.extend(rows)
            writer.send(rows)

    table.catch_up(*writers)
    with repeating(feed, every=0.1):
        for _ in range(4):
            goal = len(table.timeline()) + 4
            process = table.start(*writers)
            wait_for(lambda: len(table.timeline()) >= goal, "more instants")  # noqa: B023
            process.kill()
    table.catch_up(*writers)

    expected = sent if kind == "append" else list({row["id"]: row for row in sent}.values())
    table.assert_holds(expected)
    assert_rows(spark.read(table.location), expected)
    for writer in writers:
        writer.assert_read_each_offset_once()


@pytest.mark.parametrize("moment", [commit_point, lambda: after_a_data_file(COMPLETED_INSTANT), lambda: DATA_FILE])
def test_a_write_whose_reply_is_lost_counts_once(on_s3, proxy, moment):
    table = on_s3("append")
    writer = table.writer()
    writer.send(events(0, 10))
    lost = proxy.lose_replies(only_the_first(moment()))
    table.catch_up(writer, via=proxy)
    assert lost.caught
    table.assert_holds(events(0, 10))
    assert table.location.data_files() == table.committed_files()


def test_sigterm_commits_what_the_writer_holds(on_disk):
    table = on_disk("append")
    holder = table.writer("holder", commit={"interval": "1h"})
    witness = table.writer("witness", commit={"interval": "2s"})
    holder.send(events(0, 5))
    witness.send(events(0, 1, "witness"))
    process = table.start(holder, witness)
    holder.wait_until_caught_up()
    witness.wait_until_caught_up()

    # Once the witness has committed later records, twice, the holder has had time to read these.
    holder.send(events(5, 20))
    for number in (1, 2):
        witness.send(events(number, number + 1, "witness"))
        witness.wait_until_caught_up()
    assert holder.offsets() == {0: 5}

    process.stop()
    table.assert_holds(events(0, 20) + events(0, 3, "witness"))
    assert table.pending() == []
