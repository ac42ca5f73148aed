"""The files source."""

import io
import json
import os
import uuid
from base64 import b64decode
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

from e2e.table import BY_CITY, events, padded
from harness.manifests import avro_record
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import wait_until_equal


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_parquet(rows):
    parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), row_group_size=5000)
    return file.getvalue()


ENCODERS = {"Json": as_lines, "Parquet": as_parquet}


def files_read(table, name="load"):
    return next(entry["files"] for entry in table.command("checkpoints") if entry["writerId"] == name)


@pytest.mark.parametrize("kind", ENCODERS)
def test_connect_files_are_loaded_and_kafka_is_followed_from_where_they_end(on_s3, s3, spark, kind):
    table, raw = on_s3("append", partitionBy=BY_CITY), s3.location()
    stream = table.writer("stream", partitions=3)
    rows = [events(0, 30, f"p{partition}-", city="lima") for partition in range(3)]
    for partition, values in enumerate(rows):
        stream.send(values, partition)
    # The sink is stuck on partition 1, and has flushed nothing of partition 2.
    for day, partition, first, last in [(1, 0, 0, 9), (2, 0, 10, 24), (1, 1, 0, 2)]:
        name = f"day={day}/{stream.topic}+{partition}+{first:010}+{last:010}.{kind.lower()}"
        raw.write(name, ENCODERS[kind](rows[partition][first : last + 1]))
    raw.write(f"+tmp/{stream.topic}+0+25+27.{kind.lower()}", ENCODERS[kind](rows[0][25:28]))

    load = table.file_writer("load", raw, kind)
    stream.spec["startFrom"] = {"type": "ConnectFiles", "connectFiles": {"location": raw.url}}
    table.catch_up(load)
    table.catch_up(load, stream)
    assert f"{stream.topic}/2 has no Connect file" in table.tributary.processes[-1].log
    assert_rows(spark.read(table.location), rows[0] + rows[1] + rows[2])
    assert (files_read(table)["count"], stream.offsets()) == (3, dict.fromkeys(range(3), 30))


def test_no_file_is_missed_or_read_twice_whatever_its_time(on_disk, tmp_path):
    table, raw = on_disk("append"), Location.local(tmp_path / "raw")

    def put(name, number, modified):
        raw.write(f".{name}", as_lines(events(number, number + 1)))
        os.utime(Path(raw.path, f".{name}"), (modified, modified))
        Path(raw.path, f".{name}").rename(Path(raw.path, name))

    put("m.json", 0, 1000)
    raw.write("skipped.txt", b"not JSON")
    load = table.file_writer("load", raw, pattern="*.json")
    table.catch_up(load)
    process = table.start(load)
    for number, (name, modified) in enumerate([("a.json", 1000), ("z.json", 1000), ("old.json", 1), ("m.json", 5000)]):
        put(name, number + 1, modified)
    wait_until_equal(lambda: files_read(table)["count"], 4)
    process.stop()
    table.catch_up(load)
    table.assert_holds(events(0, 4))
    assert "load's checkpoint" in table.stall("StartPositionRequired", table.file_writer("renamed", raw))


@pytest.mark.parametrize("kind", ENCODERS)
def test_a_large_file_takes_several_commits_and_is_resumed_at_a_corrected_row(on_disk, tmp_path, kind):
    table, raw = on_disk("append"), Location.local(tmp_path / "raw")
    rows = padded(events(0, 30_000), 100)
    raw.write("big", ENCODERS[kind]([*rows[:25_000], rows[25_000] | {"ts": None}, *rows[25_001:]]))
    load = table.file_writer("load", raw, kind)
    load.spec["commit"] = {"maxBytes": "1Mi"}
    assert table.stall("BadRecord", load).startswith("big row 25001, field ts:")
    assert len(table.tributary.scan(table.location)) == 25_000 and len(load.batches()) > 1
    raw.write("big", ENCODERS[kind](rows))
    table.catch_up(load)
    assert_rows(table.tributary.scan(table.location), rows)
    assert files_read(table) == {"count": 1, "lastPath": "big"}


def test_json_lines_as_people_save_them_and_files_that_do_not_fit(on_disk, tmp_path):
    table, raw = on_disk("append"), Location.local(tmp_path / "raw")
    raw.write("a b/é.json", b'\xef\xbb\xbf{"id":"k0","ts":0}\r\n\r\n  \n{"id":"k1","ts":1}')
    raw.write("_SUCCESS", b"done")
    table.catch_up(table.file_writer("load", raw))
    table.assert_holds(events(0, 2))

    other = Location.local(tmp_path / "other")
    other.write("a.parquet", b"not Parquet")
    columns = table.file_writer("columns", other, "Parquet")
    assert "a.parquet" in table.stall("BadRecord", columns)
    other.write("a.parquet", as_parquet([{"id": "k", "ts": "soon"}]))
    assert "`ts`" in table.stall("SchemaIncompatible", columns)
    assert "outside the table" in table.stall("InvalidSpec", table.file_writer("loop", Location.local(tmp_path)))


def test_a_line_over_the_limit_is_skipped_alone_and_dead_letters_count_rows_alike(on_disk, tmp_path):
    table, raw = on_disk("append"), Location.local(tmp_path / "raw")
    rows = events(0, 3)
    raw.write("a.json", as_lines([rows[0], rows[1] | {"v": "x" * (20 << 20)}, rows[2], {"id": "no ts"}]))
    load = table.file_writer("load", raw)
    assert table.stall("BadRecord", load).startswith("a.json row 2: it is larger")

    preview = table.tributary.with_files(table.manifests(load), "reset", "load", "--to", "a.json,0:2").stdout
    assert "Within one file, it replays 0 rows and skips 1." in preview
    assert "0 files to 0 files and 1 row" in table.tributary.command("timeline", table.location.url).stdout

    earlier, later = (Location.local(tmp_path / name).url for name in ("earlier", "later"))
    offsets = [{"topic": "a.json", "partition": 0, "offset": 2}]
    load.spec["reset"] = {"sequence": 1, "to": {"type": "Offsets", "offsets": offsets}}
    load.spec["badRecords"] = {"policy": "DeadLetter", "location": earlier}
    table.catch_up(load)
    table.assert_holds([rows[0], rows[2]])

    load.spec["badRecords"]["location"] = later
    shown = table.tributary.with_files(table.manifests(load), "dead-letters", "load", "--location", earlier).stdout
    assert "a.json row 4" in shown and shown.endswith('{"id": "no ts"}\n')


@pytest.mark.parametrize("kind", ENCODERS)
def test_folders_fill_the_columns_that_a_file_lacks(on_disk, spark, tmp_path, kind):
    day = ["null", {"type": "int", "logicalType": "date"}]
    schema = avro_record("row", id="string", ts="long", day=day, city="string?")
    table, raw = on_disk("simple", schema=schema, partitionBy=[{"field": "day"}]), Location.local(tmp_path / "raw")
    raw.write("day=2026-01-04/City=S%C3%A3o%2FPaulo/a", ENCODERS[kind](events(0, 2)))
    raw.write("day=2026-01-05/city=__HIVE_DEFAULT_PARTITION__/hour=7/a", ENCODERS[kind](events(0, 1)))
    raw.write("day=2026-01-06/city=lima/a", ENCODERS[kind](events(0, 1, city="own")))
    raw.write("day=2026-01-07/a", ENCODERS[kind](events(0, 1)))
    load = table.file_writer("load", raw, kind)
    load.spec["transform"] = {"filter": [{"path": "value.day", "operator": "NotIn", "values": ["2026-01-07"]}]}
    table.catch_up(load)
    expected = events(0, 2, day=date(2026, 1, 4), city="São/Paulo") + events(0, 1, day=date(2026, 1, 5))
    table.assert_hudi_reads(spark, expected + events(0, 1, day=date(2026, 1, 6), city="own"))
    assert table.command("checkpoints", "--counts")[0]["unknownFields"] == {"hour": 1}

    raw.write("day=soon/a", ENCODERS[kind](events(0, 1)))
    assert "field day: its folder's value is not a valid date" in table.stall("BadRecord", load)


def test_parquet_is_read_by_the_rules_of_every_other_format(on_disk, spark, tmp_path):
    at = ["null", {"type": "long", "logicalType": "timestamp-micros"}]
    schema = avro_record("row", id="string", ts="long", user_id="int?", seen=at, until=at)
    table, raw = on_disk("global", schema=schema), Location.local(tmp_path / "raw")
    for_good = datetime(9999, 12, 31, tzinfo=UTC)
    rows = events(0, 3, userId=7, seen=1_767_225_600, until=for_good, extra="x")
    rows[2]["userId"] = 2**40
    parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO(), use_deprecated_int96_timestamps=True)
    raw.write("a", file.getvalue())
    raw.write("b", as_parquet([{"id": "k1", "_hoodie_is_deleted": "true"}]))
    load = table.file_writer("load", raw, "Parquet")
    assert "format.timestamps.unit to Seconds" in table.stall("BadRecord", load)

    load.spec["format"]["timestamps"] = {"unit": "Seconds"}
    load.spec["badRecords"] = {"policy": "DeadLetter", "location": f"file://{tmp_path}/bad"}
    table.catch_up(load)
    table.assert_hudi_reads(spark, events(0, 1, user_id=7, seen=datetime(2026, 1, 1, tzinfo=UTC), until=for_good))
    [letter] = load.dead_letters()
    assert (letter["field"], json.loads(b64decode(letter["value"]))["userId"]) == ("user_id", 2**40)
    assert table.command("checkpoints", "--counts")[0]["unknownFields"] == {"extra": 2}


def test_parquet_numbers_and_uuids_fill_the_columns_that_hold_them_exactly(on_disk, tmp_path):
    schema = avro_record("row", id="string", whole="long?", ratio="double?", short="float?")
    table, raw, ids = (
        on_disk("append", schema=schema),
        Location.local(tmp_path / "raw"),
        [uuid.uuid4() for _ in range(4)],
    )
    columns = {"whole": [3.0, 3.5, None, None], "ratio": [3, 0, 2**53 + 1, 0], "short": [0.5, 0.0, 0.0, 0.1234567891]}
    parquet.write_table(pa.table(columns | {"id": pa.array([it.bytes for it in ids], pa.uuid())}), file := io.BytesIO())
    raw.write("a", file.getvalue())
    load = table.file_writer("load", raw, "Parquet")
    load.spec["badRecords"] = {"policy": "DeadLetter", "location": f"file://{tmp_path}/bad"}
    table.catch_up(load)
    table.assert_holds([{"id": str(ids[0]), "whole": 3, "ratio": 3.0, "short": 0.5}])
    assert [letter["field"] for letter in load.dead_letters()] == ["whole", "ratio", "short"]
