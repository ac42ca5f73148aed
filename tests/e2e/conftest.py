from contextlib import ExitStack, closing

import pytest

from e2e.table import Table
from harness.proxy import Proxy
from harness.storage import Location


@pytest.fixture
def on_disk(tributary, kafka, tmp_path):
    """Describes a table on local disk: on_disk(kind, **spec)."""
    return lambda kind, **spec: Table(tributary, kafka, Location.local(tmp_path / "table"), kind, **spec)


@pytest.fixture
def on_s3(tributary, kafka, s3):
    return lambda kind, **spec: Table(tributary, kafka, s3.location(), kind, **spec)


@pytest.fixture
def new_proxy(s3):
    """For tests that give each process a proxy of its own."""
    with ExitStack() as proxies:
        yield lambda: proxies.enter_context(closing(Proxy(s3.endpoint)))
