"""Parquet files of every type and codec that pyarrow and Spark write load with no schema, and equal their source."""

import uuid
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from e2e.landing import Landing, as_parquet, hudi_types
from e2e.table import Table
from harness.storage import Location

AT = datetime(2026, 3, 4, 12, 30, 15, 123_456, tzinfo=UTC)
FOR_GOOD = datetime(9999, 12, 31, 23, 59, 59, 999_999, tzinfo=UTC)
LONG_AGO = datetime(1, 1, 2, tzinfo=UTC)
ID = uuid.UUID("123e4567-e89b-12d3-a456-426614174000")
POINT = pa.struct({"x": pa.int32(), "tags": pa.list_(pa.string())})


def same(arrow_type, hudi_type, *values):
    return arrow_type, hudi_type, values, values


# Column: its type in Arrow and in Spark, its two values as they are written, and as they must be read.
COLUMNS = {
    "flag": same(pa.bool_(), "boolean", True, False),
    "int8": same(pa.int8(), "int", -128, 127),
    "int16": same(pa.int16(), "int", -(2**15), 2**15 - 1),
    "int32": same(pa.int32(), "int", -(2**31), 2**31 - 1),
    "int64": same(pa.int64(), "bigint", -(2**63), 2**63 - 1),
    "uint8": same(pa.uint8(), "int", 0, 255),
    "uint16": same(pa.uint16(), "int", 0, 2**16 - 1),
    "uint32": same(pa.uint32(), "bigint", 0, 2**32 - 1),
    "uint64": same(pa.uint64(), "decimal(20,0)", 0, 2**64 - 1),
    "float16": same(pa.float16(), "float", -65504.0, 2.0**-24),
    "float32": same(pa.float32(), "float", 0.10000000149011612, float("-inf")),
    "float64": same(pa.float64(), "double", 5e-324, float("inf")),
    "decimal32": same(pa.decimal32(9, 2), "decimal(9,2)", Decimal("-9999999.99"), Decimal("0.01")),
    "decimal64": same(pa.decimal64(18, 18), "decimal(18,18)", Decimal("-0." + "9" * 18), Decimal(0)),
    "decimal128": same(pa.decimal128(38, 10), "decimal(38,10)", Decimal("-" + "9" * 28 + ".0123456789"), Decimal(1)),
    "decimal256": same(pa.decimal256(20, 2), "decimal(20,2)", Decimal("-1.50"), Decimal("9" * 18)),
    "too_many_digits": (
        pa.decimal256(76, 2),
        "string",
        (Decimal("9" * 74 + ".99"), Decimal("-0.05")),
        ("9" * 74 + ".99", "-0.05"),
    ),
    "text": same(pa.string(), "string", "", 'é😀\0"\n'),
    "text_of_a_date": same(pa.string(), "string", "2026-03-04", "2026-03-05"),
    "large_text": same(pa.large_string(), "string", "a", "b"),
    "text_view": same(pa.string_view(), "string", "short", "longer than twelve bytes"),
    "category": same(pa.dictionary(pa.int8(), pa.string()), "string", "a", "b"),
    "json": same(pa.json_(), "string", '{"a": 1}', "[]"),
    "uuid": (pa.uuid(), "string", (ID.bytes, bytes(16)), (str(ID), str(uuid.UUID(int=0)))),
    "blob": same(pa.binary(), "binary", b"", b"\x00\xff"),
    "large_blob": same(pa.large_binary(), "binary", b"a", b"\xff"),
    "blob_view": same(pa.binary_view(), "binary", b"a", b"\xff" * 13),
    # An INT96 has this size too.
    "fixed": same(pa.binary(12), "binary", bytes(12), b"\xff" * 12),
    "date32": same(pa.date32(), "date", date(1, 1, 1), date(9999, 12, 31)),
    "date64": same(pa.date64(), "date", date(1969, 12, 31), date(2026, 3, 4)),
    # Spark has no type for a time of day or for these durations, and shows their counts.
    "time_s": (pa.time32("s"), "int", (time(0), time(23, 59, 59)), (0, 86_399_000)),
    "time_ms": (pa.time32("ms"), "int", (1, 86_399_999), (1, 86_399_999)),
    "time_us": (pa.time64("us"), "bigint", (1, 86_399_999_999), (1, 86_399_999_999)),
    "time_ns": (pa.time64("ns"), "bigint", (1, 86_399_999_999_999), (1, 86_399_999_999_999)),
    "duration": (pa.duration("ms"), "bigint", (timedelta(days=1), timedelta(seconds=-1)), (86_400_000, -1000)),
    "at_s": same(pa.timestamp("s", "UTC"), "timestamp", AT.replace(microsecond=0), LONG_AGO),
    "at_ms": same(pa.timestamp("ms", "UTC"), "timestamp", AT.replace(microsecond=123_000), LONG_AGO),
    "at_us": same(pa.timestamp("us", "Asia/Tokyo"), "timestamp", AT, FOR_GOOD),
    # A fraction that is finer than microseconds is cut, towards the past.
    "at_ns": (
        pa.timestamp("ns", "UTC"),
        "timestamp",
        (1_772_627_415_123_456_789, -1),
        (AT, datetime(1969, 12, 31, 23, 59, 59, 999_999, tzinfo=UTC)),
    ),
    "no_zone": same(pa.timestamp("us"), "timestamp", AT, FOR_GOOD),
    "list": same(pa.list_(pa.int32()), "array<int>", [], [1, None]),
    "large_list": same(pa.large_list(pa.string()), "array<string>", ["a"], [None]),
    "list_view": same(pa.list_view(pa.int64()), "array<bigint>", [1, 2], []),
    "fixed_list": same(pa.list_(pa.float32(), 2), "array<float>", [0.5, 1.5], [None, 0.0]),
    "matrix": same(pa.list_(pa.list_(pa.int8())), "array<array<int>>", [[], None, [1]], [[None]]),
    "point": same(POINT, "struct<x:int,tags:array<string>>", {"x": 1, "tags": ["a"]}, {"x": None, "tags": None}),
    "points": same(pa.list_(POINT), "array<struct<x:int,tags:array<string>>>", [{"x": 1, "tags": []}], [None]),
    "map": same(pa.map_(pa.string(), pa.float16()), "map<string,float>", {}, {"a": 0.5, "": None}),
    "int_keys": (
        pa.map_(pa.int32(), pa.map_(pa.uint64(), pa.string())),
        "map<string,map<string,string>>",
        ({-1: {2**64 - 1: "a"}}, {0: None}),
        ({"-1": {str(2**64 - 1): "a"}}, {"0": None}),
    ),
    "date_keys": (
        pa.map_(pa.date32(), pa.bool_()),
        "map<string,boolean>",
        ({AT.date(): True}, {}),
        ({"2026-03-04": True}, {}),
    ),
}
# What to tell pyarrow, by a name for the file.
OPTIONS = {codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")} | {
    "pages-v2": {"data_page_version": "2.0", "compression": "lz4", "row_group_size": 1, "write_page_checksum": True},
    "no-arrow-schema": {"store_schema": False, "write_statistics": False},
    "older-lists": {"use_compliant_nested_type": False},
    "decimals-as-integers": {"store_decimal_as_integer": True},
    "encodings": {
        "use_dictionary": False,
        "column_encoding": {
            "flag": "RLE",
            "int32": "DELTA_BINARY_PACKED",
            "int64": "DELTA_BINARY_PACKED",
            "text": "DELTA_BYTE_ARRAY",
            "fixed": "DELTA_BYTE_ARRAY",
            "blob": "DELTA_LENGTH_BYTE_ARRAY",
        }
        | dict.fromkeys(["uint32", "float16", "float32", "float64", "decimal128"], "BYTE_STREAM_SPLIT"),
    },
}


@pytest.mark.parametrize("kind", ["append", pytest.param("mor", marks=pytest.mark.full)])
def test_every_type_and_codec_of_pyarrow(on_disk, spark, kind):
    landing = Landing(table := on_disk(kind, schema=None), "Parquet")
    columns = {name: pa.array([*written, None], arrow_type) for name, (arrow_type, _, written, _) in COLUMNS.items()}
    rows = [{name: read[place] for name, (*_, read) in COLUMNS.items()} for place in (0, 1)] + [{}]
    expected = []
    for name, options in OPTIONS.items():
        ids = [f"{name} {place}" for place in range(3)]
        landing.put(as_parquet({"id": ids, "ts": [1] * 3, "only_null": pa.nulls(3)} | columns, **options), name)
        expected += [{"id": key, "ts": 1} | row for key, row in zip(ids, rows, strict=True)]
    landing.load()
    assert hudi_types(spark, table) == {"id": "string", "ts": "bigint"} | {name: it[1] for name, it in COLUMNS.items()}
    table.assert_hudi_reads(spark, expected)


def test_int96_keeps_the_first_year_and_the_last_at_any_depth(on_disk, spark):
    landing = Landing(on_disk("append", schema=None), "Parquet")
    rows = [{"id": str(at), "at": at, "within": {"times": [at]}} for at in (LONG_AGO, AT, FOR_GOOD)]
    landing.load(as_parquet(pa.Table.from_pylist(rows), use_deprecated_int96_timestamps=True))
    landing.table.assert_hudi_reads(spark, rows)


def test_later_files_add_columns_and_widen_them(on_disk, spark):
    landing = Landing(table := on_disk("append", schema=None), "Parquet")
    first = {"id": "a", "count": 1, "ratio": 0.5, "price": Decimal("1.5"), "user": {"age": 3}, "note": None}
    types = {"id": pa.string(), "count": pa.int8(), "ratio": pa.float32(), "price": pa.decimal128(2, 1)}
    types |= {"user": pa.struct({"age": pa.int32()}), "note": pa.null()}
    landing.load(as_parquet(pa.Table.from_pylist([first], pa.schema(types))))
    later = {"id": "b", "count": 2**40, "ratio": 0.1, "price": Decimal("100.125"), "note": "n", "unit price": 2}
    later["user"] = {"age": 2**40, "name": "Bo"}
    landing.load(as_parquet(pa.Table.from_pylist([later])))
    later["unit_price"] = later.pop("unit price")
    table.assert_hudi_reads(spark, [first | {"user": {"age": 3, "name": None}}, later])


def test_a_column_of_nulls_fits_a_column_of_any_type(on_disk, spark):
    landing = Landing(table := on_disk("append", schema=None), "Parquet")
    # That is how pandas writes the columns of a CSV file that are empty.
    empty = pa.nulls(1, pa.float64())
    landing.load(
        as_parquet({"id": ["a"], "note": ["n"], "count": [1], "late": empty}),
        as_parquet({"id": ["b"], "note": empty, "count": empty, "late": ["l"], "day": pa.nulls(1, pa.date32())}),
    )
    types = {"id": "string", "note": "string", "count": "bigint", "late": "string", "day": "date"}
    assert hudi_types(spark, table) == types
    table.assert_hudi_reads(spark, [{"id": "a", "note": "n", "count": 1}, {"id": "b", "late": "l"}])


# Column: its value in Spark's SQL, and as it must be read.
OF_SPARK = {
    "flag": ("true", True),
    "byte": ("-128Y", -128),
    "short": ("32767S", 32767),
    "int": ("-2147483648", -(2**31)),
    "long": ("9223372036854775807L", 2**63 - 1),
    "float": ("1.5F", 1.5),
    "double": ("0.1D", 0.1),
    "small": ("-1234567.89BD", Decimal("-1234567.89")),
    "medium": ("-1234567890123456.78BD", Decimal("-1234567890123456.78")),
    "large": (f"-{'9' * 36}.99BD", Decimal(f"-{'9' * 36}.99")),
    "text": ("'é😀'", "é😀"),
    "blob": ("X'00FF'", b"\x00\xff"),
    "day": ("date'9999-12-31'", date(9999, 12, 31)),
    "at": ("timestamp'9999-12-31 23:59:59.999999Z'", FOR_GOOD),
    "no_zone": ("timestamp_ntz'2026-03-04 12:30:15.123456'", AT),
    "months": ("interval '1-2' year to month", 14),
    "micros": ("interval '1' second", 1_000_000),
    "list": ("array(1, null)", [1, None]),
    "matrix": ("array(array(1, 2), array())", [[1, 2], []]),
    "singles": ("array(named_struct('x', 1))", [{"x": 1}]),
    "record": ("named_struct('at', array(timestamp'9999-12-31 23:59:59.999999Z'))", {"at": [FOR_GOOD]}),
    "map": ("map('a', array(1), 'b', null)", {"a": [1], "b": None}),
    "int_keys": ("map(1, 'a')", {"1": "a"}),
}
# Spark's lz4 has Hadoop's framing, unlike pyarrow's. Spark needs libraries that it does not bring for Brotli and LZO.
SPARK_FILES = [(codec, None) for codec in ("uncompressed", "snappy", "gzip", "lz4", "lz4raw", "zstd")] + [
    ("snappy", "spark.sql.parquet.writeLegacyFormat=true"),
    ("snappy", "spark.sql.parquet.outputTimestampType=TIMESTAMP_MICROS"),
]


def test_every_type_and_codec_of_spark(on_disk, tributary, kafka, spark, tmp_path):
    # Spark's statements run over a table, which gives each file its rows.
    seed = Landing(Table(tributary, kafka, Location.local(tmp_path / "seed"), "append", None))
    seed.load([{"is_full": True}, {"is_full": False}])
    landing = Landing(on_disk("append", schema=None), "Parquet")
    values = ", ".join(f"if(is_full, {sql}, null) as `{name}`" for name, (sql, _) in OF_SPARK.items())
    expected = []
    for number, (codec, setting) in enumerate(SPARK_FILES):
        folder = Path(landing.folder.path, f"file={number}")
        write = f"insert overwrite directory '{folder}' using parquet options (compression '{codec}')"
        with configured(spark, seed.table.location, setting):
            spark.query(seed.table.location, f"{write} select is_full, {values} from t")
        full = {name: value for name, (_, value) in OF_SPARK.items()}
        expected += [{"file": number, "is_full": True} | full, {"file": number, "is_full": False}]
    landing.load()
    landing.table.assert_hudi_reads(spark, expected)


@contextmanager
def configured(spark, location, setting):
    """Other tests share this Spark, so the setting must not outlast the block."""
    if not setting:
        yield
        return
    spark.query(location, f"set {setting}")
    try:
        yield
    finally:
        spark.query(location, f"reset {setting.partition('=')[0]}")
