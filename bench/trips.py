"""The benchmark's records: JSON of about 317 bytes, built a column at a time and cached on disk."""

import hashlib
import itertools
import os
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harness.kafka import Kafka

CITIES = ["amsterdam", "bangalore", "chennai", "lagos", "lima", "osaka", "san_francisco", "sao_paulo"]
WORDS = "the a quick slow airport station late early luggage cash card child seat north south gate terminal rain"
RECORD_BYTES = 317
EPOCH = 1_767_225_600_000
CHUNK = 100_000
TOPIC_PARTITIONS = 8
# Each record carries this number beside it, so that a table's sum shows whether the right versions won.
CHECKSUM_SQL = f"ts - {EPOCH} + passengers + cast(round(fare * 100) as long) + length(note) + length(rider)"


@dataclass(frozen=True)
class Trips:
    """Record i has key `(i mod keys) * stride` and time `first + i`. A key keeps its city."""

    count: int
    keys: int
    stride: int = 1
    first: int = 0
    # Unset, keys are scattered over eight cities. Set, each run of that many keys has a city of its own.
    keys_per_city: int | None = None

    def load(self, kafka: Kafka, topic: str, recode: Callable[[int, bytes], bytes] | None = None) -> None:
        """`recode` is given each record's number and its JSON."""
        numbers = itertools.count()
        producer = kafka.producer(**{"linger.ms": 50, "queue.buffering.max.messages": 2 * CHUNK})
        expected = sum(kafka.end_offsets(topic).values()) + self.count
        for chunk in self._chunks():
            for number, record in enumerate(chunk["json"].to_pylist()):
                producer.produce(
                    topic, recode(next(numbers), record) if recode else record, None, number % TOPIC_PARTITIONS
                )
            producer.flush()
        assert sum(kafka.end_offsets(topic).values()) == expected, "the broker did not take every record"

    def as_lines(self) -> Iterator[bytes]:
        """Many records at a time, as JSON lines."""
        return (b"\n".join(chunk["json"].to_pylist()) for chunk in self._chunks())

    def checksum(self, records: slice) -> int:
        checks = pa.chunked_array(chunk["check"] for chunk in self._chunks())
        return int(pc.sum(checks[records]).as_py() or 0)

    def _chunks(self) -> Iterator[Any]:
        # The name covers this file's text, so that a changed generator never meets stale data.
        name = hashlib.sha256(repr(self).encode() + Path(__file__).read_bytes()).hexdigest()[:16]
        file = Path(os.environ["BENCH_DATA"], f"{name}.arrows")
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            schema = pa.schema({"json": pa.binary(), "check": pa.int64()})
            partial = file.with_suffix(".part")
            with pa.ipc.new_stream(str(partial), schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
                for start in range(0, self.count, CHUNK):
                    stream.write(pa.record_batch(self._generate(range(start, min(start + CHUNK, self.count))), schema))
            partial.rename(file)
        with pa.ipc.open_stream(str(file)) as stream:
            yield from stream

    def _generate(self, records: range) -> list[Any]:
        seeds = random.Random(self.first + records.start)

        def integers(low: int, high: int) -> Any:
            uniform = pc.random(len(records), initializer=seeds.getrandbits(32))
            return pc.add(pc.floor(pc.multiply(uniform, high - low)).cast(pa.int64()), low)

        def one_of(choices: list[str]) -> Any:
            return pc.take(choices, integers(0, len(choices)))

        def degrees(limit: int) -> Any:
            return pc.divide(integers(-limit * 10**6, limit * 10**6), 1e6)

        keys = [number % self.keys * self.stride for number in records]
        digests = [hashlib.md5(b"%d" % key).hexdigest() for key in keys]
        if self.keys_per_city:
            cities = [f"city-{key // self.keys_per_city}" for key in keys]
        else:
            cities = [CITIES[int(digest[:2], 16) % len(CITIES)] for digest in digests]
        time = pa.array(range(self.first + records.start, self.first + records.stop))
        cents = integers(200, 20_000)
        fields = {
            "id": pa.array([f"{d[:8]}-{d[8:12]}-{d[12:16]}-{d[16:20]}-{d[20:]}" for d in digests]),
            "ts": pc.add(time, EPOCH),
            "city": pa.array(cities),
            "rider": _concatenate("rider-", integers(0, 10**6)),
            "driver": _concatenate("driver-", integers(0, 10**4)),
            "begin_lat": degrees(90),
            "begin_lon": degrees(180),
            "end_lat": degrees(90),
            "end_lon": degrees(180),
            "fare": pc.divide(cents, 100.0),
            "passengers": integers(1, 6),
            "status": one_of(["requested", "started", "done"]),
            "note": pc.binary_join_element_wise(*(one_of(WORDS.split()) for _ in range(8)), " "),
        }
        check = time
        for term in (fields["passengers"], cents, pc.utf8_length(fields["note"]), pc.utf8_length(fields["rider"])):
            check = pc.add(check, term)
        return [_as_json(fields).cast(pa.binary()), check]


def _concatenate(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*(p if isinstance(p, str) else p.cast(pa.string()) for p in parts), "")


def _as_json(fields: dict[str, Any]) -> Any:
    parts: list[Any] = []
    for name, column in fields.items():
        quote = '"' if column.type == pa.string() else ""
        parts += [f'{"," if parts else "{"}"{name}":{quote}', column, quote]
    return _concatenate(*parts, "}")
