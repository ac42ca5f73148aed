import os
import subprocess
from pathlib import Path

import pytest

from harness.wait import PATIENCE


@pytest.fixture
def plugin(kube, tributary, tmp_path, monkeypatch):
    """Runs `kubectl tributary` in the test's namespace."""
    Path(tmp_path, "kubectl-tributary").symlink_to(tributary.binary)
    Path(tmp_path, "kubectl_complete-tributary").symlink_to(tributary.binary)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return lambda *arguments: subprocess.run(
        ["kubectl", "tributary", "-n", kube.name, *arguments], capture_output=True, text=True, timeout=2 * PATIENCE
    )
