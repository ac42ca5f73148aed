"""A TableSet under `tributary run` and `check`. tests/cluster/test_sets.py runs one under the operator."""

import json
import re
from datetime import UTC, datetime

import pytest

from harness import hudi_rs
from harness.change_log import ChangeLog, mirrored, source_columns
from harness.manifests import avro_record, hudi_table, stream_writer, table_set
from harness.storage import Location
from harness.wait import wait_until_equal


@pytest.fixture
def log(kafka):
    return ChangeLog(kafka)


@pytest.fixture
def lake(tmp_path):
    return Location.local(tmp_path / "lake")


@pytest.fixture
def new_set(kafka, log, lake):
    return lambda pattern=log.pattern, **spec: table_set("shop", lake, kafka.address, pattern, **spec)


def record_key(location):
    lines = location.read(".hoodie/hoodie.properties").decode().splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line).get("hoodie.table.recordkey.fields")


def test_each_topic_gets_a_table_with_its_own_key(tributary, spark, log, lake, new_set):
    log.fill("orders", "Customers", "private")
    log.create("lines", key=["order", "number"], partitions=3)
    log.upsert("lines", *({"order": n // 3, "number": n % 3, "qty": n} for n in range(9)))
    log.delete("lines", order=1, number=1)
    log.create("empty")
    overrides = [
        {"match": "orders", "table": {"type": "MergeOnRead", "index": {"buckets": 2}}},
        {"match": "priv.*", "exclude": True},
    ]
    shop = new_set(overrides=overrides)
    checked = tributary.with_files([shop], "check")
    assert checked.returncode == 0 and lake.files() == [], checked.stderr

    tributary.catch_up(shop)
    assert {name.split("/")[0] for name in lake.files()} == {"orders", "Customers", "lines"}
    assert (record_key(lake / "orders"), record_key(lake / "lines")) == ("id", "order,number")
    log.upsert("orders", {"id": 1, "v": "changed", "added": 1.5})
    tributary.catch_up(shop)
    for table in ["orders", "Customers", "lines"]:
        assert source_columns(spark.read(lake / table)) == log.rows(table)
    assert any(".log." in name for name in (lake / "orders").data_files())


def test_a_running_set_follows_new_topics_and_a_stalled_table_stops_no_other(tributary, kafka, log, lake, new_set):
    log.fill("orders", "broken")
    process = tributary.start(new_set())
    wait_until_equal(lambda: mirrored(lake / "broken"), log.rows("broken"))
    kafka.produce_message(log.topic("broken"), b"not JSON", key=b'{"id": 1}')
    process.wait_for_log("BadRecord")

    log.fill("later")
    log.upsert("orders", {"id": 3, "v": "new"})
    for table in ["later", "orders"]:
        wait_until_equal(lambda table=table: mirrored(lake / table), log.rows(table))
    kafka.delete_topic(log.topic("later"))
    log.delete("orders", id=1)
    wait_until_equal(lambda: mirrored(lake / "orders"), log.rows("orders"))
    assert mirrored(lake / "later") == log.rows("later")


def test_a_table_without_a_key_stores_its_changes(tributary, spark, log, lake, new_set):
    log.create("audit", key=[])
    log.upsert("audit", {"who": "a", "n": 1}, {"who": "a", "n": 1})
    log.send("audit", log.event("audit", "u", before={"who": "a", "n": 1}, after={"who": "a", "n": 2}))
    log.send("audit", log.event("audit", "d", before={"who": "a", "n": 2}))
    log.truncate("audit")
    tributary.catch_up(new_set())
    sql = "select _change_operation_type op, n, _change_before before from t order by _event_lsn"
    changes = [(row["op"], row["n"], json.loads(row["before"] or "null")) for row in spark.query(lake / "audit", sql)]
    assert changes == [
        ("c", 1, None),
        ("c", 1, None),
        ("u", 2, {"who": "a", "n": 1}),
        ("d", 2, {"who": "a", "n": 2}),
        ("t", None, None),
    ]


@pytest.mark.parametrize("shared_keys", [False, True])
def test_shards_fill_one_table_and_a_truncation_spares_the_others(tributary, kafka, lake, new_set, log, shared_keys):
    east, west = (ChangeLog(kafka, f"{log.prefix}.{region}") for region in ["east", "west"])
    east.fill("orders")
    west.create("orders")
    west.upsert("orders", {"id": 2, "v": "west"}, {"id": 3, "v": "west"})
    shop = new_set(rf"{log.prefix}\.\w+\.(?P<table>.+)", writer={"sharedKeys": shared_keys})
    tributary.catch_up(shop)
    ids = sorted(row["id"] for row in hudi_rs.read(lake / "orders"))
    assert ids == ([1, 2, 3] if shared_keys else [1, 2, 2, 3])

    east.truncate("orders")
    tributary.catch_up(shop)
    assert mirrored(lake / "orders") == west.rows("orders")


def test_names_that_would_collide_are_reported_and_the_first_keeps_its_table(tributary, log, lake, new_set):
    log.fill("line-items", "line_items", "orders")
    message = tributary.stall("NameCollision", new_set())
    assert log.topic("line-items") in message and log.topic("line_items") in message
    assert {name.split("/")[0] for name in lake.files()} == {"line-items", "orders"}

    tributary.catch_up(new_set(overrides=[{"match": "line_items", "name": "other-items"}]))
    assert mirrored(lake / "line_items") == log.rows("line_items")


def test_a_pattern_that_is_too_wide_makes_no_table(tributary, log, lake, new_set):
    log.fill("a", "b", "c")
    assert "matches 3 topics, and maxTables is 2" in tributary.stall("TooManyTables", new_set(maxTables=2))
    assert lake.files() == []


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"pattern": "shop.*"}, "table"),
        ({"table": {"location": "file:///lake/all"}}, "{table}"),
        ({"table": {"location": "file:///lake/{table}/{region}"}}, "no such group"),
        ({"table": {"recordkey": ["id"]}}, "recordkey"),
        ({"overrides": [{"match": "(", "exclude": True}]}, "overrides[0].match"),
        ({"overrides": [{"match": "a", "writer": {"commit": {"intervall": "1s"}}}]}, "intervall"),
    ],
)
def test_check_names_what_is_wrong(tributary, new_set, spec, words):
    refused = tributary.with_files([new_set(**spec)], "check")
    assert refused.returncode == 1 and words in refused.stderr, refused.stderr


def test_a_table_leaves_the_set_and_comes_back_without_reading_twice(tributary, kafka, log, lake, new_set):
    log.create("clicks")
    topic, shop = log.topic("clicks"), new_set(writer={"format": {"type": "Json"}})
    own = [
        hudi_table("shop-clicks", lake / "clicks", None),
        stream_writer("shop-clicks", "shop-clicks", kafka.address, [topic], writerId=topic),
    ]
    for number, manifests in enumerate([[shop], own, [shop]]):
        kafka.produce(topic, [{"n": number}])
        tributary.catch_up(*manifests)
    assert mirrored(lake / "clicks") == [{"n": 0}, {"n": 1}, {"n": 2}]


def test_shared_connections_read_transactions_and_mirror_offsets(tributary, kafka, log, lake, new_set):
    log.create("clicks")
    topic = log.topic("clicks")
    shop = new_set(writer={"format": {"type": "Json"}})
    shop["spec"]["writer"]["source"]["kafka"]["groupId"] = log.prefix + "-{table}"
    kafka.begin_transaction(topic, [{"n": 1}]).commit_transaction()
    kafka.begin_transaction(topic, [{"n": 2}]).abort_transaction()
    open_one = kafka.begin_transaction(topic, [{"n": 3}])
    process = tributary.start(shop)
    wait_until_equal(lambda: mirrored(lake / "clicks"), [{"n": 1}])
    open_one.commit_transaction()
    wait_until_equal(lambda: mirrored(lake / "clicks"), [{"n": 1}, {"n": 3}])
    wait_until_equal(lambda: kafka.group_offsets(f"{log.prefix}-clicks", topic), {0: 6})

    kafka.delete_topic(topic)
    kafka.create_topic(topic)
    kafka.produce(topic, [{"n": n} for n in range(10, 20)])
    process.wait_for_log("SourceChanged")
    assert mirrored(lake / "clicks") == [{"n": 1}, {"n": 3}]


def test_dead_letters_go_to_a_folder_for_each_table(tributary, kafka, log, lake, new_set, tmp_path):
    log.fill("orders")
    kafka.produce_message(log.topic("orders"), b"not JSON", key=b'{"id": 1}')
    bad = Location.local(tmp_path / "bad")
    tributary.catch_up(new_set(writer={"badRecords": {"policy": "DeadLetter", "location": (bad / "{table}").url}}))
    assert {name.split("/")[0] for name in bad.files()} == {"orders"}
    assert mirrored(lake / "orders") == log.rows("orders")


def test_a_new_primary_key_stalls_its_table_until_a_new_one_is_filled(tributary, log, lake, new_set):
    log.fill("orders")
    tributary.catch_up(new_set())
    before, altered_at = log.rows("orders"), datetime.now(UTC).isoformat()
    log.keys["orders"] = ["id", "v"]
    log.upsert("orders", {"id": 1, "v": "another row"}, *before)
    assert "key is now (id, v)" in tributary.stall("SchemaIncompatible", new_set())
    assert mirrored(lake / "orders") == before

    again = {
        "match": "orders",
        "name": "shop-orders-2",
        "table": {"location": (lake / "{table}_2").url},
        "writer": {"startFrom": {"type": "Timestamp", "timestamp": altered_at}},
    }
    tributary.catch_up(new_set(overrides=[again]))
    assert mirrored(lake / "orders_2") == [{"id": 1, "v": "another row"}, *before]


def test_check_names_an_override_that_matches_nothing_and_a_topic_that_gets_no_table(tributary, log, new_set):
    log.fill("customers", "______")
    log.create("empty")
    shop = new_set(overrides=[{"match": "custmers", "exclude": True}, {"match": "empty", "dedicated": True}])
    checked = tributary.with_files([shop], "check", "--sample", "5")
    assert checked.returncode == 0 and re.search(r"HudiTable shop-[0-9a-f]{10} ", checked.stdout)
    assert "overrides[0]" in checked.stderr and "overrides[1]" not in checked.stderr
    assert f"{log.topic('empty')} gets no table" in checked.stderr


def test_avro_events_give_their_keys_and_their_old_rows(tributary, kafka, registry, spark, log, lake, new_set):
    source = avro_record("Source", connector="string", ts_ms="long", lsn="long")
    row = avro_record("Value", id="int", v="string?")
    envelope = avro_record("Envelope", before=["null", row], after=["null", "Value"], source=source, op="string")
    old, new = {"id": 1, "v": "old"}, {"id": 1, "v": "new"}
    for table in ["keyed", "keyless"]:
        log.create(table)
        encode = registry.avro(log.topic(table), envelope)
        key = registry.avro(f"{log.topic(table)}.key", avro_record("Key", id="int"))({"id": 1})
        for lsn, change in enumerate([{"op": "c", "after": old}, {"op": "u", "before": old, "after": new}]):
            event = change | {"source": {"connector": "postgresql", "ts_ms": 1, "lsn": lsn}}
            kafka.produce_message(log.topic(table), encode(event), key if table == "keyed" else None)
    tributary.catch_up(new_set(writer={"format": registry.format("Avro", envelope="Debezium")}))
    assert source_columns(spark.read(lake / "keyed")) == [new]
    [update] = spark.query(lake / "keyless", "select v, _change_before from t where _change_operation_type = 'u'")
    assert (update["v"], json.loads(update["_change_before"])) == ("new", old)
