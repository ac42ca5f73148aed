"""A secured source, a registry and dead letters, as pods meet them."""

import json

import pytest

from harness import hudi_rs
from harness.manifests import avro_record, hudi_table, stream_writer
from harness.rows import assert_rows
from harness.secured import PASSWORD, USER, secured_broker
from harness.wait import wait_for, wait_until_equal


def ref(key):
    return {"secretKeyRef": {"name": "login", "key": key}}


SASL = {"mechanism": "ScramSha512", "username": {"value": USER}, "password": ref("password")}
SECURED = {"tls": {"ca": ref("ca.crt")}, "sasl": SASL}


def login(broker, password):
    keys = {"ca.crt": (broker.folder / "ca.crt").read_text(), "password": password}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": keys}


def test_a_rotated_password_lets_a_writer_make_its_table(kube, s3, registry, tributary, tmp_path):
    with secured_broker(tmp_path) as broker:
        location, topic = s3.location(), broker.kafka.create_topic()
        broker.kafka.produce(topic, [registry.avro(topic, avro_record("event", id="long"))({"id": 1}), b"junk"])
        settings = {
            "format": registry.format("Avro"),
            "badRecords": {"policy": "DeadLetter", "location": s3.location().url},
        }
        kube.apply(
            login(broker, "hunter2-hunter2"),
            hudi_table("events", location, None),
            stream_writer("web", "events", broker.addresses["sasl"], [topic], SECURED, **settings),
        )
        kube.wait_for_reason("events", "AwaitingSchema", stalled=False, kind="huditables")
        kube.wait_for_reason("web", "AuthenticationFailed", stalled=True)
        assert "hunter2" not in kube.describe() + kube.kubectl("get", "events", "-o", "yaml")

        [pod] = [pod["metadata"] for pod in kube.workers("web")]
        kube.apply(login(broker, PASSWORD))
        kube.wait_until_caught_up("web", {0: 2})
        assert [pod["metadata"]["uid"] for pod in kube.workers("web")] == [pod["uid"]] and kube.restarts() == 0

        wait_until_equal(lambda: kube.status("web").get("deadLetters", {}).get("count"), 1)
        assert json.loads(tributary.command("-n", kube.name, "dead-letters", "web", "-o", "json").stdout)["offset"] == 1
        metrics = kube.metrics(kube.workers("web")[0])
        assert (metrics["tributary_records_total"], metrics["tributary_dead_letters_total"]) == (1, 1)
        assert (metrics["tributary_records_applied_total"], metrics["tributary_records_filtered_total"]) == (1, 0)
        counts = {"applied": 1, "outdated": 0, "filtered": 0, "deadLettered": 1}
        assert kube.status("web")["records"].items() >= counts.items()
        assert_rows(hudi_rs.read(location), [{"id": 1}])

        # A running writer that is given a wrong password says so, stops when it is told to, and loses nothing.
        kube.apply(login(broker, "hunter2-hunter2"))
        kube.wait_for_reason("web", "AuthenticationFailed", stalled=True)
        assert "hunter2" not in kube.describe() + kube.kubectl("get", "events,tributary", "-o", "yaml")
        assert tributary.command("-n", kube.name, "suspend", "web", "--apply").returncode == 0
        assert all(pod["status"]["phase"] == "Succeeded" for pod in kube.workers("web"))
        broker.kafka.produce(topic, [registry.avro(topic, avro_record("event", id="long"))({"id": 2})])
        kube.apply(login(broker, PASSWORD))
        assert tributary.command("-n", kube.name, "resume", "web", "--apply").returncode == 0
        kube.wait_until_caught_up("web", {0: 3})
        assert_rows(hudi_rs.read(location), [{"id": 1}, {"id": 2}])


@pytest.mark.full
def test_an_atomic_run_outlasts_the_rotation_of_its_password(kube, s3, tributary, tmp_path):
    with secured_broker(tmp_path) as broker:
        location, topic = s3.location(), broker.kafka.create_topic()
        broker.kafka.produce(topic, [{"id": 1}])
        run = {
            "stopAt": {"type": "Offsets", "offsets": [{"topic": topic, "partition": 0, "offset": 2}]},
            "commit": {"atomic": True, "maxBytes": 1},
        }
        kube.apply(
            login(broker, PASSWORD),
            hudi_table("events", location, avro_record("event", id="long")),
            stream_writer("web", "events", broker.addresses["sasl"], [topic], SECURED, **run),
        )
        [first_file] = wait_for(location.data_files, "the run's first batch")

        # The broker asks for the password again every few seconds, so the old one fails before the new one arrives.
        broker.set_password("rotated-password")
        kube.wait_for_reason("web", "AuthenticationFailed", stalled=True)
        kube.apply(login(broker, "rotated-password"))
        wait_for(lambda: kube.condition("web", "Stalled").get("status") != "True", "the new password to be taken up")
        broker.kafka.produce(topic, [{"id": 2}])
        wait_until_equal(lambda: kube.condition("web", "Complete").get("status"), "True")

    [commit] = [entry for entry in tributary.timeline(location) if entry["ranges"]]
    assert commit["instant"] in first_file
    assert_rows(hudi_rs.read(location), [{"id": 1}, {"id": 2}])


def test_a_writer_that_discards_everything_shows_it(kube, s3, kafka, tributary):
    topic, misspelled = kafka.create_topic(), {"filter": [{"path": "value.nmae", "operator": "Exists"}]}
    kafka.produce(topic, [{"id": 1, "name": "ann"}, {"id": 2, "name": "bob"}])
    kube.apply(
        hudi_table("events", s3.location(), avro_record("event", id="long")),
        stream_writer("web", "events", kafka.address, [topic], transform=misspelled),
    )
    wait_for(lambda: "Discarding" in kube.kubectl("get", "streamwriters"), "the reason")
    assert (kube.status("web")["records"]["filtered"], kube.status("web")["unknownFields"]) == (2, {"name": 2})
    assert "0 applied, 0 outdated, 2 filtered" in tributary.command("-n", kube.name, "status", "web").stdout
