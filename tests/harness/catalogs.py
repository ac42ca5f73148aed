"""Trino and Glue, as their users meet them."""

import json
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

import botocore.session

from harness.storage import S3
from harness.wait import PATIENCE


def trino_query(url: str, sql: str) -> list[list[Any]]:
    """In the catalog `hudi`."""
    headers = {"X-Trino-User": "test", "X-Trino-Catalog": "hudi", "X-Trino-Time-Zone": "UTC"}
    request, rows = Request(f"{url}/v1/statement", sql.encode(), headers), []
    while True:
        with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE) as reply:
            page = json.load(reply)
        assert "error" not in page, page["error"]["message"]
        rows += page.get("data", [])
        if "nextUri" not in page:
            return rows
        request = Request(page["nextUri"], headers=headers)


def glue_client(url: str, s3: S3) -> Any:
    keys = {"aws_access_key_id": s3.access_key, "aws_secret_access_key": s3.secret_key}
    return botocore.session.Session().create_client("glue", s3.region, endpoint_url=url, **keys)
