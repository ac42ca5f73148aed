"""Two writers on one table, read back by Apache Hudi and hudi-rs."""

import itertools
import threading
from contextlib import contextmanager

import pytest

from harness import ROOT, hudi_rs
from harness.cases import only_with_full
from harness.cluster import Namespace
from harness.manifests import avro_record, hudi_table, stream_writer
from harness.rows import assert_rows
from harness.wait import wait_for

TRIP = avro_record("trip", id="string", ts="long", city="string?", fare="double?")
UPSERT = {"type": "MergeOnRead", "recordKey": ["id"], "orderingFields": ["ts"], "index": {"buckets": 2}}


def trip(key, ts):
    return {"id": f"t{key}", "ts": ts, "city": ("oslo", "lima")[key % 2], "fare": ts / 4}


def latest(rows):
    return list({row["id"]: row for row in sorted(rows, key=lambda row: row["ts"])}.values())


@contextmanager
def stream(kafka, topics, sent):
    """Feeds every topic the same keys until the block ends."""
    stop, clock = threading.Event(), itertools.count()

    def feed():
        while not stop.wait(0.2):
            for topic in topics:
                rows = [trip(ts * 7 % 301, ts) for ts in itertools.islice(clock, 12)]
                kafka.produce(topic, rows)
                sent.extend(rows)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield
    finally:
        stop.set()
        feeder.join()


def test_the_example_runs_as_it_is(kube, kafka, s3, spark):
    sent = {"web": [trip(key, key) for key in range(30)], "mobile": [trip(key, 49 - key) for key in range(10, 50)]}
    for writer, rows in sent.items():
        kafka.produce(kafka.create_topic(f"trips-{writer}", partitions=2), rows)
    kube.kubectl("apply", "-f", str(ROOT / "examples/two-writers.yaml"))
    kube.wait_until_caught_up("web", {0: 15, 1: 15})
    kube.wait_until_caught_up("mobile", {0: 20, 1: 20})

    heading, *lines = (line.split() for line in kube.kubectl("get", "streamwriters").splitlines())
    assert heading == ["NAME", "TABLE", "READY", "REASON", "CHECKPOINT", "LAG", "LAST", "COMMIT", "AGE"]
    assert [line[:3] + line[4:6] for line in lines] == [
        ["mobile", "trips", "True", "trips-mobile,0:20,1:20", "0"],
        ["web", "trips", "True", "trips-web,0:15,1:15", "0"],
    ]
    assert kube.kubectl("get", "ht", "--no-headers").split()[:5] == ["trips", "MergeOnRead", "9", "True", "Created"]
    checkpoint = kube.status("web")["checkpoint"]
    assert (checkpoint["clusterId"], checkpoint["topics"][0]["id"]) == (kafka.cluster_id(), kafka.topic_id("trips-web"))
    assert_rows(spark.read(s3.location("trips")), latest(sent["web"] + sent["mobile"]))


@pytest.mark.parametrize("mode", ["upsert", *only_with_full("append")])
def test_killing_everything_in_mid_stream_loses_and_doubles_nothing(kube, kafka, s3, spark, mode):
    location, sent = s3.location(), []
    topics = {"web": kafka.create_topic(partitions=4), "mobile": kafka.create_topic(partitions=2)}
    kube.apply(
        hudi_table("trips", location, TRIP, partitionBy=[{"field": "city"}], **(UPSERT if mode == "upsert" else {})),
        stream_writer("web", "trips", kafka.address, [topics["web"]], replicas=2, commit={"interval": "2s"}),
        stream_writer("mobile", "trips", kafka.address, [topics["mobile"]], commit={"interval": "2s"}),
    )

    def wait_until_every_partition_passes_what_is_sent():
        for writer, topic in topics.items():
            ends = kafka.end_offsets(topic)

            def passed(writer=writer, ends=ends):
                offsets = kube.offsets(writer)
                assert all(offsets.get(partition, -1) >= low for partition, low in shown[writer].items()), "went back"
                shown[writer] = offsets
                return all(offsets.get(partition, 0) > end for partition, end in ends.items())

            wait_for(passed, f"{writer} to pass {ends}")

    shown = {writer: {} for writer in topics}
    with stream(kafka, topics.values(), sent):
        wait_until_every_partition_passes_what_is_sent()
        kube.kill("app.kubernetes.io/component=worker")
        wait_until_every_partition_passes_what_is_sent()
        Namespace("default").kill("app.kubernetes.io/component=operator")
        kube.kill("app.kubernetes.io/component=keeper")
        kube.kill("tributary.dev/writer=web,tributary.dev/shard=1")
        wait_until_every_partition_passes_what_is_sent()

    for writer, topic in topics.items():
        kube.wait_until_caught_up(writer, kafka.end_offsets(topic))
    assert kube.status("web")["readyReplicas"] == 2
    assert {pod["spec"]["serviceAccountName"] for pod in kube.pods()} == {"trips-tributary"}
    expected = latest(sent) if mode == "upsert" else sent
    assert_rows(spark.read(location), expected, "Hudi on Spark")
    assert_rows(hudi_rs.read(location), expected, "hudi-rs")
