"""Records that could be read in more than one way, or that are not what their writer expects."""

import gzip
import json
import shutil
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
from confluent_kafka.schema_registry import record_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from pyarrow import parquet

from e2e.table import BY_CITY, events
from e2e.test_change_events import DEBEZIUM, event, set_aside
from e2e.test_files import as_lines, as_parquet, files_read
from harness import hudi_rs
from harness.manifests import avro_record
from harness.proxy import Proxy, Response, matching
from harness.registry import bind
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import wait_for

OPTIONAL = avro_record("row", id="long?", name="string?")
CONNECT_SCHEMA = {"type": "struct", "fields": [{"field": "id", "type": "int64"}, {"field": "name", "type": "string"}]}


def test_fields_meet_their_columns_by_case_and_alias_also_in_a_delete(on_disk, spark):
    schema = avro_record("row", id="long", ts="long", city="string?", agent="string?")
    schema["fields"][3]["aliases"] = ["user-agent"]
    table = on_disk("mor", schema=schema, partitionBy=BY_CITY)
    writer = table.writer()
    writer.ingest([{"id": 1, "ts": 1, "CITY": "Quito", "user-agent": "curl"}, {"ID": 2, "ts": 1, "City": None}])
    writer.ingest([{"ID": 2, "ts": 2, "City": None, "_hoodie_is_deleted": True}])
    table.assert_hudi_reads(spark, [{"id": 1, "ts": 1, "city": "Quito", "agent": "curl"}])


def test_connects_wrapping_is_read_and_a_record_that_fills_nothing_says_what_it_is(on_disk, tmp_path):
    table = on_disk("append", schema=OPTIONAL)
    writer = table.writer(badRecords=set_aside(tmp_path))
    rows = [{"id": number, "name": "a"} for number in range(3)]
    wrapped = [
        {"schema": CONNECT_SCHEMA, "payload": rows[0]},
        {"payload": rows[1], "schema": CONNECT_SCHEMA},
        {"schema": None, "payload": rows[2]},
        {"schema": None, "payload": None},
    ]
    strange = {
        "format.envelope to Debezium": event("c", 1, id=9),
        "gzip": gzip.compress(b'{"id": 9}'),
        "format.schemaRegistry": b"\0\0\0\0\1\x12",
        "none of its fields": {},
    }
    writer.ingest([*wrapped, *strange.values()])
    table.assert_holds(rows)
    for likeness, letter in zip(strange, writer.dead_letters(), strict=True):
        assert likeness in letter["reason"]


def test_a_tombstones_key_may_be_wrapped_by_connect(on_disk, kafka):
    table = on_disk("simple", schema=avro_record("row", id="long", name="string?"), orderingFields=[])
    writer = table.writer(tombstones="Delete")
    writer.ingest([{"id": number} for number in range(3)])
    for key in [{"schema": CONNECT_SCHEMA, "payload": {"id": 0}}, {"schema": {"type": "int32"}, "payload": 1}]:
        kafka.produce_message(writer.topic, None, json.dumps(key).encode())
    table.catch_up(writer)
    table.assert_holds([{"id": 2}])


def test_a_transform_that_reads_connects_payload_itself_still_finds_it(on_disk):
    table = on_disk("append", schema=OPTIONAL)
    writer = table.writer(transform={"set": [{"field": "id", "path": "value.payload.id"}]})
    writer.ingest([{"schema": CONNECT_SCHEMA, "payload": {"id": 1, "name": "a"}}])
    table.assert_holds([{"id": 1}])


def test_a_decimal_that_reads_two_ways_stalls_even_with_dead_letters(on_disk, tmp_path):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 0}
    table = on_disk("simple", schema=avro_record("row", id="long", price=price), orderingFields=["_event_lsn"])
    writer = table.writer(format=DEBEZIUM, badRecords=set_aside(tmp_path))
    writer.send([event("c", 1, id=1, price="1500")])
    assert "format.decimals to Text" in table.stall("BadRecord", writer)
    writer.spec["format"] = DEBEZIUM | {"decimals": "Text"}
    table.catch_up(writer)
    assert [row["price"] for row in hudi_rs.read(table.location)] == [Decimal(1500)]


def test_seconds_for_milliseconds_are_refused_until_their_unit_is_set(on_disk, spark):
    millis = {"type": "long", "logicalType": "timestamp-millis"}
    by_day = [{"field": "day", "from": "at", "dateFormat": "yyyy-MM-dd"}]
    table = on_disk("append", schema=avro_record("row", at=millis, seen=millis), partitionBy=by_day)
    writer = table.writer()
    writer.send([{"at": 1772645785, "seen": "2026-03-04 18:36:25"}])
    assert "format.timestamps.unit to Seconds" in table.stall("BadRecord", writer)

    def reading(field, zone):
        return {"type": "Json", "timestamps": {"unit": "Seconds", "fields": [{"field": field, "timeZone": zone}]}}

    for wrong, named in [(reading("sean", "Europe/Oslo"), "sean"), (reading("seen", "Oslo"), "Oslo")]:
        writer.spec["format"] = wrong
        refused = table.tributary.with_files(table.manifests(writer), "check")
        assert refused.returncode == 1 and named in refused.stderr
    writer.spec["format"] = reading("seen", "Europe/Oslo")
    table.catch_up(writer)
    moment = datetime(2026, 3, 4, 17, 36, 25, tzinfo=UTC)
    table.assert_hudi_reads(spark, [{"at": moment, "seen": moment, "day": "2026-03-04"}])


@pytest.mark.parametrize(
    ("content", "likeness"),
    [
        (as_parquet(events(0, 2)), "format.type to Parquet"),
        (b"id,ts\nk0,0\n", "format.type to Csv"),
    ],
    ids=["Parquet", "CSV"],
)
def test_a_file_in_another_format_stalls_even_with_dead_letters(on_disk, tmp_path, content, likeness):
    table, raw = on_disk("append"), Location.local(tmp_path / "raw")
    raw.write("a.json", content)
    load = table.file_writer("load", raw)
    load.spec["badRecords"] = set_aside(tmp_path)
    assert likeness in table.stall("BadRecord", load)
    assert files_read(table)["count"] == 0
    raw.write("a.json", b"a title\n" + as_lines(events(0, 2)))
    table.catch_up(load)
    table.assert_holds(events(0, 2))


def test_a_parquet_footer_that_says_no_rows_is_not_believed(on_disk, tmp_path):
    table, raw = on_disk("append"), Location.local(tmp_path / "raw")
    # In Thrift, the file's count of rows comes just before its list of one row group.
    content, six_rows, no_rows = as_parquet(events(0, 6)), b"\x16\x0c\x19\x1c", b"\x16\x00\x19\x1c"
    raw.write("a.parquet", content.replace(six_rows, no_rows))
    assert parquet.read_metadata(tmp_path / "raw/a.parquet").num_rows == 0
    table.catch_up(table.file_writer("load", raw, "Parquet"))
    table.assert_holds(events(0, 6))


def test_the_folder_of_a_table_is_no_source(on_disk, tmp_path):
    table = on_disk("simple", partitionBy=BY_CITY)
    table.writer().ingest(events(0, 1, city="lima"))
    shutil.copytree(table.location.path, tmp_path / "raw/hudi")
    for name in ["delta/_delta_log/0.json", "delta/a.parquet", "iceberg/metadata/v1.metadata.json", "iceberg/data/a"]:
        Location.local(tmp_path / "raw").write(name, b"{}")
    for number, (folder, named) in enumerate(
        [("hudi", "Hudi"), ("hudi/city=lima", "Hudi"), ("delta", "Delta"), ("iceberg", "Iceberg")]
    ):
        load = table.file_writer(f"load{number}", Location.local(tmp_path / "raw" / folder), "Parquet")
        assert named in table.stall("InvalidSpec", load)


def test_a_schema_is_asked_for_under_its_subject_and_again_if_a_replica_is_behind(on_disk, registry, tmp_path):
    url = urlsplit(registry.url)
    with closing(Proxy(f"http://{url.netloc}")) as proxy:
        table = on_disk("append", schema=OPTIONAL)
        behind = {"type": "Avro", "schemaRegistry": {"url": proxy.endpoint + url.path}}
        writer = table.writer(format=behind, badRecords=set_aside(tmp_path))
        writer.send([registry.avro(writer.topic, OPTIONAL)({"id": 1})])
        lag = proxy.answer(matching("GET", "/schemas/ids/"), Response(404, [], b'{"error_code": 40403}'))
        table.start(writer)
        assert lag.wait_until_caught().path.endswith(f"?subject={writer.topic}-value")
        wait_for(lambda: len(lag.caught) >= 2, "the request without a subject")
        lag.lift()
        writer.wait_until_caught_up()
    table.assert_holds([{"id": 1}])


def test_a_binary_key_is_not_taken_for_a_registrys_frame(on_disk, kafka, registry):
    table = on_disk("append", schema=avro_record("row", id="long?", name="string?", raw="bytes?", part="long?"))
    from_key = [{"field": "raw", "path": "key"}]
    binary = table.writer("binary", format=registry.format("Avro"), transform={"set": from_key})
    value = registry.avro(binary.topic, OPTIONAL)({"id": 1})
    # The second starts with the id of a schema that exists.
    keys = [(7).to_bytes(8), value[:5] + b"\xff\xff\xff"]
    for key in keys:
        kafka.produce_message(binary.topic, value, key)

    from_field = [{"field": "part", "path": "key.part"}]
    framed = table.writer("framed", format=registry.format("Avro"), transform={"set": from_field})
    by_record = {"subject.name.strategy": record_subject_name_strategy}
    serializer = AvroSerializer(registry.client, json.dumps(avro_record("key", part="long")), conf=by_record)
    kafka.produce_message(framed.topic, value, bind(serializer, framed.topic, "key")({"part": 5}))
    table.catch_up(binary, framed)
    assert_rows(hudi_rs.read(table.location), [*({"id": 1, "raw": key} for key in keys), {"id": 1, "part": 5}])


def test_a_password_among_the_brokers_is_refused_and_not_quoted(on_disk):
    table = on_disk("append")
    source = {"kafka": {"bootstrapServers": "user:hunter2@127.0.0.1:1", "topics": ["web"]}}
    refused = table.tributary.with_files(table.manifests(table.writer(source=source)), "run", "--until-caught-up")
    assert refused.returncode == 1 and "give those in sasl" in refused.stderr and "hunter2" not in refused.stderr
