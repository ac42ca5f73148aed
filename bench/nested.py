"""Nested records of about 1.2 KB, whose fields come in any order or not at all."""

import json
import random
from typing import Any

from bench.rig import Cost, Rig, markdown, progress
from bench.trips import CITIES, TOPIC_PARTITIONS, WORDS
from harness.manifests import avro_record

# Apart from their keys and times, records repeat after this many, which is far beyond a compressor's window.
SHAPES = 20_000
ADDRESS = avro_record("address", street="string?", zip="int?", latitude="double?", longitude="double?")
CUSTOMER = avro_record("customer", name="string?", email="string?", verified="boolean?", address=["null", ADDRESS])
ITEM = avro_record("item", sku="string", title="string?", quantity="int?", price="double?")
SCHEMA = avro_record(
    "order",
    id="string",
    ts="long",
    city="string",
    customer=["null", CUSTOMER],
    items=["null", {"type": "array", "items": ITEM}],
    labels=["null", {"type": "map", "values": "string"}],
    comment="string?",
)


def _order(rng: random.Random) -> dict[str, Any]:
    def some(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
        fields = [*required.items(), *(field for field in optional.items() if rng.random() > 0.15)]
        return dict(rng.sample(fields, len(fields)))

    def words(count: int) -> str:
        return " ".join(rng.choices(WORDS.split(), k=count))

    def item() -> dict[str, Any]:
        price = rng.randrange(100, 99_999) / 100
        return some({"sku": rng.randbytes(6).hex()}, title=words(6), quantity=rng.randrange(1, 9), price=price)

    latitude, longitude = (round(rng.uniform(-90, 90), 6) for _ in range(2))
    address = some({}, street=words(3), zip=rng.randrange(10**5), latitude=latitude, longitude=longitude)
    customer = some(
        {}, name=words(2), email=f"{rng.randbytes(5).hex()}@example.com", verified=rng.random() > 0.5, address=address
    )
    return some(
        {"id": "@id", "ts": "@ts", "city": rng.choice(CITIES)},
        customer=customer,
        items=[item() for _ in range(rng.randrange(6, 14))],
        labels={word: words(2) for word in rng.sample(WORDS.split(), 5)},
        comment=words(25) + ('\n"quoted"' if rng.random() < 0.2 else ""),
    )


def compare(rig: Rig) -> str:
    rng, count, topic = random.Random(1), rig.scaled(1_000_000), rig.topic()
    orders = [_order(rng) for _ in range(SHAPES)]
    texts = [json.dumps(order, separators=(",", ":")) for order in orders]
    checks = [len(it.get("items", [])) + it.get("customer", {}).get("address", {}).get("zip", 0) for it in orders]
    producer = rig.kafka.producer(**{"linger.ms": 50})
    for number in range(count):
        text = texts[number % SHAPES].replace("@id", f"order-{number}").replace('"@ts"', str(number))
        producer.produce(topic, text, None, number % TOPIC_PARTITIONS)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()

    ours, stock = [], []
    checksum = sum(number + checks[number % SHAPES] for number in range(count))
    for _ in range(rig.runs):
        with rig.table() as location:
            ours.append(rig.ingest(location, {}, topic, count, schema=SCHEMA))
            rig.verify(location, count, count, checksum, "ts + greatest(size(items), 0) + nvl(customer.address.zip, 0)")
        stock.append(rig.yardstick(topic, count, SCHEMA))
        progress(f"nested: {ours[-1]}, beside {stock[-1]}")
    rig.kafka.delete_topic(topic)
    costs = {"Tributary": Cost.median(ours), "Yardstick": Cost.median(stock)}
    lines = [
        [
            name,
            f"{round(it.records_per_cpu_second, -3):,.0f}",
            f"{costs['Yardstick'].cpu_seconds / it.cpu_seconds:.2f}",
            f"{it.peak_mib:.0f} MiB",
        ]
        for name, it in costs.items()
    ]
    title = (
        f"{count:,} nested records of {sum(map(len, texts)) / SHAPES:,.0f} bytes, appended; medians of {rig.runs} runs."
    )
    return markdown(title, ["Engine", "Records per CPU-second", "Against the yardstick", "Peak memory"], lines)
