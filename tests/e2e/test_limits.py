"""Batches that are sized by what they decode to, and the limit on new partitions."""

import json
import random

import pytest

from e2e.table import BY_CITY, events
from e2e.test_files import ENCODERS
from harness import hudi_rs
from harness.manifests import avro_record
from harness.storage import Location

TALLY = ".hoodie/.aux/tributary/new-partitions.json"


def cities(start, stop):
    return [row | {"city": f"c{row['ts']}"} for row in events(start, stop)]


def folders(table):
    return {name.split("/")[0] for name in table.location.files() if name.startswith("city=")}


@pytest.mark.parametrize("kind", ENCODERS)
def test_one_read_of_sparse_records_makes_several_batches(on_disk, tmp_path, kind):
    """Each row decodes to 8 KB, so a step of 4 MiB takes about 520."""
    schema = avro_record("event", id="string", ts="long", **{f"c{number}": "long?" for number in range(1000)})
    table, raw = on_disk("append", schema=schema), Location.local(tmp_path / "raw")
    raw.write("rows", ENCODERS[kind](events(0, 1500)))
    load = table.file_writer("load", raw, kind)
    load.spec["commit"] = {"maxBytes": "1Mi"}
    table.catch_up(load)
    sizes = [sum(stat["numWrites"] for stat in table.write_stats(batch)) for batch in load.batches()]
    assert len([size for size in sizes if size]) == 3 and max(sizes) < 530
    assert sorted(row["ts"] for row in table.tributary.scan(table.location)) == list(range(1500))


def test_a_message_past_the_limit_stalls_until_the_memory_is_raised(on_disk, tmp_path):
    table, raw = on_disk("append"), Location.local(tmp_path / "raw")
    rows = events(0, 1) + events(1, 2, v="x" * (16 << 20)) + events(2, 3)
    raw.write("rows", ENCODERS["Json"](rows))
    load = table.file_writer("load", raw)
    load.spec["badRecords"] = {"policy": "DeadLetter", "location": f"file://{tmp_path}/bad"}
    message = table.stall("BadRecord", load)
    assert "rows row 2: it is larger than the limit of 16 MiB" in message and "commit.maxBytes" in message
    table.assert_holds(rows[:1])
    load.spec["commit"] = {"maxBytes": "128Mi"}
    table.catch_up(load)
    table.assert_holds(rows)


def test_rows_that_move_keep_their_own_values_whether_they_are_held_or_read_again(on_disk, tmp_path):
    """The rows that leave the first partition are held. With those of the second, they are past 16 MiB."""
    schema = avro_record("event", id="string", ts="long?", city="string?", v="string?")
    table = on_disk("global", schema=schema, partitionBy=BY_CITY, columnGroups=[{"name": "text", "fields": ["v"]}])
    texts, others = Location.local(tmp_path / "text"), Location.local(tmp_path / "rest")
    text, rest = table.file_writer("text", texts), table.file_writer("rest", others)
    text.spec["columnGroup"] = "text"
    stored = [row | {"v": row["id"] * 5} for row in events(0, 10, city="cali")]
    stored += [row | {"v": row["id"] * 300_000} for row in events(10, 32, city="lima")]
    texts.write("rows", ENCODERS["Json"](stored))
    table.catch_up(text)
    records = random.Random(1).sample(events(1, 31, city="oslo") + events(40, 43, city="oslo"), 33)
    others.write("rows", ENCODERS["Json"](records))
    table.catch_up(rest)
    expected = {row["id"]: (row["city"], row["v"]) for row in stored}
    expected |= {row["id"]: ("oslo", expected.get(row["id"], (None, None))[1]) for row in records}
    found = [(row["id"], (row["city"], row["v"])) for row in hudi_rs.read(table.location)]
    assert len(found) == len(expected) and [key for key, values in found if expected[key] != values] == []


def test_no_offset_is_lost_or_doubled_when_the_reader_changes_its_fetch_size(on_disk):
    """It changes after its first 16 MiB, of which each message counts as 512 bytes at least."""
    table = on_disk("append")
    writer = table.writer(partitions=3)
    process = table.start(writer)
    for first in range(0, 120_000, 40_000):
        writer.send(events(first, first + 40_000))
        writer.wait_until_caught_up()
    process.stop()
    assert process.log.count("fetching with a new size") == 1
    writer.assert_read_each_offset_once()
    assert sorted(row["ts"] for row in hudi_rs.read(table.location)) == list(range(120_000))


@pytest.mark.parametrize("kind", ["append", "mor", "simple"])
def test_a_field_with_a_value_for_each_record_makes_no_folder(on_disk, kind):
    table = on_disk(kind, partitionBy=BY_CITY)
    writer = table.writer()
    writer.send(cities(0, 50_000))
    message = table.stall("TooManyPartitions", writer)
    assert "`city`" in message and "10000" in message and "maxNewPartitionsPerDay" in message
    assert not folders(table) and writer.offsets() == {0: 0}


def test_small_batches_restarts_and_other_writers_share_the_limit_on_new_partitions(on_disk):
    table = on_disk("append", partitionBy=BY_CITY, maxNewPartitionsPerDay=10)
    web, mobile = table.writer("web"), table.writer("mobile")
    web.ingest(cities(0, 6))
    mobile.ingest(cities(0, 10))
    web.ingest(cities(0, 10))
    web.send(cities(10, 11))
    for _ in range(2):
        assert "more than 10 new partitions" in table.stall("TooManyPartitions", web)
    assert len(folders(table)) == 10

    table.spec["maxNewPartitionsPerDay"] = 11
    table.catch_up(web)
    # A day later the count starts again.
    tally = table.location.read_json(TALLY)
    table.location.write(TALLY, json.dumps(tally | {"sinceMillis": tally["sinceMillis"] - 86_400_000}).encode())
    web.ingest(cities(11, 22))
    table.assert_holds(cities(0, 6) + cities(0, 10) + cities(0, 22))
