"""The change events of Debezium for MongoDB and SQL Server, AWS DMS, Canal and Maxwell."""

import base64
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import PATIENCE

# All the changes are made within this second, so that their times cannot tell their order.
SECOND = 1_772_645_785
MILLIS = SECOND * 1000
BY_SEQUENCE = {"orderingFields": ["_event_seq"]}


def operation(before, after, words):
    """`words` has a producer's names for an insert, an update and a delete."""
    return words[0 if before is None else 2 if after is None else 1]


def changed(before, after):
    return {name: value for name, value in before.items() if after[name] != value}


class Producer:
    """Makes one program's messages, as pairs of a key and a value. A change is a row before and after it."""

    envelope = "Debezium"
    key = "id"
    # Whether the writer reads an event's place in the database's log, and so recognizes one that is sent again.
    has_positions = False

    def statement(self, position, changes):
        return [message for before, after in changes for message in self.change(position, before, after)]


class SqlServer(Producer):
    has_positions = True

    def event(self, op, position, before, after):
        source = {
            "connector": "sqlserver",
            "name": "erp",
            "ts_ms": MILLIS,
            "snapshot": str(op == "r").lower(),
            "sequence": None,
            "change_lsn": None if op == "r" else f"0000002a:{position * 8:08x}:0002",
            "commit_lsn": f"0000002a:{position * 8:08x}:0005",
            "event_serial_no": None if op == "r" else 1,
        }
        value = {"before": before, "after": after, "source": source, "op": op, "ts_ms": MILLIS + 500}
        return {"id": (after or before)["id"]}, value

    def snapshot(self, rows):
        return [self.event("r", 0, None, row) for row in rows]

    def change(self, position, before, after):
        if before and after and before["id"] != after["id"]:
            return self.change(position, before, None) + self.change(position, None, after)
        key, value = self.event(operation(before, after, "cud"), position, before, after)
        return [(key, value)] if after else [(key, value), (key, None)]

    def noise(self):
        altered = {"source": {"connector": "sqlserver"}, "databaseName": "erp", "ddl": None, "tableChanges": []}
        begun = {"status": "BEGIN", "id": "0000002a:00000008:0005", "event_count": None, "data_collections": None}
        return [(None, altered), (None, begun)]


class MongoDb(SqlServer):
    """A document is a string of extended JSON, and a delete has the document's id only in its key."""

    key = "_id"
    has_positions = False

    def event(self, op, position, before, after):
        number = (after or before)["id"]
        document = after and json.dumps({"_id": {"$numberLong": str(number)}, "name": after["name"], "n": after["n"]})
        source = {"connector": "mongodb", "name": "shop", "ts_ms": MILLIS, "snapshot": str(op == "r").lower()}
        value = {"before": None, "after": document, "source": source | {"ord": position}, "op": op, "ts_ms": MILLIS}
        return {"id": str(number)}, value

    def noise(self):
        return [({"serverName": "shop"}, {"ts_ms": MILLIS})]


class Dms(Producer):
    envelope = "Dms"

    def message(self, kind, name, **fields):
        metadata = {
            "timestamp": "2026-03-04T17:36:25.000100Z",
            "record-type": kind,
            "operation": name,
            "partition-key-type": "schema-table",
            "schema-name": "shop",
            "table-name": "items",
        }
        return None, fields | {"metadata": metadata}

    def snapshot(self, rows):
        return [self.message("data", "load", data=row) for row in rows]

    def change(self, position, before, after):
        # From PostgreSQL, a delete has nulls beside its key, and the image before an update has only a changed key.
        fields = {"data": after or dict.fromkeys(before) | {"id": before["id"]}}
        if before and after:
            fields["before-image"] = {"id": before["id"]} if before["id"] != after["id"] else {}
        return [self.message("data", operation(before, after, ["insert", "update", "delete"]), **fields)]

    def noise(self):
        definition = {"table-def": {"columns": {"id": {"type": "INT32", "nullable": False}}, "primary-key": ["id"]}}
        return [self.message("control", "drop-table"), self.message("control", "create-table", control=definition)]


class Canal(Producer):
    """One message has all the rows of a statement, and each value is a string."""

    envelope = "Canal"

    def message(self, kind, rows, old=None, types=None):
        def spelled(images):
            return images and [{name: None if it is None else str(it) for name, it in row.items()} for row in images]

        return None, {
            "data": spelled(rows),
            "database": "shop",
            "es": MILLIS,
            "id": 1,
            "isDdl": rows is None,
            "mysqlType": rows and (types or {"id": "bigint(20)", "name": "varchar(32)", "n": "int(11)"}),
            "old": spelled(old),
            "pkNames": rows and ["id"],
            "sql": "" if rows else "alter table items comment 'things'",
            "table": "items",
            "ts": MILLIS + 500,
            "type": kind,
        }

    def snapshot(self, rows):
        return [self.message("INSERT", rows)]

    def statement(self, position, changes):
        kind = operation(*changes[0], ["INSERT", "UPDATE", "DELETE"])
        old = [changed(*change) for change in changes] if kind == "UPDATE" else None
        return [self.message(kind, [after or before for before, after in changes], old)]

    def noise(self):
        return [self.message(kind, None) for kind in ("CREATE", "ALTER", "CINDEX", "QUERY")]


class Maxwell(Producer):
    envelope = "Maxwell"
    has_positions = True

    def message(self, kind, **fields):
        return None, {"database": "shop", "table": "items", "type": kind, "ts": SECOND} | fields

    def snapshot(self, rows):
        inserts = [self.message("bootstrap-insert", data=row) for row in rows]
        return [self.message("bootstrap-start", data={}), *inserts, self.message("bootstrap-complete", data={})]

    def change(self, position, before, after):
        fields = {"xid": position, "position": f"binlog.000006:{position * 300}", "server_id": 1}
        if before and after:
            fields["old"] = changed(before, after)
        return [self.message(operation(before, after, ["insert", "update", "delete"]), data=after or before, **fields)]

    def noise(self):
        # Unlike a row's event, a statement's has its time in milliseconds.
        definition = {"table": "items", "columns": [{"type": "int", "name": "id"}], "primary-key": ["id"]}
        altered = {"old": definition, "def": definition, "ts": MILLIS, "sql": "alter table items comment 'things'"}
        return [self.message("database-create", ts=MILLIS), self.message("table-alter", **altered)]


def ingest(writer, messages):
    producer = writer.kafka.producer()
    for key, value in messages:
        producer.produce(writer.topic, value and json.dumps(value).encode(), key and json.dumps(key).encode())
    assert producer.flush(PATIENCE) == 0
    writer.table.catch_up(writer)


def writer_of(table, producer, **spec):
    return table.writer(format={"type": "Json", "envelope": producer.envelope} | spec.pop("format", {}), **spec)


def stored(table):
    """The table's rows, without the columns that come from the events' metadata."""
    rows = hudi_rs.read(table.location)
    return [{name: value for name, value in row.items() if not name.startswith("_event_")} for row in rows]


def item(key, n, name="thing"):
    return {"id": key, "name": name, "n": n}


SNAPSHOT = [item(1, 0), item(2, 0), item(3, 0), item(4, 0)]
STATEMENTS = [
    [(None, item(5, 1)), (None, item(6, 1, "007"))],
    [(item(1, 0), item(1, 2)), (item(2, 0), item(2, 2))],
    [(item(1, 2), item(1, 1, None))],
    [(item(2, 2), None), (item(5, 1), None)],
    [(None, item(5, 3))],
    # The second row takes the key that the first has just left.
    [(item(4, 0), item(7, 0)), (item(3, 0), item(4, 4))],
]
AT_THE_END = [item(1, 1, None), item(4, 4), item(5, 3), item(6, 1, "007"), item(7, 0)]
PRODUCERS = [SqlServer, MongoDb, Dms, Canal, Maxwell]


def history(producer):
    """The messages of each statement."""
    return [producer.statement(position, changes) for position, changes in enumerate(STATEMENTS, 1)]


def items_table(on_disk, producer, kind, is_declared=True, **spec):
    schema = avro_record("item", **{producer.key: "long"}, name="string?", n="int?") if is_declared else None
    return on_disk(kind, schema=schema, recordKey=[producer.key], **BY_SEQUENCE | spec)


def items_in(table, producer):
    return [{"id": row.pop(producer.key)} | row for row in stored(table)]


@pytest.mark.parametrize("program", PRODUCERS)
@pytest.mark.parametrize(
    ("kind", "is_declared", "ordering"),
    [
        pytest.param("mor", False, "_event_seq", id="inferred"),
        pytest.param("simple", True, "_event_origin_ts_ms", id="declared"),
    ],
)
def test_the_table_equals_its_source(on_disk, spark, program, kind, is_declared, ordering):
    producer = program()
    table = items_table(on_disk, producer, kind, is_declared, orderingFields=[ordering])
    writer = writer_of(table, producer)
    first, second, *later = history(producer)
    ingest(writer, producer.noise() + producer.snapshot(SNAPSHOT) + first + second)
    ingest(writer, [message for messages in later for message in producer.noise() + messages])

    if kind == "mor":
        assert_rows(spark.query(table.location, f"select {producer.key} id, name, n from t"), AT_THE_END)
    else:
        assert_rows(items_in(table, producer), AT_THE_END)


@pytest.mark.full
@pytest.mark.parametrize("program", PRODUCERS)
def test_events_that_come_again_leave_the_table_right(on_disk, program):
    producer = program()
    table = items_table(on_disk, producer, "bucket")
    writer = writer_of(table, producer)
    messages = history(producer)
    ingest(writer, producer.snapshot(SNAPSHOT) + [message for statement in messages for message in statement])

    writer.spec["reset"] = {"sequence": 1, "to": writer.position(2)}
    table.catch_up(writer)
    assert_rows(items_in(table, producer), AT_THE_END)

    # The producer restarts, and sends again all that followed its last checkpoint.
    ingest(writer, messages[1])
    if producer.has_positions:
        assert_rows(items_in(table, producer), AT_THE_END)
    rest = [message for statement in messages[2:] for message in statement]
    ingest(writer, rest + producer.statement(9, [(item(7, 0), item(7, 9))]))
    assert_rows(items_in(table, producer), [*AT_THE_END[:-1], item(7, 9)])


@pytest.mark.parametrize(
    ("producer", "truncation"),
    [(Canal(), Canal().message("TRUNCATE", None)), (Dms(), Dms().message("control", "truncate-table"))],
    ids=["Canal", "Dms"],
)
def test_a_truncation_stalls_the_writer(on_disk, producer, truncation):
    table = items_table(on_disk, producer, "simple")
    writer = writer_of(table, producer)
    writer.send([value for _, value in [*producer.snapshot(SNAPSHOT), truncation]])
    assert "truncation" in table.stall("BadRecord", writer)
    assert_rows(stored(table), SNAPSHOT)


def test_a_bad_row_of_canals_is_a_dead_letter_that_can_be_sent_again(on_disk, tmp_path):
    table = items_table(on_disk, Canal(), "simple")
    writer = writer_of(table, Canal(), badRecords={"policy": "DeadLetter", "location": f"file://{tmp_path}/bad"})
    ingest(writer, Canal().snapshot([item(1, 1), item(2, "many"), item(3, 3)]))
    assert_rows(stored(table), [item(1, 1), item(3, 3)])

    [letter] = writer.dead_letters()
    writer.ingest([base64.b64decode(letter["value"]).replace(b"many", b"2")])
    assert_rows(stored(table), [item(1, 1), item(2, 2), item(3, 3)])


def test_canals_columns_get_the_types_that_mysql_has(on_disk):
    table = on_disk("simple", schema=None, **BY_SEQUENCE)
    columns = {
        "id": ("int(11)", "1", 1),
        "large": ("bigint(20) unsigned", str(2**64 - 1), Decimal(2**64 - 1)),
        "price": ("DECIMAL(10,2)", "-12.50", Decimal("-12.50")),
        "weight": ("float", "5.0", 5.0),
        "sold": ("tinyint(1)", "1", 1),
        "code": ("varchar(10)", "2026-03-04", "2026-03-04"),
        "day": ("date", "2026-03-04", date(2026, 3, 4)),
        "at": ("datetime(3)", "2026-03-05 01:36:25.5", datetime(2026, 3, 4, 17, 36, 25, 500000, UTC)),
        "took": ("time", "30:00:00", "30:00:00"),
        "size": ("enum('s','m')", "2", "2"),
        "unset": ("int(11)", None, None),
    }
    types, sent, expected = ({name: column[part] for name, column in columns.items()} for part in range(3))
    writer = writer_of(table, Canal(), format={"timestamps": {"timeZone": "Asia/Shanghai"}})
    ingest(writer, [Canal().message("INSERT", [sent], types=types)])
    assert_rows(stored(table), [expected])


def test_canal_spells_a_blob_with_a_character_for_each_byte(on_disk):
    table = on_disk("simple", schema=avro_record("item", id="long", photo="bytes"), **BY_SEQUENCE)
    # The first would pass for base64.
    rows = [{"id": 1, "photo": b"abcd"}, {"id": 2, "photo": bytes(range(256))}]
    spelled = [row | {"photo": row["photo"].decode("latin-1")} for row in rows]
    ingest(writer_of(table, Canal()), [Canal().message("INSERT", spelled, types={"id": "int", "photo": "blob"})])
    assert_rows(stored(table), rows)


@pytest.mark.parametrize(
    "transform",
    [{"sql": "select id as code, n from records"}, {"set": [{"field": "code", "path": "value.id"}]}],
    ids=["sql", "set"],
)
def test_a_key_change_is_seen_when_the_transform_renames_the_key(on_disk, transform):
    table = on_disk("simple", schema=avro_record("item", code="long", n="int"), recordKey=["code"], **BY_SEQUENCE)
    messages = Maxwell().statement(1, [(None, item(1, 1)), (item(1, 1), item(2, 2))])
    ingest(writer_of(table, Maxwell(), transform=transform), messages)
    assert stored(table) == [{"code": 2, "n": 2}]


def test_mongodbs_extended_json_becomes_plain_values(on_disk):
    table = on_disk("simple", schema=None, recordKey=["_id"], **BY_SEQUENCE)
    writer = writer_of(table, MongoDb())
    kept, deleted = ({"$oid": f"67f4675b8126ee23e2e79ec{number}"} for number in (1, 2))
    document = {
        "views": {"$numberLong": str(2**62 + 1)},
        "price": {"$numberDecimal": "12.50"},
        "created": {"$date": MILLIS + 123},
        "photo": {"$binary": "AAE=", "$type": "00"},
        "owner": {"ref": kept, "born": {"$date": -1}},
        "scores": [{"$numberLong": "1"}, 2],
    }
    [(_, insert)] = MongoDb().change(1, None, item(0, 0))
    [(_, delete), _] = MongoDb().change(2, item(0, 0), None)
    inserts = [
        ({"id": json.dumps(it)}, insert | {"after": json.dumps({"_id": it} | document)}) for it in (kept, deleted)
    ]
    key_schema = {"type": "struct", "fields": [{"type": "string", "optional": False, "field": "id"}]}
    ingest(writer, [*inserts, ({"schema": key_schema, "payload": {"id": json.dumps(deleted)}}, delete)])

    expected = {
        "_id": kept["$oid"],
        "views": 2**62 + 1,
        "price": 12.5,
        "created": datetime(2026, 3, 4, 17, 36, 25, 123000, UTC),
        "photo": "AAE=",
        "owner": {"ref": kept["$oid"], "born": datetime(1969, 12, 31, 23, 59, 59, 999000, UTC)},
        "scores": [1, 2],
    }
    assert stored(table) == [expected]

    patch = {"op": "u", "after": None, "updateDescription": {"updatedFields": '{"views": 1}', "removedFields": None}}
    writer.send([insert | patch])
    assert "capture.mode" in table.stall("BadRecord", writer)


def test_mongodbs_events_over_avro(on_disk, registry, kafka):
    table = on_disk("simple", schema=None, recordKey=["_id"], **BY_SEQUENCE)
    writer = table.writer(format=registry.format("Avro", envelope="Debezium"))
    document = ["null", {"type": "string", "connect.name": "io.debezium.data.Json"}]
    source = avro_record("Source", connector="string", name="string", ts_ms="long", snapshot="string?", ord="int")
    source["namespace"] = "io.debezium.connector.mongo"
    update = ["null", avro_record("updatedescription", updatedFields=document)]
    envelope = avro_record(
        "Envelope",
        before=document,
        after=document,
        updateDescription=update,
        source=source,
        op="string?",
        ts_ms="long?",
    )
    encode_key = registry.avro(writer.topic, avro_record("Key", id="string"), "key")
    encode_value = registry.avro(writer.topic, envelope)

    producer = kafka.producer()
    for key, value in MongoDb().snapshot(SNAPSHOT) + [it for messages in history(MongoDb()) for it in messages]:
        producer.produce(writer.topic, value and encode_value(value), encode_key(key))
    assert producer.flush(PATIENCE) == 0
    table.catch_up(writer)
    assert_rows(items_in(table, MongoDb()), AT_THE_END)


def write_dms_file(path, rows):
    """By default, a CSV file has no header, and a full load has no column for the operation."""
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_text("".join(",".join(str(value) for value in row.values()) + "\n" for row in rows))


@pytest.mark.parametrize("is_declared", [True, False], ids=["declared", "inferred"])
@pytest.mark.parametrize("kind", ["Parquet", "Csv"])
def test_dms_files_apply_in_the_order_of_their_names_whenever_they_arrive(on_disk, tmp_path, kind, is_declared):
    table = items_table(on_disk, Dms(), "simple", is_declared)
    folder = tmp_path / "items"
    writer = table.file_writer("load", Location.local(folder), kind)
    writer.spec["format"]["envelope"] = "Dms"
    if kind == "Csv":
        writer.spec["format"]["csv"] = {"header": False, "columns": ["Op", "id", "name", "n"]}

    def arrives(name, rows):
        write_dms_file(folder / f"{name}.{kind.lower()}", rows)

    def changes(*listed):
        return [{"Op": op} | item(key, n) for op, key, n in listed]

    arrives("LOAD00000001", SNAPSHOT[:2])
    arrives("20260304-173700000", changes(("U", 1, 2), ("U", 1, 3), ("D", 3, 0), ("D", 5, 1), ("I", 5, 2)))
    table.catch_up(writer)
    arrives("20260304-173625123", changes(("I", 5, 1), ("I", 6, 1), ("D", 2, 0), ("U", 3, 1), ("U", 1, 1)))
    arrives("LOAD00000002", SNAPSHOT[2:])
    table.catch_up(writer)
    expected = [item(1, 3), item(4, 0), item(5, 2), item(6, 1)]
    if not is_declared:
        # The operation is one of the file's columns, so a schema from the data has it too.
        expected = [row | {"Op": op} for row, op in zip(expected, ["U", None, "I", "I"], strict=True)]
    assert_rows(stored(table), expected)
