"""Apache Hudi skips the pages of our files by their indexes, and still finds every row."""

from decimal import Decimal
from pathlib import Path

import pytest
from pyarrow import parquet

from harness.manifests import avro_record
from harness.spark import SparkError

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


@pytest.mark.parametrize(
    ("release", "version", "kind"), [("0.15.0", 6, "append"), ("1.0.2", 8, "simple"), ("1.2.0", 9, "mor")]
)
def test_filters_find_every_row(on_disk, spark_for, release, version, kind):
    table = on_disk(kind, schema=SCHEMA, tableVersion=version)
    writer = table.writer()
    if kind == "mor":
        # A log then moves some rows of the base files into the filters' ranges, and others out of them.
        writer.ingest([row | {"ts": 0, "city": "city 7"} if row["ts"] % 1_000 == 5 else row for row in ROWS])
        table.command("maintain", "compact")
        writer.ingest(ROWS[5::1_000])
    else:
        writer.ingest(ROWS)

    for condition, holds in FILTERS.items():
        sql = f"select count(*) n, sum(ts) ts, sum(aggregate(tags, 0L, (a, b) -> a + b)) tags from t where {condition}"
        rows = [row for row in ROWS if holds(row)]
        sums = {"ts": sum(row["ts"] for row in rows), "tags": sum(sum(row["tags"]) for row in rows)}
        assert spark_for(release).query(table.location, sql) == [{"n": len(rows)} | sums], condition


def test_hudi_does_not_read_the_pages_that_a_filter_rules_out(on_disk, spark):
    table = on_disk("append", schema=SCHEMA)
    writer = table.writer()
    writer.send(ROWS[:20_000], partition=0)
    table.catch_up(writer)
    [name] = table.location.data_files()
    file = Path(table.location.path, name)
    group = parquet.read_metadata(file).row_group(0)
    [note] = (group.column(it) for it in range(group.num_columns) if group.column(it).path_in_schema == "note")
    with file.open("r+b") as stored:
        stored.seek(note.data_page_offset)
        stored.write(bytes(100))

    last = ROWS[19_999]
    assert spark.query(table.location, f"select note from t where id = '{last['id']}'") == [{"note": last["note"]}]
    with pytest.raises(SparkError):
        spark.query(table.location, "select max(note) from t")
