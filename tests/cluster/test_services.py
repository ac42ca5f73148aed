"""Table services and bounded runs, as status shows them."""

from harness import hudi_rs
from harness.manifests import avro_record, hudi_table, stream_writer
from harness.rows import assert_rows
from harness.wait import wait_for, wait_until_equal

EVENT = avro_record("event", id="long")


def events(start, stop):
    return [{"id": number} for number in range(start, stop)]


def test_a_failing_service_shows_beside_a_ready_table_and_heals(kube, kafka, s3):
    location, topic = s3.location(), kafka.create_topic()
    misspelt = {"clustering": {"interval": "1s", "sortBy": ["idd"]}, "cleaning": {"retention": "1s"}}
    writer = stream_writer("web", "events", kafka.address, [topic])
    kube.apply(hudi_table("events", location, EVENT, maintenance=misspelt), writer)
    for end in (1, 2):
        kafka.produce(topic, events(end - 1, end))
        kube.wait_until_caught_up("web", {0: end})

    def current():
        return kube.condition("events", "MaintenanceCurrent", "huditables")

    wait_until_equal(lambda: (current().get("status"), current().get("reason")), ("False", "InvalidSpec"))
    assert current()["message"].startswith("clustering: sortBy names idd")
    assert kube.condition("events", kind="huditables")["status"] == "True"

    kube.edit("huditable", "events", maintenance={"clustering": {"sortBy": ["id"]}})
    times = {"lastClusteringTime", "lastCleaningTime"}
    wait_for(lambda: times == kube.status("events", "huditables").get("maintenance", {}).keys(), "both to run")
    wait_until_equal(lambda: current().get("status"), "True")
    assert_rows(hudi_rs.read(location), events(0, 2))


def test_a_bounded_writer_completes_and_its_pods_go(kube, kafka, s3):
    location, topic = s3.location(), kafka.create_topic()
    kafka.produce(topic, events(0, 10))
    writer = stream_writer("web", "events", kafka.address, [topic], stopAt={"type": "Latest"}, commit={"atomic": True})
    kube.apply(hudi_table("events", location, EVENT), writer)

    def has_completed_at(offset):
        return kube.condition("web", "Complete").get("status") == "True" and kube.offsets("web") == {0: offset}

    wait_for(lambda: has_completed_at(10) and not kube.workers("web"), "the run to complete")
    assert kube.condition("web")["reason"] == "Complete"
    kafka.produce(topic, events(10, 20))
    further = {"type": "Offsets", "offsets": [{"topic": topic, "partition": 0, "offset": 15}]}
    kube.edit("streamwriter", "web", stopAt=further)
    wait_for(lambda: has_completed_at(15) and not kube.workers("web"), "the second run to complete")
    assert_rows(hudi_rs.read(location), events(0, 15))
