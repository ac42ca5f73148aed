import uuid

import pytest

from harness.cluster import Namespace
from harness.manifests import secret


@pytest.fixture
def kube(s3, request):
    """A namespace that admits only restricted pods, and holds the Secret `lake`."""
    namespace = Namespace(f"test-{uuid.uuid4().hex[:8]}")
    metadata = {"name": namespace.name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    namespace.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, secret(s3))
    failed_before = request.session.testsfailed
    yield namespace
    if request.session.testsfailed > failed_before:
        print(namespace.describe(), Namespace("default").describe())
    namespace.kubectl("delete", "namespace", namespace.name, "--wait=false")
