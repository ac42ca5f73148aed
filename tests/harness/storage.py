"""A table's place on local disk or in the testbed's MinIO."""

import json
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pyarrow import fs


@dataclass(frozen=True)
class S3:
    endpoint: str
    access_key: str
    secret_key: str
    region: str = "us-east-1"

    @classmethod
    def from_environment(cls) -> "S3":
        """The server that tests/testbed/s3 started."""
        if os.environ.get("AWS_ACCESS_KEY_ID") != "testbed":
            raise RuntimeError("run the tests under tests/testbed/s3, as scripts/test does")
        return cls(os.environ["AWS_ENDPOINT_URL"], os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"])

    def location(self, name: str | None = None) -> "Location":
        """A folder of the bucket `lake`, a new one unless named."""
        return Location(f"lake/{name or uuid.uuid4().hex[:8]}", self)


@dataclass(frozen=True)
class Location:
    path: str
    s3: S3 | None = None

    @classmethod
    def local(cls, folder: Path) -> "Location":
        return cls(str(folder))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.path}/{name}", self.s3)

    @property
    def url(self) -> str:
        return f"s3://{self.path}" if self.s3 else f"file://{self.path}"

    def files(self) -> list[str]:
        """Every file, relative to the location."""
        if not self.s3:
            # Unlike pyarrow's listing, this one passes over folders that vanish meanwhile.
            paths = [f"{folder}/{name}" for folder, _, names in os.walk(self.path) for name in names]
        else:
            found = self._filesystem.get_file_info(fs.FileSelector(self.path, recursive=True, allow_not_found=True))
            paths = [entry.path for entry in found if entry.is_file]
        return sorted(path.removeprefix(f"{self.path}/") for path in paths)

    def data_files(self) -> list[str]:
        """Base and log files, committed or not."""
        outside_timeline = (name for name in self.files() if not name.startswith(".hoodie/"))
        return [n for n in outside_timeline if (n.endswith(".parquet") or ".log." in n) and not n.endswith(".crc")]

    def read(self, name: str) -> bytes:
        with self._filesystem.open_input_stream(f"{self.path}/{name}", compression=None) as stream:
            return bytes(stream.read())

    def read_json(self, name: str) -> Any:
        """A read takes two requests, so one of a file that is being replaced is made again."""
        for _ in range(20):
            with suppress(ValueError, OSError):
                return json.loads(self.read(name))
        return json.loads(self.read(name))

    def write(self, name: str, data: bytes) -> None:
        if not self.s3:
            file = Path(self.path, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            # Java keeps a checksum beside each local file.
            file.with_name(f".{file.name}.crc").unlink(missing_ok=True)
        with self._filesystem.open_output_stream(f"{self.path}/{name}", compression=None) as stream:
            stream.write(data)

    def delete(self, name: str) -> None:
        self._filesystem.delete_file(f"{self.path}/{name}")

    def contents(self) -> dict[str, bytes]:
        return {name: self.read(name) for name in self.files()}

    @cached_property
    def _filesystem(self) -> Any:
        if not (s3 := self.s3):
            return fs.LocalFileSystem()
        return fs.S3FileSystem(
            endpoint_override=s3.endpoint, access_key=s3.access_key, secret_key=s3.secret_key, region=s3.region
        )
