"""Taking over tables that Hudi wrote, and giving them back."""

import json

import pytest
import yaml

from e2e.table import ADOPT, SCHEMA, events
from harness.cases import only_with_full
from harness.rows import assert_rows
from harness.spark import PROPERTIES
from harness.streamer import Streamer

COLUMNS = "id string, ts long, city string, v string"
WRITE = "hoodie.datasource.write."
KEYED = {"hoodie.table.name": "events", f"{WRITE}recordkey.field": "id", f"{WRITE}precombine.field": "ts"}
PLAIN = KEYED | {"hoodie.metadata.enable": "false"}
KEYGEN = {f"{WRITE}keygenerator.class": "org.apache.hudi.keygen.ComplexKeyGenerator"}
BY_CITY = {f"{WRITE}partitionpath.field": "city"}
SIMPLE = {"index": {"type": "Simple"}}
BUCKETS = {"hoodie.index.type": "BUCKET", "hoodie.bucket.index.num.buckets": "3"}
BY_DAY = {
    f"{WRITE}keygenerator.class": "org.apache.hudi.keygen.TimestampBasedKeyGenerator",
    f"{WRITE}partitionpath.field": "ts",
    "hoodie.keygen.timebased.timestamp.type": "EPOCHMILLISECONDS",
    "hoodie.keygen.timebased.output.dateformat": "yyyyMMdd",
    "hoodie.keygen.timebased.timezone": "America/Lima",
}


def adopting(table, **spec):
    table.schema, table.spec = None, {"adopt": ADOPT} | spec
    return table


@pytest.mark.parametrize(
    ("operation", "zone"), [("UPSERT", "Asia/Tokyo"), *only_with_full(("INSERT", "America/Chicago"))]
)
def test_streamer_hands_over_and_takes_back_with_no_record_lost_or_doubled(
    on_disk, kafka, tributary, spark, tmp_path, operation, zone
):
    table = on_disk("append")
    writer = table.writer("events", partitions=2)
    settings = {f"{WRITE}partitionpath.field": "city", "hoodie.cleaner.commits.retained": "9", "x.password": "hunter2"}
    streamer = Streamer(tmp_path, table.location, SCHEMA, kafka.address, writer.topic, operation, settings, zone)
    sent = []

    def send(count):
        # Even on INSERT, Streamer merges by key with the small file that it fills.
        keys = 1000 if operation == "INSERT" else 7
        rows = [{"id": f"k{n % keys}", "ts": n, "city": "lima"} for n in range(len(sent), len(sent) + count)]
        writer.send(rows)
        sent.extend(rows)

    def assert_exact():
        assert_rows(spark.read(table.location), sent if operation == "INSERT" else sent[-7:])

    send(10)
    streamer.run()
    send(5)
    imported = tributary.command(
        "import", table.location.url, "--props", str(streamer.properties), "--timeline-time-zone", zone
    ).stdout
    assert "hoodie.cleaner.commits.retained: " in imported and "x.password" in imported and "hunter2" not in imported
    manifests = list(yaml.safe_load_all(imported))
    tributary.catch_up(*manifests)
    assert_exact()

    send(5)
    streamer.run()
    assert_exact()

    send(5)
    assert "Hudi Streamer has read" in tributary.stall("ExternalWriter", *manifests)
    manifests[1]["spec"]["reset"] = {"sequence": 1, "to": {"type": "HudiStreamer"}}
    tributary.catch_up(*manifests)
    assert_exact()
    assert table.command("verify")["faults"] == []


@pytest.mark.parametrize(
    ("release", "key"),
    [("1.2.0", "streamer.checkpoint.key.v2"), *only_with_full(("0.15.0", "deltastreamer.checkpoint.key"))],
)
def test_streamers_checkpoint_is_found_in_the_archive(on_disk, spark_for, release, key):
    spark, table = spark_for(release), adopting(on_disk("append"), writeMode="Append")
    writer = table.writer()
    writer.send(events(0, 6))
    carried = {f"{WRITE}commitmeta.key.prefix": key.split(".")[0], key: f"{writer.topic},0:4"}
    spark.write(table.location, events(0, 4), COLUMNS, PLAIN | carried)
    for _ in range(5):
        spark.write_and_maintain(table.location, events(0, 1), "upsert", "plain")
    active = [name for name in table.location.files() if name.endswith(".commit")]
    assert not any(key.encode() in table.location.read(name) for name in active)

    assert "type HudiStreamer" in table.stall("StartPositionRequired", writer)
    writer.spec["startFrom"] = {"type": "HudiStreamer"}
    table.catch_up(writer)
    assert_rows(spark.read(table.location), events(0, 6))


def test_an_imported_job_that_inserted_gives_an_append_table(on_disk, spark):
    table, key = on_disk("append"), "deltastreamer.checkpoint.key"
    carried = {f"{WRITE}commitmeta.key.prefix": "deltastreamer", key: "web,0:1", f"{WRITE}operation": "insert"}
    spark.write(table.location, events(0, 1), COLUMNS, PLAIN | carried)
    assert table.command("import")["manifests"][0]["spec"]["writeMode"] == "Append"


def test_an_imported_global_index_keeps_one_row_for_a_key_that_changes_partition(on_disk, kafka, spark, tmp_path):
    table, index = on_disk("append"), {"hoodie.index.type": "GLOBAL_RECORD_LEVEL_INDEX"}
    record_index = {"hoodie.metadata.global.record.level.index.enable": "true"}
    spark.write(table.location, events(0, 2, city="lima"), COLUMNS, KEYED | BY_CITY | index | record_index)
    writer, job, shared = table.writer("events"), tmp_path / "job.properties", tmp_path / "shared.properties"
    source = f"bootstrap.servers={kafka.address}\nhoodie.streamer.source.kafka.topic={writer.topic}"
    job.write_text(f"include={shared.name}\n{source}\nauto.offset.reset=earliest")

    def imported(settings):
        shared.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        return table.tributary.command("import", table.location.url, "--props", str(job))

    refused = imported({"hoodie.streamer.transformer.sql": "select 1"})
    assert refused.returncode != 0 and not refused.stdout
    assert "hoodie.index.type: " in refused.stderr and "hoodie.streamer.transformer.sql: " in refused.stderr
    writer.send(moved := events(0, 1, city="osaka", ts=5))
    table.tributary.catch_up(*yaml.safe_load_all(imported(index).stdout))
    assert_rows(spark.read(table.location), moved + events(1, 2, city="lima"))


def layouts():
    mor = {f"{WRITE}table.type": "MERGE_ON_READ"}
    composite = {f"{WRITE}recordkey.field": "id,city", f"{WRITE}hive_style_partitioning": "true"}
    quick = {
        "bare-complex-key": ("0.15.0", KEYGEN | BY_CITY, SIMPLE),
        "named-complex-key": ("1.2.0", KEYGEN | BY_CITY, SIMPLE),
        "buckets-with-logs": ("1.2.0", mor | BUCKETS, {"index": {"type": "Bucket", "buckets": 3}}),
    }
    rest = {
        "composite-hive-style": ("1.0.2", KEYGEN | BY_CITY | composite, SIMPLE),
        "by-day": ("1.2.0", BY_DAY, SIMPLE),
        "old-buckets": ("0.15.0", BUCKETS, {"index": {"type": "Bucket", "buckets": 3}}),
    }
    marks = dict.fromkeys(quick, ()) | dict.fromkeys(rest, pytest.mark.full)
    return [pytest.param(*case, id=name, marks=marks[name]) for name, case in (quick | rest).items()]


@pytest.mark.parametrize(("release", "options", "spec"), layouts())
def test_our_upserts_meet_hudis_rows_and_hudis_meet_ours(on_disk, spark_for, release, options, spec):
    spark, table = spark_for(release), adopting(on_disk("append"), **spec)
    options = PLAIN | options
    spark.write(table.location, events(0, 8, city="lima", v="old"), COLUMNS, options)
    spark.write(table.location, events(0, 2, city="lima", v="logged"), COLUMNS, options)
    table.writer().ingest(events(1, 4, city="lima", v="ours") + events(8, 10, city="lima", v="ours"))
    spark.write(table.location, events(9, 10, city="lima", v="last"), COLUMNS, options)
    values = ["logged", *["ours"] * 3, *["old"] * 4, "ours", "last"]
    assert sorted((row["id"], row["v"]) for row in spark.read(table.location)) == [
        (f"k{number}", value) for number, value in enumerate(values)
    ]
    assert table.command("verify")["faults"] == []


def test_what_cannot_be_honoured_is_refused_by_name_and_the_table_is_untouched(on_disk, spark):
    table = on_disk("append")
    spark.write(table.location, events(0, 20, city="lima"), COLUMNS, KEYED | BY_CITY | BUCKETS)
    properties, before = table.location.read(PROPERTIES), table.location.contents()
    buckets = {"index": {"type": "Bucket", "buckets": 3}}
    adopt = ADOPT | {"metadataTable": "Disable"}

    def refusal(reason="ForeignTable", **spec):
        return adopting(table, **{"adopt": adopt} | spec).stall(reason)

    assert "adopt.metadataTable" in refusal(adopt=ADOPT, **buckets)
    assert "adopt.timelineTimeZone" in refusal(adopt={}, **buckets)
    assert "in the future" in refusal(adopt=adopt | {"timelineTimeZone": "America/Lima"}, **buckets)
    assert "set index" in refusal()
    assert "must be Bucket" in refusal(**SIMPLE)
    assert "another bucket" in refusal(index={"type": "Bucket", "buckets": 4})
    assert "orderingFields differs" in refusal("InvalidSpec", orderingFields=["v"], **buckets)
    assert table.location.contents() == before

    for setting in ["hoodie.table.cdc.enabled=true", "hoodie.record.merge.mode=CUSTOM", "hoodie.table.version=5"]:
        table.location.write(PROPERTIES, properties + f"\n{setting}\n".encode())
        assert setting.split("=")[0].removeprefix("hoodie.table.") in refusal(**buckets)
    table.location.write(PROPERTIES, properties)
    adopting(table, adopt=adopt, **buckets).writer().ingest(events(19, 22, city="lima", v="ours"))
    assert not [name for name in table.location.files() if name.startswith(".hoodie/metadata/")]
    assert_rows(spark.read(table.location), events(0, 19, city="lima") + events(19, 22, city="lima", v="ours"))


def test_a_table_whose_partitions_nest_is_refused(on_disk, spark):
    table = adopting(on_disk("append"), adopt=ADOPT | {"metadataTable": "Disable"}, **SIMPLE)
    rows = events(0, 1, city="a") + events(1, 2, city="a/b")
    spark.write(table.location, rows, COLUMNS, KEYED | BY_CITY)
    assert '"a/b" lies in the partition "a"' in table.stall("ForeignTable")
    assert sorted(row["id"] for row in spark.read(table.location)) == ["k0", "k1"]


def test_an_unfinished_instant_and_an_empty_place_are_refused(on_disk, spark):
    table = adopting(on_disk("append"), **SIMPLE)
    assert "no Hudi table" in table.stall("InvalidSpec")
    spark.write(table.location, events(0, 1), COLUMNS, PLAIN)
    table.location.write(".hoodie/timeline/20200101000000000.commit.requested", b"")
    assert "20200101000000000 is unfinished" in table.stall("ForeignTable")


def test_only_one_writer_leaves_its_checkpoint_for_streamer_and_every_commit_carries_it(on_disk):
    table = on_disk("append", tableVersion=6)
    back, other = table.writer("back"), table.writer("other")

    def newest():
        name = max(name for name in table.location.files() if name.endswith(".commit"))
        return json.loads(table.location.read(name))["extraMetadata"].get("deltastreamer.checkpoint.key")

    back.ingest(events(0, 3))
    assert newest() is None
    back.spec["streamerCheckpoint"] = "Write"
    table.catch_up(back)
    other.ingest(events(3, 5))
    assert newest() == f"{back.topic},0:3"
    other.spec["streamerCheckpoint"] = "Write"
    assert "only one" in table.stall("InvalidSpec", other)
