"""Servers of tests/testbed that a test starts for itself."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from harness import TESTBED


@contextmanager
def serving(recipe: str, address_variable: str, **variables: str) -> Iterator[str]:
    """Yields the server's address. The server ends with the block."""
    command = [str(TESTBED / recipe), "sh", "-c", f'echo "${address_variable}"; cat']
    environment = os.environ | variables
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        address = server.stdout.readline().strip()
        assert address, f"{recipe} did not start"
        yield address
