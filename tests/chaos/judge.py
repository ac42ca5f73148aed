"""What must be true of the tables, between the faults and after them."""

from collections.abc import Callable
from functools import partial

from chaos.workload import Table, Writer
from harness import Row, hudi_rs
from harness.cluster import Namespace
from harness.kafka import Kafka
from harness.rows import assert_rows
from harness.spark import Spark
from harness.tributary import Tributary
from harness.wait import PATIENCE, wait_for


class Judge:
    """Notes a violation and goes on, so that one run shows them all. A writer that never recovers ends the run."""

    def __init__(self, kube: Namespace, tributary: Tributary, tables: list[Table], say: Callable[[str], None]) -> None:
        self.violations: list[str] = []
        self._kube, self._tributary, self._tables, self._say = kube, tributary, tables, say
        self._writers = [writer for table in tables for writer in table.writers]
        self._shown: dict[str, dict[int, int]] = {}

    def note(self, violation: str) -> None:
        self.violations.append(violation)
        self._say(f"VIOLATION: {violation}")

    def wait_for_progress(self) -> None:
        """Until the status of every partition of every writer passes what has been sent by now."""
        for writer, sent in [(writer, list(writer.sent)) for writer in self._writers]:
            wait_for(partial(self._has_passed, writer, sent), f"{writer.name} to pass {sent}", 2 * PATIENCE)

    def wait_until_caught_up(self, kafka: Kafka) -> None:
        for writer in self._writers:
            ends = kafka.end_offsets(writer.topic)
            assert ends == dict(enumerate(writer.sent)), f"Kafka holds {ends} of {writer.sent}"
            self._kube.wait_until_caught_up(writer.name, ends)
        for table in self._tables:
            self._kube.wait_until_ready(table.name, "huditables")

    def verify(self) -> None:
        """It follows offsets only along the active timeline, so it also runs between faults."""
        for table in self._tables:
            result = self._tributary.command("verify", table.location.url, location=table.location)
            if result.returncode != 0:
                self.note(f"tributary verify, on {table.name}: {result.stdout}{result.stderr}")

    def compare_rows(self, spark: Spark) -> None:
        readers: dict[str, Callable[..., list[Row]]] = {"Apache Hudi": spark.read, "hudi-rs": hudi_rs.read}
        for table in self._tables:
            for name, read in readers.items():
                try:
                    assert_rows(read(table.location), table.expected(), name)
                except Exception as error:
                    self.note(f"{name}, on {table.name}: {error}")

    def _has_passed(self, writer: Writer, sent: list[int]) -> bool:
        before, offsets = self._shown.get(writer.name, {}), self._kube.offsets(writer.name)
        self._shown[writer.name] = offsets
        if any(offsets.get(partition, -1) < offset for partition, offset in before.items()):
            self.note(f"the status of {writer.name} went back from {before} to {offsets}")
        return all(offsets.get(partition, 0) > count for partition, count in enumerate(sent))
