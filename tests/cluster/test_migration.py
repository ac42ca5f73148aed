"""Suspending a table, the files source, and the commands that run in a table's pods."""

import json

from harness import hudi_rs
from harness.manifests import avro_record, hudi_table, stream_writer
from harness.rows import assert_rows
from harness.wait import wait_for, wait_until_equal

EVENT = avro_record("event", id="long")


def rows(start, stop):
    return [{"id": number} for number in range(start, stop)]


def test_a_table_is_loaded_suspended_reset_and_tidied_by_name(kube, kafka, s3, tributary):
    location, raw, topic = s3.location(), s3.location(), kafka.create_topic()
    raw.write(f"{topic}+0+0+1.json", b'{"id": 0}\n{"id": 1}\n')
    kafka.produce(topic, rows(0, 4))
    start = {"type": "ConnectFiles", "connectFiles": {"location": raw.url}}
    kube.apply(
        hudi_table("events", location, EVENT),
        stream_writer("load", "events", "", [], source={"files": {"location": raw.url}}, stopAt={"type": "Latest"}),
        stream_writer("web", "events", kafka.address, [topic], startFrom=start),
        stream_writer("local", "events", "", [], source={"files": {"location": "file:///var/run/secrets"}}),
    )
    kube.wait_until_caught_up("web", {0: 4})
    wait_until_equal(lambda: kube.condition("load", "Complete").get("status"), "True")
    assert kube.status("load")["checkpoint"]["files"] == {"count": 1, "lastPath": f"{topic}+0+0+1.json"}
    assert "local folder" in kube.wait_for_reason("local", "InvalidSpec", stalled=True)

    def command(*arguments):
        return tributary.command("-n", kube.name, *arguments, "-o", "json")

    kube.edit("huditables", "events", suspend=True)
    wait_until_equal(lambda: kube.condition("events", "Suspended", "huditables").get("status"), "True")
    assert kube.workers("web") == [] and kube.condition("web", "Suspended")["status"] == "True"
    kafka.produce(topic, rows(4, 6))
    assert json.loads(command("reset", "web", "--to", "latest", "--apply").stdout)["skipped"] == 2
    kube.edit("huditables", "events", suspend=False)
    wait_for(lambda: kube.status("web").get("lastReset"), "the reset")
    kafka.produce(topic, rows(6, 7))
    kube.wait_until_caught_up("web", {0: 7})
    assert_rows(hudi_rs.read(location), rows(0, 4) + rows(6, 7))

    assert "delete it first" in command("forget", "events", "load", "--yes").stderr
    kube.kubectl("delete", "streamwriter", "load")
    assert command("forget", "events", "load", "--yes").returncode == 0
    assert [entry["writerId"] for entry in json.loads(command("checkpoints", "events").stdout)] == ["web"]
    assert json.loads(command("verify", "events").stdout)["faults"] == []
