"""What a copy-on-write commit rewrites, and what it says about it."""

from pathlib import Path

import pytest

from e2e.table import BY_CITY, ONE_BUCKET, deletion, events, padded
from harness import hudi_rs
from harness.rows import assert_rows


@pytest.mark.parametrize("index", [ONE_BUCKET, {"type": "Simple"}], ids=["bucket", "small-file"])
def test_a_new_key_that_comes_first_after_a_crash_merges_into_its_file_group(on_disk, spark, index):
    table = on_disk("simple", index=index)
    writer = table.writer(commit={"interval": "10m"})
    writer.send(events(0, 82_182))
    process = table.start(writer)
    writer.wait_until_caught_up()
    process.kill()

    inserts, updates = events(0, 57, "new"), events(0, 1_971, v="updated")
    writer.ingest(inserts[:1] + updates + inserts[1:])

    first, second = writer.batches()
    [before], [after] = table.write_stats(first), table.write_stats(second)
    assert (before["prevCommit"], before["numWrites"]) == ("null", 82_182)
    assert (after["fileId"], after["prevCommit"]) == (before["fileId"], first["instant"])
    assert (after["numWrites"], after["numInserts"], after["numUpdateWrites"]) == (82_239, 57, 1_971)
    table.assert_holds(inserts + updates + events(1_971, 82_182))
    counted = spark.query(table.location, "select count(*) rows, count(distinct id) keys, count(v) updated from t")
    assert counted == [{"rows": 82_239, "keys": 82_239, "updated": 1_971}]


def test_new_keys_fill_small_files_up_to_the_target_size(on_disk):
    target = 1 << 20
    table = on_disk("simple", files={"targetSize": "1Mi"})
    writer = table.writer()
    rows = padded(events(0, 7_000), 500)

    def sizes():
        files = {row["_hoodie_file_name"] for row in hudi_rs.read(table.location, meta=True)}
        return sorted(len(table.location.read(name)) for name in files)

    for start in range(0, 300, 100):
        writer.ingest(rows[start : start + 100])
    assert len(sizes()) == 1

    writer.ingest(rows[300:5_000])
    writer.ingest(rows[5_000:])
    assert max(sizes()) < 1.3 * target
    assert len(sizes()) <= sum(sizes()) // target + 2
    table.assert_holds(rows)


@pytest.mark.parametrize("kind", ["bucket", "simple", "global"])
def test_statistics_are_true_and_untouched_rows_keep_their_commit_time(on_disk, spark, kind):
    table = on_disk(kind, partitionBy=BY_CITY)
    writer = table.writer()
    writer.ingest(events(0, 20, city="lima") + events(20, 25, city="osaka"))
    before = {row["id"]: row for row in hudi_rs.read(table.location, meta=True)}
    changed = events(0, 3, city="lima", v="updated") + events(0, 4, "new", city="lima")
    no_effect = [*events(3, 5, city="lima", ts=-1), deletion("unknown", 1, city="lima")]
    writer.ingest(changed + no_effect + [deletion(key, 99, city="lima") for key in ("k5", "k6")])

    first, second = writer.batches()
    stats = table.write_stats(second)
    rows = hudi_rs.read(table.location, meta=True)
    assert [sum(stat[name] for stat in stats) for name in ("numInserts", "numUpdateWrites", "numDeletes")] == [4, 3, 2]
    assert (second["inserts"], second["updates"], second["deletes"], second["files"]) == (4, 3, 2, len(stats))
    for stat in stats:
        assert (stat["partitionPath"], stat["prevCommit"]) == ("city=lima", first["instant"])
        assert stat["fileSizeInBytes"] == stat["totalWriteBytes"] == len(table.location.read(stat["path"]))
        assert stat["numWrites"] == sum(stat["path"].endswith(row["_hoodie_file_name"]) for row in rows)

    untouched = [row for row in rows if row["_hoodie_commit_time"] == first["instant"]]
    assert len(untouched) == 20
    assert all(row["_hoodie_commit_seqno"] == before[row["id"]]["_hoodie_commit_seqno"] for row in untouched)
    assert_rows(spark.read_incremental(table.location, first["completed"]), changed)


@pytest.mark.parametrize(("kind", "index"), [("simple", "BLOOM"), ("global", "GLOBAL_BLOOM")])
def test_hudis_bloom_index_finds_our_keys(on_disk, spark, kind, index):
    table = on_disk(kind, partitionBy=BY_CITY)
    # Keys of every length modulo four, and ones that UTF-8 and UTF-16 sort differently.
    keys = ["a", "ab", "abc", "abcd", "é", "aé", "日本語", "\uffee", "😀", "12:30,45"]
    rows = [{"id": key, "ts": 1, "city": "lima"} for key in keys]
    writer = table.writer()
    writer.ingest(rows[:6])
    writer.ingest(rows[6:])

    if kind == "global":
        # The table names its global index so that Spark uses one by default, and Spark then refuses any other.
        properties = Path(table.location.path, ".hoodie", "hoodie.properties")
        properties.write_text(properties.read_text().replace("GLOBAL_SIMPLE", index))

    updated = [row | {"ts": 2, "v": "spark"} for row in rows]
    # With no small file to fill, a key that the index missed would appear twice.
    spark.upsert(table.location, updated, {"hoodie.index.type": index, "hoodie.parquet.small.file.limit": "0"})
    assert_rows(spark.read(table.location), updated)
