"""PostgreSQL's types and its unchanged large values, as a real Debezium connector sends them."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from e2e.table import Table
from harness.debezium import Connector, Postgres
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


@pytest.mark.parametrize("placeholder", [None, "__unchanged", "hex:deadbeef"])
def test_the_table_equals_its_source(tributary, kafka, spark, tmp_path, placeholder):
    database = Postgres()
    database.run(Path(__file__).with_name("before.sql").read_text())
    by_month = [{"field": "month", "from": "created", "dateFormat": "yyyy-MM"}]
    location = Location.local(tmp_path / "table")
    table = Table(tributary, kafka, location, "global", None, orderingFields=["_event_lsn"], partitionBy=by_month)
    events = {"type": "Json", "envelope": "Debezium"} | (
        {"unavailableValuePlaceholder": placeholder} if placeholder else {}
    )
    writer = table.writer(topic=kafka.create_topic(database.topic("items")), format=events)
    process = table.start(writer)
    with closing(
        Connector(database, {"unavailable.value.placeholder": placeholder} if placeholder else {})
    ) as connector:
        connector.start()
        wait_for(lambda: writer.offsets() == {0: 50}, "the snapshot")
        for change in CHANGES:
            database.run(change)
        process.kill()
        process = table.start(writer)
        wait_for(lambda: any(row["id"] == 999 for row in tributary.scan(location)), "the last change")
        process.stop()

    same = "id, name, md5(body) body, md5(blob) blob, ratio, sold, tags, owners, note"
    source = f"select {same}, price::text, day::text, (extract(epoch from created) * 1e6)::bigint created from items"
    ours = f"select {same}, string(price) price, string(day) day, unix_micros(created) created from t"
    expected = [json.loads(row) for [row] in database.run(f"select row_to_json(t) from ({source}) t")]
    assert len(expected) == 65
    assert_rows(spark.query(location, ours), expected)
