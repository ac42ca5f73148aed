"""hudi-rs, an independent reader that starts at once."""

import json
from typing import Any

from hudi import HudiTable

from harness import Row
from harness.rows import without_meta
from harness.storage import Location


def read(location: Location, meta: bool = False) -> list[Row]:
    """A snapshot query, with values as Spark's reader gives them."""
    rows = [row for batch in _open(location).read() for row in batch.to_pylist(maps_as_pydicts="strict")]
    return rows if meta else without_meta(rows)


def commits(location: Location) -> dict[str, dict[str, Any]]:
    """The metadata of each completed write, by instant, oldest first."""
    timeline = _open(location).get_timeline()
    instants = timeline.get_completed_commits() + timeline.get_completed_deltacommits()
    return dict(sorted((i.timestamp, json.loads(timeline.get_instant_metadata_in_json(i))) for i in instants))


def base_files(location: Location) -> list[str]:
    """The latest of each file group, relative to the location."""
    return [part.base_file_relative_path() for part in _open(location).get_file_slices()]


def write_stats(commit: dict[str, Any]) -> list[dict[str, Any]]:
    return [stat for stats in (commit.get("partitionToWriteStats") or {}).values() for stat in stats]


def _open(location: Location) -> HudiTable:
    if not (s3 := location.s3):
        return HudiTable(location.url)
    options = {
        "aws_endpoint_url": s3.endpoint,
        "aws_allow_http": "true",
        "aws_region": s3.region,
        "aws_access_key_id": s3.access_key,
        "aws_secret_access_key": s3.secret_key,
    }
    return HudiTable(location.url, options)
