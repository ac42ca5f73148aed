"""A fault shows its reason in status while the pod stays up, and heals when its cause is gone."""

import uuid
from dataclasses import replace

from harness import hudi_rs
from harness.cluster import node_ip
from harness.manifests import avro_record, hudi_table, secret, stream_writer
from harness.rows import assert_rows
from harness.wait import wait_for, wait_until_equal

EVENT = avro_record("event", id="long")


def events(start, stop):
    return [{"id": number} for number in range(start, stop)]


def uids(pods):
    return [pod["metadata"]["uid"] for pod in pods]


def test_an_unreachable_broker_and_a_missing_topic(kube, kafka, s3):
    topic, late = kafka.create_topic(), f"late-{uuid.uuid4().hex[:8]}"
    kube.apply(
        hudi_table("events", s3.location(), EVENT),
        stream_writer("astray", "events", f"{node_ip()}:9", [topic]),
        stream_writer("early", "events", kafka.address, [late]),
    )
    assert late in kube.wait_for_reason("early", "TopicNotFound", stalled=True)
    kube.wait_for_reason("astray", "SourceUnreachable", stalled=False)
    assert "lag" not in kube.status("astray") and kube.restarts() == 0
    pod = uids(kube.workers("early"))

    kube.edit("streamwriter", "astray", source={"kafka": {"bootstrapServers": kafka.address}})
    kafka.produce(topic, events(0, 3))
    kafka.produce(kafka.create_topic(late), events(3, 5))
    kube.wait_until_caught_up("astray", {0: 3})
    kube.wait_until_caught_up("early", {0: 2})
    assert uids(kube.workers("early")) == pod and kube.restarts() == 0


def test_a_missing_then_wrong_secret(kube, kafka, s3):
    topic = kafka.create_topic()
    kafka.produce(topic, events(0, 3))
    kube.kubectl("delete", "secret", "lake")
    kube.apply(hudi_table("events", s3.location(), EVENT), stream_writer("web", "events", kafka.address, [topic]))

    def message():
        return kube.condition("events", "Stalled", "huditables").get("message", "")

    missing = wait_for(message, "a stall")
    assert "Secret" in missing
    pod = uids(kube.pods())
    kube.apply(secret(replace(s3, secret_key="hunter2-hunter2")))
    wait_for(lambda: message() not in ("", missing), "the store's refusal")
    kube.wait_for_reason("events", "StorageDenied", stalled=True, kind="huditables")
    assert "hunter2" not in kube.describe() + kube.kubectl("get", "events", "-o", "yaml")

    kube.apply(secret(s3))
    kube.wait_until_caught_up("web", {0: 3})
    assert uids(kube.pods("app.kubernetes.io/component=keeper")) == pod and kube.restarts() == 0


def test_a_wrong_spec(kube, s3):
    location = s3.location()
    kube.apply(hudi_table("events", location, avro_record("event", key="long"), recordKey=["id"]))
    assert "id" in kube.wait_for_reason("events", "InvalidSpec", stalled=True, kind="huditables")
    assert len(kube.pods()) == 1 and kube.restarts() == 0
    kube.apply(hudi_table("events", location, EVENT, recordKey=["id"]))
    kube.wait_until_ready("events", "huditables")


def test_somebody_elses_table_is_refused_untouched(kube, s3):
    location = s3.location()
    location.write(".hoodie/hoodie.properties", b"hoodie.table.name=theirs\nhoodie.table.version=6\n")
    before = location.contents()
    kube.apply(hudi_table("events", location, EVENT))
    kube.wait_for_reason("events", "ForeignTable", stalled=True, kind="huditables")
    assert location.contents() == before and kube.restarts() == 0


def test_a_bad_record_stops_its_writer_until_a_reset_passes_it(kube, kafka, s3):
    location, topic = s3.location(), kafka.create_topic()
    kafka.produce(topic, [*events(0, 3), {"id": "three"}, *events(4, 6)])
    kube.apply(hudi_table("events", location, EVENT), stream_writer("web", "events", kafka.address, [topic]))
    message = kube.wait_for_reason("web", "BadRecord", stalled=True)
    assert f"{topic}/0" in message and "offset 3" in message and "id" in message
    wait_until_equal(lambda: (kube.offsets("web"), kube.status("web").get("lag", {}).get("records")), ({0: 3}, 3))
    assert kube.restarts() == 0
    wait_for(lambda: "BadRecord" in kube.kubectl("events", "--types=Warning", "--for=streamwriter/web"), "an event")

    past_it = {"type": "Offsets", "offsets": [{"topic": topic, "partition": 0, "offset": 4}]}
    kube.edit("streamwriter", "web", reset={"sequence": 1, "to": past_it})
    kube.wait_until_caught_up("web", {0: 6})
    assert kube.status("web")["lastReset"]["sequence"] == 1
    assert_rows(hudi_rs.read(location), events(0, 3) + events(4, 6))


def test_expired_offsets_and_a_recreated_topic(kube, kafka, s3):
    location, topics = s3.location(), {"expired": kafka.create_topic(), "recreated": kafka.create_topic()}
    writers = [stream_writer(name, "events", kafka.address, [topic]) for name, topic in topics.items()]
    kube.apply(hudi_table("events", location, EVENT), *writers)
    for name, topic in topics.items():
        kafka.produce(topic, events(0, 10))
        kube.wait_until_caught_up(name, {0: 10})
        kube.edit("streamwriter", name, suspend=True)
    wait_until_equal(lambda: kube.pods("app.kubernetes.io/component=worker"), [])
    kafka.produce(topics["expired"], events(10, 20))
    kafka.delete_records(topics["expired"], 0, below=15)
    kafka.delete_topic(topics["recreated"])
    kafka.produce(kafka.create_topic(topics["recreated"]), events(100, 113))
    for name in topics:
        kube.edit("streamwriter", name, suspend=False)
    assert "10 to 14" in kube.wait_for_reason("expired", "OffsetsExpired", stalled=True)
    kube.wait_for_reason("recreated", "SourceChanged", stalled=True)
    assert kube.offsets("expired") == kube.offsets("recreated") == {0: 10} and kube.restarts() == 0

    kube.edit("streamwriter", "expired", source={"kafka": {"onDataLoss": "Skip"}})
    kube.edit("streamwriter", "recreated", reset={"sequence": 1, "to": {"type": "Earliest"}, "allowDuplicates": True})
    kube.wait_until_caught_up("expired", {0: 20})
    kube.wait_until_caught_up("recreated", {0: 13})
    assert_rows(hudi_rs.read(location), events(0, 10) * 2 + events(15, 20) + events(100, 113))
