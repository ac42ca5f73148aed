"""The commands that look at a table, and the installed binary."""

import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
import yaml

from e2e.table import BY_CITY, Table, deletion, events
from harness import ROOT, hudi_rs
from harness.rows import assert_rows
from harness.storage import Location
from harness.tributary import Tributary


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_scan_gives_hudis_rows_and_meta_columns(on_s3, tributary, spark, kind):
    table = on_s3(kind, partitionBy=BY_CITY)
    writer = table.writer()
    writer.ingest(events(0, 6, city="lima") + events(6, 9, city="osaka"))
    writer.ingest([*events(0, 2, city="lima", v='"quoted"\n😀'), deletion("k7", 99, city="osaka")])

    rows = tributary.scan(table.location, "--meta")
    assert len(rows) == 8
    assert_rows(rows, spark.read(table.location, meta=True))


def test_checkpoints_and_timeline_tell_what_was_committed(on_disk, tributary, kafka):
    started = datetime.now(UTC).replace(microsecond=0)
    table = on_disk("append")
    writer = table.writer(partitions=2)
    writer.ingest(events(0, 5))
    writer.send(events(5, 7), partition=1)
    table.catch_up(writer)

    def span(partition, start, stop):
        return {"topic": writer.topic, "partition": partition, "from": start, "to": stop}

    timeline = table.timeline()
    assert [entry["instant"] for entry in timeline] == list(hudi_rs.commits(table.location))
    assert all(entry["action"] == "commit" and entry["completed"] > entry["instant"] for entry in timeline)
    assert [(e["batch"], e["ranges"], e["inserts"], e["files"]) for e in timeline if e.get("writerId") == "web"] == [
        (0, [], 0, 0),
        (1, [span(0, 0, 3), span(1, 0, 2)], 5, 1),
        (2, [span(1, 2, 4)], 2, 1),
    ]

    [checkpoint] = tributary.checkpoints(table.location)
    assert started <= datetime.fromisoformat(checkpoint.pop("time")) <= datetime.now(UTC)
    offsets = [{"partition": 0, "offset": 3}, {"partition": 1, "offset": 4}]
    assert checkpoint == {
        "writerId": "web",
        "batch": 2,
        "instant": timeline[-1]["instant"],
        "clusterId": kafka.cluster_id(),
        "topics": [{"name": writer.topic, "id": kafka.topic_id(writer.topic), "partitions": offsets}],
    }
    for verb in ("checkpoints", "timeline"):
        text = tributary.command(verb, table.location.url).stdout
        assert "web" in text and writer.topic in text


@pytest.mark.parametrize("verb", ["scan", "checkpoints", "timeline"])
def test_a_missing_table_fails_and_wrong_usage_is_told_apart(tributary, tmp_path, verb):
    result = tributary.command(verb, f"file://{tmp_path}/nothing")
    assert (result.returncode, result.stdout) == (1, "") and "nothing" in result.stderr
    assert not (tmp_path / "nothing").exists()
    assert tributary.command(verb).returncode == 2


@pytest.mark.timeout(2400)
def test_installed_from_git_it_ingests_both_topics_of_the_example(kafka, tmp_path):
    """Installs the last commit, not the working tree. The build cache already holds the dependencies."""
    install = ["cargo", "install", "--git", ROOT.as_uri(), "tributary", "--locked", "--debug", "--root", tmp_path]
    built = subprocess.run(
        [*install, "--target-dir", os.environ["CARGO_TARGET_DIR"]], cwd=tmp_path, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr[-4000:]

    location = Location.local(tmp_path / "trips")
    resources = list(yaml.safe_load_all((ROOT / "examples" / "two-writers.yaml").read_text()))
    for resource in resources:
        if resource["kind"] == "HudiTable":
            resource["spec"]["location"] = location.url
            del resource["spec"]["storage"]
        elif resource["kind"] == "StreamWriter":
            resource["spec"]["source"]["kafka"]["bootstrapServers"] = kafka.address
    web, mobile = events(0, 20, city="lima", fare=1.5), events(10, 30, city="lima", fare=2.5, ts=99)
    kafka.produce(kafka.create_topic("trips-web", 2), web)
    kafka.produce(kafka.create_topic("trips-mobile", 2), mobile)

    Tributary(tmp_path, binary=str(tmp_path / "bin" / "tributary")).catch_up(*resources)
    assert_rows(hudi_rs.read(location), web[:10] + mobile)


def test_a_writers_namespace_tells_it_from_another_of_its_name(tributary, kafka, tmp_path):
    resources = []
    for count, namespace in enumerate(["a", "b"], 1):
        table = Table(tributary, kafka, Location.local(tmp_path / namespace), "append")
        writer = table.writer()
        writer.send(events(0, count))
        resources += [it | {"metadata": it["metadata"] | {"namespace": namespace}} for it in table.manifests(writer)]
    findings = json.loads(tributary.with_files(resources, "check", "--sample", "9", "-o", "json").stdout)
    sampled = {finding["resource"]: finding["sample"]["records"] for finding in findings if finding["sample"]}
    assert sampled == {"StreamWriter a/web": 1, "StreamWriter b/web": 2}
    tributary.catch_up(*resources)
    assert "--namespace" in tributary.with_files(resources, "reset", "web", "--to", "latest").stderr
    moved = tributary.with_files(
        resources, "reset", "web", "--to", "earliest", "--allow-duplicates", "-n", "b", "-o", "json"
    )
    assert json.loads(moved.stdout)["replayed"] == 2

    only_a = [resource for resource in resources if resource["metadata"]["namespace"] == "a"]
    for command in (["reset", "web", "--to", "latest"], ["dead-letters", "web"]):
        result = tributary.with_files(only_a, *command, "-n", "b")
        assert result.returncode == 1 and "no StreamWriter web in b, only in a" in result.stderr


def test_a_namespace_means_the_clusters_table_and_not_a_folder_of_its_name(tributary, kafka, tmp_path, monkeypatch):
    table = Table(tributary, kafka, Location.local(tmp_path / "trips"), "append")
    table.writer().ingest(events(0, 1))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "no-kubectl"))
    for flag in ("--namespace=prod", "--context=prod"):
        result = tributary.command("forget", "trips", "web", "--yes", flag)
        assert result.returncode == 1 and "needs kubectl" in result.stderr
    assert "web" in tributary.command("checkpoints", "trips").stdout


def test_completions_name_the_commands(tributary):
    script = tributary.command("completions", "bash").stdout + "COMP_WORDS=(tributary sus); COMP_CWORD=1\n"
    script += '_tributary tributary sus tributary; echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout == "suspend\n"
