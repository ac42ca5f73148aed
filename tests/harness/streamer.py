"""Hudi Streamer 0.14.0, run to its end."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import TESTBED
from harness.spark import TINY_JOBS
from harness.storage import Location
from harness.wait import PATIENCE


@dataclass
class Streamer:
    """A job that reads JSON from one topic into a table keyed by `id` and ordered by `ts`."""

    folder: Path
    location: Location
    schema: dict[str, Any]
    brokers: str
    topic: str
    operation: str
    settings: dict[str, str] = field(default_factory=dict)
    time_zone: str = "UTC"
    table_type: str = "COPY_ON_WRITE"

    @property
    def properties(self) -> Path:
        schema, file = self.folder / "streamer.avsc", self.folder / "streamer.properties"
        schema.write_text(json.dumps(self.schema))
        settings = {
            "bootstrap.servers": self.brokers,
            "auto.offset.reset": "earliest",
            "hoodie.streamer.source.kafka.topic": self.topic,
            "hoodie.streamer.schemaprovider.source.schema.file": f"file://{schema}",
            "hoodie.datasource.write.recordkey.field": "id",
            "hoodie.datasource.write.operation": self.operation.lower(),
            "hoodie.embed.timeline.server": "false",
            "hoodie.write.markers.type": "DIRECT",
        }
        file.write_text("".join(f"{key}={value}\n" for key, value in (settings | self.settings).items()))
        return file

    def command(self) -> list[str]:
        arguments = {
            "--props": f"file://{self.properties}",
            "--target-base-path": self.location.url,
            "--target-table": "events",
            "--table-type": self.table_type,
            "--op": self.operation,
            "--source-ordering-field": "ts",
            "--source-class": "org.apache.hudi.utilities.sources.JsonKafkaSource",
            "--schemaprovider-class": "org.apache.hudi.utilities.schema.FilebasedSchemaProvider",
        }
        return [str(TESTBED / "streamer"), *(word for pair in arguments.items() for word in pair)]

    def run(self) -> None:
        result = subprocess.run(
            self.command(),
            env=os.environ | TINY_JOBS | {"SPARK_TZ": self.time_zone},
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=4 * PATIENCE,
        )
        causes = [line for line in result.stderr.splitlines() if not line.startswith("\t")]
        assert result.returncode == 0, "\n".join(causes[-20:])
