"""Real connectors under a random workload: the table ends equal to its source, whatever happens to the stream."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from e2e.table import Table
from harness.debezium import Connector, MySql, Postgres
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import wait_for

KEYS = 120
SESSIONS = 3


def transaction(database, rng):
    """It takes its rows in the order of their keys, so that sessions wait for each other and never deadlock."""
    is_mysql = isinstance(database, MySql)
    statements = []
    for key in sorted(rng.sample(range(KEYS // 2), rng.randint(1, 4))):
        number = rng.randrange(10**6)
        upsert = "on duplicate key update" if is_mysql else "on conflict (id) do update set"
        statements += rng.choices(
            [
                f"update items set n = {number} where id = {key}",
                f"delete from items where id = {key}",
                f"insert into items (id, n) values ({key}, {number}) {upsert} n = {number}",
                f"select {'sleep' if is_mysql else 'pg_sleep'}({rng.random() / 5})",
            ],
            [4, 1, 3, 1],
        )
    isolation = "set transaction isolation level read committed;" if is_mysql else ""
    return f"{isolation} begin; {'; '.join(statements)}; commit;"


@contextmanager
def workload(database, seed):
    """Several sessions change the first half of the keys until the block ends."""
    is_over = threading.Event()

    def session(number):
        rng = random.Random(f"{seed}-{number}")
        while not is_over.is_set():
            database.run("".join(transaction(database, rng) for _ in range(5)))

    with ThreadPoolExecutor(SESSIONS) as pool:
        sessions = [pool.submit(session, number) for number in range(SESSIONS)]
        try:
            yield
        finally:
            is_over.set()
        for done in sessions:
            done.result()


class Stream:
    """The events of a topic, as they arrive."""

    def __init__(self, kafka, topic, connector):
        self.events = []
        self._connector = connector
        self._consumer = kafka.consumer(topic)
        self._consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(2)])

    def close(self):
        self._consumer.close()

    def wait_for(self, what, holds):
        def has_arrived():
            self._connector.require_running()
            messages = self._consumer.consume(10_000, 0.2)
            self.events += [json.loads(message.value())["payload"] for message in messages if message.value()]
            return holds(self.events)

        wait_for(has_arrived, what)

    def wait_for_changes(self, count=150):
        wanted = len(self.events) + count
        self.wait_for("more changes", lambda events: len(events) >= wanted)

    def drain(self, database, mark):
        """Each of the two partitions has one of the last ten keys."""
        database.run(f"update items set n = {mark} where id >= {KEYS - 10};")
        self.wait_for("the mark", lambda events: sum((it["after"] or {}).get("n") == mark for it in events) >= 10)


@pytest.mark.parametrize("system", ["postgresql", "mysql"])
def test_the_table_equals_its_source(tributary, kafka, spark, tmp_path, system):
    database = Postgres() if system == "postgresql" else MySql(tmp_path)
    database.run("create table items (id bigint primary key, n bigint);")
    database.run(f"insert into items values {','.join(f'({key}, 0)' for key in range(KEYS))};")
    topic = kafka.create_topic(database.topic("items"), 2)
    orderings = ["_event_seq", "_event_lsn"]
    if system == "mysql":
        orderings = ["_event_seq", "_event_origin_ts_ms"]
    tables = [
        Table(tributary, kafka, Location.local(tmp_path / f"{kind}{field}"), kind, None, orderingFields=[field])
        for kind in ("mor", "simple")
        for field in orderings
    ]
    writers = [table.writer(topic=topic, format={"type": "Json", "envelope": "Debezium"}) for table in tables]

    with closing(Connector(database)) as connector, closing(Stream(kafka, topic, connector)) as stream:
        with workload(database, 1):
            connector.start()
            stream.wait_for("the first snapshot", lambda events: len(events) > KEYS)
            processes = [writer.table.start(writer) for writer in writers]
            if system == "mysql":
                stream.wait_for_changes()
                database.run("flush binary logs;" * 8)
            stream.wait_for_changes()
        stream.drain(database, -1)

        if system == "mysql":
            connector.stop()
            [[file, position, *_]] = database.run("reset binary logs and gtids to 4; show binary log status;")
            connector.resume_at(file, int(position))

        # No event tells of the new column's values, so only the snapshot can bring them.
        database.run("alter table items add column added bigint default 7;")
        with workload(database, 2):
            stream.wait_for_changes()
            connector.crash_and_restart()
            for process in processes:
                process.kill()
            processes = [writer.table.start(writer) for writer in writers]
            stream.wait_for_changes(300)
            database.request_incremental_snapshot("items")
            stream.wait_for(
                "the incremental snapshot",
                lambda events: (
                    sum(it["op"] == "r" and it["after"].get("added") == 7 for it in events) >= KEYS // 2
                    and any(it["op"] == "r" and it["after"] == {"id": KEYS - 1, "n": -1, "added": 7} for it in events)
                ),
            )
            stream.wait_for_changes()
        stream.drain(database, -2)

    changes = [json.dumps([it["source"], it["before"], it["after"]]) for it in stream.events if it["op"] != "r"]
    print(f"{len(stream.events)} events, of which {len(changes) - len(set(changes))} were sent again")
    expected = [{"id": int(key), "n": int(n), "added": 7} for key, n in database.run("select id, n from items;")]
    for writer, process in zip(writers, processes, strict=True):
        writer.wait_until_caught_up()
        process.stop()
        writer.table.assert_hudi_reads(spark, expected, "id, n, added")

        # A replay gives every row the ordering value that it had.
        before = spark.read(writer.table.location)
        writer.spec["reset"] = {"sequence": 1, "to": {"type": "Earliest"}}
        writer.table.catch_up(writer)
        assert_rows(spark.read(writer.table.location), before)
