"""A release of the chart that serves only one test's namespace, and a load to upgrade it under."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT
from harness.cluster import Namespace

RELEASE = "lake"


def install(kube: Namespace, values: str = "", checkout: Path = ROOT) -> None:
    """The CRDs belong to the whole cluster, and another test may have upgraded them already."""
    settings = f"watchNamespace={kube.name},{values}".rstrip(",")
    kube.helm("install", RELEASE, str(checkout / "charts/tributary"), "--set", settings, "--skip-crds", "--wait")


def install_previous(kube: Namespace) -> None:
    """PREVIOUS_RELEASE is a checkout, whose image tests/releases/with-crds has loaded."""
    install(kube, "image.tag=previous,replicas=1", Path(os.environ["PREVIOUS_RELEASE"]))


def upgrade(kube: Namespace, values: str) -> None:
    """As docs/operations.md says. It returns without waiting for any pod."""
    kube.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(ROOT / "crds"))
    chart = str(ROOT / "charts/tributary")
    kube.helm("upgrade", RELEASE, chart, "--reset-then-reuse-values", "--set", f"image.tag=dev,{values}")


@contextmanager
def load(send: Callable[[], None]) -> Iterator[None]:
    """Calls `send` five times a second until the block ends."""
    done = threading.Event()

    def keep_sending() -> None:
        while not done.wait(0.2):
            send()

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(keep_sending)
        try:
            yield
        finally:
            done.set()
        sending.result()
