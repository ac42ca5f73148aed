"""One namespace of the testbed's cluster. Changes go through kubectl, as a user's would."""

import json
import os
import ssl
import subprocess
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import cache
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from harness.container import Container, live_container
from harness.manifests import API_VERSION, Manifest, to_yaml
from harness.wait import PATIENCE, wait_for, wait_until_equal

API_PORT = 6443
GROUPS = {
    "huditables": f"apis/{API_VERSION}",
    "streamwriters": f"apis/{API_VERSION}",
    "tablesets": f"apis/{API_VERSION}",
    "deployments": "apis/apps/v1",
    "leases": "apis/coordination.k8s.io/v1",
}


@cache
def node_ip() -> str:
    if "NODE_IP" not in os.environ:
        raise RuntimeError("run the tests under tests/testbed/cluster, as scripts/test does")
    return os.environ["NODE_IP"]


@cache
def _credentials() -> tuple[ssl.SSLContext, str]:
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    cluster = config["clusters"][0]["cluster"]
    assert cluster["server"] == f"https://{node_ip()}:{API_PORT}", "KUBECONFIG is not the testbed's"
    authority = Path(os.environ["KUBECONFIG"]).parent / cluster["certificate-authority"]
    return ssl.create_default_context(cafile=authority), config["users"][0]["user"]["token"]


def _run(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE).stdout


class Namespace:
    def __init__(self, name: str, keep_alive: bool = False) -> None:
        """`keep_alive` saves a handshake for each request, where the API server is never restarted."""
        self.name = name
        self._tls, self._token = _credentials()
        self._kept = threading.local() if keep_alive else None

    @contextmanager
    def _connection(self) -> Iterator[HTTPSConnection]:
        server = getattr(self._kept, "server", None)
        server = server or HTTPSConnection(node_ip(), API_PORT, context=self._tls, timeout=PATIENCE)
        if self._kept:
            self._kept.server = server
        with nullcontext() if self._kept else closing(server):
            yield server

    def attempt(self, *arguments: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        command = ["kubectl", "--namespace", self.name, *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=2 * PATIENCE)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        result = self.attempt(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def apply(self, *manifests: Manifest) -> None:
        self.kubectl("apply", "-f", "-", stdin=to_yaml(manifests))

    def edit(self, kind: str, name: str, **spec: Any) -> None:
        self.kubectl("patch", kind, name, "--type=merge", "-p", json.dumps({"spec": spec}))

    def get(self, kind: str, name: str = "", labels: str = "") -> Manifest:
        """Empty if it does not exist. Tests poll this, so it spares them a kubectl process."""
        return self.request("GET", kind, name, labels)

    def request(self, method: str, kind: str, name: str = "", labels: str = "", body: Any = None) -> Manifest:
        path = f"/{GROUPS.get(kind, 'api/v1')}/namespaces/{self.name}/{kind}/{name}".rstrip("/")
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        with self._connection() as server:
            server.request(method, f"{path}?{urlencode({'labelSelector': labels})}", body and json.dumps(body), headers)
            reply = server.getresponse()
            answer = reply.read()
            assert reply.status < 300 or (method, reply.status) == ("GET", 404), answer
            return dict(json.loads(answer)) if reply.status < 300 else {}

    def watch(self, kind: str, name: str | None, seconds: int) -> Generator[Manifest, None, None]:
        """The object, or with no name each one, as it is and then after each change."""
        query = urlencode(
            {"watch": 1, "fieldSelector": f"metadata.name={name}" if name else "", "timeoutSeconds": seconds}
        )
        path = f"/{GROUPS.get(kind, 'api/v1')}/namespaces/{self.name}/{kind}?{query}"
        with closing(HTTPSConnection(node_ip(), API_PORT, context=self._tls, timeout=seconds + PATIENCE)) as server:
            server.request("GET", path, headers={"Authorization": f"Bearer {self._token}"})
            for line in server.getresponse():
                yield json.loads(line).get("object", {})

    def pods(self, labels: str = "") -> list[Manifest]:
        return list(self.get("pods", labels=labels)["items"])

    def workers(self, writer: str) -> list[Manifest]:
        return self.pods(f"tributary.dev/writer={writer}")

    def status(self, name: str, kind: str = "streamwriters") -> dict[str, Any]:
        return dict(self.get(kind, name).get("status", {}))

    def condition(self, name: str, which: str = "Ready", kind: str = "streamwriters") -> dict[str, Any]:
        """Empty while status describes an earlier spec."""
        resource = self.get(kind, name)
        for condition in resource.get("status", {}).get("conditions", []):
            if condition["type"] == which and condition["observedGeneration"] == resource["metadata"]["generation"]:
                return dict(condition)
        return {}

    def wait_until_ready(self, name: str, kind: str = "streamwriters") -> None:
        wait_until_equal(lambda: self.condition(name, kind=kind).get("status"), "True")

    def wait_for_reason(self, name: str, reason: str, stalled: bool, kind: str = "streamwriters") -> str:
        """Waits until the resource is not ready for that reason, and returns the message."""
        ready: dict[str, Any] = {}

        def observe() -> object:
            ready.update(self.condition(name, kind=kind))
            return ready.get("reason"), ready.get("status"), self.condition(name, "Stalled", kind).get("status")

        wait_until_equal(observe, (reason, "False", str(stalled)))
        return str(ready["message"])

    def offsets(self, writer: str) -> dict[int, int]:
        """By partition, for a writer of one topic."""
        topics = self.status(writer).get("checkpoint", {}).get("topics", [])
        return {entry["partition"]: entry["offset"] for topic in topics for entry in topic.get("partitions", [])}

    def wait_until_caught_up(self, writer: str, ends: dict[int, int]) -> None:
        def observe() -> object:
            return self.offsets(writer), self.status(writer).get("lag"), self.condition(writer).get("status")

        wait_until_equal(observe, (ends, {"records": 0, "seconds": 0}, "True"))

    def lease(self, table: str) -> dict[str, Any]:
        return dict(self.get("leases", f"{table}-commit").get("spec", {}))

    def rights(self, account: str, namespace: str | None = None) -> set[str]:
        """What a ServiceAccount may do here, beyond one that nobody has granted anything."""

        def listed(name: str) -> set[str]:
            user = f"system:serviceaccount:{namespace or self.name}:{name}"
            return {
                " ".join(row.split()) for row in self.kubectl("auth", "can-i", "--list", f"--as={user}").splitlines()
            }

        return listed(account) - listed("nobody")

    def fetch(self, pod: Manifest, path: str) -> str:
        return self.kubectl(
            "get", "--raw", f"/api/v1/namespaces/{self.name}/pods/{pod['metadata']['name']}:8080/proxy/{path}"
        )

    def metrics(self, pod: Manifest) -> dict[str, float]:
        """By sample, as Prometheus spells it."""
        samples = (line.rsplit(" ", 1) for line in self.fetch(pod, "metrics").splitlines() if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def helm(self, *arguments: str) -> str:
        return _run("helm", "--namespace", self.name, *arguments)

    def restarts(self) -> int:
        return sum(state["restartCount"] for pod in self.pods() for state in pod["status"].get("containerStatuses", []))

    def kill(self, labels: str = "", name: str | None = None) -> None:
        """SIGKILL, with no chance to commit or release; then the pods are gone, as if their node were."""

        def running() -> dict[str, Container]:
            pods = [pod for pod in self.pods(labels) if name in (None, pod["metadata"]["name"])]
            live = {pod["metadata"]["name"]: container for pod in pods if (container := live_container(pod))}
            return live if len(live) == len(pods) else {}

        for pod, container in wait_for(running, f"running pods {name or labels}").items():
            self.lose(pod, container)

    def lose(self, pod: str, container: Container) -> None:
        """As if its node were gone: it gets no warning, and its successor has another name."""
        # Frozen first, or the kubelet would restart it under the same name before the pod is deleted.
        container.freeze()
        self.kubectl("delete", "pod", pod, "--force", "--wait=false", "--ignore-not-found")
        container.kill()

    @contextmanager
    def cut_from_api_server(self, pod: Manifest) -> Iterator[None]:
        """Drops the pod's packets, in the testbed's own network namespace."""
        rule = ["INPUT", "-s", pod["status"]["podIP"], "-p", "tcp", "--dport", str(API_PORT), "-j", "DROP"]
        _run("iptables", "-w", "-I", *rule)
        try:
            yield
        finally:
            _run("iptables", "-w", "-D", *rule)

    def describe(self) -> str:
        """For a failed test's output."""
        overview = self.attempt("get", "tributary,pods", "-o", "wide").stdout
        logs = self.attempt("logs", "-l", "app.kubernetes.io/component", "--prefix", "--tail=10", "--ignore-errors")
        return overview + logs.stdout
