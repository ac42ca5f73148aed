"""The same records in each format, and as JSON that has no schema, that is transformed, or of which 1% is bad."""

import io
import json
import shutil
import statistics
from pathlib import Path
from typing import Any

from pyarrow import json as arrow_json
from pyarrow import parquet

from bench.rig import SCHEMA, Rig, markdown, progress
from bench.trips import Trips
from harness.registry import Registry
from harness.storage import Location

PROTOBUF_TYPES = {"string": "TYPE_STRING", "long": "TYPE_INT64", "int": "TYPE_INT32", "double": "TYPE_DOUBLE"}

QUERY = """
    SELECT *, fare / passengers AS share, upper(status) AS label, end_lat - begin_lat AS northward
    FROM records WHERE status IS DISTINCT FROM 'test'"""


def _protobuf_type(field: dict[str, Any]) -> str:
    return PROTOBUF_TYPES[field["type"][-1] if isinstance(field["type"], list) else field["type"]]


def _write_parquet(trips: Trips, folder: Path) -> None:
    folder.mkdir()
    for number, lines in enumerate(trips.as_lines()):
        parquet.write_table(arrow_json.read_json(io.BytesIO(lines)), folder / f"{number}.parquet")


def compare(rig: Rig) -> str:
    trips, registry = Trips(rig.scaled(1_000_000), rig.scaled(1_000_000)), Registry()
    fields = " ".join(
        f'field {{ name: "{field["name"]}" number: {number} type: {_protobuf_type(field)} label: LABEL_OPTIONAL }}'
        for number, field in enumerate(SCHEMA["fields"], 1)
    )
    file = f'name: "trip.proto" syntax: "proto3" message_type {{ name: "Trip" {fields} }}'
    topics = {name: rig.topic() for name in ["JSON", "Avro", "Protobuf", "JSON, 1% bad"]}
    avro, protobuf = registry.avro(topics["Avro"], SCHEMA), registry.protobuf(topics["Protobuf"], "Trip", file)
    progress("Loading each format")
    trips.load(rig.kafka, topics["JSON"])
    trips.load(rig.kafka, topics["Avro"], lambda _, record: avro(json.loads(record)))
    trips.load(rig.kafka, topics["Protobuf"], lambda _, record: protobuf(json.loads(record)))
    trips.load(rig.kafka, topics["JSON, 1% bad"], lambda number, record: record[:-9] if number % 101 == 0 else record)
    _write_parquet(trips, files := rig.folder / "formats-parquet")
    topics |= dict.fromkeys(["JSON, inferred", "JSON, transformed", "JSON, queried", "Parquet files"], topics["JSON"])
    keeps_all = {"path": "value.status", "operator": "NotIn", "values": ["test"]}
    writers: dict[str, dict[str, Any]] = {
        "JSON": {},
        "Avro": {"format": registry.format("Avro")},
        "Protobuf": {"format": registry.format("Protobuf")},
        "Parquet files": {"source": {"files": {"location": f"file://{files}"}}, "format": {"type": "Parquet"}},
        "JSON, transformed": {"transform": {"filter": [keeps_all], "set": [{"field": "driver", "value": "hidden"}]}},
        "JSON, inferred": {"schema": None},
        "JSON, queried": {"transform": {"sql": QUERY}},
        "JSON, 1% bad": {"badRecords": {"policy": "DeadLetter", "location": f"file://{rig.folder}/bad"}},
    }

    rates: dict[str, list[float]] = {name: [] for name in writers}
    for run in range(rig.runs):
        for name, writer in writers.items():
            location = Location.local(rig.folder / f"formats-{run}-{topics[name]}")
            rates[name].append(rig.ingest(location, {}, topics[name], trips.count, **writer).records_per_cpu_second)
            if run == 0:
                lost = slice(None, None, 101) if "badRecords" in writer else slice(0)
                rows = trips.count - len(range(trips.count)[lost])
                rig.verify(location, rows, rows, trips.checksum(slice(None)) - trips.checksum(lost))
            shutil.rmtree(location.path)
    medians = {name: statistics.median(measured) for name, measured in rates.items()}
    lines = [[name, f"{rate:,.0f}", f"{rate / medians['JSON']:.2f}"] for name, rate in medians.items()]
    title = f"{trips.count:,} records appended; medians of {rig.runs} runs."
    return markdown(title, ["Records", "Records per CPU-second", "Against JSON"], lines)
