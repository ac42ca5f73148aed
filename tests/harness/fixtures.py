"""The pytest plugin. Services come from the recipes that wrap pytest; a test fails without them."""

import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness.rows")

from harness.cluster import Namespace  # noqa: E402
from harness.kafka import Kafka  # noqa: E402
from harness.manifests import secret  # noqa: E402
from harness.proxy import Proxy  # noqa: E402
from harness.registry import Registry  # noqa: E402
from harness.spark import LATEST, Spark  # noqa: E402
from harness.storage import S3  # noqa: E402
from harness.tributary import Tributary  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true", help="also run the tests marked `full`")
    parser.addoption("--cases", type=int, default=4, help="how many differential cases to run for each format")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]
    # In a parallel run, the tests of one Hudi release share a worker, and so one Spark.
    for item in items:
        if isinstance(item, pytest.Function) and "spark_for" in item.fixturenames:
            release = item.callspec.params.get("release", LATEST) if hasattr(item, "callspec") else LATEST
            item.add_marker(pytest.mark.xdist_group(f"hudi-{release}"))


@pytest.fixture(scope="session")
def kafka() -> Kafka:
    if "KAFKA" not in os.environ:
        raise RuntimeError("run the tests under tests/testbed/kafka, as scripts/test does")
    return Kafka(os.environ["KAFKA"])


@pytest.fixture(scope="session")
def registry() -> Registry:
    return Registry()


@pytest.fixture(scope="session")
def s3() -> S3:
    return S3.from_environment()


@pytest.fixture(scope="session")
def spark_for(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[[str], Spark]]:
    """Gives the Spark of a Hudi release, started on first use."""
    started: dict[str, Spark] = {}

    def get(release: str) -> Spark:
        if release not in started:
            started[release] = Spark(tmp_path_factory.mktemp("spark"), release)
        return started[release]

    yield get
    for spark in started.values():
        spark.close()


@pytest.fixture(scope="session")
def spark(spark_for: Callable[[str], Spark]) -> Spark:
    return spark_for(LATEST)


@pytest.fixture
def tributary(tmp_path: Path) -> Iterator[Tributary]:
    binary = Tributary(tmp_path)
    yield binary
    binary.close()
    for number, process in enumerate(binary.processes):
        print(f"--- tributary run {number}\n{process.log[-4000:]}")  # pytest shows it if the test failed


@pytest.fixture
def proxy(s3: S3) -> Iterator[Proxy]:
    server = Proxy(s3.endpoint)
    yield server
    server.close()


@pytest.fixture
def kube(s3: S3, request: pytest.FixtureRequest) -> Iterator[Namespace]:
    """A namespace that admits only restricted pods, and holds the Secret `lake`."""
    namespace = Namespace(f"test-{uuid.uuid4().hex[:8]}")
    metadata = {"name": namespace.name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    namespace.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, secret(s3))
    failed_before = request.session.testsfailed
    yield namespace
    if request.session.testsfailed > failed_before:
        print(namespace.describe(), Namespace("default").describe())
    namespace.kubectl("delete", "namespace", namespace.name, "--wait=false", "--ignore-not-found")
