"""The `tributary` binary."""

import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

from harness import Row
from harness.manifests import Manifest, to_yaml
from harness.storage import Location
from harness.wait import PATIENCE, wait_for


class Process:
    """One `tributary run`."""

    def __init__(self, command: list[str], log: Path, variables: dict[str, str]) -> None:
        self._log = log
        with log.open("wb") as output:
            environment = _environment() | variables
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=output, env=environment)

    @property
    def log(self) -> str:
        """Its standard error so far."""
        return self._log.read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def wait_for_log(self, text: str) -> None:
        wait_for(lambda: not self.running or text in self.log, f"{text!r} in the log")
        assert self.running, f"it exited with {self._process.returncode}:\n{self.log}"

    def wait(self, timeout: float = 2 * PATIENCE) -> int:
        return self._process.wait(timeout)

    def stop(self) -> None:
        """Sends SIGTERM, and expects a clean exit."""
        assert self.running, self.log
        self._process.terminate()
        assert self.wait() == 0, self.log

    def terminate(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def freeze(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._process.send_signal(signal.SIGCONT)


class Tributary:
    """Keeps manifests and logs in `folder`."""

    def __init__(self, folder: Path, binary: str | None = None) -> None:
        self.binary = binary or os.environ["TRIBUTARY_BIN"]
        self.processes: list[Process] = []
        self.variables: dict[str, str] = {}
        # A command that runs the binary, such as one that limits its memory.
        self.wrapper: list[str] = []
        # How long a command may take, in seconds. A run gets twice that.
        self.patience = PATIENCE
        self._folder = folder

    def start(self, *manifests: Manifest, until_caught_up: bool = False) -> Process:
        file = self._folder / f"run-{len(self.processes)}.yaml"
        file.write_text(to_yaml(manifests))
        command = [self.binary, "run", "-f", str(file), *(["--until-caught-up"] if until_caught_up else [])]
        self.processes.append(Process([*self.wrapper, *command], file.with_suffix(".log"), self.variables))
        return self.processes[-1]

    def catch_up(self, *manifests: Manifest) -> None:
        process = self.start(*manifests, until_caught_up=True)
        assert process.wait(2 * self.patience) == 0, process.log

    def stall(self, reason: str, *manifests: Manifest) -> str:
        """Expects the run to fail for that reason, and returns the message."""
        process = self.start(*manifests, until_caught_up=True)
        assert process.wait(2 * self.patience) == 1 and f"{reason}: " in process.log, process.log
        return process.log.rsplit(f"{reason}: ", 1)[1].strip()

    def command(self, *arguments: str, location: Location | None = None) -> subprocess.CompletedProcess[str]:
        command = [*self.wrapper, self.binary, *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, env=_environment(location), timeout=self.patience
        )

    def with_files(self, manifests: list[Manifest], *arguments: str) -> subprocess.CompletedProcess[str]:
        file = self._folder / "given.yaml"
        file.write_text(to_yaml(manifests))
        return self.command(*arguments, "-f", str(file))

    def scan(self, location: Location, *flags: str) -> list[Row]:
        return [json.loads(line) for line in self._output("scan", location, *flags).split("\n") if line]

    def checkpoints(self, location: Location) -> list[dict[str, Any]]:
        return list(json.loads(self._output("checkpoints", location, "-o", "json")))

    def timeline(self, location: Location) -> list[dict[str, Any]]:
        return list(json.loads(self._output("timeline", location, "-o", "json")))

    def offsets(self, location: Location, writer_id: str) -> dict[str, dict[int, int]]:
        """A writer's next offsets by topic and partition; empty while it or the table has none."""
        result = self.command("checkpoints", location.url, "-o", "json", location=location)
        return {
            topic["name"]: {entry["partition"]: entry["offset"] for entry in topic["partitions"]}
            for checkpoint in (json.loads(result.stdout) if result.returncode == 0 else [])
            if checkpoint["writerId"] == writer_id
            for topic in checkpoint.get("topics", [])
        }

    def close(self) -> None:
        for process in self.processes:
            process.kill()

    def _output(self, verb: str, location: Location, *flags: str) -> str:
        result = self.command(verb, location.url, *flags, location=location)
        assert result.returncode == 0, result.stderr
        return result.stdout


def _environment(location: Location | None = None) -> dict[str, str]:
    """Only a command given an S3 location gets keys this way; `run` must take them from its manifests."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    if location and (s3 := location.s3):
        environment |= {
            "AWS_ENDPOINT_URL": s3.endpoint,
            "AWS_REGION": s3.region,
            "AWS_ACCESS_KEY_ID": s3.access_key,
            "AWS_SECRET_ACCESS_KEY": s3.secret_key,
        }
    return environment | {"NO_COLOR": "1"}
