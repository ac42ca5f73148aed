"""The API server and `validate()` give the same answers, to the cases that the Rust tests also read."""

import re

import pytest
import yaml

from harness import ROOT
from harness.manifests import API_VERSION, stream_writer, to_yaml

CASES = yaml.safe_load((ROOT / "crates/api/tests/cases.yaml").read_text())


def manifest(kind, name, fields):
    spec = {field: value for field, value in (CASES[kind]["base"] | fields).items() if value is not None}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def assert_judged(kube, cases, resources):
    """Applies them all at once: kubectl names those that it accepts, and gives the other verdicts in order."""
    result = kube.attempt("apply", "--dry-run=server", "-o", "name", "-f", "-", stdin=to_yaml(resources))
    accepted = [line.split("/")[1] for line in result.stdout.split()]
    verdicts = iter(re.split(r"^Error from server", result.stderr, flags=re.MULTILINE)[1:])
    for case, resource in zip(cases, resources, strict=True):
        # A refused edit is echoed before its verdict.
        verdict = None if resource["metadata"]["name"] in accepted else next(verdicts).rsplit("when patching", 1)[-1]
        assert case["refused"] in (verdict or "") if "refused" in case else verdict is None, (case, verdict)


@pytest.mark.parametrize("kind", CASES)
def test_new_resources(kube, kind):
    cases = CASES[kind]["new"]
    resources = [manifest(kind, f"new-{number}", case["spec"]) for number, case in enumerate(cases)]
    assert_judged(kube, [*cases, {"refused": "at most 63 characters"}], [*resources, manifest(kind, "x" * 64, {})])


@pytest.mark.parametrize("kind", [kind for kind in CASES if CASES[kind]["edits"]])
def test_edits(kube, kind):
    cases, plural = CASES[kind]["edits"], f"{kind.lower()}s"
    # The operator passes over a resource that is being deleted, so it gets no pods, and keeps the status given here.
    held = {"finalizers": ["tributary.dev/test"]}

    def specs(side):
        inert = {"pod": {"serviceAccountName": "not-allowed"}}
        resources = [manifest(kind, f"edit-{number}", case[side] | inert) for number, case in enumerate(cases)]
        return [resource | {"metadata": resource["metadata"] | held} for resource in resources]

    kube.apply(*specs("from"))
    kube.kubectl("delete", plural, "--all", "--wait=false")
    try:
        for number, case in enumerate(cases):
            status = {"conditions": None} | case.get("status", {})
            kube.request("PATCH", plural, f"edit-{number}/status", body={"status": status})
        assert_judged(kube, cases, specs("to"))
    finally:
        for number in range(len(cases)):
            kube.request("PATCH", plural, f"edit-{number}", body={"metadata": {"finalizers": None}})
    assert kube.pods() == []


def test_short_names_and_the_field_selector(kube, kafka):
    kube.apply(*(stream_writer(f"to-{table}", table, kafka.address, ["rides"]) for table in ("a", "b")))
    found = kube.kubectl("get", "sw", "--field-selector", "spec.tableRef.name=b", "-o", "name")
    assert found.split() == ["streamwriter.tributary.dev/to-b"]
