"""Waiting for a condition."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
PATIENCE = 90.0
POLL = 0.1


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = PATIENCE, poll: float = POLL) -> T:
    """Returns the condition's first truthy value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(poll)
    return value


def wait_until_equal(observe: Callable[[], object], expected: object, timeout: float = PATIENCE) -> None:
    deadline = time.monotonic() + timeout
    while (seen := observe()) != expected:
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {expected!r}, and last saw {seen!r}")
        time.sleep(POLL)


def holds_for(seconds: float, condition: Callable[[], object], what: str) -> None:
    """For what must not happen: fails as soon as the condition stops holding."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"no longer true: {what}"
        time.sleep(5 * POLL)
