"""The process in a pod of the testbed, reached from the node."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from harness.manifests import Manifest

TASKS = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")


class Container:
    def __init__(self, pod: Manifest) -> None:
        self._id: str = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
        self.pid = int((TASKS / self._id / "init.pid").read_text())

    def is_alive(self) -> bool:
        """Also tells our container's process from a later one with the same id."""
        with suppress(OSError):
            return self._id in Path(f"/proc/{self.pid}/cgroup").read_text()
        return False

    def freeze(self) -> None:
        """By signal, because the cgroup v1 freezer can refuse on a busy machine."""
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def kill(self) -> None:
        """The kubelet starts it again, under the same name."""
        self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


def live_container(pod: Manifest) -> Container | None:
    with suppress(KeyError, OSError, ValueError):  # not started yet, or gone already
        container = Container(pod)
        if container.is_alive():
            return container
    return None
