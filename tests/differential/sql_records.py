"""Random JSON records for queries, with the types that DuckDB reads them in."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from harness import Row

COLUMNS = {
    "id": "BIGINT",
    "word": "VARCHAR",
    "email": "VARCHAR",
    "url": "VARCHAR",
    "digits": "VARCHAR",
    "n": "BIGINT",
    "small": "BIGINT",
    "price": "DOUBLE",
    "flag": "BOOLEAN",
    "ts": "TIMESTAMPTZ",
    "until": "TIMESTAMPTZ",
    "born": "DATE",
    "written": "VARCHAR",
    "seconds": "BIGINT",
    "tags": "VARCHAR[]",
    "visitor": "STRUCT(name VARCHAR, address STRUCT(city VARCHAR, zip BIGINT))",
    "items": "STRUCT(sku VARCHAR, quantity BIGINT, price DOUBLE, codes BIGINT[])[]",
    "payload": "VARCHAR",
    "never_sent": "VARCHAR",
}
WORDS = ["", " ", "a", "banana", "  Two words ", "a,b,,c", "Größe", "😀 ok", "it's", "100%", "x_1\ty", "A1b22C333"]
URLS = ["https://shop.example.com/cart?id=17&ref=mail", "http://example.org/", "/a+b/%C3%A9%20.html", "no address"]
PAYLOADS = [
    {"kind": "view", "n": 3, "ok": True, "tags": ["a", "b"], "page": {"title": 'Say "é"', "depth": 2}},
    {"kind": None, "n": -1.5, "tags": [], "a b": "spaced"},
    {"tags": ["only"], "page": {}},
    [1, 2, {"kind": "deep"}],
    {},
]
ZONES = [UTC, timezone(timedelta(hours=5, minutes=30)), timezone(timedelta(hours=-8))]


def records(count: int, rng: random.Random) -> list[Row]:
    """The first has only its id, so that each query meets every field before anything shows its type."""
    return [{"id": 0}, *({"id": number} | _sparse(_record(rng), rng) for number in range(1, count))]


def _record(rng: random.Random) -> Row:
    address = _sparse({"city": rng.choice(["Lima", "Oslo"]), "zip": rng.randrange(10_000)}, rng)
    return {
        "word": rng.choice(WORDS),
        "email": f"{rng.choice(['Ana', 'bo.b', 'c+d'])}@{rng.choice(['example.com', 'Mail.example.org'])}",
        "url": rng.choice(URLS),
        "digits": rng.choice(["0", "7", "-12", "007", "123456"]),
        "n": rng.choice([0, 1, -1, rng.randint(-1000, 1000), rng.randint(-(10**9), 10**9)]),
        "small": rng.randint(1, 5),
        "price": _price(rng),
        "flag": rng.random() < 0.5,
        "ts": _time(rng).isoformat(),
        "until": _time(rng).isoformat(),
        "born": _time(rng).date().isoformat(),
        "written": _time(rng).strftime("%d/%m/%Y %H:%M"),
        "seconds": rng.randrange(2 * 10**9),
        "tags": rng.choices(["new", "sale", "gift", ""], k=rng.randrange(4)),
        "visitor": _sparse({"name": rng.choice(WORDS), "address": address}, rng),
        "items": [_item(rng) for _ in range(rng.randrange(4))],
        "payload": json.dumps(rng.choice(PAYLOADS), separators=(",", ":"), ensure_ascii=False),
    }


def _item(rng: random.Random) -> Row:
    codes = [rng.randrange(9) for _ in range(rng.randrange(3))]
    others = {"quantity": rng.randrange(5), "price": _price(rng), "codes": codes}
    return {"sku": f"sku-{rng.randrange(9)}"} | _sparse(others, rng)


def _price(rng: random.Random) -> float:
    """JSON's producers write a whole price without a point."""
    return rng.choice([0, 20, 2.5, -0.5, rng.randint(-9999, 9999) / 100])


def _time(rng: random.Random) -> datetime:
    edges = [datetime(2024, 2, 29, 23, 59, 59, 999_999, UTC), datetime(2027, 1, 1, tzinfo=UTC)]
    edges.append(datetime(9999, 10, 30, tzinfo=UTC))
    anywhere = datetime(1960, 1, 1, tzinfo=UTC) + timedelta(microseconds=rng.randrange(75 * 365 * 86_400 * 10**6))
    return rng.choice([*edges, *[anywhere] * 4]).astimezone(rng.choice(ZONES))


def _sparse(fields: dict[str, Any], rng: random.Random) -> Row:
    """Leaves some fields out, and makes some null."""
    return {name: value if rng.random() < 0.9 else None for name, value in fields.items() if rng.random() < 0.9}
