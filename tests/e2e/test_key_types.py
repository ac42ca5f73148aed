"""Keys that are nested, or are no strings or whole numbers. Hudi's own upsert must find the rows that have them."""

import base64
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows

BUCKETS = {"type": "Bucket", "buckets": 3}
MOMENTS = [
    datetime(2026, 3, 4, 17, 36, 25, 123000, UTC),
    datetime(1969, 12, 31, 23, 59, 59, 999000, UTC),
    datetime(1970, 1, 1, tzinfo=UTC),
    datetime(9999, 12, 31, tzinfo=UTC),
]
# Each type has values on both sides of the points at which Java changes its notation. The second float lies
# halfway between two shortest spellings.
KEYS = {
    "day": ({"type": "int", "logicalType": "date"}, [date(2026, 3, 4), date(1969, 12, 31), date(1600, 1, 2), date.max]),
    "amount": (
        {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 8},
        [Decimal("12.50000000"), Decimal("-0.00000100"), Decimal("0.00000012"), Decimal("0.00000000")],
    ),
    "single": ("float", [1.5, -(2.0**-12), 2.0**24, 100.0]),
    "ratio": ("double", [0.1, -0.0001, 12345678.9, 9999999.0]),
    "digest": ("bytes", [b"\0\xff", b"\xff\0", b"a,b:c", bytes(range(16))]),
    "micros": ({"type": "long", "logicalType": "timestamp-micros"}, MOMENTS),
    "millis": ({"type": "long", "logicalType": "timestamp-millis"}, MOMENTS),
    "wall": ({"type": "long", "logicalType": "local-timestamp-micros"}, [it.replace(tzinfo=None) for it in MOMENTS]),
    "user": (
        avro_record("user", id="long", home=avro_record("home", city="string")),
        [{"id": number, "home": {"city": city}} for number, city in enumerate(["lima", "oslo", "são paulo", "a b"])],
    ),
}
PATHS = [*(name for name in KEYS if name != "user"), "user.id", "user.home.city"]


def as_json(row):
    return {name: base64.b64encode(it).decode() if isinstance(it, bytes) else it for name, it in row.items()}


def assert_each_replaces_the_others_rows(spark, table, rows):
    writer = table.writer()
    writer.ingest([as_json(row | {"ts": 1}) for row in rows])
    spark.upsert(table.location, [row | {"ts": 2} for row in rows])
    # Only half of the rows are written again, so that the others still show what Hudi's upsert did.
    latest = [row | {"ts": 2 + number % 2} for number, row in enumerate(rows)]
    writer.ingest([as_json(row) for row in latest[1::2]])
    assert_rows(spark.read(table.location), latest)


def keyed_table(on_disk, kind, paths, **spec):
    """Returns the table and its rows. The column `n` tells the rows apart."""
    columns = {name: KEYS[name] for name in (path.split(".")[0] for path in paths)}
    schema = avro_record("event", n="int", ts="long", **{name: avro for name, (avro, _) in columns.items()})
    rows = [{"n": n} | {name: values[n] for name, (_, values) in columns.items()} for n in range(4)]
    return on_disk(kind, schema=schema, recordKey=paths, **spec), rows


@pytest.mark.parametrize("kind", ["mor", pytest.param("simple", marks=pytest.mark.full)])
def test_a_key_of_all_the_types(on_disk, spark, kind):
    table, rows = keyed_table(on_disk, kind, PATHS, **({"index": BUCKETS} if kind == "mor" else {}))
    assert_each_replaces_the_others_rows(spark, table, rows)


@pytest.mark.full
@pytest.mark.parametrize("path", PATHS)
def test_a_key_of_one_field(on_disk, spark, path):
    table, rows = keyed_table(on_disk, "bucket", [path], index=BUCKETS)
    assert_each_replaces_the_others_rows(spark, table, rows)


@pytest.mark.full
def test_nested_and_dated_hash_fields_choose_the_bucket(on_disk, spark):
    index = BUCKETS | {"hashFields": ["user.id", "day"]}
    table, rows = keyed_table(on_disk, "mor", ["user.id", "amount", "day"], index=index)
    assert_each_replaces_the_others_rows(spark, table, rows)


def test_spellings_of_one_value_are_one_key(on_disk):
    table, _ = keyed_table(on_disk, "simple", ["amount", "ratio", "micros", "day"])
    spellings = [
        {"amount": 12.5, "ratio": 1, "micros": "2026-03-04T00:00:00Z", "day": "2026-03-04"},
        {"amount": "12.500", "ratio": 1.0, "micros": "2026-03-04 01:00+01", "day": 20516},
        {"amount": "1.25e1", "ratio": "10e-1", "micros": 1_772_582_400_000_000, "day": "2026-03-04"},
    ]
    table.writer().ingest([key | {"n": n, "ts": n} for n, key in enumerate(spellings)])
    assert [row["n"] for row in hudi_rs.read(table.location)] == [2]


@pytest.mark.parametrize("is_declared", [True, False], ids=["declared", "inferred"])
def test_a_nested_key_is_updated_and_deleted_and_cannot_be_missing(on_disk, tmp_path, is_declared):
    user = ["null", avro_record("user", id="long?", name="string?")]
    schema = avro_record("event", user=user, ts="long") if is_declared else None
    table = on_disk("bucket", schema=schema, recordKey=["user.id"])
    writer = table.writer(badRecords={"policy": "DeadLetter", "location": f"file://{tmp_path}/bad"})
    writer.ingest([{"user": {"id": number, "name": "first"}, "ts": 1} for number in range(3)])
    updated = {"user": {"id": 1, "name": "second"}, "ts": 2}
    deleted = {"user": {"id": 2}, "ts": 2, "_hoodie_is_deleted": True}
    writer.ingest([updated, deleted, {"user": None, "ts": 2}, {"user": {"name": "nobody"}, "ts": 2}])

    stored = sorted(hudi_rs.read(table.location, meta=True), key=lambda row: row["ts"])
    assert [(row["_hoodie_record_key"], row["user"]["name"]) for row in stored] == [("0", "first"), ("1", "second")]
    assert [letter["field"] for letter in writer.dead_letters()] == ["user.id"] * 2


def test_a_whole_record_is_refused_as_a_key(on_disk):
    table, _ = keyed_table(on_disk, "simple", ["user"])
    refused = table.tributary.with_files(table.manifests(table.writer()), "check")
    assert refused.returncode == 1 and "by its path" in refused.stderr
