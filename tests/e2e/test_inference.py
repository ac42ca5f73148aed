"""A table that is created without a schema takes it from its JSON, and follows the data from then on."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from e2e.landing import Landing, as_parquet, dead_letter_policy, hudi_types
from e2e.table import ADOPT, BY_CITY, LEDGER, ONE_BUCKET, events
from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


def columns_of(table):
    return {name for row in table.tributary.scan(table.location) for name in row}


@pytest.mark.parametrize("source", ["kafka", "files"])
def test_columns_come_from_the_first_records_and_from_later_ones(on_disk, spark, source):
    table = on_disk("append", schema=None)
    ingest = table.writer().ingest if source == "kafka" else Landing(table).load
    first = {"id": "a", "count": 1, "ratio": 0.5, "paid": True, "tags": ["x", None], "huge": 2**64}
    first |= {"user": {"name": "Ada"}, "items": [{"sku": "s"}]}
    blank = {"null": None, "no_items": [], "no_fields": {}, "null_items": [None], "null_fields": {"x": None}}
    ingest([first | blank | {"day": "2026-03-04", "at": "2026-03-04T14:00:00+02:00"}])
    types = {"id": "string", "count": "bigint", "ratio": "double", "paid": "boolean", "tags": "array<string>"}
    types |= {"huge": "decimal(38,0)", "day": "date", "at": "timestamp"}
    assert hudi_types(spark, table) == types | {"user": "struct<name:string>", "items": "array<struct<sku:string>>"}
    assert "inferredSchemas" in table.location.read_json(LEDGER)["features"]

    later = {"id": "b", "null": 7, "no_items": [1.5], "no_fields": {"x": True}, "null_items": ["y"], "new": "n"}
    later |= {"null_fields": {"x": 1}, "user": {"name": "Bo", "age": 3}, "items": [{"sku": "t", "units": 2}]}
    ingest([later, {"id": "c", "never": None}])
    assert hudi_types(spark, table) == types | {
        "user": "struct<name:string,age:bigint>",
        "items": "array<struct<sku:string,units:bigint>>",
        "null": "bigint",
        "no_items": "array<double>",
        "no_fields": "struct<x:boolean>",
        "null_items": "array<string>",
        "null_fields": "struct<x:bigint>",
        "new": "string",
    }
    grown = {"user": {"name": "Ada", "age": None}, "items": [{"sku": "s", "units": None}]}
    table.assert_hudi_reads(spark, [first | grown | {"day": date(2026, 3, 4), "at": NOON}, later, {"id": "c"}])


def test_a_bounded_run_that_finds_no_value_ends_and_creates_no_table(on_disk):
    landing = Landing(table := on_disk("append", schema=None))
    landing.load([{"id": None}])
    assert LEDGER not in table.location.files()
    landing.load([{"id": 7}])
    table.assert_holds([{}, {"id": 7}])


def test_a_running_writer_waits_for_the_first_value_and_then_creates_the_table(on_disk):
    table = on_disk("append", schema=None)
    writer = table.writer()
    writer.send([{"id": None}, {"tags": []}])
    process = table.start(writer)
    process.wait_for_log("AwaitingSchema")
    assert table.location.data_files() == []
    writer.send([{"id": 7}])
    writer.wait_until_caught_up()
    process.stop()
    table.assert_holds([{}, {}, {"id": 7}])


@pytest.mark.parametrize("kind", ["mor", *(pytest.param(it, marks=pytest.mark.full) for it in ("append", "simple"))])
def test_writers_that_create_and_grow_one_table_at_once_lose_no_field(on_disk, spark, kind):
    table = on_disk(kind, schema=None)
    writers = [table.writer(name) for name in ("red", "green", "blue")]
    expected = []

    def send(turn):
        for writer in writers:
            # Every turn brings a field of each writer's own, and one that they all race to add.
            fields = {f"{writer.name}_{turn}": turn, f"shared_{turn}": writer.name}
            amount = 0.5 if (writer.name, turn) == ("green", 2) else turn
            rows = events(5 * turn, 5 * turn + 5, writer.name, amount=amount, **fields)
            writer.send(rows)
            expected.extend(row | {"amount": float(amount)} for row in rows)

    send(0)
    processes = [table.start(writer) for writer in writers]
    for turn in (1, 2, 3):
        send(turn)
        writers[turn % 3].wait_until_caught_up()
    for writer in writers:
        writer.wait_until_caught_up()
    for process in processes:
        process.stop()
    assert_rows(spark.read(table.location), expected)
    for writer in writers:
        writer.assert_read_each_offset_once()


@pytest.mark.parametrize("kind", ["append", "bucket", "mor", pytest.param("global", marks=pytest.mark.full)])
def test_whole_numbers_that_later_bring_a_fraction_widen(on_disk, spark, kind):
    def priced(price):
        return {"price": price, "tax": {"rate": price}, "history": [price, 1], "items": [{"price": price}], "units": 2}

    table = on_disk(kind, schema=None, partitionBy=BY_CITY)
    writer = table.writer()
    old = events(0, 4, "lima", city="lima", **priced(-(2**53))) + events(0, 2, "osaka", city="osaka", **priced(3))
    writer.ingest(old)
    # On merge-on-read, these rows are in a log when the fraction comes.
    logged = events(4, 6, "lima", city="lima", **priced(5))
    writer.ingest(logged)
    new = events(6, 7, "lima", city="lima", **priced(7)) + events(7, 8, "lima", city="lima", **priced(0.25))
    writer.ingest(new)

    types = hudi_types(spark, table)
    assert [types[name] for name in priced(0)] == [
        "double",
        "struct<rate:double>",
        "array<double>",
        "array<struct<price:double>>",
        "bigint",
    ]
    assert_rows(spark.read(table.location), old + logged + new)
    table.assert_holds(old + logged + new)
    writer.assert_read_each_offset_once()


@pytest.mark.parametrize("kind", ["mor", pytest.param("append", marks=pytest.mark.full)])
def test_a_fraction_is_bad_where_a_double_would_round_a_stored_number(on_disk, kind):
    table = on_disk(kind, schema=None)
    writer = table.writer(badRecords=dead_letter_policy(table))
    exact = events(0, 1, serial=2**53 + 1, price=1)
    writer.ingest(exact)
    writer.ingest(events(1, 2, serial=0.5) + events(2, 3, serial=2, price=1.5))
    table.assert_holds(exact + events(2, 3, serial=2, price=1.5))
    [letter] = writer.dead_letters()
    assert letter["field"] == "serial" and "long" in letter["reason"] and "double" in letter["reason"]


# None of these is a number or a time without the loss of a zero, a sign, a digit or the question of its zone.
ONLY_TEXT = {
    "zip": "01234",
    "phone": "+4712345678",
    "code": "12E4",
    "card": "123456789012345678901234567890",
    "exact": "0.12345678901234567890123",
    "no_zone": "2026-03-04 12:00:00",
    "nanos": "2026-03-04T12:00:00.123456789Z",
    "no_such_day": "2026-02-30",
    "either_order": "03/04/2026",
}


def test_json_text_is_a_time_only_where_that_loses_nothing_and_is_never_a_number(on_disk, spark):
    landing = Landing(on_disk("append", schema=None))
    quoted = ONLY_TEXT | {"digits": "12", "flag": "true", "empty": ""}
    mixed = [{"sometimes": "2026-03-04"}, {"sometimes": "soon"}]
    landing.load([quoted | {"at": "2026-03-04T12:00:00.000001Z"}, *mixed])
    landing.table.assert_hudi_reads(spark, [quoted | {"at": NOON.replace(microsecond=1)}, *mixed])


def test_a_cell_is_a_number_or_a_time_only_where_that_loses_nothing(on_disk, spark):
    landing = Landing(on_disk("append", schema=None), "Csv")
    typed = {"count": "-12", "ratio": "0.5", "flag": "true", "day": "2026-03-04", "at": "2026-03-04T12:00:00Z"}
    cells = ONLY_TEXT | typed
    lines = [[*cells, "sometimes"], [*cells.values(), "12"], [""] * len(cells) + ["007"]]
    landing.load("".join(",".join(line) + "\n" for line in lines).encode())
    values = {"count": -12, "ratio": 0.5, "flag": True, "day": date(2026, 3, 4), "at": NOON, "sometimes": "12"}
    landing.table.assert_hudi_reads(spark, [ONLY_TEXT | values, {"sometimes": "007"}])


def test_a_json_number_keeps_digits_that_a_double_would_lose(on_disk):
    landing = Landing(on_disk("append", schema=None))
    landing.load(b'{"wei": 1.000000000000000001, "serial": 9007199254740993}\n')
    assert hudi_rs.read(landing.table.location) == [{"wei": Decimal("1.000000000000000001"), "serial": 2**53 + 1}]


SPELLINGS = {
    "user-agent": "user_agent",
    "user agent": "user_agent_2",
    "a.b": "a_b",
    "@type": "_type",
    "2fa": "_2fa",
    "größe": "gr_xF6_xDFe",
    "名": "_x540D",
    'quote"\\': "quote__",
    "_hoodie_note": "__hoodie_note",
    "Case": "Case",
    "case": "case_2",
}


@pytest.mark.parametrize(
    ("release", "version", "kind"),
    [
        ("1.2.0", 9, "mor"),
        pytest.param("1.2.0", 9, "bucket", marks=pytest.mark.full),
        pytest.param("1.0.2", 8, "mor", marks=pytest.mark.full),
        pytest.param("0.15.0", 6, "bucket", marks=pytest.mark.full),
    ],
)
def test_names_that_avro_forbids_get_one_spelling_that_hudi_reads_and_rewrites(
    on_disk, spark_for, release, version, kind
):
    def row(key, names):
        """Each value tells which field it was sent in."""
        fields = {name: f"{key} {sent}" for name, sent in zip(names, SPELLINGS, strict=True)}
        return {"id": key, "ts": 1, "within": fields} | fields

    spark, table = spark_for(release), on_disk(kind, schema=None, tableVersion=version, index=ONE_BUCKET)
    landing = Landing(table)
    landing.load([row("first", SPELLINGS)])
    landing.load([row("second", SPELLINGS)])
    expected = [row(key, SPELLINGS.values()) for key in ("first", "second", "spark", "last")]
    spark.upsert(table.location, [expected[2]])
    if kind == "mor":
        spark.compact(table.location)

    # Hudi's commit has no aliases, and yet each name must still find its own column, in any order.
    landing.load([dict(reversed(row("last", SPELLINGS).items())), {"id": "alone", "ts": 1, "user agent": "x"}])
    assert_rows(spark.read(table.location), [*expected, {"id": "alone", "ts": 1, "user_agent_2": "x"}])


@pytest.mark.parametrize("file_format", ["Json", "Csv", "Parquet"])
def test_a_spelling_never_takes_the_name_of_another_field(on_disk, file_format):
    def encode(row):
        if file_format == "Csv":
            return f"{','.join(row)}\n{','.join(row.values())}\n".encode()
        return as_parquet({name: [value] for name, value in row.items()}) if file_format == "Parquet" else [row]

    landing = Landing(table := on_disk("append", schema=None), file_format)
    landing.load(encode({"a.b": "dot", "a_b": "line", "c.d": "dot"}))
    landing.load(encode({"a.b": "dot alone"}), encode({"a_b": "line alone"}))
    expected = [{"a_b_2": "dot", "a_b": "line", "c_d": "dot"}, {"a_b_2": "dot alone"}, {"a_b": "line alone"}]
    table.assert_holds(expected)

    # This field comes too late, since its name is a column's already.
    landing.put(encode({"c.d": "dot", "c_d": "line"}))
    message = landing.stall("SchemaIncompatible" if file_format == "Parquet" else "BadRecord")
    assert "c.d" in message and "c_d" in message and "transform" in message, message
    assert columns_of(table) == {"a_b", "a_b_2", "c_d"}


# A field's path, its column's type, a record that does not fit that, and the type that the record has there.
CONFLICTS = [
    ("count", "long", {"count": "many"}, "string"),
    ("count", "long", {"count": True}, "boolean"),
    ("count", "long", {"count": {"x": 1}}, "object"),
    ("count", "long", {"count": [1]}, "array"),
    ("ratio", "double", {"ratio": 2**53 + 1}, "long"),
    ("paid", "boolean", {"paid": 2.5}, "double"),
    ("day", "date", {"day": "soon"}, "string"),
    ("day", "date", {"day": "2026-03-04T12:00:00Z"}, "timestamp"),
    ("user", "record", {"user": "Ada"}, "string"),
    ("user.age", "long", {"user": {"age": "old"}}, "string"),
    ("sizes", "array", {"sizes": 1}, "long"),
    ("ts", "long", {"ts": 1.5}, "double"),
]


def test_any_other_conflict_is_a_bad_record_that_names_both_types(on_disk):
    landing = Landing(on_disk("mor", schema=None))
    good = {"count": 1, "ratio": 0.5, "paid": True, "day": "2026-03-04", "user": {"age": 3}, "sizes": [1]}
    landing.load(events(0, 1, **good))
    columns = columns_of(landing.table)
    bad = [{"id": "bad", "ts": 1, "only_in_bad_records": 1} | record for _, _, record, _ in CONFLICTS]
    landing.put([*bad, *events(1, 2, **good)])
    message = landing.stall("BadRecord")
    assert all(word in message for word in ("part-001 row 1", "count", "long", "string")), message

    landing.keep_dead_letters()
    landing.load()
    for letter, (path, column_type, _, value_type) in zip(landing.writer.dead_letters(), CONFLICTS, strict=True):
        assert letter["field"] == path and column_type in letter["reason"] and value_type in letter["reason"], letter
    assert_rows(landing.table.tributary.scan(landing.table.location), events(0, 2, **good))
    assert columns_of(landing.table) == columns


def scores(start, stop):
    return [{"id": f"k{number}", "game": {"scores": {f"u{number}": number}}} for number in range(start, stop)]


def test_an_object_keyed_by_ids_stalls_a_new_table_until_it_is_declared_as_a_map(on_disk):
    landing = Landing(table := on_disk("append", schema=None))
    landing.put(scores(0, 300))
    message = landing.stall("SchemaIncompatible")
    assert all(words in message for words in ("`game.scores`", "250", "as a map", "schema.avro")), message

    game = avro_record("game", scores={"type": "map", "values": "long"})
    table.schema = avro_record("row", game=["null", game])
    table.spec["schema"] = {"avro": json.dumps(table.schema), "evolution": "FromData"}
    landing.load()
    assert_rows(table.tributary.scan(table.location), scores(0, 300))


def test_an_object_keyed_by_ids_stalls_a_table_that_has_it_until_it_is_dropped(on_disk):
    landing = Landing(table := on_disk("append", schema=None))
    landing.load(scores(0, 2))
    # The records are sound, so they do not become dead letters.
    landing.keep_dead_letters()
    landing.put(scores(2, 300))
    message = landing.stall("SchemaIncompatible")
    assert all(words in message for words in ("`game.scores`", "250", "transform.drop", "transform.set")), message

    copy = {"field": "scores_json", "path": "value.game.scores"}
    landing.writer.spec["transform"] = {"drop": ["game.scores"], "set": [copy]}
    landing.load()
    rows = table.tributary.scan(table.location)
    copied = {row["id"]: json.loads(row["scores_json"]) for row in rows if row["scores_json"]}
    assert len(rows) == 300 and copied == {row["id"]: row["game"]["scores"] for row in scores(2, 300)}
    assert {name for row in rows for name in (row["game"] or {}).get("scores") or {}} == {"u0", "u1"}


def test_records_that_are_themselves_keyed_by_ids_stall(on_disk):
    landing = Landing(on_disk("append", schema=None))
    landing.load([{"id": "a"}])
    landing.put([{f"u{row}x{number}": number for number in range(500)} for row in range(5)])
    assert "more than 2000 different fields" in landing.stall("SchemaIncompatible")
    assert columns_of(landing.table) == {"id"}


def test_a_declared_table_takes_no_new_column_until_it_asks_to(on_disk):
    landing = Landing(table := on_disk("append", schema=avro_record("row", id="string", ts="long")))
    landing.load(events(0, 1, extra="x"))
    declared, table.schema = table.schema, None
    # The table remembers where its schema came from, whatever its spec says later.
    landing.load(events(1, 2, extra="x"))
    assert columns_of(table) == {"id", "ts"}
    assert table.command("checkpoints", "--counts")[0]["unknownFields"] == {"extra": 2}

    table.spec["schema"] = {"avro": json.dumps(declared), "evolution": "FromData"}
    landing.load(events(2, 3, extra="x"))
    table.assert_holds(events(0, 2) + events(2, 3, extra="x"))

    # A declared column keeps its type even then.
    landing.put([{"id": "k", "ts": 0.5}])
    assert "field ts" in landing.stall("BadRecord")


def test_an_adopted_table_takes_no_new_column_until_it_asks_to(on_disk, spark):
    landing = Landing(table := on_disk("append", schema=None, adopt=ADOPT))
    options = {"table.name": table.name, "datasource.write.operation": "bulk_insert", "metadata.enable": "false"}
    spark.write(table.location, events(0, 1), "id string, ts long", {f"hoodie.{k}": v for k, v in options.items()})
    landing.load(events(1, 2, extra="x"))
    assert columns_of(table) == {"id", "ts"}
    table.spec["schema"] = {"evolution": "FromData"}
    landing.load(events(2, 3, extra="x"))
    table.assert_holds(events(0, 2) + events(2, 3, extra="x"))


def test_a_table_stops_following_its_data_when_its_schema_is_fixed(on_disk):
    landing = Landing(table := on_disk("append", schema=None))
    landing.load(events(0, 1))
    table.spec["schema"] = {"evolution": "None"}
    landing.put(events(1, 2, extra="x"))
    message = landing.stall("SchemaIncompatible")
    assert "`extra`" in message and "schema.evolution" in message
    assert columns_of(table) == {"id", "ts"}
