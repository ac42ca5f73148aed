"""Upserts of which a tenth are deletes, and the same stream replayed against the deletes that it left."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from bench.rig import TABLES, Cost, Rig, markdown, progress
from bench.trips import Trips
from harness.storage import Location

ROUNDS = 4
ONE_IN = 10
DELETING_WRITERS: dict[str, dict[str, Any]] = {
    "10% deletes": {},
    "Their replay": {"reset": {"sequence": 1, "to": {"type": "Earliest"}}},
}


def compare(rig: Rig) -> str:
    keys = rig.scaled(1_000_000)
    trips = Trips(ROUNDS * keys, keys)

    def is_delete(number: int) -> bool:
        """Each round over the keys deletes another tenth of them, and brings the last tenth back."""
        return (number // keys + number) % ONE_IN == 0

    def with_deletes(number: int, record: bytes) -> bytes:
        return record[:-1] + b',"_hoodie_is_deleted":true}' if is_delete(number) else record

    plain, deleting = rig.topic(trips), rig.topic()
    trips.load(rig.kafka, deleting, with_deletes)
    last_round = range(trips.count - keys, trips.count)
    gone = slice(next(filter(is_delete, last_round), trips.count), None, ONE_IN)
    rows = keys - len(range(trips.count)[gone])
    checksum = trips.checksum(slice(-keys, None)) - trips.checksum(gone)

    costs: dict[tuple[str, str], list[Cost]] = defaultdict(list)
    listed: dict[tuple[str, str], float] = {}
    for run in range(rig.runs):
        for table in ("mor", "cow"):
            with rig.table() as location:
                costs[table, "No deletes"].append(rig.ingest(location, TABLES[table], plain, trips.count))
            with rig.table() as location:
                for stream, writer in DELETING_WRITERS.items():
                    costs[table, stream].append(rig.ingest(location, TABLES[table], deleting, trips.count, **writer))
                    listed[table, stream] = _lists_mib(location)
                    progress(f"{table}, {stream}: {costs[table, stream][-1]}")
                    if run == 0:
                        rig.verify(location, rows, rows, checksum)
    for topic in (plain, deleting):
        rig.kafka.delete_topic(topic)

    medians = {case: Cost.median(runs) for case, runs in costs.items()}
    lines = [
        [
            table,
            stream,
            f"{round(cost.records_per_cpu_second, -2):,.0f}",
            f"{cost.records_per_cpu_second / medians[table, 'No deletes'].records_per_cpu_second:.2f}",
            f"{cost.peak_mib:,.0f} MiB",
            f"{listed[table, stream]:.1f} MiB" if (table, stream) in listed else "",
        ]
        for (table, stream), cost in medians.items()
    ]
    title = f"{trips.count:,} records over {keys:,} keys; medians of {rig.runs} runs."
    header = ["Table", "Stream", "Records per CPU-second", "Against no deletes", "Peak memory", "Lists of deleted keys"]
    return markdown(title, header, lines)


def _lists_mib(location: Location) -> float:
    return sum(file.stat().st_size for file in Path(location.path).glob(".hoodie/.aux/tributary/deletes/*")) / 2**20
