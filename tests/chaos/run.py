"""One run: the schedule of faults, and the report."""

import random
import statistics
import time
import uuid
from pathlib import Path

from chaos import faults
from chaos.faults import Fault, Injector, Kind
from chaos.judge import Judge
from chaos.pods import Logs
from chaos.workload import GRACE_SECONDS, SPECS, Feed, Table
from harness.cluster import Namespace
from harness.kafka import Kafka
from harness.manifests import secret
from harness.spark import Spark
from harness.storage import S3
from harness.tributary import Tributary
from harness.wait import PATIENCE, wait_for

# Long enough for a Lease to expire and for the keeper to abort a write.
LONGEST_FAULT = 20
FAULTS_PER_MINUTE = 5
TAKEOVER_GOAL = 20
# Most are for the pods that write.
WEIGHTS = (
    {kind: 1 if kind.target == "operator" else 3 for kind in faults.LASTING + faults.DEATHS}
    | dict.fromkeys(faults.ON_HOLDERS + faults.RESTARTS, 1)
    | dict.fromkeys([faults.DELETE_LEASE, faults.SCALE_UP, faults.SCALE_DOWN], 3)
)
assert 2 * LONGEST_FAULT < GRACE_SECONDS


class Run:
    def __init__(self, kafka: Kafka, s3: S3, seed: int, folder: Path) -> None:
        self._began, self._random, self._folder = time.monotonic(), random.Random(seed), folder
        self._kafka, self._kube = kafka, Namespace(f"chaos-{uuid.uuid4().hex[:8]}")
        self._tables = [Table(name, kafka, s3) for name in SPECS]
        self._injector = Injector(self._kube, kafka, s3, self._say)
        self._logs = Logs(self._kube.name)
        self._takeovers: dict[str, list[float]] = {}
        self._recoveries: list[float] = []
        self.judge = Judge(self._kube, Tributary(folder), self._tables, self._say)

        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._kube.name}}
        resources = (manifest for table in self._tables for manifest in table.manifests(kafka.address))
        self._kube.apply(namespace, secret(s3), *resources)
        self._feed = Feed(kafka, self._tables, seed)

    def each_fault_once(self) -> None:
        self.judge.wait_for_progress()
        self._strike_holders([Kind("freeze", "keeper", "", True), Kind("cut", "worker", "API server", True)], 18)
        for kinds in (
            [faults.SCALE_UP, faults.DELETE_LEASE, *faults.LASTING],
            [faults.SCALE_DOWN, *faults.DEATHS, *faults.RESTARTS],
        ):
            for kind in kinds:
                assert self._injector.inject(self._draw(kind, 4), int(PATIENCE)), f"found no victim to {kind}"
            self._end_round()
        self._say("waiting for every writer to go on")
        self._recover()

    def random_faults(self, minutes: float) -> None:
        self.judge.wait_for_progress()
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            self._strike_holders(self._random.sample(faults.ON_HOLDERS, 2), LONGEST_FAULT)
            for _ in range(4):
                if time.monotonic() < end:
                    self._storm()
            self._recover()
            self.judge.verify()
        if (count := self._injector.counts.total()) < FAULTS_PER_MINUTE * minutes:
            self.judge.note(f"{count} faults are too few for {minutes:g} minutes")
        if minutes >= 5:
            self._check_services_ran()

    def finish(self, spark: Spark) -> None:
        self._say("waiting for status to reach the topics' ends")
        self._feed.stop()
        self.judge.wait_until_caught_up(self._kafka)
        # Stopped first, since a slow reader would outlast the short retention.
        self._logs.collect()
        self._kube.kubectl("delete", "streamwriters,huditables", "--all", "--wait=false")
        wait_for(lambda: not self._kube.pods(), "the pods to stop", 2 * PATIENCE)
        self._say("reading the tables")
        self.judge.verify()
        self.judge.compare_rows(spark)
        for name, log in self._logs.read().items():
            if b"panicked at" in log:
                self.judge.note(f"{name} shows a panic")

    def report(self) -> str:
        counts = self._injector.counts
        lines = [f"{counts.total()} faults in a run of {time.monotonic() - self._began:.0f} s"]
        lines += [f"  {count:4} {kind}" for kind, count in sorted(counts.items())]
        lines.append(f"From a Lease holder's death to another writer's commit (goal: under {TAKEOVER_GOAL} s)")
        for name, seconds in sorted(self._takeovers.items()):
            lines.append(
                f"  {name}: median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s, of {len(seconds)}"
            )
        lines.append(f"Longest wait for all writers after faults ended: {max(self._recoveries, default=0):.0f} s")
        lines += [f"{table.name}: {len(table.rows)} records, {len(table.expected())} rows" for table in self._tables]
        return "\n".join([*lines, f"{len(self.judge.violations)} violations", *self.judge.violations])

    def save_evidence(self) -> None:
        files = {f"logs/{name}": log for name, log in self._logs.read().items()}
        files["cluster.txt"] = self._kube.describe().encode()
        self._save(files)
        for table in self._tables:
            self._save({f"{table.name}/{name}": content for name, content in table.location.contents().items()})

    def _save(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(content)

    def _draw(self, kind: Kind, seconds: float, table: Table | None = None) -> Fault:
        return Fault(kind, table or self._random.choice(self._tables), seconds, self._random.getrandbits(32))

    def _strike_holders(self, kinds: list[Kind], seconds: float) -> None:
        """One fault on each table. The tables take turns at the timed one."""
        turn = sum(map(len, self._takeovers.values())) % len(self._tables)
        timed, *others = self._tables[turn:] + self._tables[:turn]
        for kind, table in zip(kinds, others, strict=True):
            self._injector.inject(self._draw(kind, seconds, table), patience=20)
        taken = self._injector.time_takeover(self._draw(faults.TAKEOVER, 0, timed))
        self._takeovers.setdefault(timed.name, []).append(taken)
        self._say(f"another writer of {timed.name} committed after {taken:.1f} s")
        self._end_round()

    def _storm(self) -> None:
        kinds = dict.fromkeys(self._random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=self._random.randint(3, 6)))
        # Holders are caught while commits still flow, and the other faults need the API server.
        for kind in sorted(kinds, key=lambda kind: (not kind.holding_lease, kind in faults.RESTARTS)):
            self._injector.inject(self._draw(kind, self._random.uniform(2, LONGEST_FAULT)), patience=6)
            time.sleep(self._random.uniform(0, 1.5))
        self._end_round()

    def _end_round(self) -> None:
        self._injector.wait_until_over()
        self._logs.collect()

    def _recover(self) -> None:
        healed = time.monotonic()
        self.judge.wait_for_progress()
        self._recoveries.append(time.monotonic() - healed)
        self._say(f"all writers go on, after {self._recoveries[-1]:.0f} s")
        self._logs.collect()

    def _check_services_ran(self) -> None:
        for table in self._tables:
            record = table.ledger()["maintenance"]
            ran = set(record["lastCompleted"]) | ({"archival"} if record["archivalRounds"] else set())
            self._say(f"{table.name}: ran {', '.join(sorted(ran))}; {record['archivalRounds']} rounds of archival")
            if idle := set(SPECS[table.name]["maintenance"]) - ran:
                self.judge.note(f"{table.name} never ran {', '.join(sorted(idle))}")

    def _say(self, text: str) -> None:
        print(f"{time.monotonic() - self._began:6.1f} s  {text}", flush=True)
