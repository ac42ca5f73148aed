"""Each kind of fault. One that lasts ends by itself, so that several can overlap."""

import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from pathlib import Path

from confluent_kafka import KafkaException

from chaos.pods import Pod, freeze_holder, running
from chaos.workload import PARTITIONS, Table
from harness.cluster import API_PORT, Namespace
from harness.kafka import Kafka
from harness.storage import S3
from harness.wait import PATIENCE, wait_for

ROLES = ("worker", "keeper", "operator")
PEERS = {"worker": ("API server", "Kafka", "S3"), "keeper": ("API server", "S3"), "operator": ("API server",)}


@dataclass(frozen=True)
class Kind:
    action: str
    # A role; or for a restart, a server.
    target: str = ""
    peer: str = ""
    holding_lease: bool = False

    def __str__(self) -> str:
        peer, holding = self.peer and f"from {self.peer}", "holding the Lease" if self.holding_lease else ""
        return " ".join(filter(None, (self.action, self.target, holding, peer)))


LASTING = [Kind("freeze", role) for role in ROLES] + [Kind("cut", role, peer) for role in ROLES for peer in PEERS[role]]
DEATHS = [Kind(action, role) for action in ("kill", "lose") for role in ROLES]
RESTARTS = [Kind("restart", server) for server in ("S3", "Kafka", "API server")]
DELETE_LEASE, SCALE_UP, SCALE_DOWN = Kind("delete the Lease"), Kind("scale up"), Kind("scale down")
ON_HOLDERS = [
    Kind(action, role, peer, holding_lease=True)
    for role in ("worker", "keeper")
    for action, peer in (("freeze", ""), ("cut", "API server"), ("cut", "S3"), ("kill", ""), ("lose", ""))
]
# It is timed, so it needs a table that no other fault disturbs.
TAKEOVER = Kind("lose", "worker", holding_lease=True)


@dataclass(frozen=True)
class Fault:
    kind: Kind
    table: Table
    seconds: float
    # Picks the victim, so that what a fault finds does not shift the rest of the schedule.
    seed: int


class Injector:
    def __init__(self, kube: Namespace, kafka: Kafka, s3: S3, say: Callable[[str], None]) -> None:
        self.counts: Counter[str] = Counter()
        self._kube, self._kafka, self._say = kube, kafka, say
        self._ports = {"API server": API_PORT, "Kafka": _port(kafka.address), "S3": _port(s3.endpoint)}
        self._pool = ThreadPoolExecutor(32)
        self._healing: list[Future[None]] = []

    def inject(self, fault: Fault, patience: int) -> bool:
        """False if it found no victim in that many seconds. Nothing may follow a restart until `wait_until_over`."""
        kind, rng = fault.kind, random.Random(fault.seed)
        if kind.action == "restart":
            victim = self._restart(kind.target, fault.table)
        elif kind == DELETE_LEASE:
            arguments = ("lease", f"{fault.table.name}-commit", "--wait=false", "--ignore-not-found")
            victim = self._kube.kubectl("delete", *arguments) and fault.table.name
        elif kind in (SCALE_UP, SCALE_DOWN):
            victim = self._scale(fault.table, 1 if kind == SCALE_UP else -1)
        else:
            pod = self._find(fault, patience, rng)
            victim = self._strike(pod, fault) if pod else ""
        if victim:
            self._count(kind, victim)
        return bool(victim)

    def time_takeover(self, fault: Fault) -> float:
        """Seconds from the death of the Lease's holder until another StreamWriter commits."""
        caught = freeze_holder(self._kube, fault.table.name, "worker", int(PATIENCE), random.Random(fault.seed))
        assert caught, f"no worker of {fault.table.name} was seen to hold the Lease"
        pod, died = caught
        [other] = [writer.name for writer in fault.table.writers if writer.name != pod.writer]

        def batch() -> int:
            return int(fault.table.ledger()["checkpoints"][other]["batch"])

        before = batch()
        pod.lose()
        self._count(fault.kind, pod.name)
        wait_for(lambda: batch() > before, f"{other} to commit after {pod.name} was lost")
        return time.monotonic() - died

    def wait_until_over(self) -> None:
        while self._healing:
            self._healing.pop().result()

    def _count(self, kind: Kind, victim: str) -> None:
        self.counts[str(kind)] += 1
        self._say(f"{self.counts.total()}. {kind}: {victim}")

    def _find(self, fault: Fault, patience: int, rng: random.Random) -> Pod | None:
        role, table = fault.kind.target, fault.table.name
        if fault.kind.holding_lease:
            caught = freeze_holder(self._kube, table, role, patience, rng)
            return caught[0] if caught else None
        labels = f"app.kubernetes.io/component={role}"
        place = (
            (Namespace("default"), labels)
            if role == "operator"
            else (self._kube, f"{labels},tributary.dev/table={table}")
        )
        with suppress(TimeoutError):
            return rng.choice(wait_for(partial(running, *place), "a victim", patience))
        return None

    def _strike(self, pod: Pod, fault: Fault) -> str:
        if fault.kind.action == "kill":
            pod.container.kill()
        elif fault.kind.action == "lose":
            pod.lose()
        elif fault.kind.action == "freeze":
            pod.container.freeze()
            return self._heal_later(pod, fault.seconds, pod.container.thaw)
        else:
            port = self._ports[fault.kind.peer]
            pod.cut(port)
            if fault.kind.holding_lease:
                pod.container.thaw()
            return self._heal_later(pod, fault.seconds, partial(pod.reconnect, port))
        return pod.name

    def _heal_later(self, pod: Pod, seconds: float, heal: Callable[[], None]) -> str:
        def last() -> None:
            time.sleep(seconds)
            heal()

        self._healing.append(self._pool.submit(last))
        return f"{pod.name}, for {seconds:.0f} s"

    def _scale(self, table: Table, step: int) -> str:
        writers = [writer for writer in table.writers if 1 <= writer.replicas + step <= PARTITIONS]
        if not writers:
            return ""
        writer = writers[0]
        writer.replicas += step
        self._kube.kubectl("scale", "streamwriter", writer.name, f"--replicas={writer.replicas}")
        return f"{writer.name}, to {writer.replicas}"

    def _restart(self, server: str, table: Table) -> str:
        """The server's recipe starts it again."""
        servers: dict[str, tuple[str, Callable[[], object]]] = {
            "API server": (
                f"{os.environ['STATE']}/kube-apiserver.pid",
                lambda: self._kube.status(table.name, "huditables"),
            ),
            "Kafka": (os.environ["KAFKA_PID_FILE"], lambda: self._kafka.end_offsets(table.writers[0].topic)),
            "S3": (os.environ["S3_PID_FILE"], table.ledger),
        }
        pid_file, serves = servers[server]
        pid = Path(pid_file).read_text()
        os.kill(int(pid), signal.SIGKILL)

        def is_back() -> bool:
            with suppress(OSError, HTTPException, KafkaException, AssertionError):
                return Path(pid_file).read_text() != pid and bool(serves())
            return False

        def come_back() -> None:
            wait_for(is_back, f"{server} to come back", 3 * PATIENCE)

        self._healing.append(self._pool.submit(come_back))
        return f"process {pid.strip()}"


def _port(address: str) -> int:
    return int(address.rsplit(":", 1)[1])
