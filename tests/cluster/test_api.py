"""The API server and `validate()` give the same answers, to the cases that the Rust tests also read."""

import yaml

from harness import ROOT
from harness.manifests import API_VERSION, stream_writer, to_yaml

CASES = yaml.safe_load((ROOT / "crates/api/tests/cases.yaml").read_text())


def manifest(kind, name, fields):
    spec = {field: value for field, value in (CASES[kind]["base"] | fields).items() if value is not None}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def assert_judged(kube, case, resource):
    result = kube.attempt("apply", "--dry-run=server", "-f", "-", stdin=to_yaml([resource]))
    # A client-side apply echoes the patch before the verdict.
    verdict = result.stderr.rsplit("error when patching", 1)[-1]
    assert (result.returncode != 0) == ("refused" in case) and case.get("refused", "") in verdict, (case, verdict)


def test_new_resources(kube):
    for kind, cases in CASES.items():
        for case in cases["new"]:
            assert_judged(kube, case, manifest(kind, "new", case["spec"]))
        assert_judged(kube, {"refused": "at most 63 characters"}, manifest(kind, "x" * 64, {}))


def test_edits(kube):
    # These resources are really created, so they name an account that keeps them from getting pods.
    inert = {"pod": {"serviceAccountName": "not-allowed"}}
    edits = [(kind, f"edit-{n}", case) for kind, cases in CASES.items() for n, case in enumerate(cases["edits"])]
    kube.apply(*(manifest(kind, name, case["from"] | inert) for kind, name, case in edits))
    for kind, name, case in edits:
        assert_judged(kube, case, manifest(kind, name, case["to"] | inert))
    assert kube.pods() == []


def test_short_names_and_the_field_selector(kube, kafka):
    kube.apply(*(stream_writer(f"to-{table}", table, kafka.address, ["rides"]) for table in ("a", "b")))
    found = kube.kubectl("get", "sw", "--field-selector", "spec.tableRef.name=b", "-o", "name")
    assert found.split() == ["streamwriter.tributary.dev/to-b"]
