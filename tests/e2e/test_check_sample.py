"""`tributary check` shows what a writer would store, and refuses one that could never start."""

import gzip
import json

import pytest

from e2e.table import KINDS, SCHEMA, events
from e2e.test_change_events import DEBEZIUM, set_aside
from e2e.test_files import ENCODERS, as_lines
from harness.manifests import hudi_table, stream_writer
from harness.storage import Location

FILES = ENCODERS | {
    "Csv": lambda rows: "".join(",".join(map(str, it)) + "\n" for it in [rows[0], *map(dict.values, rows)]).encode()
}


def check(table, writer, *flags):
    return table.tributary.with_files(table.manifests(writer), "check", *flags)


def sample_of(table, writer, count, status=0):
    result = check(table, writer, "--sample", str(count), "-o", "json")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)[-1]["sample"]


def types_in(schema):
    """Each column's type, without the null of its union."""
    kinds = {field["name"]: field["type"] for field in schema["fields"]}
    kinds = {name: kind[-1] if isinstance(kind, list) else kind for name, kind in kinds.items()}
    return {name: it if isinstance(it, str) else it.get("logicalType", it["type"]) for name, it in kinds.items()}


def test_a_sample_of_a_topic_shows_what_a_run_then_stores(on_disk, kafka):
    table = on_disk("append", schema=None, partitionBy=[{"field": "day", "from": "at", "dateFormat": "yyyy-MM-dd"}])
    query = """
        SELECT id, CAST(time AS TIMESTAMP) AS at, user, item.price * 2 AS total, _kafka.offset AS position
        FROM records, unnest(items) AS t(item) WHERE agent <> 'bot'"""
    writer = table.writer(transform={"sql": query})
    click = {"time": "2026-03-04T23:30:00-01:00", "user": {"name": "Ana"}, "items": [{"price": 1.5}, {"price": 2}]}
    writer.send([click | {"id": number, "agent": "bot" if number == 1 else "web"} for number in range(20)])

    sample, printed = sample_of(table, writer, 8), check(table, writer, "--sample", "8").stdout
    assert table.location.files() == []
    assert (sample["records"], sample["rows"], sample["filtered"], sample["bad"]) == (8, 14, 1, [])
    types = {"id": "long", "at": "timestamp-micros", "user": "record", "total": "double", "position": "long"}
    assert types_in(sample["schema"]) == types | {"day": "string"}
    lines = [line.split(maxsplit=1) for line in printed.splitlines()]
    assert ["total", "double"] in lines and ["user", "record<name: string>"] in lines
    assert [json.loads(line) for line in printed.splitlines() if line.startswith("{")] == sample["firstRows"]

    table.catch_up(writer)
    stored = sorted(table.tributary.scan(table.location), key=lambda row: (row["id"], row["total"]))
    assert sample["firstRows"] == stored[:10] and len(stored) == 38
    assert (stored[0]["day"], stored[0]["total"]) == ("2026-03-05", 3.0)
    assert sample_of(table, writer, 8)["schema"] == sample["schema"]


@pytest.mark.parametrize("kind", FILES)
def test_a_sample_of_files(on_s3, s3, kind):
    table, raw, rows = on_s3("append", schema=None), s3.location(), events(0, 6, fare=1.5)
    raw.write("a", FILES[kind](rows[:2]))
    if kind == "Parquet":
        raw.write("b", FILES[kind](rows[2:]))
    else:
        raw.write("b.gz", gzip.compress(FILES[kind](rows[2:])))
    sample = sample_of(table, table.file_writer("load", raw, kind), 5)
    assert types_in(sample["schema"]) == {"id": "string", "ts": "long", "fare": "double"}
    assert sample["firstRows"] == rows[:5] and table.location.files() == []


def test_a_new_query_is_tried_on_a_table_without_changing_it(on_disk, tmp_path):
    table = on_disk("mor")
    writer = table.writer(badRecords=set_aside(tmp_path))
    writer.ingest([*events(0, 2, v="7", city="lima"), {"id": "word", "ts": 1, "v": "seven"}])
    before = table.location.contents()

    writer.spec["transform"] = {"sql": "SELECT id, ts, CAST(v AS BIGINT) AS n, ctiy AS city FROM records"}
    sample = sample_of(table, writer, 10, status=1)
    assert (sample["changedColumns"], sample["namesWithoutValues"]) == (["n"], ["ctiy"])
    assert types_in(sample["schema"]) == types_in(SCHEMA) | {"n": "long"}
    assert [(row["id"], row["n"]) for row in sample["firstRows"]] == [("k0", 7), ("k1", 7)]
    [bad] = sample["bad"]
    assert bad["record"].endswith("2") and "cast" in bad["reason"]
    assert table.location.contents() == before and not (tmp_path / "bad").exists()


def test_a_sample_says_why_there_is_no_schema(on_disk, tmp_path):
    table, raw = on_disk("simple", schema=None), Location.local(tmp_path / "raw")
    raw.write("a.json", as_lines([{"key": "a", "ts": 1}]))
    for writer, words in [(table.writer(), "AwaitingSchema"), (table.file_writer("load", raw), " id")]:
        result = check(table, writer, "--sample", "10")
        assert result.returncode == 1 and words in result.stderr, result.stderr
    assert table.location.files() == []


def selecting(columns, rest=""):
    return {"transform": {"sql": f"SELECT {columns} FROM records {rest}"}}


FROM_FILES = {"source": {"files": {"location": "file:///nowhere"}}}
UPSERT = KINDS["simple"]
# Each has the table's settings, the writer's, and words that the refusal must have.
NEVER_STARTS = {
    "no-key": (UPSERT, selecting("ts, city"), "by id"),
    "no-ordering-field": (UPSERT, selecting("id, city"), "by ts"),
    "no-partition-field": ({"partitionBy": [{"field": "city"}]}, selecting("id, ts"), "by city"),
    "dropped-key": (UPSERT, {"transform": {"drop": ["id"]}}, "by id"),
    "changes-to-append": ({}, {"format": DEBEZIUM}, "upsert table"),
    "tombstones-to-append": ({}, {"tombstones": "Delete"}, "upsert table"),
    "marked-deletes-to-append": ({}, selecting("id, ts, v = 'x' AS _hoodie_is_deleted"), "upsert table"),
    "unordered-tombstones": (KINDS["mor"], {"tombstones": "Delete"}, "ordering value"),
    "unnested-changes": (UPSERT, {"format": DEBEZIUM} | selecting("id, ts, unnest(tags) AS v"), "unnest"),
    "unknown-group": (UPSERT, {"columnGroup": "prices"}, "prices"),
    "one-name-twice": ({}, selecting("id, ts, lower(v) AS v, upper(v) AS v"), "named v"),
    "too-few-arguments": ({}, selecting("id, ts, replace(v) AS v"), "replace"),
    "unknown-type": ({}, selecting("id, ts, CAST(v AS MONEY) AS v"), "MONEY"),
    "broken-pattern": ({}, selecting("id, ts", "WHERE regexp_like(v, '(')"), "transform.sql"),
    "event-without-envelope": ({}, selecting("id, ts, _event.op AS v"), "envelope"),
    "unknown-encoding": ({}, FROM_FILES | {"format": {"type": "Csv", "csv": {"encoding": "klingon"}}}, "klingon"),
    "csv-in-a-topic": ({}, {"format": {"type": "Csv"}}, "files source"),
    "query-and-short-form": ({}, {"transform": {"sql": "SELECT * FROM records", "drop": ["v"]}}, "combined"),
}


@pytest.mark.parametrize("schema", [SCHEMA, None], ids=["declared", "inferred"])
def test_check_alone_refuses_a_writer_that_can_never_start(tributary, tmp_path, schema):
    def outcome(table_spec, writer_spec):
        """No broker listens at this address, and `check` needs none."""
        table = hudi_table("events", Location.local(tmp_path / "table"), schema, **table_spec)
        writer = stream_writer("web", "events", "127.0.0.1:1", ["events"], **writer_spec)
        result = tributary.with_files([table, writer], "check")
        return result.returncode, result.stderr

    assert outcome(UPSERT, selecting("id, ts, upper(city) AS city")) == (0, "")
    missed = {}
    for name, (table_spec, writer_spec, words) in NEVER_STARTS.items():
        status, message = outcome(table_spec, writer_spec)
        if status != 1 or words not in message:
            missed[name] = message
    assert missed == {}
