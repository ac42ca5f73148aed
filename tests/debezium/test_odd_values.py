"""Values at the edges of their types, and heartbeats, as real Debezium connectors send them."""

from contextlib import closing

from e2e.table import Table
from harness.debezium import Connector, MySql, Postgres
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import wait_for

HOUR_MICROS = 3_600_000_000
# Each row is in the table twice, since a connector may spell a value differently in a snapshot and in a change.
COPY = 100


def capture(tributary, kafka, folder, database, columns, rows):
    """Returns a table that has the rows from a snapshot, and their copies from the log. It reads the heartbeats too."""

    def insert(first_id):
        listed = ",".join(f"({number}, {row})" for number, row in enumerate(rows, first_id))
        database.run(f"insert into items values {listed};")

    database.run(f"create table items (id int primary key, {columns});")
    insert(0)
    table = Table(tributary, kafka, Location.local(folder / "table"), "mor", None, orderingFields=["_event_seq"])
    changes = kafka.create_topic(database.topic("items"))
    heartbeats = kafka.create_topic(f"__debezium-heartbeat.{database.name}")

    with closing(Connector(database, {"heartbeat.interval.ms": "200"})) as connector:
        connector.start()
        wait_for(lambda: kafka.end_offsets(changes) == {0: len(rows)}, "the snapshot")
        insert(COPY)
        wait_for(lambda: kafka.end_offsets(changes) == {0: 2 * len(rows)}, "the changes")
        wait_for(lambda: kafka.end_offsets(heartbeats) != {0: 0}, "a heartbeat")

    writer = table.writer(topic=heartbeats, format={"type": "Json", "envelope": "Debezium"})
    writer.topics.append(changes)
    table.catch_up(writer)
    return table


def twice(rows):
    return [{"id": number} | row for first_id in (0, COPY) for number, row in enumerate(rows, first_id)]


def test_postgresqls_infinities(tributary, kafka, spark, tmp_path):
    columns = "zoned timestamptz, plain timestamp, coarse timestamp(3), day date"
    rows = [", ".join([f"'{end}'"] * 4) for end in ("infinity", "-infinity")]
    table = capture(tributary, kafka, tmp_path, Postgres(), columns, rows)

    as_text = ", ".join(f"string({name}) {name}" for name in ("zoned", "plain", "coarse", "day"))
    ends = ["9999-12-31 23:59:59.999999", "0001-01-01 00:00:00"]
    expected = [{"zoned": end, "plain": end, "coarse": end, "day": end[:10]} for end in ends]
    assert_rows(spark.query(table.location, f"select id, {as_text} from t"), twice(expected))


def test_mysqls_long_times_and_small_integers(tributary, kafka, spark, tmp_path):
    rows = ["'30:00:00', true", "'-838:00:00', false", "'00:00:00.5', 2"]
    table = capture(tributary, kafka, tmp_path, MySql(tmp_path), "took time(1), done tinyint(1)", rows)

    # MySQL does not keep a TINYINT(1) to 0 and 1, so its column is a number unless the table declares a boolean.
    expected = [
        {"took": 30 * HOUR_MICROS, "done": 1},
        {"took": -838 * HOUR_MICROS, "done": 0},
        {"took": 500_000, "done": 2},
    ]
    assert_rows(spark.query(table.location, "select id, took, done from t"), twice(expected))
