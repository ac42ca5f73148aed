"""Two real brokers, of which one stops, or takes over without all the records."""

import pytest

from e2e.table import events
from harness.broker_pair import BROKERS, broker_pair
from harness.change_log import mirrored
from harness.manifests import table_set
from harness.storage import Location
from harness.wait import wait_for, wait_until_equal

pytestmark = pytest.mark.xdist_group("broker-pair")

SKIP = {"onDataLoss": "Skip"}
KEPT, LOST, NEW = events(0, 100, "kept"), events(0, 100, "lost"), events(0, 250, "new")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with broker_pair(tmp_path_factory.mktemp("brokers")) as pair:
        yield pair


@pytest.fixture
def pair(cluster):
    cluster.start(*BROKERS)
    return cluster


def replicated_writer(table, pair, name, **spec):
    return table.writer(name, topic=pair.replicated_topic(), broker=pair.kafka, **spec)


def own(rows, writer):
    return [row | {"v": writer.name} for row in rows]


def send(rows, *writers):
    for writer in writers:
        writer.send(own(rows, writer))


def skipped(table, writer):
    entries = (entry for entry in table.timeline() if entry["writerId"] == writer.name)
    return [(gap["from"], gap["to"]) for entry in entries for gap in entry["skipped"]]


def test_a_truncated_log_stalls_at_the_offset_where_it_parts(on_disk, pair):
    table = on_disk("append")
    stopped, frozen, running = (replicated_writer(table, pair, name) for name in ("stopped", "frozen", "running"))
    writers = [stopped, frozen, running]
    send(KEPT, *writers)
    with pair.losing_what_is_sent(*(writer.topic for writer in writers)):
        send(LOST, *writers)
        table.catch_up(*writers)
        sleeper, watcher = table.start(frozen), table.start(running)
        # They reach the end by reading, as they would in production.
        send(events(100, 101, "lost"), frozen, running)
        frozen.wait_until_caught_up()
        running.wait_until_caught_up()
        sleeper.freeze()

    # One sees the log while it is short, and the others only once it has grown past their checkpoints.
    watcher.wait_for_log(f"SourceChanged: {running.topic}/0 was truncated: from offset 100 on")
    send(NEW, *writers)
    sleeper.thaw()
    sleeper.wait_for_log(f"SourceChanged: {frozen.topic}/0 was truncated: from offset 100 on")
    for writer in writers:
        assert f"reset it to {writer.topic},0:100" in table.stall("SourceChanged", writer)
    for process in (sleeper, watcher):
        process.stop()
        assert "SourceChanged has passed" not in process.log
    assert [writer.offsets() for writer in writers] == [{0: 200}, {0: 201}, {0: 201}]

    stopped.spec["reset"] = {"sequence": 1, "to": stopped.position(100)}
    frozen.spec["kafka"] = running.spec["kafka"] = SKIP
    table.catch_up(*writers)
    last_lost = own(events(100, 101, "lost"), frozen) + own(events(100, 101, "lost"), running)
    table.assert_holds([row for writer in writers for row in own(KEPT + LOST + NEW, writer)] + last_lost)
    assert skipped(table, frozen) == skipped(table, running) == [(201, 100)]
    table.command("verify")


def test_a_partition_whose_broker_is_down_stops_only_itself(on_disk, pair):
    table = on_disk("append")
    running, late = (
        table.writer(name, topic=pair.kafka.create_topic(replicas=[[1], [2]]), broker=pair.kafka)
        for name in ("running", "late")
    )
    send(events(0, 10), running, late)
    first = table.start(running)
    running.wait_until_caught_up()

    def send_to_the_healthy_partition(writer, rows):
        pair.kafka.produce(writer.topic, own(rows, writer), partition=0)

    pair.kill(2)
    send_to_the_healthy_partition(running, events(10, 15))
    wait_until_equal(running.offsets, {0: 10, 1: 5})
    first.wait_for_log(f"SourceUnreachable: partition {running.topic}/1 is unavailable")
    first.stop()

    # Both start during the outage: one from its checkpoint, and the other for the first time.
    send_to_the_healthy_partition(running, events(15, 20))
    second = table.start(running, late)
    wait_until_equal(running.offsets, {0: 15, 1: 5})
    wait_until_equal(late.offsets, {0: 5})
    second.wait_for_log(f"partition {late.topic}/1 is unavailable")
    assert "has passed" not in second.log

    pair.start(2)
    pair.kafka.wait_for_leader(running.topic, 2, partition=1)
    pair.kafka.produce(running.topic, own(events(20, 25), running), partition=1)
    wait_until_equal(running.offsets, {0: 15, 1: 10})
    wait_until_equal(late.offsets, {0: 5, 1: 5})
    wait_for(lambda: second.log.count("SourceUnreachable has passed") >= 2, "both to recover")
    table.assert_holds(own(events(0, 25), running) + own(events(0, 10), late))


@pytest.mark.full
def test_a_truncation_is_found_under_offsets_that_showed_no_record(on_disk, pair):
    table = on_disk("append")
    started = replicated_writer(table, pair, "started", startFrom={"type": "Latest"})
    reset, aborted, behind = (replicated_writer(table, pair, name) for name in ("reset", "aborted", "behind"))
    writers = [started, reset, aborted, behind]
    send(KEPT, *writers)
    table.catch_up(reset, behind)
    pair.kafka.begin_transaction(pair.replicated_topic(), KEPT).abort_transaction()
    with pair.losing_what_is_sent(*(writer.topic for writer in writers)):
        send(LOST, started, reset, behind)
        pair.kafka.begin_transaction(aborted.topic, LOST).abort_transaction()
        wait_until_equal(lambda: pair.kafka.end_offsets(aborted.topic), {0: 201})
        reset.spec["reset"] = {"sequence": 1, "to": {"type": "Latest"}}
        table.catch_up(started, reset, aborted)
    send(NEW, *writers)

    for writer in (started, reset, aborted):
        assert "from offset 100 on" in table.stall("SourceChanged", writer)
        writer.spec["kafka"] = SKIP
    # This one had read nothing that was lost.
    table.catch_up(*writers)
    assert skipped(table, behind) == []
    table.assert_holds(own(NEW, started) + [row for writer in writers[1:] for row in own(KEPT + NEW, writer)])


@pytest.mark.full
def test_a_clean_change_of_leader_within_a_transaction_is_no_truncation(on_disk, pair):
    table = on_disk("append")
    stopped, running = (replicated_writer(table, pair, name) for name in ("stopped", "running"))
    process = table.start(running)
    transactions = [pair.kafka.begin_transaction(it.topic, own(KEPT, it)) for it in (stopped, running)]
    pair.stop(1)
    # The records are of the first leader's epoch, and their markers of the second's.
    for transaction in transactions:
        transaction.commit_transaction()
    wait_until_equal(lambda: pair.kafka.end_offsets(stopped.topic), {0: 101})
    table.catch_up(stopped)
    wait_until_equal(running.offsets, {0: 101})

    send(NEW, stopped, running)
    table.catch_up(stopped)
    running.wait_until_caught_up()
    assert "SourceChanged" not in process.log
    table.assert_holds(own(KEPT + NEW, stopped) + own(KEPT + NEW, running))


@pytest.mark.full
def test_a_truncation_is_found_when_the_first_leader_comes_back_with_its_own_log(on_disk, pair):
    table = on_disk("append")
    writer = replicated_writer(table, pair, "web")
    writer.send(KEPT)
    with pair.losing_what_is_sent(writer.topic):
        writer.send(LOST)
    writer.ingest(NEW[:50])
    pair.stop(2)
    pair.start(1)
    pair.kafka.wait_for_leader(writer.topic, 1)

    # The first leader's epoch reaches past the checkpoint, but it never had the second's.
    assert "from offset 100 on" in table.stall("SourceChanged", writer)
    writer.spec["kafka"] = SKIP
    table.catch_up(writer)
    table.assert_holds(KEPT + NEW[:50] + LOST)


@pytest.mark.full
def test_an_atomic_run_outlasts_an_outage_and_is_read_again_after_a_truncation(on_disk, pair):
    table = on_disk("append")
    patient, cut = (
        replicated_writer(table, pair, name, commit={"atomic": True, "maxBytes": 1}) for name in ("patient", "cut")
    )
    for writer in (patient, cut):
        writer.spec["stopAt"] = writer.position(350)
    send(KEPT, patient, cut)
    with pair.losing_what_is_sent(
        patient.topic, cut.topic, while_down=lambda: process.wait_for_log("SourceUnreachable")
    ):
        process = table.start(patient, cut)
        wait_for(lambda: len(table.location.data_files()) >= 2, "a batch of each run")
        files = len(table.location.data_files())
        send(LOST, cut)
        wait_for(lambda: len(table.location.data_files()) > files, "a batch of the records that will be lost")
        begun = {entry["writerId"]: entry["instant"] for entry in table.pending()}
    send(NEW, patient, cut)

    assert process.wait() == 0, process.log
    [patient_run], [cut_run] = patient.batches(), cut.batches()
    assert patient_run["instant"] == begun["patient"] and cut_run["instant"] != begun["cut"]
    table.assert_holds(own(KEPT + NEW, patient) + own(KEPT + NEW, cut))


@pytest.mark.full
def test_in_a_set_a_broker_that_is_down_or_has_lost_records_stops_only_its_own_tables(tributary, pair, tmp_path):
    lake, names = Location.local(tmp_path / "lake"), {"up": [1], "down": [2]}
    topics = {name: pair.kafka.create_topic(f"set.{name}", replicas=[brokers]) for name, brokers in names.items()}
    topics["cut"] = pair.replicated_topic()
    pattern, plain = f"(?P<table>set\\..+|{topics['cut']})", {"format": {"type": "Json"}}

    def send_and_wait(rows, total, *to):
        for name in to:
            pair.kafka.produce(topics[name], rows)
        for name in to:
            wait_until_equal(lambda name=name: len(mirrored(lake / topics[name]) or []), total)

    process = tributary.start(table_set("all", lake, pair.kafka.address, pattern, writer=plain))
    send_and_wait(KEPT, 100, *topics)
    pair.kill(2)
    process.wait_for_log("partition set.down/0 is unavailable")
    send_and_wait(events(0, 5), 105, "up")
    pair.start(2)
    pair.kafka.wait_for_leader(topics["down"], 2)
    send_and_wait(events(0, 5), 105, "down")

    with pair.losing_what_is_sent(topics["cut"]):
        send_and_wait(LOST, 200, "cut")
    pair.kafka.produce(topics["cut"], NEW)
    process.wait_for_log(f"SourceChanged: {topics['cut']}/0 was truncated: from offset 100")
    assert len(mirrored(lake / topics["cut"])) == 200
