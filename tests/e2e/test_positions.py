"""Starting, stopping and resetting at each type of position."""

import json
from contextlib import closing
from datetime import UTC, datetime

import pytest

from e2e.table import events
from harness.manifests import to_yaml
from harness.storage import Location
from harness.wait import wait_for, wait_until_equal

HOUR = 3_600_000


def spelled(millis):
    return datetime.fromtimestamp(millis / 1000, UTC).isoformat()


def at_time(millis):
    return {"type": "Timestamp", "timestamp": spelled(millis)}


def test_a_time_starts_stops_and_resets(on_disk, kafka):
    table, now = on_disk("append"), int(datetime.now(UTC).timestamp() * 1000)
    writer = table.writer(partitions=2, startFrom=at_time(now - 4 * HOUR), stopAt=at_time(now - 2 * HOUR))
    for number, row in enumerate(events(0, 5)):
        kafka.produce_at(writer.topic, now - (5 - number) * HOUR, row)
    kafka.produce_at(writer.topic, now - 9 * HOUR, {"id": "too old", "ts": 0}, partition=1)
    table.catch_up(writer)
    table.assert_holds(events(1, 3))
    assert writer.offsets() == {0: 3, 1: 1}

    del writer.spec["stopAt"]
    writer.spec["reset"] = {"sequence": 1, "to": at_time(now + HOUR)}
    assert "in the future" in table.stall("InvalidSpec", writer)
    writer.spec["reset"]["to"] = at_time(now - HOUR)
    table.catch_up(writer)
    table.assert_holds(events(1, 3) + events(4, 5))


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_consumer_group_is_taken_over_only_once_it_is_empty(on_disk, kafka, protocol):
    table = on_disk("append")
    writer = table.writer(partitions=2)
    group = f"sink-{writer.topic}"
    writer.spec["startFrom"] = {"type": "ConsumerGroup", "consumerGroup": group}
    writer.send(events(0, 4), partition=0)
    writer.send(events(4, 6), partition=1)
    assert "no offsets" in table.stall("StartPositionRequired", writer)

    kafka.commit_offsets(group, writer.topic, {0: 3})
    with closing(kafka.consumer(group, **{"group.protocol": protocol})) as member:
        member.subscribe([writer.topic])
        wait_for(lambda: (member.poll(0.1), member.assignment())[1], "the member to join")
        assert "members" in table.stall("StartPositionRequired", writer)
    table.catch_up(writer)
    table.assert_holds(events(3, 6))


def test_a_reset_acts_once_while_pods_run_and_a_revert_replays_nothing(on_disk, tributary, tmp_path):
    table = on_disk("append")
    writer = table.writer()
    writer.ingest(events(0, 4))
    earlier = spelled(datetime.now(UTC).timestamp() * 1000)
    old = table.start(writer)
    writer.send(events(4, 6))
    writer.wait_until_caught_up()

    file = tmp_path / "manifests.yaml"
    file.write_text(to_yaml(table.manifests(writer)))
    reset = ["reset", "web", "-f", str(file), "--to", f"{writer.topic},0:5"]
    assert "allowDuplicates" in tributary.command(*reset).stderr
    shown = json.loads(tributary.command(*reset, "--allow-duplicates", "-o", "json").stdout)
    assert (shown["replayed"], shown["skipped"], writer.offsets()) == (1, 0, {0: 6})

    writer.spec |= shown["patch"]["spec"]
    new = table.start(writer)
    wait_until_equal(lambda: len(tributary.scan(table.location)), 7)
    writer.send(events(6, 8))
    writer.wait_until_caught_up()
    for process in (old, new):
        process.stop()
    first_reset, writer.spec["reset"] = writer.spec["reset"], {"sequence": 2, "to": {"type": "Latest"}}
    table.catch_up(writer)
    writer.spec["reset"] = first_reset
    table.catch_up(writer)
    table.assert_holds(events(0, 8) + events(5, 6))
    assert table.command("checkpoints", "--at", earlier, "--as", "streamer")[0]["checkpoint"] == f"{writer.topic},0:4"
    assert table.command("checkpoints", "--at", "2001-01-01T00:00:00Z") == []
    assert table.command("verify")["faults"] == []


def test_a_forgotten_writer_id_starts_afresh_and_a_running_one_stalls(on_disk, tributary):
    table = on_disk("append")
    writer, other = table.writer(), table.writer("other")
    other.ingest(events(0, 1, "other"))
    process = table.start(writer)
    writer.send(events(0, 2))
    writer.wait_until_caught_up()
    assert "--yes" in tributary.command("forget", table.location.url, "web").stderr
    table.command("forget", "web", "--yes")
    process.wait_for_log("was forgotten")
    process.stop()
    assert [checkpoint["writerId"] for checkpoint in table.command("checkpoints")] == ["other"]

    writer.spec["startFrom"] = {"type": "Latest"}
    table.catch_up(writer)
    writer.ingest(events(2, 3))
    table.assert_holds(events(0, 3) + events(0, 1, "other"))
    assert table.command("verify")["faults"] == []


def test_connect_files_are_summed_up_or_refused_with_the_reason(tributary, tmp_path):
    folder = Location.local(tmp_path / "raw")
    for name in ["d=1/a.b+0+000+009.json", "d=2/x/a.b+0+010+019.json", "a.b+2+0+4999999999.json", "c+0+0+0.json"]:
        folder.write(name, b"{}")
    folder.write("+tmp/a.b/a.b+0+020+029.json", b"{}")
    result = tributary.command("checkpoints", "--from-connect-files", folder.url, "--as", "streamer")
    assert result.stdout.split() == ["a.b,0:20,1:0,2:5000000000", "c,0:1"] and "a.b/1 has no file" in result.stderr

    folder.write("c+1+0000000000.json", b"{}")
    result = tributary.command("checkpoints", "--from-connect-files", folder.url)
    assert result.returncode == 1 and "c+1+0000000000.json holds no end offset" in result.stderr
