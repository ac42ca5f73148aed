"""A query stores the rows that DuckDB makes of the same records."""

import json
import math
import random
import re
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pytest

from differential.sql_queries import EXPRESSIONS, QUERIES
from differential.sql_records import COLUMNS, records
from e2e.test_files import as_lines
from harness import hudi_rs
from harness.manifests import hudi_table, stream_writer
from harness.storage import Location

CASE_WEIGHT = 4
RECORDS = 150
# The extensions for JSON and for time zones are built in, so DuckDB has no need to download any.
OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}


def stored_by(tributary, sent, queries, folder, zone=None):
    """Each query's rows. One run fills a table for each."""
    source = {"files": {"location": Location.local(sent.parent).url}}
    spec = {"source": source} | ({"format": {"type": "Json", "timestamps": {"timeZone": zone}}} if zone else {})
    locations, manifests = [Location.local(folder / f"table-{number}") for number in range(len(queries))], []
    for number, (sql, location) in enumerate(zip(queries, locations, strict=True)):
        name = f"query-{number}"
        manifests.append(hudi_table(name, location, None))
        manifests.append(stream_writer(name, name, "", [], transform={"sql": sql}, **spec))
    tributary.catch_up(*manifests)
    return [hudi_rs.read(location) for location in locations]


def computed_by_duckdb(sent, sql, zone=None):
    with duckdb.connect(config=OFFLINE) as database:
        database.execute(f"SET TimeZone = '{zone or 'UTC'}'")
        database.execute("CREATE TABLE records AS FROM read_json(?, columns = ?)", [str(sent), COLUMNS])
        return database.sql(sql).to_arrow_table().to_pylist()


def comparable(value):
    """The engines may differ in a number's type, and a column of nulls is not stored."""
    match value:
        case dict():
            return {name: comparable(item) for name, item in sorted(value.items()) if item is not None}
        case list():
            return [comparable(item) for item in value]
        case bool():
            return {"boolean": value}
        case float() | Decimal():
            return int(value) if value == int(value) else float(value)
        case datetime():
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).astimezone(UTC)
    return value


def is_same(found, wanted):
    if isinstance(found, float) and isinstance(wanted, float):
        return math.isclose(found, wanted, rel_tol=1e-14)
    return comparable(found) == comparable(wanted)


def select(expressions, is_for_duckdb):
    spelled = (it if isinstance(it, str) else it[is_for_duckdb] for it in expressions)
    return f"SELECT id, {', '.join(f'{it} AS c{place}' for place, it in enumerate(spelled))} FROM records"


@pytest.fixture
def sent(tmp_path, case):
    Location.local(tmp_path / "sent").write("records.json", as_lines(records(RECORDS, random.Random(case))))
    return tmp_path / "sent" / "records.json"


def with_zones(expression):
    """DuckDB's plain timestamps have no zone, and all of ours have one."""
    ours, theirs = (expression, expression) if isinstance(expression, str) else expression
    theirs = re.sub(r"\bTIMESTAMP\b", "TIMESTAMPTZ", theirs)
    if theirs.startswith("strptime"):
        theirs = f"CAST({theirs} AS TIMESTAMPTZ)"
    return ours, theirs


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_expressions(tributary, sent, tmp_path, zone):
    groups = [[with_zones(it) for it in EXPRESSIONS["times"]]] if zone else list(EXPRESSIONS.values())
    lines = sent.read_text().splitlines()
    tables, differences = stored_by(tributary, sent, [select(it, False) for it in groups], tmp_path, zone), {}
    for expressions, stored in zip(groups, tables, strict=True):
        stored.sort(key=lambda row: row["id"])
        computed = computed_by_duckdb(sent, select(expressions, True) + " ORDER BY id", zone)
        for line, ours, theirs in zip(lines, stored, computed, strict=True):
            for place, expression in enumerate(expressions):
                found, wanted = ours.get(f"c{place}"), theirs[f"c{place}"]
                if not is_same(found, wanted):
                    differences.setdefault(expression, f"{expression} is {found!r}, and not {wanted!r}, for {line}")
    assert not differences, "\n".join(differences.values())


def test_conditions_and_unnest(tributary, sent, tmp_path):
    def in_order(rows):
        return sorted(json.dumps(comparable(row), default=str) for row in rows)

    tables = stored_by(tributary, sent, list(QUERIES.values()), tmp_path)
    for (name, sql), stored in zip(QUERIES.items(), tables, strict=True):
        assert stored and in_order(stored) == in_order(computed_by_duckdb(sent, sql)), name
