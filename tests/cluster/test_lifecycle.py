"""Applying, scaling, suspending and deleting."""

from harness import hudi_rs
from harness.manifests import avro_record, host_volume, hudi_table, stream_writer
from harness.rows import assert_rows
from harness.storage import Location
from harness.wait import wait_for, wait_until_equal

EVENT = avro_record("event", id="long")


def events(start, stop):
    return [{"id": number} for number in range(start, stop)]


def names(kube, kind):
    return sorted(item["metadata"]["name"] for item in kube.get(kind, labels="tributary.dev/table")["items"])


def test_a_writer_from_before_its_table_until_after_it(kube, kafka, s3):
    location, topic = s3.location(), kafka.create_topic(partitions=2)
    writer = stream_writer("web", "events", kafka.address, [topic])
    kafka.produce(topic, events(0, 10))
    kube.apply(writer)
    assert "events does not exist" in kube.wait_for_reason("web", "TableNotReady", stalled=False)
    kube.apply(hudi_table("events", location, EVENT))
    kube.wait_until_caught_up("web", {0: 5, 1: 5})

    kube.kubectl("scale", "streamwriter/web", "--replicas=2")
    kafka.produce(topic, events(10, 20))
    wait_until_equal(lambda: kube.status("web")["readyReplicas"], 2)
    kube.wait_until_caught_up("web", {0: 10, 1: 10})
    kube.kubectl("scale", "streamwriter/web", "--replicas=1")
    wait_until_equal(lambda: names(kube, "deployments"), ["events-keeper", "web-worker-0"])
    wait_until_equal(lambda: len(names(kube, "configmaps")), 2)

    # Its checkpoint outlives it.
    kube.kubectl("delete", "streamwriter/web")
    wait_until_equal(lambda: kube.workers("web"), [])
    wait_until_equal(lambda: [entry.get("name") for entry in kube.status("events", "huditables")["writers"]], [None])
    kafka.produce(topic, events(20, 30))
    kube.apply(writer)
    kube.wait_until_caught_up("web", {0: 15, 1: 15})

    kube.kubectl("delete", "huditable/events")
    kube.wait_for_reason("web", "TableNotReady", stalled=False)
    wait_until_equal(kube.pods, [])
    assert_rows(hudi_rs.read(location), events(0, 30))


def test_suspending_commits_what_is_held_and_keeps_the_checkpoint(kube, kafka, s3):
    location, topic = s3.location(), kafka.create_topic()
    kafka.produce(topic, events(0, 60))
    slow = stream_writer("web", "events", kafka.address, [topic], commit={"interval": "1h"})
    kube.apply(hudi_table("events", location, EVENT), slow)
    kube.wait_until_caught_up("web", {0: 60})
    kafka.produce(topic, events(60, 100))
    wait_until_equal(lambda: kube.status("web").get("lag", {}).get("records"), 40)
    assert kube.offsets("web") == {0: 60}

    kube.edit("streamwriter", "web", suspend=True)
    wait_until_equal(lambda: kube.condition("web", "Suspended").get("status"), "True")
    assert all(pod["status"]["phase"] == "Succeeded" for pod in kube.workers("web"))
    wait_until_equal(lambda: kube.offsets("web"), {0: 100})
    assert "lag" not in kube.status("web")

    kafka.produce(topic, events(100, 110))
    kube.edit("streamwriter", "web", suspend=False)
    kube.wait_until_caught_up("web", {0: 110})
    assert_rows(hudi_rs.read(location), events(0, 110))


def test_a_second_user_of_a_writer_id_waits_for_the_first_to_go(kube, kafka, s3):
    location, topic = s3.location(), kafka.create_topic()
    kafka.produce(topic, events(0, 5))
    kube.apply(hudi_table("events", location, EVENT), stream_writer("web", "events", kafka.address, [topic]))
    kube.wait_until_caught_up("web", {0: 5})
    kube.apply(stream_writer("copy", "events", kafka.address, [topic], writerId="web"))
    assert "StreamWriter web" in kube.wait_for_reason("copy", "WriterIdInUse", stalled=True)
    assert kube.workers("copy") == [] and "checkpoint" not in kube.status("copy")

    kube.kubectl("delete", "streamwriter/web")
    kafka.produce(topic, events(5, 8))
    kube.wait_until_caught_up("copy", {0: 8})
    assert_rows(hudi_rs.read(location), events(0, 8))


def test_a_second_table_on_a_location_stalls(kube, kafka, s3):
    location = s3.location()
    kube.apply(hudi_table("first", location, EVENT))
    kube.wait_until_ready("first", "huditables")
    writer = stream_writer("web", "second", kafka.address, [kafka.create_topic()])
    kube.apply(hudi_table("second", location, EVENT), writer)
    assert "first" in kube.wait_for_reason("second", "LocationInUse", stalled=True, kind="huditables")
    wait_for(lambda: "LocationInUse" in kube.condition("web").get("message", ""), "the writer to name the cause")
    assert kube.workers("web") == []
    assert kube.condition("first", kind="huditables")["status"] == "True"


def test_owned_objects_are_repaired_and_an_idle_status_is_left_alone(kube, s3):
    kube.apply(hudi_table("events", s3.location(), EVENT))
    kube.wait_until_ready("events", "huditables")
    before = kube.get("huditables", "events")
    kube.kubectl("delete", "lease/events-commit", "role/events-tributary", "--wait=false")
    wait_for(lambda: kube.get("leases", "events-commit"), "the Lease")
    wait_for(lambda: kube.attempt("get", "role/events-tributary").returncode == 0, "the Role")
    for later in kube.watch("huditables", "events", seconds=6):
        assert later["status"] == before["status"]
        assert later["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]
    kube.kubectl("scale", "deployment/events-keeper", "--replicas=0")
    wait_until_equal(lambda: kube.get("deployments", "events-keeper")["spec"]["replicas"], 1)


def test_a_table_on_a_volume(kube, kafka, tmp_path):
    folder, topic = tmp_path / "volume", kafka.create_topic()
    kafka.produce(topic, events(0, 5))
    kube.apply(
        *host_volume(kube.name, folder),
        hudi_table("events", Location("/data/events"), EVENT, storage={"volumeClaimName": kube.name}),
        stream_writer("web", "events", kafka.address, [topic]),
    )
    kube.wait_until_caught_up("web", {0: 5})
    assert_rows(hudi_rs.read(Location.local(folder)), events(0, 5))
