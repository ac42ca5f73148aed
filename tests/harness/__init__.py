"""Drives Tributary from outside, beside the real broker, object store and readers of tests/testbed."""

from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TESTBED = ROOT / "tests" / "testbed"

Row = dict[str, Any]
