"""Makes the stored samples of one format, and puts them back for a test.

A sample is never edited. To add those of a new format, run this with the binary of the release that writes it:

    TRIBUTARY_BIN=... PYTHONPATH=tests tests/testbed/kafka tests/testbed/s3 python -m e2e.stored.samples FORMAT
"""

import io
import json
import os
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from e2e.faults import commit_point
from e2e.table import BY_CITY, Table, deletion, events
from harness import Row
from harness.kafka import Kafka, Value
from harness.proxy import Proxy
from harness.storage import S3
from harness.tributary import Tributary

EAGER = {"cleaning": {"retention": "1ms"}, "archival": {"keepCommits": 2, "gracePeriod": "1ms"}}
SPECS: dict[str, dict[str, Any]] = {
    "mor": {"tableVersion": 9},
    "global": {"tableVersion": 6},
    "append": {"tableVersion": 8, "maintenance": EAGER},
}
# Names the Kafka cluster and topic that a sample was read from.
SOURCE = "source.json"

STREAMED = [events(0, 4, city="lima"), events(4, 8, city="osaka")]
LOADED = events(0, 3, "file", city="lima")
BAD_RECORD = b'{"id":'
DELETED = deletion("k0", 50, city="lima")
# The release died before it could commit these.
UNCOMMITTED = events(8, 10, city="lima")


class Sample:
    """A table with a Kafka writer that keeps dead letters, and a files writer."""

    def __init__(self, kind: str, version: int, tributary: Tributary, kafka: Kafka, s3: S3) -> None:
        name = f"stored-{version}-{kind}"
        self._archive = Path(__file__).with_name(f"format-{version}-{kind}.tar.gz")
        self._root, self._kafka = s3.location(name), kafka
        self.files, letters = s3.location(f"{name}/files"), s3.location(f"{name}/letters")
        self.table = Table(tributary, kafka, s3.location(f"{name}/table"), kind, partitionBy=BY_CITY, **SPECS[kind])
        bad_records = {"policy": "DeadLetter", "location": letters.url, "maxPercent": 100}
        self.stream = self.table.writer("stream", topic=kafka.create_topic(name), badRecords=bad_records)
        self.load = self.table.file_writer("load", self.files)
        self.deletes = kind != "append"
        last: list[Value] = [BAD_RECORD, *([DELETED] if self.deletes else [])]
        self._batches: list[list[Value]] = [list(STREAMED[0]), list(STREAMED[1]), last]

    def committed_rows(self) -> list[Row]:
        rows = [*STREAMED[0], *STREAMED[1], *LOADED]
        return [row for row in rows if not (self.deletes and row["id"] == DELETED["id"])]

    def add_file(self, name: str, rows: list[Row]) -> None:
        self.files.write(name, "".join(json.dumps(row) + "\n" for row in rows).encode())

    def make(self, proxy: Proxy) -> None:
        self.add_file("first.json", LOADED)
        for number, batch in enumerate(self._batches):
            self.stream.send(batch)
            self.table.catch_up(self.stream, self.load)
            if number == 1:
                for service in ("compact", "cluster", "clean", "archive"):
                    self.table.command("maintain", service)
        refused = proxy.fail(commit_point())
        self.stream.send(UNCOMMITTED)
        process = self.table.start(self.stream, via=proxy)
        refused.wait_until_caught()
        process.kill()

        with tarfile.open(self._archive, "w:gz") as archive:
            for name, content in (self._root.contents() | {SOURCE: json.dumps(self._source()).encode()}).items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))

    def put_back(self) -> None:
        """Kafka picks its own ids, so the stored ones give way to those of this broker. They are of one length."""
        with tarfile.open(self._archive) as archive:
            contents = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
        ids = list(zip(json.loads(contents.pop(SOURCE)), self._source(), strict=True))
        for name, content in contents.items():
            for stored, current in ids:
                assert len(stored) == len(current)
                content = content.replace(stored.encode(), current.encode())
            self._root.write(name, content)
        for batch in self._batches:
            self.stream.send(batch)
        self.stream.send(UNCOMMITTED)

    def _source(self) -> list[str]:
        return [self._kafka.cluster_id(), self._kafka.topic_id(self.stream.topic)]


def main(version: int) -> None:
    kafka, s3 = Kafka(os.environ["KAFKA"]), S3.from_environment()
    for kind in SPECS:
        with tempfile.TemporaryDirectory() as folder, closing(Proxy(s3.endpoint)) as proxy:
            Sample(kind, version, Tributary(Path(folder)), kafka, s3).make(proxy)


if __name__ == "__main__":
    main(int(sys.argv[1]))
