"""Lag, metrics, and the answers of `kubectl tributary`."""

import json
import os
import re
import subprocess

from harness import ROOT, copies, hudi_rs
from harness.cluster import Namespace
from harness.manifests import avro_record, hudi_table, stream_writer
from harness.proxy import matching
from harness.recipes import serving
from harness.rows import assert_rows
from harness.wait import wait_for, wait_until_equal

EVENT = avro_record("event", id="long", city="string?")
CHART = ROOT / "charts/tributary"


def events(start, stop):
    return [{"id": number, "city": "lima"} for number in range(start, stop)]


def test_lag_shows_everywhere_while_storage_holds_a_write(kube, kafka, s3, proxy, plugin):
    location, topic = s3.location(), kafka.create_topic()
    kafka.produce(topic, events(0, 60))
    kube.apply(
        hudi_table("events", proxy.before(location), EVENT, recordKey=["id"], partitionBy=[{"field": "city"}]),
        stream_writer("web", "events", kafka.address, [topic], progressDeadline="2s"),
    )
    kube.wait_until_caught_up("web", {0: 60})
    [worker], group = kube.workers("web"), kube.status("web")["groupId"]

    def shown():
        metrics, labels = kube.metrics(worker), f'{{topic="{topic}",partition="0"}}'
        measured = [metrics.get(f"tributary_{name}{labels}") for name in ["checkpoint_offset", "lag_records"]]
        return (
            [kube.offsets("web")[0], kube.status("web").get("lag", {}).get("records")],
            measured,
            kafka.group_offsets(group, topic),
        )

    wait_until_equal(shown, ([60, 0], [60, 0], {0: 60}))
    # Just short of the limit on silence, so that the store is slow and never unreachable.
    slow = proxy.delay(matching("PUT", r"\.parquet|/MARKERS|\.inflight"), 9)
    kafka.produce(topic, events(60, 100))
    wait_until_equal(shown, ([60, 40], [60, 40], {0: 60}))
    assert "no commit since" in kube.wait_for_reason("web", "NoProgress", stalled=False)
    wait_for(lambda: kube.status("events", "huditables").get("pending"), "the pending write")
    answer = plugin("status", "web").stdout
    assert re.search(r"Why +NoProgress: ", answer) and re.search(r"Next +Look at", answer), answer
    assert re.search(r"Pending +commit \d{17} of web in web-worker-0-\S+, claiming city=lima", answer), answer

    kafka.commit_offsets(group, topic, {0: 5})
    slow.lift()
    wait_until_equal(shown, ([100, 0], [100, 0], {0: 100}))
    kube.wait_until_ready("web")
    assert_rows(hudi_rs.read(location), events(0, 100))
    metrics = kube.metrics(worker)
    assert metrics["tributary_commit_duration_seconds_count"] == metrics["tributary_commits_total"] >= 2
    assert metrics["tributary_lock_wait_seconds_count"] >= 2
    assert metrics[f'tributary_lag_seconds{{topic="{topic}",partition="0"}}'] == 0
    lines = kube.kubectl("logs", worker["metadata"]["name"]).splitlines()
    assert "committed" in [json.loads(line)["message"] for line in lines]


def shown_by_copies(kube):
    status = kube.status("events", "huditables")
    last = status["lastCommit"]["instant"]
    return [(it["format"], "current" if it.get("instant") == last else it) for it in status.get("copies", [])]


def test_the_plugin_suspends_resumes_and_syncs(kube, kafka, s3, plugin):
    location, topic = s3.location(), kafka.create_topic()
    kafka.produce(topic, events(0, 3))
    absent = {"name": "hive", "hive": {"uri": f"thrift://{os.environ['NODE_IP']}:1"}, "database": "sales"}
    publish = {"iceberg": {}, "delta": {}}
    kube.apply(
        hudi_table("events", location, EVENT, partitionBy=[{"field": "city"}], catalogs=[absent], publish=publish),
        stream_writer("events", "events", kafka.address, [topic]),
        stream_writer("lost", "events", kafka.address, ["no-such-topic"]),
    )
    kube.wait_until_caught_up("events", {0: 3})
    kube.wait_for_reason("lost", "TopicNotFound", stalled=True)
    wait_until_equal(
        lambda: kube.condition("events", "CatalogsSynced", "huditables").get("reason"), "CatalogUnreachable"
    )
    wait_until_equal(lambda: shown_by_copies(kube), [("iceberg", "current"), ("delta", "current")])
    assert kube.condition("events", "Published", "huditables")["status"] == "True"
    assert len(copies.by_pyiceberg(location)) == len(copies.by_deltalake(location)) == 3
    assert re.search(r"Copy +delta, version \d+, as of \w+ ago, current", plugin("status", "table/events").stdout)
    answer = plugin("status", "-o", "json")
    assert answer.returncode == 1 and "TopicNotFound: StreamWriter lost is stalled" in answer.stderr
    assert [
        (it["name"], it["ready"], [found["reason"] for found in it["findings"]]) for it in json.loads(answer.stdout)
    ] == [
        ("events", True, ["CatalogUnreachable"]),
        ("events", True, []),
        ("lost", False, ["TopicNotFound"]),
    ]
    assert plugin("status", "writer/events").returncode == 0
    assert "there is no HudiTable or StreamWriter nothing" in plugin("status", "nothing").stderr
    assert f"{kube.name} writer/lost" in plugin("status", "-A").stdout
    assert subprocess.check_output(["kubectl", "__complete", "tributary", "su"], text=True).startswith("suspend\n")

    [keeper], operators = kube.pods("app.kubernetes.io/component=keeper"), Namespace("default")
    charted = {name for file in CHART.glob("files/*") for name in re.findall(r"tributary_\w+", file.read_text())}
    # Only a set has this one, so the tests of sets look for it.
    charted.remove("tributary_set_tables")
    assert len(charted) > 15

    def unserved():
        pods = [(kube, keeper), (kube, kube.workers("events")[0]), *((operators, pod) for pod in operators.pods())]
        return charted - {sample.split("{")[0] for namespace, pod in pods for sample in namespace.metrics(pod)}

    # Another test replaces the operators, and only an elected one serves all of its metrics.
    wait_until_equal(unserved, set())

    assert "CatalogUnreachable" in plugin("maintain", "events", "sync").stderr
    workers = [pod["metadata"]["uid"] for pod in kube.workers("events")]
    with serving("metastore", "METASTORE", HIVE="4.0.1") as metastore:
        kube.edit("huditables", "events", catalogs=[absent | {"hive": {"uri": metastore}}])
        wait_until_equal(lambda: kube.condition("events", "CatalogsSynced", "huditables").get("status"), "True")
        assert plugin("maintain", "events", "sync").stdout == "Synced hive, adding 0 partitions\n"
    assert [pod["metadata"]["uid"] for pod in kube.workers("events")] == workers

    assert "say table/events or writer/events" in plugin("suspend", "events").stderr
    assert "suspend: true" in plugin("suspend", "ht/events").stdout
    assert "suspend" not in kube.get("huditables", "events")["spec"]
    assert plugin("suspend", "table/events", "--apply").stdout == "HudiTable events is suspended\n"
    assert kube.workers("events") == [] and "pending" not in kube.status("events", "huditables")
    assert "its table is suspended" in plugin("resume", "writer/events", "--apply").stderr
    assert plugin("resume", "table/events", "--apply").returncode == 0
    kafka.produce(topic, events(3, 5))
    kube.wait_until_caught_up("events", {0: 5})

    location.write(f"_delta_log/{copies.delta(location).version() + 1:020}.json", b'{"commitInfo":{}}\n')
    kafka.produce(topic, events(5, 6))
    wait_until_equal(lambda: kube.condition("events", "Published", "huditables").get("reason"), "CopyChanged")
    assert "Stop the other engine" in plugin("status", "table/events").stdout
    [keeper] = kube.pods("app.kubernetes.io/component=keeper")
    failing = {name: kube.metrics(keeper)[f'tributary_copy_failing{{format="{name}"}}'] for name in publish}
    assert failing == {"iceberg": 0, "delta": 1}
