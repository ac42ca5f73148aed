"""Apache Hudi skips the pages of our files by their indexes, and still finds every row."""

from decimal import Decimal

import pytest
from pyarrow import parquet

from harness.manifests import avro_record

SCHEMA = avro_record(
    "reading",
    id="string",
    ts="long",
    city="string?",
    note="string",
    x="double",
    price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
    place=["null", avro_record("place", floor="int")],
    tags={"type": "array", "items": "long"},
)
# Each column has several pages, and they end at different rows.
ROWS = [
    {
        "id": f"k{n:05}",
        "ts": n,
        "city": None if 20_000 <= n < 50_000 else f"city {n // 7_000}",
        "note": f"{n // 100:03}{'é' * 40}{n}",
        "x": -0.0 if n < 30_000 else n / 2,
        "price": Decimal(n - 40_000) / 100,
        "place": {"floor": n // 10} if n % 3 else None,
        "tags": [n] * (n % 4),
    }
    for n in range(80_000)
]
FILTERS = {
    "ts between 41000 and 41009": lambda row: 41_000 <= row["ts"] <= 41_009,
    "id > 'k79990'": lambda row: row["id"] > "k79990",
    "city = 'city 7'": lambda row: row["city"] == "city 7",
    "city is null": lambda row: row["city"] is None,
    f"note = '{ROWS[61_234]['note']}'": lambda row: row["ts"] == 61_234,
    "x >= 0 and ts < 70000": lambda row: row["ts"] < 70_000,
    "price between -0.05 and 0.05": lambda row: abs(row["price"]) <= Decimal("0.05"),
    "place.floor = 6500": lambda row: row["place"] == {"floor": 6_500},
}


@pytest.mark.parametrize(("release", "version", "kind"), [("0.15.0", 6, "append"), ("1.2.0", 9, "simple")])
def test_filters_find_the_same_rows_as_without_an_index(on_disk, spark_for, release, version, kind):
    table = on_disk(kind, schema=SCHEMA, tableVersion=version)
    table.writer().ingest(ROWS)
    for name in table.location.data_files():
        group = parquet.read_metadata(f"{table.location.path}/{name}").row_group(0)
        chunks = [group.column(index) for index in range(5, group.num_columns)]
        assert all(chunk.has_column_index and chunk.has_offset_index for chunk in chunks)

    for condition, holds in FILTERS.items():
        sql = f"select count(*) n, sum(ts) ts, sum(aggregate(tags, 0L, (a, b) -> a + b)) tags from t where {condition}"
        rows = [row for row in ROWS if holds(row)]
        sums = {"ts": sum(row["ts"] for row in rows), "tags": sum(sum(row["tags"]) for row in rows)}
        assert spark_for(release).query(table.location, sql) == [{"n": len(rows)} | sums], condition
