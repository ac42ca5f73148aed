"""The table services, judged by Apache Hudi. The simulation crashes them at every request."""

import json
from pathlib import Path

import pytest
from pyarrow import parquet

from e2e.faults import DATA_FILE, from_the_nth
from e2e.table import BY_CITY, LEDGER, ONE_BUCKET, deletion, events
from harness import hudi_rs
from harness.background import repeating
from harness.cases import only_with_full
from harness.proxy import matching
from harness.rows import assert_rows
from harness.wait import wait_for

SUSPENDED = {"suspend": True}
BY_HAND = {
    "compaction": SUSPENDED,
    "clustering": SUSPENDED,
    "cleaning": {"retention": "1ms", **SUSPENDED},
    "archival": {"keepCommits": 2, "gracePeriod": "1ms", **SUSPENDED},
}
EAGER = {
    "compaction": {"interval": "1s"},
    "clustering": {"interval": "1s"},
    "cleaning": {"retention": "1s"},
    "archival": {"keepCommits": 2, "gracePeriod": "1s"},
}
ALL_TASKS = ["compact", "cluster", "clean", "archive"]


def maintain(table, *tasks):
    counts = {}
    for task in tasks:
        result = table.tributary.command("maintain", table.location.url, task, "-o", "json", location=table.location)
        assert result.returncode == 0, result.stderr
        counts[task] = json.loads(result.stdout)["count"]
    return counts


def faults(table):
    result = table.tributary.command("verify", table.location.url, "-o", "json", location=table.location)
    found = [(fault["kind"], fault["message"]) for fault in json.loads(result.stdout)["faults"]]
    assert result.returncode == (1 if found else 0), result.stderr
    return found


def maintenance(table):
    return table.location.read_json(LEDGER)["maintenance"]


def commit_one_by_one(table, writer, rows):
    process = table.start(writer)
    for row in rows:
        writer.send([row])
        writer.wait_until_caught_up()
    process.stop()


def latest(rows):
    return list({row["id"]: row for row in rows}.values())


@pytest.mark.parametrize(("release", "version"), [("1.2.0", 9), ("1.0.2", 8)])
def test_compaction_merges_our_logs_and_hudis(on_disk, spark_for, release, version):
    spark, table = spark_for(release), on_disk("mor", tableVersion=version, partitionBy=BY_CITY, maintenance=BY_HAND)
    writer = table.writer()
    writer.ingest(events(0, 6, city="lima", v="first") + events(6, 8, city="osaka"))
    assert maintain(table, "compact")["compact"] > 0
    spark.upsert(table.location, [{"id": "k0", "ts": 50, "city": "lima", "v": "spark"}, *events(8, 9, city="lima")])
    spark.upsert(table.location, [deletion("k1", 50, city="lima")])
    stale, tie = {"id": "k2", "ts": 0, "city": "lima"}, {"id": "k3", "ts": 3, "city": "lima", "v": "tie"}
    writer.ingest([stale, tie, deletion("k4", 4, city="lima"), deletion("k5", 0, city="lima")])
    writer.ingest([deletion(key, 9, city="osaka") for key in ["k6", "k7"]])
    kept = events(2, 3, city="lima", v="first") + events(5, 6, city="lima", v="first") + events(8, 9, city="lima")
    expected = [{"id": "k0", "ts": 50, "city": "lima", "v": "spark"}, tie, *kept]

    maintain(table, "compact")
    compaction = table.timeline()[-1]
    assert (compaction["action"], compaction["inserts"], compaction["updates"], compaction["deletes"]) == (
        "commit",
        1,
        2,
        4,
    )
    assert_rows(spark.read_optimized(table.location), expected, "the read-optimized query")
    assert maintain(table, "clean")["clean"] > 0
    assert not [name for name in table.location.data_files() if ".log." in name]
    assert_rows(spark.read(table.location), expected, "the snapshot")
    table.assert_holds(expected)
    assert faults(table) == []


def cases():
    rest = [("1.2.0", 9, "append"), ("1.2.0", 9, "simple"), ("1.0.2", 8, "mor"), ("1.0.2", 8, "append")]
    rest += [("0.15.0", 6, "simple"), ("1.2.0", 6, "bucket")]
    return [("1.2.0", 9, "mor"), ("0.15.0", 6, "append"), *only_with_full(*rest)]


@pytest.mark.parametrize(("release", "version", "kind"), cases())
def test_hudi_loads_our_archive_and_goes_on_maintaining(on_disk, spark_for, release, version, kind):
    spark, table = spark_for(release), on_disk(kind, tableVersion=version, partitionBy=BY_CITY, maintenance=BY_HAND)
    quiet, busy = table.writer("quiet"), table.writer("busy")
    rows = events(0, 40, "quiet", city="lima")
    quiet.ingest(rows)
    seen = {}
    process = table.start(busy)
    # Ten rounds make Hudi's history merge a level.
    for turn in range(12):
        for _ in range(2):
            rows.append({"id": f"k{len(rows) % 5}", "ts": len(rows), "city": "lima"})
            busy.send(rows[-1:])
            busy.wait_until_caught_up()
        maintain(table, "compact", "cluster", "clean")
        seen |= {entry["instant"]: entry["action"] for entry in table.timeline()}
        assert maintain(table, "archive")["archive"] > 0 or turn == 0
    process.stop()
    expected = rows if kind == "append" else latest(rows)

    active = {entry["instant"] for entry in table.timeline()}
    assert len(active) <= 6 and not quiet.batches() and len(table.location.data_files()) <= 3
    assert version == 6 or any(name.endswith("_1.parquet") for name in table.location.files())
    assert spark.archived_instants(table.location) == {time: seen[time] for time in seen.keys() - active}
    assert_rows(spark.read(table.location), expected, "the snapshot")

    added = [{"id": "k0", "ts": 100 + turn, "city": "lima"} for turn in range(4)]
    for row in added:
        spark.write_and_maintain(table.location, [row], "insert" if kind == "append" else "upsert", kind)
    archived, ours = spark.archived_instants(table.location), max(active)
    assert seen.keys() - active < archived.keys() and min(active) in archived
    since = {entry["action"] for entry in table.timeline()} | {a for time, a in archived.items() if time > ours}
    assert {"clean", "replacecommit" if kind == "append" else "commit"} <= since

    more = events(40, 42, "quiet", city="lima")
    quiet.ingest(more)
    assert quiet.offsets() == {0: 42}
    expected = rows + added + more if kind == "append" else latest(rows + added + more)
    assert_rows(spark.read(table.location), expected, "the snapshot after Hudi's services")
    maintain(table, *ALL_TASKS)
    table.assert_holds(expected)
    assert faults(table) == []


@pytest.mark.parametrize("kind", ["mor", "append"])
def test_a_service_commit_never_hides_or_reapplies_the_start(on_disk, kind):
    table = on_disk(kind, maintenance=BY_HAND)
    writer = table.writer()
    writer.send(events(0, 30))
    writer.spec["startFrom"] = {"type": "Offsets", "offsets": [{"topic": writer.topic, "partition": 0, "offset": 10}]}
    table.catch_up(writer)
    writer.ingest(events(30, 50))
    assert sum(maintain(table, "compact", "cluster").values()) > 0
    table.catch_up(writer)
    assert table.timeline()[-1]["writerId"] is None and writer.offsets() == {0: 50}
    table.assert_holds(events(10, 50))


def test_clustering_sorts_and_keeps_commit_times(on_disk):
    table = on_disk("append", maintenance=BY_HAND | {"clustering": {"sortBy": ["v", "ts"], **SUSPENDED}})
    commit_one_by_one(table, table.writer(), [{"id": v, "ts": ts, "v": v} for ts, v in enumerate("cabba")])
    before = hudi_rs.read(table.location, meta=True)
    assert maintain(table, "cluster", "clean") == {"cluster": 5, "clean": 5}
    after = hudi_rs.read(table.location, meta=True)
    assert [(row["v"], row["ts"]) for row in after] == [("a", 1), ("a", 4), ("b", 2), ("b", 3), ("c", 0)]
    assert_rows(*([row | {"_hoodie_file_name": None} for row in rows] for rows in (after, before)))
    assert len(table.location.data_files()) == 1


def test_cleaning_keeps_what_the_retention_and_a_savepoint_need(on_disk, spark):
    table = on_disk("bucket", index=ONE_BUCKET, maintenance=BY_HAND | {"cleaning": {"retention": "1h", **SUSPENDED}})
    writer = table.writer()
    commit_one_by_one(table, writer, [{"id": "k", "ts": ts} for ts in range(5)])
    saved = writer.batches()[1]["instant"]
    spark.savepoint(table.location, saved)
    assert maintain(table, "clean", "archive") == {"clean": 0, "archive": 0}

    table.spec["maintenance"] = BY_HAND
    table.catch_up(writer)
    assert maintain(table, "clean", "archive")["clean"] == 3
    assert table.timeline()[0]["instant"] == saved and len(table.location.data_files()) == 2
    spark.restore(table.location, saved)
    assert_rows(spark.read(table.location), [{"id": "k", "ts": 1}], "the restored table")


@pytest.mark.parametrize("kind", ["mor", *only_with_full("append")])
def test_hudi_reads_exactly_the_committed_rows_while_keepers_die_at_each_step(on_s3, new_proxy, spark, kind):
    """Each writer's process has a keeper of its own, whose services are suspended and which rolls back."""
    table = on_s3(kind, maintenance=BY_HAND, **({"index": ONE_BUCKET} if kind == "mor" else {}))
    writers = [table.writer(name) for name in ["a", "b", "c"]]
    ingesting = table.start(*writers)
    table.spec["maintenance"] = EAGER | {"cleaning": {"retention": "6s"}}

    def feed(number):
        for writer in writers:
            writer.send(events(number, number + 1, writer.name))

    def assert_exact():
        """Each writer's rows are a whole prefix of its topic, no shorter than its checkpoint was."""
        floor = {writer.name: writer.offsets().get(0, 0) for writer in writers}
        rows = spark.read(table.location)
        counts = {name: sum(row["id"].startswith(name) for row in rows) for name in floor}
        assert_rows(rows, [row for name, count in counts.items() for row in events(0, count, name)], "the snapshot")
        assert all(counts[name] >= floor[name] for name in floor), (counts, floor)

    service = "compaction" if kind == "mor" else "clustering"
    steps = [
        matching("PUT", rf"\.{service}\.inflight$"),
        lambda request: DATA_FILE(request) and "/history/" not in request.path,
        matching("PUT", r"\d\.(replace)?commit$"),
        matching("PUT", r"\.clean\.inflight$"),
        matching("PUT", r"\d\.clean$"),
        matching("PUT", r"/manifest_\d+$"),
        matching("PUT", r"/_version_$"),
        from_the_nth(2, lambda request: request.method == "POST" and b"/timeline/2" in request.body),
    ]
    with repeating(feed, every=2):
        for step in steps:
            proxy = new_proxy()
            held = proxy.hold(step)
            keeper = table.start(via=proxy)
            held.wait_until_caught()
            keeper.kill()
            assert_exact()
            # The request lands after its sender died.
            held.lift()
    keepers = [table.start(), table.start()]
    for writer in writers:
        writer.wait_until_caught_up()
    rounds = maintenance(table)["archivalRounds"]
    with repeating(lambda number: writers[0].send(events(1000 + number, 1001 + number, "z")), every=1):
        wait_for(lambda: maintenance(table)["archivalRounds"] > rounds, "two keepers to archive")
    writers[0].wait_until_caught_up()
    for process in [*keepers, ingesting]:
        process.stop()

    maintain(table, "compact")
    sent = table.tributary.scan(table.location)
    assert len({row["id"] for row in sent}) == len(sent) == sum(writer.offsets()[0] for writer in writers)
    assert_rows(spark.read_optimized(table.location), sent, "the read-optimized query")
    assert faults(table) == []


def test_a_missing_log_stops_compaction_and_nothing_else(on_disk):
    table = on_disk("mor", index=ONE_BUCKET, maintenance=BY_HAND)
    writer = table.writer()
    commit_one_by_one(table, writer, events(0, 2))
    lost = next(name for name in table.location.data_files() if ".log." in name)
    file = Path(table.location.path, lost)
    content = file.read_bytes()
    file.unlink()
    before = set(table.location.data_files())

    table.spec["maintenance"] = EAGER | {"archival": SUSPENDED}
    process = table.start(writer)
    process.wait_for_log(f"{lost} is damaged: it is missing")
    writer.send(events(2, 4))
    writer.wait_until_caught_up()
    assert before < set(table.location.data_files())
    assert faults(table) == [("MissingFile", f"{lost} is committed, but gone")]

    file.write_bytes(content)
    wait_for(lambda: "cleaning" in maintenance(table)["lastCompleted"], "compaction and cleaning to go on")
    process.stop()
    table.assert_holds(events(0, 4))


def test_verify_names_each_kind_of_fault(on_disk):
    table = on_disk("simple", maintenance=BY_HAND)
    writer = table.writer()
    commit_one_by_one(table, writer, events(0, 3))
    assert faults(table) == []
    root, (_, middle, last) = Path(table.location.path), writer.batches()
    [current] = root.glob(f"*_{last['instant']}.parquet")

    twin = root / f"{'0' * 8}{current.name[8:]}"
    parquet.write_table(parquet.read_table(current).replace_schema_metadata(), twin)
    assert sorted(faults(table)) == [("DuplicateKey", f'key "k{n}" in "" has more than one row') for n in range(3)]
    twin.write_bytes(b"not Parquet")
    assert [(kind, twin.name in message) for kind, message in faults(table)] == [("DamagedFile", True)]
    twin.unlink()

    for name in root.glob(f".hoodie/timeline/{middle['instant']}*"):
        name.unlink()
    found = faults(table)
    assert [kind for kind, _ in found] == ["OffsetBreak", "OffsetBreak", "StrayFile"]
    assert "from 2, after a commit up to 1" in found[1][1] and middle["instant"] in found[2][1]
