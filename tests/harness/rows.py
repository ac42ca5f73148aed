"""Comparing rows."""

from collections.abc import Iterable

from harness import Row

META_COLUMNS = (
    "_hoodie_commit_time",
    "_hoodie_commit_seqno",
    "_hoodie_record_key",
    "_hoodie_partition_path",
    "_hoodie_file_name",
)


def without_meta(rows: Iterable[Row]) -> list[Row]:
    return [{name: value for name, value in row.items() if name not in META_COLUMNS} for row in rows]


def canonical(rows: Iterable[Row]) -> list[Row]:
    """In a fixed order and without null columns, so that an expected row may leave those out. Keeps duplicates."""
    present = ({name: row[name] for name in sorted(row) if row[name] is not None} for row in rows)
    return sorted(present, key=lambda row: [str(v) for v in row.values() if isinstance(v, str | int)])


def assert_rows(actual: Iterable[Row], expected: Iterable[Row], reader: str = "the table") -> None:
    found, wanted = canonical(actual), canonical(expected)
    for one, other in zip(found, wanted, strict=False):
        assert one == other, f"{reader} has {len(found)} rows of {len(wanted)}; the first to differ"
    assert len(found) == len(wanted), f"{reader} has {len(found)} rows of {len(wanted)}"
