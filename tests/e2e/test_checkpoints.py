"""Each writer resumes from its own checkpoint, which moves only with its data or by a reset."""

import shutil
from pathlib import Path

import pytest

from e2e.table import LEDGER, events
from harness.kafka import another_broker
from harness.storage import Location
from harness.wait import holds_for, wait_for


def restart_two_writers(table, web, shop):
    web.send(events(0, 100, "web"))
    shop.send(events(0, 7, "shop"))
    table.catch_up(web, shop)
    web.send(events(100, 105, "web"))
    shop.send(events(7, 12, "shop"))
    table.catch_up(web, shop)

    table.assert_holds(events(0, 105, "web") + events(0, 12, "shop"))
    assert (web.offsets(), shop.offsets()) == ({0: 105}, {0: 12})


def test_two_writers_never_read_each_others_checkpoint(on_s3):
    table = on_s3("append")
    restart_two_writers(table, table.writer("web"), table.writer("shop"))


def test_one_topic_name_on_two_clusters_is_two_sources(on_disk, tributary, kafka):
    table = on_disk("append")
    web = table.writer("web")
    with another_broker() as other:
        restart_two_writers(table, web, table.writer("shop", topic=other.create_topic(web.topic), broker=other))
        clusters = {entry["writerId"]: entry["clusterId"] for entry in tributary.checkpoints(table.location)}
        assert clusters == {"web": kafka.cluster_id(), "shop": other.cluster_id()}

        web.kafka = other
        table.stall("SourceChanged", web)
    assert web.offsets() == {0: 105}


def test_a_start_position_is_committed_at_once_and_used_once(on_disk):
    table = on_disk("append")
    writer = table.writer(startFrom={"type": "Latest"})
    writer.ingest(events(0, 10))
    assert writer.offsets() == {0: 10}

    writer.ingest(events(10, 15))
    table.assert_holds(events(10, 15))


def test_a_writer_starts_from_given_offsets(on_disk):
    table = on_disk("append")
    writer = table.writer()
    writer.spec["startFrom"] = {"type": "Offsets", "offsets": [{"topic": writer.topic, "partition": 0, "offset": 10}]}
    writer.ingest(events(0, 50))
    table.catch_up(writer)
    table.assert_holds(events(10, 50))


def test_a_new_writer_on_a_topic_that_the_table_has_read_must_say_where_to_start(on_disk):
    table = on_disk("append")
    first = table.writer("first")
    first.ingest(events(0, 5))
    second = table.writer("second", topic=first.topic)
    table.stall("StartPositionRequired", second)

    second.spec["startFrom"] = {"type": "Latest"}
    table.catch_up(second)
    second.ingest(events(5, 8))
    table.assert_holds(events(0, 8))


def test_a_reset_acts_once(on_disk):
    table = on_disk("append")
    writer = table.writer()
    writer.ingest(events(0, 5))
    writer.spec["reset"] = {"sequence": 1, "to": {"type": "Latest"}}
    writer.ingest(events(5, 10))
    writer.ingest(events(10, 12))
    table.assert_holds(events(0, 5) + events(10, 12))


def test_rewinding_an_append_table_needs_consent_to_duplicates(on_disk):
    table = on_disk("append")
    writer = table.writer()
    writer.ingest(events(0, 5))
    writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
    assert "allowDuplicates" in table.stall("InvalidSpec", writer)
    table.assert_holds(events(0, 5))

    writer.spec["reset"]["allowDuplicates"] = True
    table.catch_up(writer)
    table.catch_up(writer)
    table.assert_holds(2 * events(0, 5))


def test_a_suspended_writer_keeps_its_checkpoint_while_others_commit(on_disk):
    table = on_disk("append")
    paused, busy = table.writer("paused"), table.writer("busy")
    paused.ingest(events(0, 4, "paused"))
    paused.spec["suspend"] = True
    paused.send(events(4, 6, "paused"))
    busy.send(events(0, 3, "busy"))
    table.catch_up(paused, busy)
    assert paused.offsets() == {0: 4}

    paused.spec["suspend"] = False
    table.catch_up(paused)
    table.assert_holds(events(0, 6, "paused") + events(0, 3, "busy"))


@pytest.mark.parametrize("kind", ["append", "mor"])
def test_a_copy_without_its_ledger_resumes_from_its_commits(on_disk, tmp_path, kind):
    table = on_disk(kind)
    web, shop = table.writer("web"), table.writer("shop")
    web.ingest(events(0, 10, "web"))
    shop.ingest(events(0, 4, "shop"))
    table.location = Location.local(shutil.copytree(table.location.path, tmp_path / "copy"))
    Path(table.location.path, LEDGER).unlink()

    web.send(events(10, 12, "web"))
    table.catch_up(web, shop)
    table.assert_holds(events(0, 12, "web") + events(0, 4, "shop"))
    web.assert_read_each_offset_once()
    shop.assert_read_each_offset_once()


def test_a_quiet_topic_is_flushed_and_idling_writes_nothing(on_disk):
    table = on_disk("append")
    writer = table.writer(commit={"interval": "1s"})
    writer.send(events(0, 1))
    process = table.start(writer)
    writer.wait_until_caught_up()
    writer.send(events(1, 2))
    wait_for(lambda: writer.offsets() == {0: 2}, "the lone record", timeout=15)
    table.assert_holds(events(0, 2))

    before = table.timeline(), table.location.data_files()
    holds_for(8, lambda: (table.timeline(), table.location.data_files()) == before, "the table is unchanged")
    process.stop()
    assert (table.timeline(), table.location.data_files()) == before
