"""A declared schema may change in each way that keeps every stored value, key, bucket and partition, and no other."""

from decimal import Decimal

import pytest

from e2e.landing import Landing, hudi_types
from e2e.table import BY_CITY, deletion, events
from harness.manifests import avro_record
from harness.rows import assert_rows, without_meta


def decimal(precision, scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}


def releases(*cases):
    """Each case is a Hudi release, a table version that it reads, a kind of table, and whether it runs by default."""
    params = [pytest.param(*case, marks=[] if is_quick else [pytest.mark.full]) for *case, is_quick in cases]
    return pytest.mark.parametrize(("release", "version", "kind"), params)


# Column: its narrow type, its wide type, Spark's name for that, a value of the narrow type, and one of only the wide.
WIDENINGS = {
    "int_long": ("int", "long", "bigint", -(2**31), 2**63 - 1),
    "int_double": ("int", "double", "double", 2**31 - 1, 0.5),
    "long_double": ("long", "double", "double", -(2**53), 0.1),
    "float_double": ("float", "double", "double", 1.5, 1e300),
    "int_decimal": ("int", decimal(12, 2), "decimal(12,2)", -(2**31), Decimal("0.01")),
    "long_decimal": ("long", decimal(19, 0), "decimal(19,0)", -(2**63), Decimal("9" * 19)),
    "precision": (decimal(4, 2), decimal(20, 2), "decimal(20,2)", Decimal("-99.99"), Decimal("9" * 18 + ".99")),
    "scale": (decimal(9, 2), decimal(12, 5), "decimal(12,5)", Decimal("-1234567.89"), Decimal("0.00001")),
    "enum_string": ({"type": "enum", "name": "suit", "symbols": ["CLUBS"]}, "string", "string", "CLUBS", "joker"),
    "fixed_bytes": ({"type": "fixed", "name": "digest", "size": 2}, "bytes", "binary", b"\x00\xff", b"longer"),
}
NARROW, WIDE = 0, 1


def schema_of(width):
    """Has each widening at the top, in a record, in the records of a list, and as the items of a list and of a map."""

    def types(place):
        own = {name: case[width] for name, case in WIDENINGS.items()}
        # Avro lets a named type be defined only once.
        named = {name: it for name, it in own.items() if isinstance(it, dict) and "name" in it}
        return own | {name: it | {"name": f"{it['name']}_in_{place}"} for name, it in named.items()}

    return avro_record(
        "row",
        id="string",
        ts="long",
        city="string",
        **types("row"),
        record=avro_record("inner", **types("record")),
        records={"type": "array", "items": avro_record("item", **types("records"))},
        **{f"{name}_list": {"type": "array", "items": it} for name, it in types("list").items()},
        **{f"{name}_map": {"type": "map", "values": it} for name, it in types("map").items()},
        note="string" if width == NARROW else "string?",
    )


def row_of(width, key, ts=1, city="lima"):
    values = {name: case[3 + width] for name, case in WIDENINGS.items()}
    row = {"id": key, "ts": ts, "city": city, "record": values, "records": [values]} | values
    row |= {f"{name}_list": [value] for name, value in values.items()}
    row |= {f"{name}_map": {"k": value} for name, value in values.items()}
    return row | {"note": "required" if width == NARROW else None}


@releases(
    ("1.2.0", 9, "mor", True),
    ("0.15.0", 6, "bucket", True),
    ("1.0.2", 8, "append", True),
    ("1.2.0", 9, "append", False),
    ("1.2.0", 9, "global", False),
    ("1.0.2", 8, "mor", False),
    ("0.15.0", 6, "append", False),
    ("0.15.0", 6, "simple", False),
)
def test_every_widening_keeps_the_stored_values_at_any_depth(on_disk, spark_for, release, version, kind):
    spark = spark_for(release)
    landing = Landing(table := on_disk(kind, schema=schema_of(NARROW), tableVersion=version, partitionBy=BY_CITY))
    # No later row goes to osaka, so only the widening can rewrite its file.
    old = [row_of(NARROW, "first"), row_of(NARROW, "far", city="osaka"), row_of(NARROW, "second")]
    landing.load(old[:2])
    landing.load(old[2:])
    written = {row["id"]: row["_hoodie_commit_time"] for row in table.tributary.scan(table.location, "--meta")}

    table.schema = schema_of(WIDE)
    landing.load([row_of(WIDE, "wide")])
    types = hudi_types(spark, table)
    for name, (_, _, wide, *_) in WIDENINGS.items():
        found = (types[name], types[f"{name}_list"], types[f"{name}_map"])
        assert found == (wide, f"array<{wide}>", f"map<string,{wide}>")
        assert f"{name}:{wide}" in types["record"] and f"{name}:{wide}" in types["records"]
    rows = spark.read(table.location, meta=True)
    assert_rows(without_meta(rows), [*old, row_of(WIDE, "wide")])
    # An incremental reader must not get the rewritten rows again.
    assert {row["id"]: row["_hoodie_commit_time"] for row in rows if row["id"] != "wide"} == written


@releases(
    ("0.15.0", 6, "append", True),
    ("1.2.0", 9, "mor", False),
    ("1.2.0", 9, "bucket", False),
    ("1.2.0", 9, "append", False),
    ("1.0.2", 8, "mor", False),
    ("1.0.2", 8, "append", False),
)
def test_a_long_at_the_top_needs_no_file_rewritten(on_disk, spark_for, release, version, kind):
    narrow = avro_record("row", id="string", ts="long", city="string", count="int")
    landing = Landing(table := on_disk(kind, schema=narrow, tableVersion=version, partitionBy=BY_CITY))
    old = events(0, 4, city="osaka", count=-1)
    landing.load(old[:2])
    landing.load(old[2:])
    before = table.location.data_files()

    table.schema = avro_record("row", id="string", ts="long", city="string", count="long")
    new = events(4, 5, city="lima", count=2**40)
    landing.load(new)
    assert [name for name in table.location.data_files() if "osaka" in name] == before
    table.assert_hudi_reads(spark_for(release), old + new)


@pytest.mark.parametrize("kind", ["mor", pytest.param("append", marks=pytest.mark.full)])
def test_a_float_keeps_its_digits_as_a_double(on_disk, spark, kind):
    """So the latest Hudi reads it. Hudi 1.0.2 casts it instead, and shows more digits until its file is rewritten."""
    landing = Landing(table := on_disk(kind, schema=avro_record("row", id="string", ts="long", ratio="float")))
    rows = events(0, 5, ratio=0.1)
    landing.load(rows[:2])
    landing.load(rows[2:4])
    table.schema = avro_record("row", id="string", ts="long", ratio="double")
    landing.load(rows[4:])
    assert_rows(table.tributary.scan(table.location), rows)
    table.assert_hudi_reads(spark, rows)


@releases(
    ("1.2.0", 9, "mor", True),
    ("1.2.0", 9, "bucket", False),
    ("1.2.0", 9, "simple", False),
    ("1.0.2", 8, "mor", False),
    ("0.15.0", 6, "bucket", False),
)
def test_a_wider_key_partition_or_ordering_field_still_finds_its_rows(on_disk, spark_for, release, version, kind):
    def schema(whole, digits):
        # On version 8, a merge-on-read table cannot be ordered by an int.
        fields = {"id": whole, "lot": decimal(digits, 2), "shard": whole, "ts": "long" if version == 8 else whole}
        return avro_record("row", **fields, v="string?", _hoodie_is_deleted="boolean?")

    def row(key, ts, v=None):
        return {"id": key, "lot": Decimal("1.50"), "shard": key % 2, "ts": ts, "v": v}

    def gone(key, ts):
        return row(key, ts) | deletion(key, ts)

    spark = spark_for(release)
    spec = {"recordKey": ["id", "lot"], "partitionBy": [{"field": "shard"}], "tableVersion": version}
    landing = Landing(table := on_disk(kind, schema=schema("int", 4), **spec))
    landing.load([row(key, 5, "old") for key in range(-2, 6)])
    landing.load([gone(4, 6), gone(5, 6)])

    table.schema = schema("long", 20)
    wide = row(2**40, 2**40, "wide") | {"lot": Decimal("9" * 18 + ".00")}
    landing.load([row(-2, 2**40, "newer"), row(-1, 4, "late"), gone(0, 6), row(4, 5, "late"), row(5, 7, "back"), wide])
    spark.upsert(table.location, [row(1, 6, "spark"), row(2, 4, "late")])
    expected = [row(-2, 2**40, "newer"), row(1, 6, "spark"), row(5, 7, "back"), wide]
    assert_rows(spark.read(table.location), expected + [row(key, 5, "old") for key in (-1, 2, 3)])


def renamed(schema, old, new):
    fields = [it | {"name": new, "aliases": [old]} if it["name"] == old else it for it in schema["fields"]]
    return schema | {"fields": fields}


def test_a_declared_rename_fills_the_column_that_has_the_old_name(on_disk, spark):
    def schema(user):
        return avro_record("row", id="string", ts="long", mail="string?", count="int?", user=["null", user])

    user = avro_record("user", name="string?")
    landing = Landing(table := on_disk("mor", schema=schema(user)))
    landing.load(events(0, 2, mail="old", count=1, user={"name": "Ada"}))

    table.schema = schema(renamed(user, "name", "handle"))
    table.schema["fields"][3]["type"] = ["null", "long"]
    for old, new in [("id", "key"), ("mail", "contact"), ("count", "total")]:
        table.schema = renamed(table.schema, old, new)
    update = {"key": "k1", "ts": 2, "contact": "new", "total": 2**40, "user": {"handle": "Bo"}}
    landing.load([update, *events(2, 3, mail="from a producer that lags")])
    landing.load([{"key": "k3", "ts": 3, "contact": "after a restart"}])

    assert list(hudi_types(spark, table)) == ["id", "ts", "mail", "count", "user"]
    expected = events(0, 1, mail="old", count=1, user={"name": "Ada"})
    expected.append({"id": "k1", "ts": 2, "mail": "new", "count": 2**40, "user": {"name": "Bo"}})
    expected += events(2, 3, mail="from a producer that lags") + events(3, 4, mail="after a restart")
    assert_rows(spark.read(table.location), expected)


def test_a_column_keeps_its_values_through_a_second_rename_and_without_the_alias(on_disk):
    landing = Landing(table := on_disk("append", schema=avro_record("row", mail="string?")))
    landing.load([{"mail": "first"}])
    table.schema = renamed(table.schema, "mail", "contact")
    landing.load([{"contact": "renamed"}])
    table.schema = renamed(table.schema, "contact", "address")
    landing.load([{"address": "renamed again"}])
    table.schema = avro_record("row", address="string?")
    landing.load([{"address": "no alias"}])
    table.assert_holds([{"mail": value} for value in ("first", "renamed", "renamed again", "no alias")])


MILLIS, MICROS = ({"type": "long", "logicalType": f"timestamp-{unit}"} for unit in ("millis", "micros"))
# Column: its type, a value, a type that it may not get, and what the refusal calls the two.
REFUSALS = {
    "id": ("int", 1, "double", "int to double"),
    "lot": (decimal(4, 2), "1.50", decimal(6, 4), "decimal(4,2) to decimal(6,4)"),
    "shard": ("int", 1, decimal(12, 2), "int to decimal(12,2)"),
    "ts": ("long", 1, "double", "long to double"),
    "count": ("int", 1, "string", "int to string"),
    "rounded": ("int", 2**24 + 1, "float", "int to float"),
    "short": ("long", 1, decimal(18, 0), "long to decimal(18,0)"),
    "ratio": ("double", 0.1, decimal(38, 18), "double to decimal(38,18)"),
    "price": (decimal(9, 2), "1.50", decimal(9, 4), "decimal(9,2) to decimal(9,4)"),
    "text": ("string", "x", "bytes", "string to bytes"),
    "at": (MILLIS, "2026-03-04T12:00:00.000Z", MICROS, "timestamp-millis to timestamp-micros"),
    "one": ("long", 1, {"type": "array", "items": "long"}, "long to array"),
    "user": (avro_record("user", age="int"), {"age": 3}, avro_record("user", age="boolean"), "int to boolean"),
    # Only its stored value rules this one out.
    "serial": ("long", 2**53 + 1, "double", "long to double"),
}


def test_any_other_change_is_refused_by_name_and_leaves_the_table_as_it_was(on_disk):
    types = {name: case[0] for name, case in REFUSALS.items()}
    row = {name: case[1] for name, case in REFUSALS.items()}
    spec = {"recordKey": ["id", "lot"], "partitionBy": [{"field": "shard"}]}
    landing = Landing(table := on_disk("bucket", schema=avro_record("row", **types), **spec))
    landing.load([row])
    stored, files = table.tributary.scan(table.location), table.location.data_files()
    landing.put([row | {"id": 2}])
    for name, (_, _, other, change) in REFUSALS.items():
        table.schema = avro_record("row", **types | {name: other})
        message = landing.stall("SchemaIncompatible")
        assert name in message and f"cannot change from {change}" in message, message
    assert (table.tributary.scan(table.location), table.location.data_files()) == (stored, files)

    table.schema = avro_record("row", **types)
    landing.load()
    assert_rows(table.tributary.scan(table.location), [stored[0], stored[0] | {"id": 2}])
