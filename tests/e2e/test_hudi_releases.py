"""Each Hudi release reads and writes each kind of table that it supports, and our writer goes on afterwards."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from e2e.table import BY_CITY, KINDS, deletion
from harness.manifests import avro_record
from harness.rows import assert_rows

MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
SCHEMA = avro_record(
    "order",
    id="string",
    line="int",
    ts="long",
    city="string",
    price=["null", MONEY],
    at=["null", {"type": "long", "logicalType": "timestamp-millis"}],
    buyer=["null", avro_record("buyer", name="string?", credit=["null", MONEY])],
    tags=["null", {"type": "array", "items": "string"}],
    counts=["null", {"type": "map", "values": "long"}],
    _hoodie_is_deleted="boolean?",
)
KEYS = {"one-field": ["id"], "composite": ["id", "line"]}
PLAIN_IDS = ["plain", "é😀", "日本語"]
PUNCTUATED_IDS = ["12:30:45", "a,b", "x:1,y:2"]


def cases():
    """By default, each kind on each version meets the oldest release that reads it; --full runs every pairing."""
    for release, version in [("0.15.0", 6), ("1.0.2", 8), ("1.2.0", 9), ("1.2.0", 8), ("1.2.0", 6)]:
        for turn, kind in enumerate(kind for kind in KINDS if (kind, version) != ("mor", 6)):
            for place, key in enumerate(KEYS if kind != "append" else ["no-key"]):
                oldest = release != "1.2.0" or version == 9
                quick = oldest and (kind == "append" or (turn + place + version) % 2 == 0)
                marks = [] if quick else [pytest.mark.full]
                yield pytest.param(release, version, kind, key, marks=marks, id=f"{release}-v{version}-{kind}-{key}")


def order(key, ts):
    return {
        "id": key,
        "line": len(key),
        "ts": ts,
        "city": "lima" if len(key) % 2 else "osaka",
        "price": Decimal("-12.34") * ts,
        "at": datetime(2026, 1, ts, microsecond=123_000, tzinfo=UTC),
        "buyer": {"name": key, "credit": Decimal("0.05")},
        "tags": [key, ""],
        "counts": {key: ts},
    }


def just_after(commit, version):
    """Version 6 orders changes by start, later ones by completion. Releases differ on whether the bound counts."""
    time = datetime.strptime(commit["instant" if version == 6 else "completed"], "%Y%m%d%H%M%S%f")
    return (time + timedelta(milliseconds=1)).strftime("%Y%m%d%H%M%S%f")[:-3]


@pytest.mark.parametrize(("release", "version", "kind", "key"), list(cases()))
def test_hudi_reads_and_upserts_our_table(on_disk, tributary, spark_for, release, version, kind, key):
    spark = spark_for(release)
    keyed = {"recordKey": KEYS[key]} if key in KEYS else {}
    table = on_disk(kind, schema=SCHEMA, tableVersion=version, partitionBy=BY_CITY, **keyed)
    writer = table.writer()
    # 0.15.0 hashes punctuated keys into other buckets than every later release does.
    ids = PLAIN_IDS + ([] if (release, kind) == ("0.15.0", "bucket") else PUNCTUATED_IDS)
    state = {}

    def apply(rows):
        for row in rows:
            state[row["id"] if keyed else len(state)] = row
        return rows

    writer.ingest(apply([order(key, 1) for key in [*ids, "untouched", "gone"]]))
    first_rows, first = list(state.values()), writer.batches()[-1]
    changed = apply([order(ids[1], 2), order("second", 2)])
    if keyed:
        writer.send([deletion("gone", 2, line=4, city=state.pop("gone")["city"])])
    writer.ingest(changed)

    assert_rows(spark.read(table.location), state.values(), "the snapshot")
    assert_rows(spark.read_as_of(table.location, first["instant"]), first_rows, "time travel")
    assert_rows(spark.read_incremental(table.location, just_after(first, version)), changed, "the increment")

    from_spark = apply([order(key, 3) for key in [*ids, "from spark"]])
    if keyed:
        spark.upsert(table.location, [*from_spark, order("second", 1)])
    else:
        spark.write(table.location, from_spark, None, {"hoodie.datasource.write.operation": "insert"})
    assert_rows(spark.read(table.location), state.values(), "the snapshot after Hudi's write")

    writer.ingest(apply([order(key, 4) for key in [ids[-1], "from spark", "last"]]))
    assert_rows(spark.read(table.location), state.values(), "the snapshot after our next write")
    assert sorted((r["id"], r["ts"]) for r in tributary.scan(table.location)) == sorted(
        (r["id"], r["ts"]) for r in state.values()
    )
    writer.assert_read_each_offset_once()
    assert f"hoodie.table.version={version}" in table.location.read(".hoodie/hoodie.properties").decode()
