"""A real Debezium connector on a real PostgreSQL: the table ends equal to its source."""

import json
import subprocess

from e2e.table import Table
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import wait_for

CHANGES = [
    "update items set price = price + 0.001 where id % 2 = 0",  # leaves the large values out
    "delete from items where id % 7 = 0",
    "update items set created = created + interval '40 days' where id % 5 = 0",  # moves rows
    "update items set body = null, name = 'größe' where id % 3 = 0",
    "alter table items add column note varchar(20)",
    "insert into items (id, name, created, note) select n, 'new', now(), 'noted' from generate_series(100, 120) n",
    "begin; insert into items (id, name, created) values (7, 'again', now()); delete from items where id = 101; commit",
    "update items set id = 500 where id = 102",
    "insert into items (id, name, created) values (999, 'last', now())",
]


def psql(sql):
    return subprocess.run(["psql", "-XAt", "-v", "ON_ERROR_STOP=1", "-c", sql], check=True, capture_output=True).stdout


def test_the_table_equals_its_source(tributary, kafka, spark, tmp_path):
    by_month = [{"field": "month", "from": "created", "dateFormat": "yyyy-MM"}]
    location = Location.local(tmp_path / "table")
    table = Table(tributary, kafka, location, "global", None, orderingFields=["_event_lsn"], partitionBy=by_month)
    writer = table.writer(topic="cdc.public.items", format={"type": "Json", "envelope": "Debezium"})
    process = table.start(writer)
    wait_for(lambda: writer.offsets() == {0: 50}, "the snapshot")
    for change in CHANGES:
        psql(change)
    process.kill()
    process = table.start(writer)
    wait_for(lambda: any(row["id"] == 999 for row in tributary.scan(location)), "the last change")
    process.stop()

    same = "id, name, md5(body) body, md5(blob) blob, ratio, sold, tags, note"
    source = f"select {same}, price::text, day::text, (extract(epoch from created) * 1e6)::bigint created from items"
    ours = f"select {same}, string(price) price, string(day) day, unix_micros(created) created from t"
    expected = json.loads(psql(f"select json_agg(t) from ({source}) t"))
    assert len(expected) == 65
    assert_rows(spark.query(location, ours), expected)
