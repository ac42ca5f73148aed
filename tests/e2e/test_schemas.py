"""Every type keeps its value, also when Hudi rewrites our files, and schemas grow."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from e2e.table import ONE_BUCKET, Table, events
from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows
from harness.storage import Location


def logical(base, name, **attributes):
    return {"type": base, "logicalType": name} | attributes


def decimal(precision, scale):
    return logical("bytes", "decimal", precision=precision, scale=scale)


def array(items):
    return {"type": "array", "items": items}


NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)
UUID = "123e4567-e89b-12d3-a456-426614174000"
# Column: its Avro type, then pairs of a JSON value and what readers must return for it.
COLUMNS = {
    "flag": ("boolean", (True, True), (False, False)),
    "int32": ("int", (-(2**31), -(2**31)), (2**31 - 1, 2**31 - 1)),
    "int64": ("long", (-(2**63), -(2**63)), (2**63 - 1, 2**63 - 1)),
    "float32": ("float", (-1.5, -1.5), (0.1, 0.10000000149011612)),
    "float64": ("double", (0.1, 0.1), (-1.7976931348623157e308, -1.7976931348623157e308)),
    "text": ("string", ("", ""), ('é😀\0"\n', 'é😀\0"\n')),
    "blob": ("bytes", ("", b""), ("AP8Q", b"\x00\xff\x10")),
    "digest": ({"type": "fixed", "name": "digest", "size": 2}, ("AP8=", b"\x00\xff"), ("YWI=", b"ab")),
    "suit": ({"type": "enum", "name": "suit", "symbols": ["CLUBS", "HEARTS"]}, ("CLUBS",) * 2, ("HEARTS",) * 2),
    "uuid": (logical("string", "uuid"), (UUID, UUID), (UUID, UUID)),
    "small": (decimal(4, 2), (-12.34, Decimal("-12.34")), ("99.99", Decimal("99.99"))),
    "medium": (decimal(18, 6), ("-0.000001", Decimal("-0.000001")), (7, Decimal(7))),
    "large": (decimal(38, 10), ("9" * 28 + ".0123456789", Decimal("9" * 28 + ".0123456789")), ("-1", Decimal(-1))),
    "padded": (
        {"type": "fixed", "name": "padded", "size": 16, "logicalType": "decimal", "precision": 9, "scale": 3},
        ("-1.5", Decimal("-1.5")),
        ("0", Decimal(0)),
    ),
    "day": (logical("int", "date"), (20454, date(2026, 1, 1)), ("1969-12-31", date(1969, 12, 31))),
    "time_ms": (logical("int", "time-millis"), (1, 1), ("23:59:59.999", 86_399_999)),
    "time_us": (logical("long", "time-micros"), (1, 1), ("23:59:59.999999", 86_399_999_999)),
    "at_ms": (
        logical("long", "timestamp-millis"),
        (1767225600123, NEW_YEAR.replace(microsecond=123_000)),
        ("9999-12-31T23:59:59Z", datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)),
    ),
    "at_us": (
        logical("long", "timestamp-micros"),
        (1767225600123456, NEW_YEAR.replace(microsecond=123_456)),
        (-1, datetime(1969, 12, 31, 23, 59, 59, 999_999, tzinfo=UTC)),
    ),
    "local": (
        logical("long", "local-timestamp-micros"),
        ("2026-03-29T02:30:00.000001", datetime(2026, 3, 29, 2, 30, 0, 1)),
        (0, datetime(1970, 1, 1)),
    ),
    "tags": (array("string"), ([], []), (["a", ""], ["a", ""])),
    "matrix": (array(array("int")), ([[], [1, 2]],) * 2, ([[3]],) * 2),
    "prices": (
        {"type": "map", "values": ["null", decimal(5, 2)]},
        ({}, {}),
        ({"é": "-1.25", "none": None}, {"é": Decimal("-1.25"), "none": None}),
    ),
    "lines": (
        array(avro_record("line", sku="string", parts=["null", {"type": "map", "values": array("long")}])),
        ([{"sku": "a"}], [{"sku": "a", "parts": None}]),
        ([{"sku": "b", "parts": {"x": [1]}}],) * 2,
    ),
    "nested": (
        avro_record("outer", inner=["null", avro_record("inner", cost=decimal(9, 2), on=logical("int", "date"))]),
        ({}, {"inner": None}),
        ({"inner": {"cost": "-0.01", "on": 0}}, {"inner": {"cost": Decimal("-0.01"), "on": date(1970, 1, 1)}}),
    ),
}
EVERY_TYPE = avro_record("row", id="string", ts="long", **{name: ["null", c[0]] for name, c in COLUMNS.items()})


def samples(prefix, side):
    """Two full rows and one of nulls: as sent (side 0) or as read (side 1)."""
    full = [{"id": f"{prefix}{n}", "ts": 1} | {name: c[n][side] for name, c in COLUMNS.items()} for n in (1, 2)]
    return [*full, {"id": f"{prefix}-nulls", "ts": 1}]


@pytest.mark.parametrize("kind", ["mor", "bucket"])
def test_every_type_keeps_its_value_when_hudi_rewrites_our_files(on_disk, spark, kind):
    table = on_disk(kind, schema=EVERY_TYPE, index=ONE_BUCKET)
    writer = table.writer()
    writer.ingest(samples("first", 0))
    writer.ingest(samples("second", 0))
    expected = samples("first", 1) + samples("second", 1)
    assert_rows(spark.read(table.location), expected)

    spark.upsert(table.location, samples("spark", 1))
    expected += samples("spark", 1)
    assert_rows(spark.read(table.location), expected)
    assert len(table.tributary.scan(table.location)) == len(expected)
    if kind == "mor":
        spark.compact(table.location)
        assert_rows(spark.read_optimized(table.location), expected)

    writer.ingest(samples("last", 0))
    assert_rows(spark.read(table.location), expected + samples("last", 1))


@pytest.mark.parametrize("log_format", ["Avro", "Parquet"])
def test_every_type_in_a_log_is_read_on_version_8_and_compacted(on_disk, spark_for, log_format):
    # A local timestamp needs version 9, and hudi-rs 0.5.0 panics on a schema that has one.
    schema = EVERY_TYPE | {"fields": [f for f in EVERY_TYPE["fields"] if f["name"] != "local"]}
    table = on_disk("mor", schema=schema, tableVersion=8, files={"logFormat": log_format})
    writer = table.writer()
    writer.ingest(samples("first", 0))
    writer.ingest(samples("second", 0))
    expected = [row | {"local": None} for row in samples("first", 1) + samples("second", 1)]
    assert_rows(hudi_rs.read(table.location), expected)
    table.assert_hudi_reads(spark_for("1.0.2"), expected)


def test_what_scan_prints_can_be_ingested_again(on_disk, tributary, kafka, spark, tmp_path):
    table = on_disk("mor", schema=EVERY_TYPE)
    table.writer().ingest(samples("k", 0))
    copy = Table(tributary, kafka, Location.local(tmp_path / "copy"), "append", EVERY_TYPE)
    copy.writer().ingest(tributary.command("scan", table.location.url).stdout.encode().splitlines())
    assert_rows(spark.read(copy.location), samples("k", 1))


@pytest.mark.parametrize("kind", ["append", "mor", "simple"])
def test_a_column_added_to_the_spec_is_null_in_older_rows(on_disk, tributary, spark, kind):
    table = on_disk(kind)
    writer = table.writer()
    writer.ingest(events(0, 3))
    narrow, table.schema = table.schema, table.schema | {"fields": [*table.schema["fields"]]}
    table.schema["fields"].insert(2, {"name": "tier", "type": ["null", "int"], "default": None})
    writer.ingest(events(3, 5, tier=7, city="lima"))

    # The committed schema is the truth, so going back to the old spec drops nothing.
    table.schema = narrow
    writer.ingest(events(5, 6, tier=8))
    expected = events(0, 3) + events(3, 5, tier=7, city="lima") + events(5, 6, tier=8)
    table.assert_holds(expected)
    assert_rows(spark.read(table.location), expected)


@pytest.mark.parametrize("field", [{"name": "v", "type": "int"}, {"name": "tier", "type": "int"}], ids=str)
def test_a_retyped_or_new_required_column_is_refused(on_disk, field):
    table = on_disk("simple")
    writer = table.writer()
    writer.ingest(events(0, 3, v="text"))
    table.schema["fields"] = [*(other for other in table.schema["fields"] if other["name"] != field["name"]), field]
    assert field["name"] in table.stall("SchemaIncompatible", writer)
    table.assert_holds(events(0, 3, v="text"))


def test_a_filter_finds_a_nan_among_equal_numbers(on_disk, spark):
    table = on_disk("append", schema=avro_record("reading", id="string", x="double"))
    table.writer().ingest([{"id": "a", "x": 1.0}, {"id": "b", "x": "NaN"}])
    assert spark.query(table.location, "select id from t where x > 5") == [{"id": "b"}]
