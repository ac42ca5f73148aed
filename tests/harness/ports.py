"""Ports for servers that bind them only once they have started: ports.py COUNT"""

import random
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

# Below what the kernel hands out by itself, so that no other socket gets one while a JVM starts.
CANDIDATES = range(20_000, 30_000)


def free_ports(count: int, host: str = "127.0.0.1") -> list[int]:
    return list(islice(_unbound(host), count))


def _unbound(host: str) -> Iterator[int]:
    for port in random.SystemRandom().sample(CANDIDATES, len(CANDIDATES)):
        with suppress(OSError):
            socket.create_server((host, port)).close()
            yield port


if __name__ == "__main__":
    print(*free_ports(int(sys.argv[1])))
