"""Events for examples/clickstream.yaml, and the rows that it must make of them."""

import hashlib
import random
from datetime import UTC, datetime, timedelta, timezone

from harness import Row

BROWSERS = ["Mozilla/5.0 (X11; Linux x86_64)", "Safari/605.1.15", None]
BOTS = ["Googlebot/2.1", "Mozilla/5.0 (compatible; AhrefsBot/7.0)"]
# The events cover three days from here, and some are sent in a zone in which they fall on another day.
START = datetime(2026, 3, 4, tzinfo=UTC)
ZONES = [UTC, timezone(timedelta(hours=9)), timezone(timedelta(hours=-8))]
DOMAIN = "@example.com"


def clicks(start: int, stop: int) -> list[Row]:
    return [_click(number, random.Random(number)) for number in range(start, stop)]


def _click(number: int, rng: random.Random) -> Row:
    time = START + timedelta(milliseconds=rng.randrange(3 * 86_400_000))
    items = [
        {"sku": f"sku-{place}", "quantity": rng.randint(1, 4), "price": rng.choice([5, 20, 0.1, 19.99])}
        for place in range(rng.randrange(4))
    ]
    click = {
        "event_id": f"e{number}",
        "ts": time.astimezone(rng.choice(ZONES)).isoformat(),
        "visitor": rng.choice([{"email": f"Ana{number}{DOMAIN}"}, {"email": f"bo{DOMAIN}", "plan": "free"}, None]),
        "user_agent": rng.choice(BROWSERS + BOTS),
        "items": items,
    }
    return {name: value for name, value in click.items() if value is not None}


def rows_of(events: list[Row]) -> list[Row]:
    rows = []
    for event in events:
        if event.get("user_agent") in BOTS:
            continue
        time, email = datetime.fromisoformat(event["ts"]).astimezone(UTC), event.get("visitor", {}).get("email")
        common = {
            "event_id": event["event_id"],
            "event_time": time,
            "event_day": time.date().isoformat(),
            "email_hash": email and hashlib.sha256(email.lower().encode()).hexdigest(),
        }
        for item in event["items"]:
            rows.append(
                common | {"sku": item["sku"], "quantity": item["quantity"], "total": item["price"] * item["quantity"]}
            )
    return rows
