"""With no schema anywhere, Apache Hudi reads back each value of JSON and CSV, as fields appear and numbers widen."""

import random

import pytest

from differential.as_text import Records, csv_file, csv_settings, json_file
from harness.storage import Location

CASE_WEIGHT = 2
VERSIONS = 3
RECORDS = 15


def with_values(value):
    """What is null or empty may have come before its column, and is then not stored."""
    if isinstance(value, dict):
        fields = {name: with_values(item) for name, item in value.items()}
        return {name: item for name, item in fields.items() if item is not None} or None
    if isinstance(value, list):
        items = [with_values(item) for item in value]
        return items if any(item is not None for item in items) else None
    # Python takes True for 1.
    return ("boolean", value) if isinstance(value, bool) else None if value == "" else value


@pytest.mark.parametrize("format", ["Json", "Csv"])
def test_a_value_is_stored_as_it_was_sent(on_disk, spark, tmp_path, record_property, format, case):
    rng = random.Random(f"{format}-{case}")
    records, settings, expected = Records(format, VERSIONS, rng), csv_settings(rng), []
    table, folder = on_disk(rng.choice(["append", "mor"]), schema=None), Location.local(tmp_path / "files")
    if "recordKey" in table.spec:
        table.spec["orderingFields"] = ["id"]
    load = table.file_writer("load", folder, format)
    if format == "Csv":
        load.spec["format"]["csv"] = settings

    # Each version has a run of its own, so that the table must follow with rows already stored.
    for version in range(VERSIONS):
        made = [records.record(version * RECORDS + place, version) for place in range(RECORDS)]
        sent = [record for record, _ in made]
        folder.write(f"part-{version}", json_file(sent, rng) if format == "Json" else csv_file(sent, settings, rng))
        table.catch_up(load)
        expected += [row for _, row in made]

    stored = sorted(spark.read(table.location), key=lambda row: row["id"])
    for row, wanted in zip(stored, expected, strict=True):
        assert with_values(row) == with_values(wanted)
    record_property(f"{format} records stored", len(stored))
