"""The pods that faults strike, and their logs."""

import os
import random
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from harness.cluster import Namespace
from harness.container import Container, live_container
from harness.manifests import Manifest

# Time for a release that was already sent to take effect.
RELEASE_SECONDS = 0.4


class Pod:
    def __init__(self, kube: Namespace, pod: Manifest, container: Container) -> None:
        self.name: str = pod["metadata"]["name"]
        self.writer: str | None = pod["metadata"]["labels"].get("tributary.dev/writer")
        self.container = container
        self._kube = kube
        self._address: str = pod["status"]["podIP"]

    def lose(self) -> None:
        self._kube.lose(self.name, self.container)

    def cut(self, port: int) -> None:
        self._firewall("--insert", port)

    def reconnect(self, port: int) -> None:
        self._firewall("--delete", port)

    def _firewall(self, verb: str, port: int) -> None:
        rule = ["INPUT", "-s", self._address, "-p", "tcp", "--dport", str(port), "-j", "DROP"]
        subprocess.run(["iptables", "--wait", verb, *rule], check=True)


def running(kube: Namespace, labels: str) -> list[Pod]:
    addressed = (pod for pod in kube.pods(labels) if "podIP" in pod["status"])
    return [Pod(kube, pod, container) for pod in addressed if (container := live_container(pod))]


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
            pod.container.freeze()
        frozen = time.monotonic()
        time.sleep(RELEASE_SECONDS)
        if pod.container.is_alive() and kube.lease(table).get("holderIdentity") == pod.name:
            return pod, frozen
        pod.container.thaw()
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
