"""What transform.sql reads, stores, refuses and hides. tests/differential compares its functions with DuckDB's."""

import hashlib
import json
from base64 import b64decode
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pyarrow import compute, parquet

from e2e.faults import COMPLETED_INSTANT, DATA_FILE, after_a_data_file
from e2e.table import events
from e2e.test_change_events import DEBEZIUM, event, set_aside
from e2e.test_examples import EXAMPLES, Example
from e2e.test_files import ENCODERS, as_lines
from harness import clickstream, hudi_rs
from harness.manifests import avro_record, hudi_table, stream_writer
from harness.memory import Peaks, memory_limit
from harness.rows import assert_rows
from harness.storage import Location

LIMIT_MIB = 512


def sql(query):
    return {"sql": query}


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture
def raw(tmp_path):
    return Location.local(tmp_path / "raw")


def test_the_clickstream_example(tributary, kafka, spark, tmp_path):
    assert len((EXAMPLES / "clickstream.yaml").read_text().splitlines()) < 30
    example = Example("clickstream", kafka, tmp_path)
    assert "schema" not in example.table["spec"]
    # The first events have no visitor and only whole prices, so the table must add a column and widen another.
    clicks, first, later = clickstream.clicks(0, 200), [], []
    for click in clicks:
        is_plain = "visitor" not in click and all(isinstance(item["price"], int) for item in click["items"])
        (first if is_plain else later).append(click)
    for sent in (first, later):
        kafka.produce(example.topic, sent)
        tributary.catch_up(*example.resources)

    assert_rows(spark.read(example.location), clickstream.rows_of(clicks))
    folders = {name.split("/")[0] for name in example.location.data_files()}
    assert folders == {"event_day=2026-03-04", "event_day=2026-03-05", "event_day=2026-03-06"}


def test_it_reads_the_key_the_headers_and_the_position(on_disk, kafka):
    table = on_disk("append", schema=None)
    query = """
        SELECT id, _key AS whole_key, _key.tenant, _headers.trace, _headers."X-Origin" AS origin, _value AS message,
               _kafka.topic, _kafka.partition AS part, _kafka.offset + 1 AS next, _kafka.timestamp AS sent_at
        FROM records WHERE _headers.trace IS DISTINCT FROM 'skip'"""
    writer, producer = table.writer(partitions=2, transform=sql(query)), kafka.producer()
    time = datetime.now(UTC).replace(microsecond=123_000)
    for number, partition, key, headers in [
        (1, 0, '{"tenant":"acme"}', {"trace": "t1", "X-Origin": "web"}),
        (2, 1, None, {"trace": "skip"}),
        (3, 1, None, {}),
    ]:
        value, millis = f'{{"id":{number}}}', round(time.timestamp() * 1000)
        producer.produce(writer.topic, value, key, partition, headers=headers, timestamp=millis)
    assert producer.flush(60) == 0
    table.catch_up(writer)

    common = {"topic": writer.topic, "sent_at": time}
    keyed = {"whole_key": '{"tenant":"acme"}', "tenant": "acme", "trace": "t1", "origin": "web"}
    expected = [
        {"id": 1, "message": '{"id":1}', "part": 0, "next": 1} | keyed | common,
        {"id": 3, "message": '{"id":3}', "part": 1, "next": 2} | common,
    ]
    assert_rows(hudi_rs.read(table.location), expected)


def test_it_reads_each_file_format_and_the_files_path(on_disk, tmp_path):
    table, writers, expected = on_disk("append", schema=None), [], []
    rows = [{"id": "a", "price": 2.5, "count": 4}, {"id": "b", "price": 9.5, "count": 10}]
    files = {kind: encode(rows) for kind, encode in ENCODERS.items()} | {"Csv": b"id,price,count\na,2.5,4\nb,9.5,10\n"}
    query = "SELECT id, price * count AS total, shop, _file AS path FROM records WHERE count > 9"
    for kind, contents in files.items():
        (folder := Location.local(tmp_path / kind)).write(f"shop=lima/{kind}-sales", contents)
        writers.append(table.file_writer(kind.lower(), folder, kind))
        writers[-1].spec["transform"] = sql(query)
        expected.append({"id": "b", "total": 95.0, "shop": "lima", "path": f"shop=lima/{kind}-sales"})
    table.catch_up(*writers)
    table.assert_holds(expected)


def test_it_reads_each_version_of_a_producers_schema(on_disk, registry):
    table = on_disk("append", schema=None)
    query = "SELECT id, sha256(user.email) AS hash, coalesce(plan, 'free') AS plan FROM records"
    writer = table.writer(format=registry.format("Avro"), transform=sql(query))
    fields = {"id": "long", "user": avro_record("user", email="string")}
    first = registry.avro(writer.topic, avro_record("row", **fields))
    second = registry.avro(writer.topic, avro_record("row", **fields, plan="string?"))
    writer.send([first({"id": 1, "user": {"email": "a"}}), second({"id": 2, "user": {"email": "b"}, "plan": "gold"})])
    table.catch_up(writer)
    table.assert_holds([{"id": 1, "hash": sha256("a"), "plan": "free"}, {"id": 2, "hash": sha256("b"), "plan": "gold"}])
    assert list(hudi_rs.read(table.location)[0]) == ["id", "hash", "plan"]


def test_it_reads_a_change_event_and_keeps_its_deletes(on_disk, spark):
    table = on_disk("mor", schema=None, orderingFields=["_event_lsn"])
    query = "SELECT id, upper(body) AS body, _event.op, _event.source.txId AS tx FROM records WHERE body <> 'test'"
    writer = table.writer(format=DEBEZIUM, transform=sql(query))
    writer.ingest([event("c", key, id=key, body=body) for key, body in enumerate(["a", "b", "c", "test"], 1)])
    # The delete has no body, so the condition would lose it if it applied.
    writer.ingest([event("u", 5, id=1, body="new"), event("d", 6, id=2), None])
    expected = [{"id": 1, "body": "NEW", "op": "u", "tx": "7"}, {"id": 3, "body": "C", "op": "c", "tx": "7"}]
    assert_rows(spark.query(table.location, "select id, body, op, tx from t"), expected)


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_it_marks_a_delete_of_each_row_that_it_makes(on_disk, spark, kind):
    table = on_disk(kind, schema=None)
    query = """
        SELECT cart || '/' || sku AS id, ts, state = 'gone' AS _hoodie_is_deleted
        FROM records, unnest(skus) AS t(sku)"""
    writer = table.writer(transform=sql(query))
    writer.ingest([{"cart": "a", "ts": 2, "skus": ["x", "y", "z"]}, {"cart": "b", "ts": 2, "skus": ["x"]}])
    gone = {"state": "gone"}
    writer.ingest([{"cart": "a", "ts": 3, "skus": ["x", "z"]} | gone, {"cart": "b", "ts": 1, "skus": ["x"]} | gone])
    assert_rows(spark.query(table.location, "select id, ts from t"), [{"id": "a/y", "ts": 2}, {"id": "b/x", "ts": 2}])


def test_a_tombstone_deletes_the_key_that_the_query_computes(on_disk, kafka):
    table = on_disk("simple", schema=None)
    query = "SELECT sha256(id) AS id, _kafka.offset AS ts, city FROM records WHERE city <> 'test'"
    writer = table.writer(tombstones="Delete", transform=sql(query))
    writer.ingest(events(0, 2, city="lima"))
    kafka.produce_message(writer.topic, None, b"k0")
    table.catch_up(writer)
    table.assert_holds([{"id": sha256("k1"), "ts": 1, "city": "lima"}])


def test_the_results_columns_are_the_tables(on_disk):
    table = on_disk("append", schema=avro_record("row", id="string", ts="long", city="string?"))
    writer = table.writer(transform=sql("SELECT id, ts * 2 AS ts FROM records"))
    writer.ingest([{"id": "a", "ts": 1, "city": "lima", "extra": 1}])
    # A column that the query names is added. One that only a wildcard brings is plain JSON, and is not.
    writer.spec["transform"] = sql("SELECT *, upper(city) AS loud FROM records")
    writer.ingest([{"id": "b", "ts": 1, "city": "oslo", "extra": 1}])
    table.assert_holds([{"id": "a", "ts": 2}, {"id": "b", "ts": 1, "city": "oslo", "loud": "OSLO"}])


def test_a_row_does_not_depend_on_the_records_beside_it(on_disk, raw):
    """A computed key must be the same when its record is read again, in another batch."""
    table, record = on_disk("append", schema=None), {"price": 20, "tags": []}
    other = {"price": 2.5, "tags": ["a"]}
    raw.write("a.json", as_lines([record | {"id": 1}, other | {"id": 2}, record | {"id": 3}]))
    query = """
        SELECT id, CAST(price AS VARCHAR) AS cast_text, 'p' || price AS joined, md5(concat(price)) AS hash,
               cardinality(tags) AS tag_count, tags IS NULL AS lacks_tags
        FROM records"""
    load = table.file_writer("load", raw)
    load.spec["transform"] = sql(query)
    table.catch_up(load)
    rows = {row.pop("id"): row for row in hudi_rs.read(table.location)}
    assert rows[1] == rows[3] and (rows[1]["joined"], rows[1]["tag_count"]) == ("p20", 0)


def test_the_short_forms_mean_what_the_query_does(tributary, raw, tmp_path):
    sent = [
        {"id": "a", "ts": 1, "tenant": "acme", "user": {"name": "Ana"}, "card": "4111"},
        {"id": "b", "ts": 1, "tenant": "test"},
        {"id": "c", "ts": 1},
        {"id": "d", "ts": 1},
        {"id": "d", "ts": 2, "tenant": "gone"},
    ]
    raw.write("payments.json", as_lines(sent))
    short = {
        "filter": [{"path": "value.tenant", "operator": "NotIn", "values": ["test"]}],
        "deleteWhen": [{"path": "value.tenant", "operator": "In", "values": ["gone"]}],
        "set": [{"field": "customer", "path": "value.user.name"}, {"field": "region", "value": "us"}],
        "drop": ["card", "user"],
    }
    query = """
        SELECT * EXCLUDE (card, user), user.name AS customer, 'us' AS region, tenant = 'gone' AS _hoodie_is_deleted
        FROM records WHERE tenant IS DISTINCT FROM 'test'"""
    expected = [{"id": "a", "ts": 1, "tenant": "acme", "customer": "Ana"}, {"id": "c", "ts": 1}]
    for name, transform in {"short": short, "query": sql(query)}.items():
        location = Location.local(tmp_path / name)
        tributary.catch_up(
            hudi_table(name, location, None, type="CopyOnWrite", recordKey=["id"], orderingFields=["ts"]),
            stream_writer(name, name, "", [], source={"files": {"location": raw.url}}, transform=transform),
        )
        stored = [row | {"_hoodie_is_deleted": None} for row in hudi_rs.read(location)]
        assert_rows(stored, [row | {"region": "us"} for row in expected], name)


def refusals(file):
    """Each query, with words that its refusal must have. `file` is one that a query must not read or write."""
    return {
        "SELECT a.id FROM records a JOIN records b ON a.id = b.id": "a join",
        "SELECT a.id FROM records a, records b": "a join",
        "SELECT id FROM records WHERE id IN (SELECT id FROM records)": "a subquery",
        "SELECT id FROM records UNION ALL SELECT id FROM records": "UNION",
        "WITH RECURSIVE r AS (SELECT id FROM records) SELECT id FROM r": "RECURSIVE",
        "SELECT count(*) AS n FROM records": "count()",
        "SELECT n FROM (SELECT SUM(ts) AS n FROM records)": "sum()",
        "SELECT stddev(ts) AS n FROM records": "stddev()",
        "SELECT id FROM records GROUP BY id": "GROUP BY",
        "SELECT DISTINCT id FROM records": "DISTINCT",
        "SELECT row_number() OVER () AS n FROM records": "window",
        "SELECT id FROM records ORDER BY id": "ORDER BY",
        "SELECT id FROM records LIMIT 1": "LIMIT",
        "SELECT now() AS t FROM records": "now()",
        "SELECT id FROM records WHERE ts > current_timestamp": "current_timestamp",
        "SELECT current_date AS d FROM records": "current_date",
        "SELECT id FROM records, unnest([random()]) AS t(r)": "random()",
        "SELECT id FROM records WHERE random() < 0.5": "random()",
        "SELECT uuid() AS id FROM records": "uuid()",
        "SELECT id FROM records TABLESAMPLE (10 PERCENT)": "TABLESAMPLE",
        f"SELECT * FROM '{file}'": "only records",
        f"SELECT * FROM read_csv('{file}')": "only records",
        f"SELECT read_text('{file}') AS text FROM records": "read_text()",
        f"COPY records TO '{file}'": "one SELECT",
        f"CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{file}'": "one SELECT",
        "SELECT * FROM information_schema.tables": "only records",
        "SELECT id INTO copy FROM records": "INTO",
        "SELECT id FROM records; SELECT id FROM records": "one SELECT",
        "DELETE FROM records": "one SELECT",
        "SELECT 1 AS id": "FROM records",
        "SELECT id FROM records WHERE": "not valid",
        "SELECT lower(id) FROM records": "add AS",
        "SELECT visitor.* FROM records": "cannot expand visitor.*",
        "SELECT item.* FROM records, unnest(items) AS t(item)": "cannot expand item.*",
        "SELECT date_format(ts, 'yyyy-MM-dd') AS day FROM records": "%",
        "SELECT lowr(id) AS id FROM records": "lowr()",
        "SELECT _kafka.ofset FROM records": "_kafka.ofset",
        "SELECT ts * 2 AS twice, twice + 1 AS more FROM records": "twice",
        f"SELECT {' + '.join(['ts'] * 100)} AS n FROM records": "limit of 64",
        f"SELECT id FROM records WHERE ts IN ({','.join(['1'] * 3000)})": "limit of 5000",
    }


def test_what_is_not_a_function_of_one_record_is_refused(on_disk, raw, tmp_path):
    table, other = on_disk("append", schema=None), tmp_path / "other.csv"
    other.write_text("id\nunread\n")
    raw.write("a.json", as_lines(events(0, 1)))
    cases, writers = refusals(other), []
    for number, query in enumerate(cases):
        writers.append(table.file_writer(f"query-{number}", raw))
        writers[-1].spec["transform"] = sql(query)

    result = table.tributary.with_files(table.manifests(*writers), "check", "-o", "json")
    problems = {finding["resource"]: finding["problem"] for finding in json.loads(result.stdout)}
    assert result.returncode == 1
    for writer, (query, words) in zip(writers, cases.items(), strict=True):
        problem = problems[f"StreamWriter {writer.name}"]
        assert problem and problem["reason"] == "InvalidSpec", query
        assert "transform.sql" in problem["message"] and words in problem["message"], query

    assert "a join" in table.stall("InvalidSpec", writers[0])
    assert table.location.files() == [] and other.read_text() == "id\nunread\n"


# The query shows only `id` as it is. Each failing record has a secret in the very value on which it fails.
HIDING = """
    SELECT id, sha256(email) AS hash, CAST(pin AS INTEGER) % 7 AS pin_class, year(born) AS born_in,
           100 % salary AS rest, salary * 1000000 AS micros, json_extract_string(notes, '$.kind') AS kind,
           regexp_like('a', pattern) AS is_match, CAST(part AS INTEGER) AS part
    FROM records, unnest(parts) AS t(part)"""
GOOD = {"email": "secret@example.com", "pin": "31337", "born": "1990-05-06", "salary": 7, "parts": ["1", "2"]}
FAILING = {
    "cast": {"pin": "secret"},
    "narrow": {"pin": "31337313373133731337"},
    "time": {"born": "secret"},
    "date": {"born": "31337-13-45"},
    "zero": {"salary": 0},
    "overflow": {"salary": 3133731337313373133},
    "arithmetic": {"salary": "secret"},
    "json": {"notes": "{secret"},
    "pattern": {"pattern": "(secret"},
    "object": {"salary": {"secret": 31337}},
    "keys": {"email": {"secret@example.com": [1, "a"]}},
    "number": {"born": 3133731337},
    "no list": {"parts": "secret"},
    "last row": {"parts": ["1", "2", "secret"]},
}


def test_a_record_on_which_it_fails_is_one_bad_record_that_reveals_nothing(on_disk, kafka, tmp_path):
    table = on_disk("append", schema=None)
    writer = table.writer(transform=sql(HIDING), badRecords=set_aside(tmp_path) | {"maxPercent": 100})
    producer = kafka.producer()
    for name, fields in FAILING.items():
        for record in (GOOD | {"id": f"before {name}"}, GOOD | {"id": name} | fields):
            producer.produce(writer.topic, json.dumps(record), "secret", headers={"user": "secret"})
    producer.produce(writer.topic, '{"id": "cut off", "email": "secret')
    assert producer.flush(60) == 0
    sampled = table.tributary.with_files(table.manifests(writer), "check", "--sample", "100")
    table.catch_up(writer)

    row = {"hash": sha256(GOOD["email"]), "pin_class": 31337 % 7, "born_in": 1990, "rest": 2, "micros": 7_000_000}
    table.assert_holds([row | {"id": f"before {name}", "part": part} for name in FAILING for part in (1, 2)])
    *letters, unreadable = sorted(writer.dead_letters(), key=lambda letter: letter["offset"])
    assert [json.loads(b64decode(letter["value"])) for letter in letters] == [{"id": name} for name in FAILING]
    assert unreadable["offset"] == 2 * len(FAILING)
    assert writer.batches()[-1]["records"]["deadLettered"] == len(FAILING) + 1
    writer.assert_read_each_offset_once()

    assert f"{len(FAILING) + 1} bad" in sampled.stdout
    told = [sampled.stdout, sampled.stderr, table.tributary.processes[-1].log]
    for letter in [*letters, unreadable]:
        assert not letter.get("headers")
        told += [letter["reason"], letter.get("field") or ""]
        told += [b64decode(letter.get(part) or "").decode() for part in ("key", "value")]
    assert [text for text in told if "secret" in text or "3133731337" in text or "31337-" in text] == []


def test_a_stall_reveals_nothing_and_the_original_is_kept_only_on_request(on_disk, tmp_path):
    table = on_disk("append", schema=None)
    writer = table.writer(transform=sql(HIDING))
    bad = GOOD | {"id": "b"} | FAILING["cast"]
    writer.send([GOOD | {"id": "a"}, bad])
    message = table.stall("BadRecord", writer)
    assert "pin_class" in message and "cast" in message and "secret" not in table.tributary.processes[-1].log

    writer.spec["badRecords"] = set_aside(tmp_path) | {"keepOriginal": True}
    table.catch_up(writer)
    assert [json.loads(b64decode(letter["value"])) for letter in writer.dead_letters()] == [bad]
    assert [row["id"] for row in hudi_rs.read(table.location)] == ["a", "a"]


def test_the_rows_of_a_record_are_stored_once_across_kills(on_s3, proxy, spark):
    table = on_s3("append", schema=None)
    query = "SELECT id, part FROM records, unnest(parts) AS t(part)"
    # A batch may hold far less than the rows of one record.
    writer = table.writer(partitions=2, transform=sql(query), commit={"interval": "300ms", "maxBytes": 1000})
    sent = [{"id": number, "parts": list(range(number % 4 * 200))} for number in range(12)]
    writer.ingest(sent[:4])
    writer.send(sent[4:])
    for moment in (DATA_FILE, after_a_data_file(COMPLETED_INSTANT)):
        held = proxy.hold(moment)
        process = table.start(writer, via=proxy)
        held.wait_until_caught()
        process.kill()
        held.lift()
    table.catch_up(writer)

    assert_rows(spark.read(table.location), [{"id": it["id"], "part": part} for it in sent for part in it["parts"]])
    writer.assert_read_each_offset_once()


@pytest.mark.parametrize("wide_records", [1, pytest.param(100, marks=pytest.mark.full)])
def test_very_many_rows_stay_within_the_memory_limit(on_disk, tributary, raw, tmp_path, wide_records):
    """Each wide record is 10 MB as rows, and the endless one would be 9 GB."""
    table, peaks = on_disk("append", schema=None), Peaks(tmp_path / "peaks")

    def record(key, side):
        return {"id": key, "text": "x" * 1000, "xs": list(range(side)), "ys": list(range(side))}

    wide = [record(f"wide-{number}", 100) for number in range(wide_records)]
    raw.write("grids.json", as_lines([record("first", 1), record("endless", 3000), *wide]))
    load = table.file_writer("load", raw)
    query = "SELECT id, text, x * 100 + y AS cell FROM records, unnest(xs) AS a(x), unnest(ys) AS b(y)"
    load.spec |= {"transform": sql(query), "badRecords": set_aside(tmp_path)}
    with memory_limit(LIMIT_MIB) as limiting:
        tributary.wrapper, tributary.patience = limiting + peaks.wrapper, 280
        table.catch_up(load)
    tributary.wrapper = []

    assert max(peaks.mib()) <= LIMIT_MIB
    [letter] = load.dead_letters()
    assert json.loads(b64decode(letter["value"]))["id"] == "endless" and "limits.memory" in letter["reason"]
    files = [Path(table.location.path, name) for name in hudi_rs.base_files(table.location)]
    cells = parquet.read_table(files, columns=["cell"])["cell"]
    assert (len(cells), compute.sum(cells).as_py()) == (1 + wide_records * 10_000, wide_records * sum(range(10_000)))
