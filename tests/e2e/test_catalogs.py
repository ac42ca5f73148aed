"""Catalog sync, to a real Hive metastore that Trino reads, and to moto's Glue."""

import json
import socket
import uuid

import pytest

from e2e.table import BY_CITY, SCHEMA, events
from harness import copies
from harness.catalogs import glue_client, trino_query
from harness.change_log import ChangeLog
from harness.manifests import avro_record, secret, table_set
from harness.recipes import serving
from harness.wait import wait_for, wait_until_equal

DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}
TYPED = avro_record(
    "trip",
    id="string",
    ts="long",
    city="string?",
    at={"type": "long", "logicalType": "timestamp-micros"},
    fareAmount=DECIMAL,
    stops={"type": "array", "items": avro_record("stop", Name="string", minutes="int?")},
    tags={"type": "map", "values": "double"},
)
PLAIN_FOLDERS = {"partitionBy": BY_CITY, "partitionPath": {"hiveStyle": False, "urlEncode": False}}
NOTE = {"name": "note", "type": ["null", "string"], "default": None}


@pytest.fixture(scope="module")
def glue_url():
    with serving("glue", "GLUE") as url:
        yield url


def trip(key, city, day, **fields):
    stops = [{"Name": "gate", "minutes": 3}]
    fixed = {"ts": 1, "fareAmount": "-12.34", "stops": stops, "tags": {"k": 0.5}}
    return {"id": key, "city": city, "at": f"2026-03-0{day}T03:00:04.123Z"} | fixed | fields


def assert_trino_reads_the_iceberg_copy(on_s3, trino, catalog):
    """Trino's Hudi connector cannot read this table, which is of version 9."""
    table = on_s3("mor", schema=TYPED, partitionBy=BY_CITY, catalogs=[catalog], publish={"iceberg": {}})
    table.spec["maintenance"] = {"compaction": {"interval": "1ms"}}
    writer, name = table.writer(), "iceberg.lake.events_iceberg"
    writer.ingest([trip("a", "lima", 4)])
    columns = "id, city, at, fareamount, stops[1].name, stops[1].minutes, tags['k']"
    first = [["a", "lima", "2026-03-04 03:00:04.123 UTC", "-12.34", "gate", 3, 0.5]]
    assert trino_query(trino, f"select {columns} from {name}") == first
    snapshot = copies.iceberg_marks(table.location)[-1]["id"]

    table.schema["fields"].append(NOTE)
    running = table.start(writer)
    writer.send([trip("a", "lima", 5, ts=2, note="new"), trip("b", "são paulo/sul=50%", 5), trip("c", None, 5)])
    wait_until_equal(lambda: trino_query(trino, f"select count(*) from {name}"), [[3]])
    running.stop()
    expected = [["a", "lima", "new"], ["b", "são paulo/sul=50%", None], ["c", None, None]]
    assert trino_query(trino, f"select id, city, note from {name} order by id") == expected
    assert trino_query(trino, f"select id from {name} where city is null") == [["c"]]
    assert trino_query(trino, f"select {columns} from {name} for version as of {snapshot}") == first

    with pytest.raises(AssertionError, match="cannot be dropped"):
        trino_query(trino, f"drop table {name}")
    trino_query(trino, "call iceberg.system.unregister_table('lake', 'events_iceberg')")
    table.catch_up()
    assert trino_query(trino, f"select count(*) from {name}") == [[3]]


def test_trino_finds_a_table_by_name_with_its_new_partition_and_column(on_s3):
    with serving("metastore", "METASTORE") as metastore, serving("trino", "TRINO", METASTORE=metastore) as trino:
        levels = [{"field": "day", "from": "at", "dateFormat": "yyyy-MM-dd"}, *BY_CITY]
        catalog = {"name": "hive", "hive": {"uri": metastore}, "database": "sales"}
        table = on_s3("bucket", schema=TYPED, tableVersion=6, partitionBy=levels, catalogs=[catalog])
        writer = table.writer()
        writer.ingest([trip("a", "lima", 4)])
        columns = "id, day, city, at, fareamount, stops[1].name, stops[1].minutes, tags['k']"
        assert trino_query(trino, f"select {columns} from sales.events") == [
            ["a", "2026-03-04", "lima", "2026-03-04 03:00:04.123", "-12.34", "gate", 3, 0.5]
        ]

        table.schema["fields"].append(NOTE)
        running = table.start(writer)
        writer.send([trip("b", "são paulo/sul=50%", 5, note="new"), trip("c", None, 5)])
        wait_for(lambda: ["note"] in [row[:1] for row in trino_query(trino, "describe sales.events")], "the column")
        # Trino's Hudi connector shows Hive's null partition in Hive's own spelling.
        expected = [["a", "lima", None], ["b", "são paulo/sul=50%", "new"], ["c", "\\N", None]]
        wait_until_equal(lambda: trino_query(trino, "select id, city, note from sales.events order by id"), expected)
        assert trino_query(trino, "select id from sales.events where day = '2026-03-05' and city like 's%'") == [["b"]]
        running.stop()

        assert_trino_reads_the_iceberg_copy(on_s3, trino, catalog | {"database": "lake"})

        other = on_s3("mor", catalogs=[catalog])
        assert "sales.events exists at another location" in other.stall("CatalogRefused", other.writer())
        assert trino_query(trino, "show tables from sales") == [["events"]]
        other.spec["catalogs"][0] |= {"table": "logs", "hive": {"uri": metastore, "useS3a": True}}
        other.catch_up()
        assert {"logs", "logs_ro", "logs_rt"} <= {name for [name] in trino_query(trino, "show tables from sales")}

        plain = on_s3("append", tableVersion=6, catalogs=[catalog | {"table": "plain"}], **PLAIN_FOLDERS)
        writer = plain.writer()
        for city in ["a/b", "a-b"]:
            writer.ingest([{"id": city, "ts": 1, "city": city}])
        assert trino_query(trino, "select id, city from sales.plain order by id") == [["a-b", "a-b"], ["a/b", "a/b"]]


@pytest.mark.xdist_group("glue")
def test_folders_that_differ_only_in_slashes_and_dashes_are_each_registered(on_s3, s3, glue_url):
    glue, database = glue_client(glue_url, s3), f"db_{uuid.uuid4().hex[:8]}"
    catalog = {"name": "athena", "glue": {"region": s3.region, "endpoint": glue_url}, "database": database}
    table = on_s3("append", catalogs=[catalog], **PLAIN_FOLDERS)
    writer = table.writer()

    def folders_after(*cities):
        writer.ingest([{"id": "k", "ts": 1, "city": city} for city in cities])
        found = glue.get_partitions(DatabaseName=database, TableName="events")["Partitions"]
        root = f"{table.location.url}/"
        return {each["Values"][0]: each["StorageDescriptor"]["Location"].removeprefix(root) for each in found}

    assert folders_after("a/b/c", "x/y") == {"a-b-c": "a/b/c", "x-y": "x/y"}
    assert folders_after("a-b/c") == {"a-b-c": "a/b/c", "a-b/c": "a-b/c", "x-y": "x/y"}
    settled = {name: name for name in ["a-b-c", "a-b/c", "a/b/c"]} | {"x-y": "x/y"}
    assert folders_after("a-b-c") == settled
    assert folders_after("a/b/c") == settled


@pytest.mark.xdist_group("glue")
def test_glue_gets_both_views_and_keeps_what_others_set(on_s3, s3, glue_url):
    glue, database = glue_client(glue_url, s3), f"db_{uuid.uuid4().hex[:8]}"
    catalog = {"name": "athena", "glue": {"region": s3.region, "endpoint": glue_url}, "database": database}
    table = on_s3("mor", partitionBy=BY_CITY, catalogs=[catalog | {"properties": {"team": "lake"}}])
    writer, cities = table.writer(), [f"c{number}" for number in range(101)]
    writer.ingest([{"id": "k", "ts": 1, "city": city} for city in cities])

    def stored(name):
        return glue.get_table(DatabaseName=database, Name=name)["Table"]

    def partitions(name):
        pages = glue.get_paginator("get_partitions").paginate(DatabaseName=database, TableName=name)
        return {partition["Values"][0]: partition["StorageDescriptor"] for partition in pages.search("Partitions")}

    for name, input_format, is_read_optimized in [
        ("events_ro", "HoodieParquetInputFormat", "true"),
        ("events_rt", "realtime.HoodieParquetRealtimeInputFormat", "false"),
    ]:
        storage, properties = stored(name)["StorageDescriptor"], stored(name)["Parameters"]
        assert storage["InputFormat"] == f"org.apache.hudi.hadoop.{input_format}"
        assert storage["SerdeInfo"]["Parameters"]["hoodie.query.as.ro.table"] == is_read_optimized
        assert [column["Type"] for column in storage["Columns"][5:]] == ["string", "bigint", "string", "boolean"]
        assert stored(name)["PartitionKeys"] == [{"Name": "city", "Type": "string"}]
        assert (properties["spark.sql.sources.provider"], properties["team"]) == ("hudi", "lake")
        assert json.loads(properties["spark.sql.sources.schema.part.0"])["fields"][-1]["name"] == "city"
        assert sorted(partitions(name)) == sorted(cities)

    edited = {key: stored("events_ro")[key] for key in ["Name", "StorageDescriptor", "PartitionKeys", "Parameters"]}
    edited["Parameters"]["owner"] = "finance"
    edited["StorageDescriptor"]["Columns"][5]["Comment"] = "the key"
    glue.update_table(DatabaseName=database, TableInput=edited)
    glue.delete_table(DatabaseName=database, Name="events_rt")
    table.schema = SCHEMA | {"fields": [*SCHEMA["fields"], NOTE]}
    writer.ingest(events(0, 1, city="a/b"))
    columns = stored("events_ro")["StorageDescriptor"]["Columns"]
    assert (columns[5]["Comment"], columns[-1]["Name"]) == ("the key", "note")
    assert stored("events_ro")["Parameters"]["owner"] == "finance"
    assert partitions("events_ro")["c0"]["Columns"][-1]["Name"] == "note"
    assert partitions("events_rt")["a/b"]["Location"] == f"{table.location.url}/city=a%2Fb"
    assert len(partitions("events_rt")) == 102


@pytest.mark.xdist_group("glue")
def test_glue_points_to_the_iceberg_copys_latest_version(on_s3, s3, glue_url):
    client, database = glue_client(glue_url, s3), f"db_{uuid.uuid4().hex[:8]}"
    glue = {"region": s3.region, "endpoint": glue_url}
    catalog = {"name": "aws", "glue": glue, "database": database, "icebergTable": "for_athena"}
    table = on_s3("append", catalogs=[catalog], publish={"iceberg": {}})
    writer = table.writer()
    for count in 1, 2:
        writer.ingest(events(count - 1, count))
        entry = client.get_table(DatabaseName=database, Name="for_athena")["Table"]
        latest = f"{table.location.url}/metadata/v{copies.iceberg_version(table.location)}.metadata.json"
        assert (entry["Parameters"]["table_type"], entry["Parameters"]["metadata_location"]) == ("ICEBERG", latest)
        assert len(copies.by_pyiceberg(table.location)) == count

    theirs = entry["Parameters"] | {"metadata_location": f"{table.location.url}/metadata/00003-a.metadata.json"}
    changed = {"Name": "for_athena", "StorageDescriptor": entry["StorageDescriptor"], "Parameters": theirs}
    client.update_table(DatabaseName=database, TableInput=changed)
    writer.send(events(2, 3))
    assert f"another engine has pointed {database}.for_athena to" in table.stall("CopyChanged", writer)
    assert client.get_table(DatabaseName=database, Name="for_athena")["Table"]["Parameters"] == theirs


@pytest.mark.xdist_group("glue")
def test_a_silent_or_absent_catalog_delays_neither_commits_nor_other_catalogs(on_s3, s3, glue_url):
    glue, database = glue_client(glue_url, s3), f"db_{uuid.uuid4().hex[:8]}"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hive = {"name": "hive", "hive": {"uri": f"thrift://127.0.0.1:{silent.getsockname()[1]}"}, "database": "a"}
        athena = {"name": "athena", "glue": {"region": s3.region, "endpoint": glue_url}, "database": database}
        mistyped = {
            "name": "typo",
            "glue": {"region": s3.region, "endpoint": "http://127.0.0.1:99999"},
            "database": "a",
        }
        table = on_s3("append", catalogs=[hive, athena, mistyped])
        writer = table.writer()
        running = table.start(writer)
        with silent.accept()[0]:
            writer.send(events(0, 3))
            writer.wait_until_caught_up()
            wait_for(lambda: database in [found["Name"] for found in glue.get_databases()["DatabaseList"]], "Glue")
            running.stop()
    writer.send(events(3, 5))
    table.spec["catalogs"].remove(mistyped)
    assert "the metastore at 127.0.0.1" in table.stall("CatalogUnreachable", writer)
    table.assert_holds(events(0, 5))


@pytest.mark.xdist_group("glue")
def test_a_set_registers_each_table_under_its_own_name(tributary, kafka, s3, glue_url):
    log, lake, database = ChangeLog(kafka), s3.location(), f"db_{uuid.uuid4().hex[:8]}"
    log.fill("orders", "Line-Items")
    catalog = {"name": "athena", "glue": {"region": s3.region, "endpoint": glue_url}, "database": database}
    tributary.catch_up(secret(s3), table_set("shop", lake, kafka.address, log.pattern, table={"catalogs": [catalog]}))
    entries = glue_client(glue_url, s3).get_tables(DatabaseName=database)["TableList"]
    locations = {entry["Name"]: entry["StorageDescriptor"]["Location"] for entry in entries}
    assert locations == {"orders": (lake / "orders").url, "line_items": (lake / "Line-Items").url}
