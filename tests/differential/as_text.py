"""Records that have no schema, as Python's json and csv modules write them."""

import csv
import gzip
import io
import itertools
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, timezone
from typing import Any

from harness import Row

PLAIN = ["boolean", "long", "double", "string", "code", "date", "timestamp"]
MAX_DEPTH = 3
TEXTS = [" ", "null", "größe", "😀", '"\\\n', "a,b;c\td|e", "'", "two\r\nlines", "x" * 300]
# Text that looks like another type, and would not be the same as that.
CODES = ["007", "00", "+4712345678", "12345678901234567890123", "2026-02-30", "2026-03-04 10:00:00"]
# How a field's name may end, and how its column's then does.
ENDINGS = {"": "", "Mixed": "Mixed", " b": "_b", "-b.c": "_b_c", "é": "_xE9"}
ZONES = [UTC, timezone(timedelta(hours=5, minutes=30)), timezone(timedelta(hours=-8))]


@dataclass
class Field:
    kind: str
    name: str
    column: str
    # The first version of the records in which it has a value. Before that it is missing, null or empty.
    since: int
    # The first version in which a long may have a fraction.
    fractions_since: int
    children: list["Field"] = field(default_factory=list)


class Records:
    """Makes each version's records. A value is a pair: what is sent, and what Apache Hudi must read."""

    def __init__(self, format: str, versions: int, rng: random.Random) -> None:
        self._format, self._versions, self._rng, self._numbers = format, versions, rng, itertools.count()
        self._fields = [self._field(1) for _ in range(rng.randint(6, 12))]

    def record(self, number: int, version: int) -> tuple[Row, Row]:
        sent, read = self._object(self._fields, version)
        return {"id": number} | sent, {"id": number} | read

    def _field(self, depth: int) -> Field:
        rng, stem = self._rng, f"field_{next(self._numbers)}"
        nested = ["list", "record", "record"] if self._format == "Json" and depth < MAX_DEPTH else []
        kind, ending = rng.choice(PLAIN + nested), rng.choice(list(ENDINGS))
        children = [self._field(depth + 1) for _ in range({"list": 1, "record": rng.randint(1, 3)}.get(kind, 0))]
        since, fractions_since = rng.choice([0, rng.randrange(self._versions)]), rng.randrange(2 * self._versions)
        return Field(kind, stem + ending, stem + ENDINGS[ending], since, fractions_since, children)

    def _object(self, fields: list[Field], version: int) -> tuple[Row, Row]:
        present = [it for it in self._rng.sample(fields, len(fields)) if self._rng.random() < 0.9]
        values = [(it, *self._value(it, version)) for it in present]
        return {it.name: sent for it, sent, _ in values}, {it.column: read for it, _, read in values}

    def _value(self, node: Field, version: int) -> tuple[Any, Any]:
        rng = self._rng
        if version < node.since or rng.random() < 0.1:
            return None, None
        if node.kind == "record":
            return self._object(node.children, version)
        if node.kind == "list":
            items = [self._value(node.children[0], version) for _ in range(rng.randrange(4))]
            return [sent for sent, _ in items], [read for _, read in items]
        value = self._plain(node, version)
        return value.isoformat() if isinstance(value, date) else value, value

    def _plain(self, node: Field, version: int) -> Any:
        rng = self._rng
        match node.kind:
            case "boolean":
                return rng.random() < 0.5
            case "long" if node.fractions_since >= self._versions:
                return rng.choice([0, -(2**63), 2**63 - 1, 2**53 + 1, rng.randint(-999, 999)])
            case "long":
                whole = [0, 1 - 2**53, rng.randint(-999, 999)]
                return rng.choice(whole + [0.5, -19.99] * (version >= node.fractions_since))
            case "double":
                return rng.choice([0.1, 3.0, 1e-7, -1.5e300, rng.random(), rng.randint(-9999, 9999) / 100])
            case "string":
                return rng.choice(TEXTS + [""] * (self._format == "Json"))
            case "code":
                return rng.choice(CODES)
        time = datetime(1900, 1, 1, tzinfo=UTC) + timedelta(microseconds=rng.randrange(200 * 365 * 86_400 * 10**6))
        return time.date() if node.kind == "date" else time.astimezone(rng.choice(ZONES))


def csv_settings(rng: random.Random) -> dict[str, Any]:
    delimiter = rng.choice([",", ";", "\t", "|"])
    return {
        "delimiter": delimiter,
        "decimalSeparator": rng.choice([".", ","]),
        "skipRows": rng.choice([0, 0, 2]),
        "nullValues": rng.choice([[], ["\\N"]]),
    }


def csv_file(records: list[Row], settings: dict[str, Any], rng: random.Random) -> bytes:
    """Each file has its own order of columns, quoting, line ends and encoding."""

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return repr(value).replace(".", settings["decimalSeparator"])
        return rng.choice(["", *settings["nullValues"]]) if value is None else value

    def rows() -> Iterator[list[Any]]:
        yield names
        yield from ([cell(record.get(name)) for name in names] for record in records)

    names = sorted({name for record in records for name in record})
    rng.shuffle(names)
    text = io.StringIO(newline="")
    text.write("Sales in March\n" * settings["skipRows"])
    csv.writer(
        text,
        delimiter=settings["delimiter"],
        quoting=csv.QUOTE_ALL if rng.random() < 0.5 else csv.QUOTE_MINIMAL,
        lineterminator=rng.choice(["\n", "\r\n"]),
    ).writerows(rows())
    return _perhaps_compressed(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), rng)


def json_file(records: list[Row], rng: random.Random) -> bytes:
    is_ascii = rng.random() < 0.5
    lines = "".join(json.dumps(record, ensure_ascii=is_ascii) + "\n" for record in records)
    array = json.dumps(records, ensure_ascii=is_ascii, indent=rng.choice([None, 2]))
    return _perhaps_compressed(rng.choice([lines, array]).encode(), rng)


def _perhaps_compressed(contents: bytes, rng: random.Random) -> bytes:
    return gzip.compress(contents, mtime=0) if rng.random() < 0.3 else contents
