"""A table that is loaded from a folder of files, and the columns that a table has come to have."""

import io
import json
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from e2e.table import Table
from harness import Row
from harness.spark import Spark
from harness.storage import Location


def json_lines(rows: Iterable[Row]) -> bytes:
    """Dates, times and decimals go as text, and bytes in base64."""

    def spell(value: object) -> str:
        return b64encode(value).decode() if isinstance(value, bytes) else str(value)

    return "".join(json.dumps(row, default=spell) + "\n" for row in rows).encode()


def as_parquet(columns: Any, **options: Any) -> bytes:
    """The columns are a pyarrow table, or lists of values by name."""
    parquet.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def hudi_types(spark: Spark, table: Table) -> dict[str, str]:
    """Python takes 1, 1.0 and Decimal(1) for equal, so comparing rows does not check their types."""
    columns = spark.query(table.location, "describe t")
    return {it["col_name"]: it["data_type"] for it in columns if not it["col_name"].startswith("_hoodie_")}


class Landing:
    """A folder beside a table on local disk, and the writer that reads it."""

    def __init__(self, table: Table, file_format: str = "Json") -> None:
        self.table = table
        self.folder = Location.local(Path(f"{table.location.path}-files"))
        self.writer = table.file_writer("load", self.folder, file_format)

    def put(self, content: bytes | list[Row], name: str | None = None) -> None:
        """Adds a file, whose name sorts last unless it is given. Rows go as JSON lines."""
        data = content if isinstance(content, bytes) else json_lines(content)
        self.folder.write(name or f"part-{len(self.folder.files()):03}", data)

    def load(self, *files: bytes | list[Row]) -> None:
        """Adds the files, and runs the writer until it has committed all that the folder has."""
        for content in files:
            self.put(content)
        self.table.catch_up(self.writer)

    def stall(self, reason: str) -> str:
        return self.table.stall(reason, self.writer)

    def keep_dead_letters(self) -> None:
        self.writer.spec["badRecords"] = dead_letter_policy(self.table)


def dead_letter_policy(table: Table) -> dict[str, Any]:
    """It lets any share of the records be bad."""
    return {"policy": "DeadLetter", "location": f"{table.location.url}-bad", "maxPercent": 100}
