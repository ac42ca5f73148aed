"""Topics as they are in production: expired, recreated, grown, transactional and compacted."""

from contextlib import closing

import pytest

from e2e.table import events
from harness.wait import wait_for, wait_until_equal


def test_expired_offsets_stall_until_skipping_is_allowed(on_disk, kafka):
    table = on_disk("append")
    writer = table.writer(partitions=2)
    writer.send(events(0, 100, "a"), partition=0)
    writer.send(events(0, 100, "b"), partition=1)
    table.catch_up(writer)
    writer.send(events(100, 200, "a"), partition=0)
    writer.send(events(100, 200, "b"), partition=1)
    kafka.delete_records(writer.topic, 0, below=150)

    message = table.stall("OffsetsExpired", writer)
    assert f"{writer.topic}/0" in message and "100 to 149" in message
    assert writer.offsets() == {0: 100, 1: 200}

    writer.spec["kafka"] = {"onDataLoss": "Skip"}
    table.catch_up(writer)
    table.assert_holds(events(0, 100, "a") + events(150, 200, "a") + events(0, 200, "b"))
    gaps = [gap for entry in table.timeline() for gap in entry.get("skipped") or []]
    assert gaps == [{"topic": writer.topic, "partition": 0, "from": 100, "to": 150}]


def test_a_reset_past_the_end_stays_refused_when_the_topic_gets_there(on_disk):
    table = on_disk("append")
    writer = table.writer()
    writer.ingest(events(0, 5))
    writer.spec["reset"] = {"sequence": 1, "to": writer.position(20)}
    assert "only from 0 to 5" in table.stall("InvalidSpec", writer)
    writer.send(events(5, 30))
    assert "stays refused" in table.stall("InvalidSpec", writer)
    assert writer.offsets() == {0: 5}

    writer.spec["reset"]["sequence"] = 2
    table.catch_up(writer)
    table.assert_holds(events(0, 5) + events(20, 30))


@pytest.mark.parametrize("records", [30, 130])
def test_a_recreated_topic_stalls_until_it_is_reset(on_disk, kafka, records):
    table = on_disk("append")
    writer = table.writer()
    writer.ingest(events(0, 100, "old"))
    kafka.delete_topic(writer.topic)
    kafka.create_topic(writer.topic)
    writer.send(events(0, records, "new"))

    assert writer.topic in table.stall("SourceChanged", writer)
    table.assert_holds(events(0, 100, "old"))

    writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
    table.catch_up(writer)
    table.assert_holds(events(0, 100, "old") + events(0, records, "new"))


def test_a_topic_recreated_under_a_running_writer_stalls_it(on_disk, kafka):
    table = on_disk("append")
    writer = table.writer()
    writer.send(events(0, 100, "old"))
    process = table.start(writer)
    writer.wait_until_caught_up()

    process.freeze()
    kafka.delete_topic(writer.topic)
    kafka.create_topic(writer.topic)
    writer.send(events(0, 130, "new"))
    process.thaw()
    process.wait_for_log("SourceChanged")
    process.stop()
    table.assert_holds(events(0, 100, "old"))


@pytest.mark.parametrize("replicas", [1, 2])
def test_an_added_partition_is_read_from_its_beginning_without_a_restart(on_disk, kafka, replicas):
    table = on_disk("append")
    writer = table.writer(partitions=2, replicas=replicas, startFrom={"type": "Latest"})
    writer.send(events(0, 4, "before"))
    table.start(writer)
    writer.wait_until_caught_up()

    kafka.grow_topic(writer.topic, 3)
    writer.send(events(0, 5), partition=2)
    wait_until_equal(writer.offsets, {0: 2, 1: 2, 2: 5})
    table.assert_holds(events(0, 5))


def test_only_committed_transactions_arrive_and_an_open_one_hangs_nothing(on_disk, kafka):
    table = on_disk("append")
    writer = table.writer()
    kafka.begin_transaction(writer.topic, events(0, 3)).commit_transaction()
    wait_until_equal(lambda: kafka.end_offsets(writer.topic), {0: 4})
    kafka.begin_transaction(writer.topic, events(0, 2, "aborted")).abort_transaction()
    wait_until_equal(lambda: kafka.end_offsets(writer.topic), {0: 7})
    kafka.begin_transaction(writer.topic, events(3, 4)).commit_transaction()
    wait_until_equal(lambda: kafka.end_offsets(writer.topic), {0: 9})
    table.catch_up(writer)
    assert writer.offsets() == {0: 9}

    still_open = kafka.begin_transaction(writer.topic, events(4, 6))
    table.catch_up(writer)
    assert writer.offsets() == {0: 9}
    table.assert_holds(events(0, 4))

    table.start(writer)
    still_open.commit_transaction()
    wait_until_equal(writer.offsets, {0: 12})
    table.assert_holds(events(0, 6))


def test_the_gaps_of_a_compacted_topic_are_not_data_loss(on_disk, kafka):
    eager = {"cleanup.policy": "compact", "segment.ms": "50", "min.cleanable.dirty.ratio": "0"}
    table = on_disk("append")
    writer = table.writer(topic=kafka.create_topic(config=eager))
    kafka.produce(writer.topic, events(0, 5, "early"), key="id")
    table.catch_up(writer)
    sent = events(0, 5, "early") + events(0, 20, v="old") + events(0, 20, v="new")
    kafka.produce(writer.topic, sent[5:], key="id")

    def compacted():
        # Only a further record closes a segment, and only closed segments are compacted.
        sent.append({"id": f"filler{len(sent)}", "ts": 0})
        kafka.produce(writer.topic, sent[-1:], key="id")
        return not set(kafka.stored_offsets(writer.topic)) & set(range(5, 25))

    wait_for(compacted, "the broker to compact the topic")
    table.catch_up(writer)
    table.assert_holds(sent[:5] + sent[25:])
    assert writer.offsets() == {0: len(sent)}


def test_tombstones_are_passed_over(on_disk):
    table = on_disk("mor")
    writer = table.writer()
    writer.ingest([*events(0, 1), None, *events(1, 2)])
    writer.ingest([None, None])
    table.assert_holds(events(0, 2))
    assert writer.offsets() == {0: 5}


def test_a_writer_reads_several_topics_and_an_added_one_from_its_beginning(on_disk, kafka):
    table = on_disk("append")
    writer = table.writer(partitions=2)
    second, third = kafka.create_topic(partitions=3), kafka.create_topic()
    kafka.produce(second, events(10, 20))
    kafka.produce(third, events(20, 30))
    writer.topics.append(second)
    writer.ingest(events(0, 10))
    table.assert_holds(events(0, 20))

    writer.topics.append(third)
    table.catch_up(writer)
    table.assert_holds(events(0, 30))
    writer.assert_read_each_offset_once()


@pytest.mark.parametrize("kind", ["append", "mor", "simple"])
def test_replicas_share_the_partitions_and_may_be_rescaled(on_disk, kind):
    table = on_disk(kind)
    writer = table.writer(partitions=4)
    for round, replicas in enumerate([2, 3, 1, 6]):
        writer.spec["replicas"] = replicas
        writer.ingest(events(40 * round, 40 * round + 40))
    table.assert_holds(events(0, 160))
    writer.assert_read_each_offset_once()
    assert [len(batch["ranges"]) for batch in writer.batches()[:2]] == [2, 2]


def test_offsets_are_mirrored_to_the_group_and_never_read_back(on_disk, kafka):
    table = on_disk("append")
    writer = table.writer(partitions=2, replicas=2)
    group = "tributary.default.events.web"
    writer.ingest(events(0, 6))
    assert kafka.group_offsets(group, writer.topic) == {0: 3, 1: 3}

    kafka.commit_offsets(group, writer.topic, {0: 0, 1: 1000})
    writer.ingest(events(6, 7))
    assert kafka.group_offsets(group, writer.topic) == {0: 4, 1: 3}

    # A group with a member refuses our offsets, which stops nothing.
    with closing(kafka.consumer(group)) as member:
        member.subscribe([writer.topic])
        wait_for(lambda: member.poll(0.1) or member.assignment(), "the member to join")
        writer.ingest(events(7, 8))
        assert "cannot mirror offsets" in table.tributary.processes[-1].log
    table.assert_holds(events(0, 8))
