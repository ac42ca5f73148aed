"""Dates and times, as people and databases write them."""

from datetime import UTC, date, datetime

import pytest

from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows

INSTANT = {"type": "long", "logicalType": "timestamp-micros"}
TIME = {"type": "long", "logicalType": "time-micros"}
TIMED = avro_record("event", id="string", ts="long", at=["null", INSTANT])
DEBEZIUM = {"type": "Json", "envelope": "Debezium"}
HOUR_MICROS = 3_600_000_000


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def timed(texts):
    return [{"id": str(text), "ts": 1, "at": text} for text in texts]


def instants(spellings):
    return [{"id": str(text), "ts": 1, "at": utc(instant)} for text, instant in spellings.items()]


def set_aside(folder):
    return {"policy": "DeadLetter", "location": f"file://{folder}/bad"}


SPELLINGS = {
    "2026-03-04 17:36:25 UTC": "2026-03-04 17:36:25",
    "2026-03-04 17:36:25.5 UTC": "2026-03-04 17:36:25.5",
    "2026-03-04T17:36Z": "2026-03-04 17:36:00",
    "2026-03-04t17:36:25z": "2026-03-04 17:36:25",
    "2026-03-04 19:36:25+02": "2026-03-04 17:36:25",
    "2026-03-04T23:06:25+0530": "2026-03-04 17:36:25",
    "2026-03-04 09:36:25.1234567 -08:00": "2026-03-04 17:36:25.123456",
    "2026-03-04 18:36:25 +0100 CET": "2026-03-04 17:36:25",
    "2026-03-04T18:36:25+01:00[Europe/Oslo]": "2026-03-04 17:36:25",
    "2026-03-04T17:36:25,25Z": "2026-03-04 17:36:25.25",
    "2026-03-04": "2026-03-04 00:00:00",
    # A fraction is cut and never rounded, also before 1970, so that a time stays within its day.
    "2026-03-04T23:59:59.999999999Z": "2026-03-04 23:59:59.999999",
    "1969-12-31T23:59:59.999999999Z": "1969-12-31 23:59:59.999999",
    "infinity": "9999-12-31 23:59:59.999999",
    "-infinity": "0001-01-01 00:00:00",
}


def test_each_spelling_of_an_instant_is_read_and_a_doubtful_one_is_refused(on_disk, spark, tmp_path):
    table = on_disk("simple", schema=TIMED)
    writer = table.writer(badRecords=set_aside(tmp_path))
    doubtful = ["2026-03-04 17:36:25", "03/04/2026 17:36:25Z", "2026-02-30T00:00Z", "2026-03-04 17:36:25 CST", ""]
    writer.ingest(timed([*SPELLINGS, *doubtful]))

    letters = writer.dead_letters()
    assert [letter["field"] for letter in letters] == ["at"] * len(doubtful)
    assert "format.timestamps.timeZone" in letters[0]["reason"]
    expected = [{"id": text, "micros": micros_of(instant)} for text, instant in SPELLINGS.items()]
    table.assert_hudi_reads(spark, expected, "id, unix_micros(at) micros")


def micros_of(text):
    return (utc(text) - utc("1970-01-01")) // datetime.resolution


def test_the_zone_setting_places_text_without_an_offset(on_disk, tmp_path):
    table = on_disk("simple", schema=avro_record("event", id="string", ts="long", at=INSTANT, sent=["null", INSTANT]))
    zones = {"timeZone": "Europe/Oslo", "fields": [{"field": "sent", "timeZone": "Asia/Tokyo"}]}
    writer = table.writer(format={"type": "Json", "timestamps": zones}, badRecords=set_aside(tmp_path))
    in_oslo = {
        "2026-03-04 17:36:25": "2026-03-04 16:36:25",
        "2026-07-04T17:36": "2026-07-04 15:36:00",
        "2026-07-04": "2026-07-03 22:00:00",
        "2026-07-04T17:36:25Z": "2026-07-04 17:36:25",
    }
    skipped, repeated = "2026-03-29 02:30:00", "2026-10-25 02:30:00"
    writer.ingest([row | {"sent": "2026-03-04 09:00:00"} for row in timed([*in_oslo, skipped, repeated])])

    assert_rows(hudi_rs.read(table.location), [row | {"sent": utc("2026-03-04")} for row in instants(in_oslo)])
    first, second = writer.dead_letters()
    assert "skipped" in first["reason"] and "twice" in second["reason"]


def test_without_a_schema_text_is_a_time_only_where_nothing_is_lost(on_disk):
    table = on_disk("append", schema=None)
    kept = {"naive": "2026-03-04 17:36:25", "nanos": "2026-03-04T17:36:25.123456789Z", "american": "03/04/2026"}
    table.writer().ingest([{"at": "2026-03-04 17:36:25 UTC", "day": "2026-03-04"} | kept])
    assert hudi_rs.read(table.location) == [{"at": utc("2026-03-04 17:36:25"), "day": date(2026, 3, 4)} | kept]


@pytest.mark.parametrize("role", ["recordKey", "orderingFields"])
def test_a_fraction_is_never_cut_in_a_key_or_an_ordering_field(on_disk, tmp_path, role):
    schema = avro_record("event", id="string", ts="long", at=INSTANT, other=INSTANT)
    table = on_disk("simple", schema=schema, **{role: ["at"]})
    writer = table.writer(badRecords=set_aside(tmp_path))
    exact = {"2026-03-04T17:36:25.123456000Z": "2026-03-04 17:36:25.123456"}
    finer = ["2026-03-04T17:36:25.123456001Z", "2026-03-04T17:36:25.123456000001Z"]
    writer.ingest([row | {"other": finer[0]} for row in timed([*exact, *finer])])

    assert hudi_rs.read(table.location) == [row | {"other": row["at"]} for row in instants(exact)]
    assert [(letter["field"], "finer" in letter["reason"]) for letter in writer.dead_letters()] == [("at", True)] * 2


def test_a_partition_takes_its_date_from_a_string_which_stays_as_it_was(on_disk, tmp_path):
    by_day = {"field": "day", "from": "at", "dateFormat": "yyyy-MM-dd", "timeZone": "Asia/Tokyo"}
    table = on_disk("mor", schema=avro_record("event", id="string", ts="long", at="string"), partitionBy=[by_day])
    writer = table.writer(badRecords=set_aside(tmp_path))
    days = {
        "2026-03-04T14:59:59.999999999Z": "2026-03-04",
        "2026-03-04 15:00:00 UTC": "2026-03-05",
        "2026-03-04T23:00-08:00": "2026-03-05",
        # Text without an offset is the reading of a clock already, so the zone does not move it.
        "2026-03-04 23:59:59": "2026-03-04",
        "2026-03-04": "2026-03-04",
    }
    writer.ingest(timed([*days, "yesterday"]))

    stored = [(row["at"], row["day"], row["_hoodie_partition_path"]) for row in hudi_rs.read(table.location, meta=True)]
    assert sorted(stored) == sorted((text, day, f"day={day}") for text, day in days.items())
    assert [letter["field"] for letter in writer.dead_letters()] == ["at"]


def with_connect_schema(connector, columns, row):
    """An insert, as Kafka Connect's JSON converter writes it. A column is a plain type and a name of Debezium's."""
    fields = [
        {"field": field, "type": plain, "optional": True} | ({"name": f"io.debezium.time.{name}"} if name else {})
        for field, (plain, name) in columns.items()
    ]
    images = [{"field": image, "type": "struct", "optional": True, "fields": fields} for image in ("before", "after")]
    origin = [{"field": "connector", "type": "string"}, {"field": "ts_ms", "type": "int64"}]
    envelope = [*images, {"field": "source", "type": "struct", "fields": origin}, {"field": "op", "type": "string"}]
    payload = {"before": None, "after": row, "source": {"connector": connector, "ts_ms": 1}, "op": "c"}
    return {"schema": {"type": "struct", "fields": envelope}, "payload": payload}


def test_postgresqls_infinities_are_the_first_and_the_last_time(on_disk, spark):
    table = on_disk("simple", schema=None, orderingFields=["_event_seq"])
    columns = {
        "id": ("int32", None),
        "zoned": ("string", "ZonedTimestamp"),
        "plain": ("int64", "MicroTimestamp"),
        "day": ("int32", "Date"),
    }
    # The numbers depend on the connector's release and on the column's precision.
    rows = [
        {"id": 1, "zoned": "infinity", "plain": 2**63 - 1, "day": 2_146_033_979},
        {"id": 2, "zoned": "-infinity", "plain": -(2**63), "day": -2_147_472_691},
        {"id": 3, "zoned": "infinity", "plain": 9_223_372_036_825_200_000, "day": -2_147_472_692},
        {"id": 4, "zoned": "-infinity", "plain": -9_223_372_036_832_400_000, "day": -2_147_472_691},
    ]
    table.writer(format=DEBEZIUM).ingest([with_connect_schema("postgresql", columns, row) for row in rows])

    ends = enumerate(["9999-12-31 23:59:59.999999", "0001-01-01 00:00:00"] * 2, 1)
    expected = [{"id": key, "zoned": end, "plain": end, "day": end[:10]} for key, end in ends]
    table.assert_hudi_reads(spark, expected, "id, string(zoned) zoned, string(plain) plain, string(day) day")


def test_mysqls_long_times_and_its_booleans(on_disk, spark, tmp_path):
    schema = avro_record("row", id="int", took=["null", TIME], done="boolean?")
    table = on_disk("simple", schema=schema, orderingFields=["_event_seq"])
    writer = table.writer(format=DEBEZIUM, badRecords=set_aside(tmp_path))
    columns = {"id": ("int32", None), "took": ("int64", "MicroTime"), "done": ("int16", None)}
    typed = [{"id": 1, "took": 30 * HOUR_MICROS, "done": 1}, {"id": 2, "took": -838 * HOUR_MICROS, "done": 0}]
    spelled = [{"id": 3, "took": "30:00:00", "done": 1}, {"id": 4, "took": "-00:30:00", "done": "0"}]
    impossible = [{"id": 5, "took": "839:00:00"}, {"id": 6, "done": 2}]
    writer.send([with_connect_schema("mysql", columns, row) for row in typed])
    writer.ingest([with_connect_schema("mysql", columns, row)["payload"] for row in spelled + impossible])

    hours = {1: 30, 2: -838, 3: 30, 4: -0.5}
    expected = [{"id": key, "took": int(took * HOUR_MICROS), "done": key % 2 == 1} for key, took in hours.items()]
    table.assert_hudi_reads(spark, expected, "id, took, done")
    assert [letter["field"] for letter in writer.dead_letters()] == ["took", "done"]


@pytest.mark.parametrize("schema", [avro_record("row", id="int"), None], ids=["declared", "inferred"])
def test_heartbeats_and_empty_envelopes_are_passed_over(on_disk, schema):
    table = on_disk("simple", schema=schema, orderingFields=["_event_seq"])
    writer = table.writer(format=DEBEZIUM)
    beat = {"ts_ms": 1_772_645_785_000}
    fields = [{"type": "int64", "optional": False, "field": "ts_ms"}]
    described = {"type": "struct", "fields": fields, "name": "io.debezium.connector.common.Heartbeat"}
    noise = [beat, {"schema": described, "payload": beat}, {"schema": None, "payload": None}]
    writer.ingest([*noise, with_connect_schema("postgresql", {"id": ("int32", None)}, {"id": 1}), *noise])
    writer.ingest(noise)

    [row] = hudi_rs.read(table.location)
    assert {name: value for name, value in row.items() if not name.startswith("_event_")} == {"id": 1}
    assert writer.offsets() == {0: 10}
