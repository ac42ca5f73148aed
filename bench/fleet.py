"""The operator with hundreds of tables, on the real API server. It runs inside tests/testbed/cluster."""

import json
import multiprocessing
import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from bench import stand_ins
from bench.peer_settings import cpu_seconds, memory_mib
from bench.rig import Rig, markdown, progress
from bench.writers import EVENT, NO_REQUESTS
from harness import manifests
from harness.cluster import Namespace
from harness.container import Container
from harness.manifests import Manifest
from harness.storage import S3
from harness.wait import wait_for

WRITERS = ["a", "b", "c"]
REAL_TABLES = 10
IDLE_SECONDS = 60
KINDS = ["huditables", "streamwriters"]


def reconcile(rig: Rig) -> str:
    s3, topic, tables = S3.from_environment(), rig.kafka.create_topic(), max(2, rig.scaled(300))
    real, others, real_tables = (
        Namespace("real"),
        Namespace("stand-ins", keep_alive=True),
        min(REAL_TABLES, tables // 2),
    )
    rig.kafka.produce(topic, [{"id": 1}])

    def resources(number: int) -> list[Manifest]:
        name = f"t{number}"
        spec: dict[str, Any] = {"startFrom": {"type": "Earliest"}, "commit": {"interval": "60s"}, "pod": NO_REQUESTS}
        writers = [
            manifests.stream_writer(f"{name}-{id}", name, rig.kafka.address, [topic], writerId=id, **spec)
            for id in WRITERS
        ]
        return [manifests.hudi_table(name, s3.location(), EVENT), *writers]

    for kube in (real, others):
        kube.kubectl("create", "namespace", kube.name)
        kube.apply(manifests.secret(s3))
    real.apply(*(resource for number in range(real_tables) for resource in resources(number)))
    for number in range(real_tables):
        for writer in WRITERS:
            real.wait_until_caught_up(f"t{number}-{writer}", {0: 1})
    operators = Namespace("default")
    [leader] = [pod for pod in operators.pods() if operators.metrics(pod)["tributary_operator_leader"]]
    pods = {role: real.pods(f"app.kubernetes.io/component={role}") for role in ["keeper", "worker"]}
    reports = {role: json.loads(real.fetch(found[0], "report")) for role, found in pods.items()}

    def ready() -> int:
        samples = _metrics(leader).splitlines()
        return sum(line.startswith("tributary_resource_ready{") and line.endswith(" 1") for line in samples)

    with _standing_in(others, reports):
        progress(f"Creating {tables - real_tables} more tables")
        started, total = time.monotonic(), tables * (1 + len(WRITERS))
        rest = [resource for number in range(real_tables, tables) for resource in resources(number)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda it: others.request("POST", f"{it['kind'].lower()}s", body=it), rest))
        created = time.monotonic() - started
        wait_for(lambda: ready() == total, "every resource to be ready", timeout=600, poll=1)
        reconciled = time.monotonic() - started
        versions = wait_for(lambda: _if_settled([real, others]), "status to settle")

        progress(f"All ready after {reconciled:.1f} s; watching them idle")
        cpu = cpu_seconds(Container(leader).pid)
        time.sleep(IDLE_SECONDS)
        cpu = cpu_seconds(Container(leader).pid) - cpu
        written = len(_versions([real, others]) - versions)
        assert ready() == total, "a resource is no longer ready"
        idle = {
            role: [max(memory_mib(Container(pod).pid, figure) for pod in found) for figure in ["VmRSS", "RssAnon"]]
            for role, found in pods.items()
        }
        lines = [
            [
                "From the first create until all are Ready",
                f"{reconciled:.1f} s, of which creating took {created:.1f} s",
            ],
            ["The operator's peak memory", f"{memory_mib(Container(leader).pid):.0f} MiB"],
            ["Its CPU while all are idle", f"{cpu / IDLE_SECONDS:.2f} cores"],
            [f"Statuses and Leases written in {IDLE_SECONDS} idle seconds", str(written)],
            *(
                [f"The largest idle {role}", f"{own:.1f} MiB of its own; {resident:.1f} MiB with the shared binary"]
                for role, (resident, own) in idle.items()
            ),
        ]
    title = f"{tables} tables and {tables * len(WRITERS)} writers, with {sum(map(len, pods.values()))} real pods."
    return markdown(title, ["Measure", "Result"], lines)


@contextmanager
def _standing_in(kube: Namespace, reports: dict[str, Any]) -> Iterator[None]:
    """Pauses the testbed's own controllers, which would make pods of their own. They stay paused."""
    controllers = int(Path(os.environ["STATE"], "kube-controller-manager.pid").read_text())
    process = multiprocessing.get_context("spawn").Process(
        target=stand_ins.serve, args=(kube.name, reports), daemon=True
    )
    os.kill(controllers, signal.SIGSTOP)
    process.start()
    try:
        yield
    finally:
        process.kill()


def _metrics(pod: Manifest) -> str:
    """Straight from the pod: kubectl would take CPU from what is measured."""
    with closing(HTTPConnection(pod["status"]["podIP"], 8080, timeout=60)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


def _versions(namespaces: list[Namespace]) -> set[str]:
    listed = (kube.get(kind)["items"] for kube in namespaces for kind in [*KINDS, "leases"])
    return {item["metadata"]["resourceVersion"] for items in listed for item in items}


def _if_settled(namespaces: list[Namespace]) -> set[str] | None:
    before = _versions(namespaces)
    time.sleep(5)
    return before if before == _versions(namespaces) else None
