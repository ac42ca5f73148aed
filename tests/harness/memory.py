"""A limit on a command's memory, and a measure of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.wait import wait_for


@contextmanager
def memory_limit(mib: int) -> Iterator[list[str]]:
    """A wrapper that runs a command in a cgroup with that limit and no swap, as a pod's container is. Needs root."""
    memberships = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "memory" in memberships:
        group = Path(f"/sys/fs/cgroup/memory{memberships['memory']}", f"tributary-{os.getpid()}")
        settings = {"memory.limit_in_bytes": mib << 20, "memory.swappiness": 0}
    else:
        group, settings = (
            Path(f"/sys/fs/cgroup/tributary-{os.getpid()}"),
            {"memory.max": mib << 20, "memory.swap.max": 0},
        )
    group.mkdir()
    try:
        for name, value in settings.items():
            (group / name).write_text(str(value))
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]
    finally:
        wait_for(lambda: not (group / "cgroup.procs").read_text(), "the limited processes to end")
        group.rmdir()


class Peaks:
    """The most resident memory of each command that is run under `wrapper`."""

    def __init__(self, file: Path) -> None:
        self._file = file
        # Not wait4 from here: a child's peak memory starts from that of the process that forked it.
        self.wrapper = ["/usr/bin/time", "--quiet", "--format=%M", "--append", f"--output={file}"]
        # A test that ends the wrapper ends the command too.
        self.wrapper += ["setpriv", "--pdeathsig", "KILL"]

    def mib(self) -> list[int]:
        return [int(kib) >> 10 for kib in self._file.read_text().split()]
