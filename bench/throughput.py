"""Records per CPU-second, beside the peers and the yardstick reading the same topic."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from bench import chart, peers
from bench.rig import TABLES, TRIBUTARY, Cost, Rig, data_mib, markdown, progress
from bench.trips import Trips
from harness.storage import Location

WORKLOADS = [*TABLES, "compaction"]
OURS, YARDSTICK, SPARK, STREAMER = "Tributary", "Yardstick", "Hudi on Spark", "Hudi Streamer"
# A peer that is slower than this share of the other's rate is run only once, since no ratio rests on it.
CONTENDING = 0.8


class Comparison:
    def __init__(self, rig: Rig, workloads: list[str]) -> None:
        self._rig, self._workloads = rig, workloads
        self._trips = Trips(rig.scaled(4_000_000), rig.scaled(1_000_000))
        self._topic = rig.topic(self._trips)
        self._costs: dict[str, dict[str, list[Cost]]] = {workload: defaultdict(list) for workload in workloads}

    def measure(self, with_peers: bool, chart_file: Path | None) -> str:
        tables = [
            name for name in TABLES if name in self._workloads or (name == "mor" and "compaction" in self._workloads)
        ]
        for _ in range(self._rig.runs):
            for table in tables:
                self._run_ours(table)
                for peer in [SPARK, STREAMER] if with_peers else []:
                    if self._contends(table, peer):
                        self._run_peer(table, peer)
        self._rig.kafka.delete_topic(self._topic)
        medians = {
            name: {engine: Cost.median(runs) for engine, runs in costs.items()} for name, costs in self._costs.items()
        }
        if chart_file:
            rates = {
                name: {engine: it.records_per_cpu_second for engine, it in costs.items()}
                for name, costs in medians.items()
            }
            chart_file.write_text(chart.bars(rates))
        title = f"{self._trips.count:,} records over {self._trips.keys:,} keys; medians. A peer counts once it is warm."
        header = [
            "Workload",
            "Engine",
            "Runs",
            "Records per CPU-second",
            "Against the faster peer",
            "Records per second",
        ]
        lines = [self._line(name, engine, costs) for name, costs in medians.items() for engine in costs]
        return markdown(title, [*header, "Peak memory", "First commit", "Data files"], lines)

    def _run_ours(self, table: str) -> None:
        rig, count = self._rig, self._trips.count
        with rig.table() as location:
            self._record(table, OURS, rig.ingest(location, TABLES[table], self._topic, count), location)
            if table == "mor" and "compaction" in self._workloads:
                self._record(
                    "compaction", OURS, rig.measure([TRIBUTARY, "maintain", location.url, "compact"], count), location
                )
        if table == "append":
            self._record(table, YARDSTICK, rig.yardstick(self._topic, count), None)

    def _run_peer(self, table: str, peer: str) -> None:
        rig, count = self._rig, self._trips.count
        with rig.table() as location, rig.table() as copy:
            if peer == STREAMER:
                return self._record(table, peer, peers.streamer(rig, table, self._topic, location, count), location)
            to_compact = copy if table == "mor" and "compaction" in self._workloads else None
            ingestion, compaction = peers.spark(rig, table, self._topic, location, to_compact)
            self._record(table, peer, ingestion, location)
            if compaction:
                self._record("compaction", peer, compaction, to_compact)

    def _contends(self, table: str, peer: str) -> bool:
        # Streamer leaves compaction to the code that the other peer runs.
        if table not in self._costs or (table == "mor" and peer == SPARK and "compaction" in self._costs):
            return peer == SPARK
        rates = {
            name: Cost.median(runs).records_per_cpu_second
            for name, runs in self._costs[table].items()
            if name in (SPARK, STREAMER)
        }
        return peer not in rates or rates[peer] >= CONTENDING * max(rates.values())

    def _record(self, workload: str, engine: str, cost: Cost, location: Location | None) -> None:
        if workload not in self._costs:
            return
        if location:
            rows = self._trips.count if workload == "append" else self._trips.keys
            self._rig.verify(location, rows, self._trips.keys, self._trips.checksum(slice(-rows, None)))
            cost = replace(cost, table_mib=0 if workload == "compaction" else data_mib(location))
        progress(f"{workload}, {engine}: {cost.records_per_cpu_second:,.0f} records per CPU-second, from {cost}")
        self._costs[workload][engine].append(cost)

    def _line(self, workload: str, engine: str, costs: dict[str, Cost]) -> list[str]:
        cost = costs[engine]
        peer = max((costs[name].records_per_cpu_second for name in (SPARK, STREAMER) if name in costs), default=0)
        return [
            workload,
            engine,
            str(len(self._costs[workload][engine])),
            f"{round(cost.records_per_cpu_second, -2):,.0f}",
            f"{cost.records_per_cpu_second / peer:.1f}" if peer else "",
            f"{round(cost.records_per_second, -2):,.0f}",
            f"{cost.peak_mib:,.0f} MiB",
            f"{cost.first_commit_seconds:.2f} s" if cost.first_commit_seconds else "",
            f"{cost.table_mib:,.0f} MiB" if cost.table_mib else "",
        ]
