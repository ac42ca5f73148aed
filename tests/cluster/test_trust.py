"""What a resource's author, and its pods, may do."""

from harness.manifests import avro_record, hudi_table, stream_writer
from harness.wait import wait_for

EVENT = avro_record("event", id="long")


def test_pods_may_touch_their_lease_and_nothing_else(kube, kafka, s3):
    topic = kafka.create_topic()
    kube.kubectl("create", "serviceaccount", "ingest")
    kube.apply(
        hudi_table("events", s3.location(), EVENT),
        stream_writer("own", "events", kafka.address, [topic], pod={"serviceAccountName": "ingest"}),
        stream_writer("greedy", "events", kafka.address, [topic], pod={"serviceAccountName": "default"}),
    )
    kafka.produce(topic, [{"id": 1}])
    kube.wait_until_caught_up("own", {0: 1})
    assert kube.workers("own")[0]["spec"]["serviceAccountName"] == "ingest"
    assert "allowedServiceAccounts" in kube.wait_for_reason("greedy", "InvalidSpec", stalled=True)
    assert kube.workers("greedy") == []

    for account in ("events-tributary", "ingest"):
        assert kube.rights(account) == {"leases.coordination.k8s.io [] [events-commit] [get watch update]"}
    assert kube.rights("default") == set()
    kube.apply(hudi_table("other", s3.location(), EVENT, pod={"nodeSelector": {"pool": "none"}}))
    wait_for(lambda: kube.get("leases", "other-commit"), "the other table's Lease")
    token = kube.kubectl("create", "token", "events-tributary").strip()
    for request, is_allowed in [
        ("lease/events-commit", True),
        ("lease/other-commit", False),
        ("leases", False),
        ("secret/lake", False),
    ]:
        assert (kube.attempt("get", request, "--token", token).returncode == 0) == is_allowed, request
    operator = kube.rights("tributary-operator", "default")
    assert operator and not any("secrets" in right or "*" in right for right in operator)


def test_somebody_elses_object_is_not_taken_over(kube, s3):
    kube.kubectl("create", "serviceaccount", "events-tributary")
    kube.apply(hudi_table("events", s3.location(), EVENT))
    assert "ServiceAccount events-tributary" in kube.wait_for_reason("events", "NameInUse", True, "huditables")
    assert "ownerReferences" not in kube.get("serviceaccounts", "events-tributary")["metadata"]
    assert kube.pods() == []

    kube.kubectl("delete", "serviceaccount", "events-tributary")
    kube.wait_until_ready("events", "huditables")


def test_pod_settings_that_cannot_work_show_in_status(kube, s3):
    kube.apply(
        hudi_table("label", s3.location(), EVENT, pod={"labels": {"team": "not a label"}}),
        hudi_table("node", s3.location(), EVENT, pod={"nodeSelector": {"pool": "none"}}),
    )
    assert "not a label" in kube.wait_for_reason("label", "ObjectRefused", stalled=True, kind="huditables")
    wait_for(lambda: "cannot be scheduled" in kube.condition("node", kind="huditables").get("message", ""), "the cause")
