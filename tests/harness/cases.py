"""Divides a test's cases between every run and the runs with --full."""

from typing import Any

import pytest


def only_with_full(*cases: Any) -> list[Any]:
    """A case is one value, or a tuple of them."""
    return [pytest.param(*(case if isinstance(case, tuple) else [case]), marks=pytest.mark.full) for case in cases]
