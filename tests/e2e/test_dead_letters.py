"""Bad records, set aside exactly once."""

import base64
import io

import pyarrow.parquet as pq
import pytest

from e2e.faults import commit_point
from e2e.table import BY_CITY, events
from harness.proxy import matching
from harness.rows import assert_rows


def into(folder, **more):
    return {"policy": "DeadLetter", "location": folder.url} | more


def published(folder):
    files = [name for name in folder.files() if not name.startswith("_")]
    return [row for name in files for row in pq.read_table(io.BytesIO(folder.read(name))).to_pylist()]


def test_records_without_a_key_or_an_end(on_disk, s3, spark, tmp_path):
    table = on_disk("mor", partitionBy=BY_CITY, partitionPath={"hiveStyle": False})
    writer = table.writer()
    good = {"id": "ok", "ts": 1, "city": "lima"}
    bad = [b'{"id":null,"ts":1}', b'{"id":"","ts":1}', b'{"id":', b'{"id":"a","ts":1,"city":".."}']
    writer.send([*bad, good])
    assert "offset 0, field id" in table.stall("BadRecord", writer)

    writer.spec["badRecords"] = {"policy": "DeadLetter", "location": f"file://{tmp_path}/bad"}
    table.catch_up(writer)
    letters = writer.dead_letters("--since", "1h")
    assert [base64.b64decode(letter["value"]) for letter in letters] == bad and writer.offsets() == {0: 5}
    assert [letters[place]["field"] for place in (0, 1, 3)] == ["id", "id", "city"]
    assert writer.dead_letters("--since", "1ms") == []
    table.assert_hudi_reads(spark, [good])


@pytest.mark.parametrize("moment", ["before the commit", "before publishing", "before unstaging"])
def test_a_crash_neither_loses_nor_doubles_a_letter(on_s3, kafka, s3, proxy, spark, moment):
    table, folder = on_s3("mor"), s3.location()
    writer = table.writer(badRecords=into(folder))
    good, raw = [{"id": "1", "ts": 5, "v": "good"}, {"id": "2", "ts": 6}], b'{"id":"1","ts":null,"v":"bad"}'
    writer.send(good[:1])
    kafka.produce_message(writer.topic, raw, b"\xff", [("trace", b"\0"), ("trace", None)])
    writer.send(good[1:])
    match = {
        "before the commit": commit_point(),
        "before publishing": matching("PUT", r"^(?!.*_staging).*writer"),
        "before unstaging": lambda request: (
            request.method in ("DELETE", "POST") and b"_staging" in request.body + request.path.encode()
        ),
    }
    rule = proxy.fail(match[moment])
    process = table.start(writer, via=proxy)
    rule.wait_until_caught()
    process.kill()
    assert len(published(folder)) == (moment == "before unstaging")

    table.catch_up(writer)
    [letter] = published(folder)
    assert (letter["topic"], letter["partition"], letter["offset"], letter["field"]) == (writer.topic, 0, 1, "ts")
    assert (letter["key"], letter["value"]) == (b"\xff", raw) and letter["timestamp"] and letter["reason"]
    assert letter["headers"] == [{"key": "trace", "value": b"\0"}, {"key": "trace", "value": None}]
    assert len(folder.files()) == 1
    assert_rows(spark.read(table.location), good)


@pytest.mark.parametrize("then", ["moved", "denied for a time", "denied for good"])
def test_a_staged_letter_outlives_a_change_of_location(on_s3, s3, proxy, then):
    table, old, new = on_s3("append"), s3.location(), s3.location()
    writer = table.writer(badRecords=into(old))
    writer.send([b"junk", *events(0, 2)])
    publishing = proxy.fail(matching("PUT", r"^(?!.*_staging).*writer"))
    process = table.start(writer, via=proxy)
    publishing.wait_until_caught()
    process.kill()
    publishing.lift()

    writer.spec["badRecords"] = into(new)
    writer.send([b"more junk"])
    if then != "moved":
        denial = proxy.fail(matching("GET", old.url.removeprefix("s3://")), 403, "AccessDenied")
        assert old.url in table.stall("StorageDenied", writer, via=proxy)
        if then == "denied for good":
            writer.spec["reset"] = {"sequence": 1, "to": writer.position(3)}
        else:
            denial.lift()
    table.catch_up(writer, via=proxy)
    assert [letter["value"] for letter in published(old)] == ([] if then == "denied for good" else [b"junk"])
    assert [letter["value"] for letter in published(new)] == [b"more junk"]
    table.assert_holds(events(0, 2))


def test_a_topic_of_bad_records_is_not_drained_even_by_restarts(on_s3, s3):
    table, folder = on_s3("append"), s3.location()
    writer = table.writer(badRecords=into(folder, maxPercent=2))
    writer.send([*events(0, 10), *[b"junk"] * 100, *events(10, 20)])
    for _ in range(2):
        assert "offset 30" in table.stall("BadRecord", writer)
        assert len(published(folder)) == 20
    writer.spec["badRecords"]["maxPercent"] = 10
    table.catch_up(writer)
    assert sorted(letter["offset"] for letter in published(folder)) == list(range(10, 110))
    table.assert_holds(events(0, 20))


def test_the_folder_must_be_outside_the_table(on_disk):
    table = on_disk("append")
    writer = table.writer(badRecords={"policy": "DeadLetter", "location": f"{table.location.url}/bad"})
    assert "outside the table" in table.stall("InvalidSpec", writer)
