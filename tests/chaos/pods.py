"""The processes of the testbed's pods, reached from the node."""

import os
import random
import signal
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from harness.cluster import Namespace
from harness.manifests import Manifest

TASKS = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
# Time for a release that was already sent to take effect.
RELEASE_SECONDS = 0.4


class Pod:
    def __init__(self, kube: Namespace, pod: Manifest) -> None:
        self.name: str = pod["metadata"]["name"]
        self.writer: str | None = pod["metadata"]["labels"].get("tributary.dev/writer")
        self._kube = kube
        self._address: str = pod["status"]["podIP"]
        self._container: str = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
        self._pid = int((TASKS / self._container / "init.pid").read_text())

    def is_alive(self) -> bool:
        """Also tells our container's process from a later one with the same id."""
        with suppress(OSError):
            return self._container in Path(f"/proc/{self._pid}/cgroup").read_text()
        return False

    def freeze(self) -> None:
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def kill(self) -> None:
        """The kubelet starts it again, under the same name."""
        self._signal(signal.SIGKILL)

    def lose(self) -> None:
        """As if its node were gone: it gets no warning, and its successor has another name."""
        self.freeze()
        self._kube.kubectl("delete", "pod", self.name, "--force", "--wait=false", "--ignore-not-found")
        self.kill()

    def cut(self, port: int) -> None:
        self._firewall("--insert", port)

    def reconnect(self, port: int) -> None:
        self._firewall("--delete", port)

    def _firewall(self, verb: str, port: int) -> None:
        rule = ["INPUT", "-s", self._address, "-p", "tcp", "--dport", str(port), "-j", "DROP"]
        subprocess.run(["iptables", "--wait", verb, *rule], check=True)

    def _signal(self, number: int) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)


def running(kube: Namespace, labels: str) -> list[Pod]:
    pods = []
    for pod in kube.pods(labels):
        with suppress(KeyError, OSError, ValueError):  # not started yet, or gone already
            pods.append(Pod(kube, pod))
    return [pod for pod in pods if pod.is_alive()]


def freeze_holder(kube: Namespace, table: str, role: str, seconds: int, rng: random.Random) -> tuple[Pod, float] | None:
    """Freezes a pod in the moment for which it holds the table's Lease. Returns it, and when that was."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        labels = f"tributary.dev/table={table},app.kubernetes.io/component={role}"
        pods = {pod.name: pod for pod in running(kube, labels)}
        with closing(kube.watch("leases", f"{table}-commit", 4)) as changes:
            next(changes, None)  # whoever holds it already may be frozen or dead
            holders = (lease.get("spec", {}).get("holderIdentity") for lease in changes)
            pod = next((pods[holder] for holder in holders if holder in pods), None)
            if pod is None:
                continue
            time.sleep(rng.uniform(0, 0.02))  # to land at different steps of the commit
            pod.freeze()
        frozen = time.monotonic()
        time.sleep(RELEASE_SECONDS)
        if pod.is_alive() and kube.lease(table).get("holderIdentity") == pod.name:
            return pod, frozen
        pod.thaw()
    return None


class Logs:
    """Holds each container's log open, since the kubelet deletes it with the pod."""

    def __init__(self, namespace: str) -> None:
        self._patterns = [f"{namespace}_*/*/*.log", "default_*/operator/*.log"]
        self._files: dict[str, BinaryIO] = {}

    def collect(self) -> None:
        for pattern in self._patterns:
            with suppress(FileNotFoundError):
                for path in Path("/var/log/pods").glob(pattern):
                    name = f"{path.parts[-3].split('_')[1]}.{path.name}"
                    if name not in self._files:
                        self._files[name] = path.open("rb")

    def read(self) -> dict[str, bytes]:
        self.collect()
        return {name: os.pread(file.fileno(), 1 << 26, 0) for name, file in self._files.items()}
