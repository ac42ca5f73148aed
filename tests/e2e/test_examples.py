"""The manifests in examples/. The inputs and the expected rows are read from each file's own comments."""

import json
from base64 import b64decode
from itertools import groupby

import pytest
import yaml

from e2e.test_adoption import KEYED, WRITE
from e2e.test_files import as_parquet
from harness import ROOT, hudi_rs
from harness.change_log import ChangeLog, mirrored
from harness.manifests import API_VERSION
from harness.rows import assert_rows
from harness.storage import Location

EXAMPLES = ROOT / "examples"
SAMPLE_PREFIX = "#   "


def resources_in(path):
    return list(yaml.safe_load_all(path.read_text()))


def has_our_resources(path):
    return any(resource.get("apiVersion") == API_VERSION for resource in resources_in(path))


class Example:
    """An example whose buckets are local folders, and whose broker is the testbed's. Nothing else is changed."""

    def __init__(self, name, kafka, folder):
        text = (EXAMPLES / f"{name}.yaml").read_text()
        local = text.replace("s3://", f"file://{folder}/").replace("kafka:9092", kafka.address)
        self.resources = list(yaml.safe_load_all(local))
        self.table, *self.writers = self.resources
        del self.table["spec"]["storage"]
        self.location = local_folder(self.table["spec"]["location"])
        [self.topic] = self.writers[0]["spec"]["source"]["kafka"]["topics"]
        kafka.create_topic(self.topic)
        # Each run of indented comment lines is one list of JSON values.
        runs = groupby(text.splitlines(), lambda line: line.startswith(SAMPLE_PREFIX))
        self.samples = [
            [json.loads(line.removeprefix(SAMPLE_PREFIX)) for line in lines] for is_sample, lines in runs if is_sample
        ]

    def assert_holds(self, tributary, expected):
        assert_rows(as_in_comments(tributary.scan(self.location)), expected, "scan")
        assert_rows(as_in_comments(hudi_rs.read(self.location)), expected, "hudi-rs")


def local_folder(url):
    return Location(url.removeprefix("file://"))


def as_in_comments(rows):
    """The comments leave out Debezium's event columns, and show decimals as JSON numbers."""
    shown = [{name: value for name, value in row.items() if not name.startswith("_event_")} for row in rows]
    return json.loads(json.dumps(shown, default=float))


@pytest.mark.parametrize("path", sorted(filter(has_our_resources, EXAMPLES.glob("*.yaml"))), ids=lambda path: path.name)
def test_it_is_accepted_as_written(tributary, path):
    result = tributary.command("check", "-f", str(path))
    assert result.returncode == 0, result.stdout + result.stderr


def test_debezium(tributary, kafka, tmp_path):
    example = Example("debezium", kafka, tmp_path)
    events, rows = example.samples
    # One run for each event, so that the move and the delete have to find their rows in the table.
    for event in events:
        kafka.produce(example.topic, [event])
        tributary.catch_up(*example.resources)
    example.assert_holds(tributary, rows)


def test_database(tributary, kafka, tmp_path):
    text = (EXAMPLES / "database.yaml").read_text()
    shop = yaml.safe_load(text.replace("s3://", f"file://{tmp_path}/").replace("kafka:9092", kafka.address))
    del shop["spec"]["table"]["storage"]
    log = ChangeLog(kafka, "pg.shop")
    log.fill("orders", "customers")
    tributary.catch_up(shop)
    for table in ["orders", "customers"]:
        assert mirrored(Location.local(tmp_path / "lake/shop" / table)) == log.rows(table)


def test_transforms(tributary, kafka, tmp_path):
    example = Example("transforms", kafka, tmp_path)
    messages, rows, dead_letters = example.samples
    kafka.produce(example.topic, messages)
    tributary.catch_up(*example.resources)
    example.assert_holds(tributary, rows)
    shown = tributary.with_files(example.resources, "dead-letters", "payments", "-o", "json").stdout
    assert [json.loads(b64decode(json.loads(line)["value"])) for line in shown.splitlines()] == dead_letters


def test_backfill(tributary, kafka, tmp_path):
    example = Example("backfill", kafka, tmp_path)
    exported, messages, rows = example.samples
    live, history = example.writers
    local_folder(history["spec"]["source"]["files"]["location"]).write("part-0.parquet", as_parquet(exported))
    kafka.produce(example.topic, messages)
    # The history comes last, which is the order in which it could do harm. Its run must end by itself.
    tributary.catch_up(example.table, live)
    backfill = tributary.start(example.table, history)
    assert backfill.wait() == 0, backfill.log
    example.assert_holds(tributary, rows)


@pytest.mark.parametrize("release", ["0.15.0"])
def test_migration(tributary, kafka, spark_for, tmp_path, release):
    """Spark makes the commit that Streamer would, and starts no new JVM. test_adoption.py runs the real Streamer."""
    example, spark = Example("migration", kafka, tmp_path), spark_for(release)
    ingested, messages, rows = example.samples
    checkpoint_key = "deltastreamer.checkpoint.key"
    checkpoint = {f"{WRITE}commitmeta.key.prefix": "deltastreamer", checkpoint_key: f"{example.topic},0:2"}
    options = KEYED | checkpoint | {"hoodie.metadata.enable": "true"}
    spark.write(example.location, ingested, "id string, ts long, status string", options)
    assert has_metadata_table(example.location)

    kafka.produce(example.topic, ingested + messages)
    tributary.catch_up(*example.resources)
    assert_rows(spark.read(example.location), rows)
    assert not has_metadata_table(example.location)
    ranges = [span for instant in tributary.timeline(example.location) for span in instant.get("ranges") or []]
    assert (min(span["from"] for span in ranges), max(span["to"] for span in ranges)) == (2, 4)
    *_, last_commit = hudi_rs.commits(example.location).values()
    assert last_commit["extraMetadata"][checkpoint_key] == f"{example.topic},0:4"


def has_metadata_table(location):
    return any(name.startswith(".hoodie/metadata/") for name in location.files())
