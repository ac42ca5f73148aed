"""Measures Tributary, has Apache Hudi verify every table, and prints Markdown."""

import argparse
import os
import tempfile
from contextlib import closing
from pathlib import Path

from bench import formats, services, throughput, updates
from bench.rig import Rig
from harness.kafka import Kafka
from harness.spark import Spark

OTHERS = {
    "formats": formats.compare,
    "updates": updates.spread_over_the_table,
    "partitions": updates.within_one_partition,
    "compaction": services.compact_one_large_group,
    "steady": services.run_for_long,
}
WORKLOADS = [*throughput.TABLES, *OTHERS]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"{', '.join(WORKLOADS)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of records and partitions")
    parser.add_argument("--no-peer", action="store_true", help="leave out Hudi on Spark, except to verify")
    arguments = parser.parse_args()
    chosen = arguments.workloads or WORKLOADS
    if unknown := set(chosen) - set(WORKLOADS):
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}")

    with tempfile.TemporaryDirectory() as scratch, closing(Spark(Path(scratch), tuning={})) as judge:
        judge.wait_until_started()  # or its start would compete with the first measurement
        rig = Rig(Kafka(os.environ["KAFKA"]), judge, Path(scratch), arguments.scale)
        if streams := [name for name in chosen if name in throughput.TABLES]:
            print(throughput.measure(rig, streams, with_peer=not arguments.no_peer), flush=True)
        for name in chosen:
            if name in OTHERS:
                print(OTHERS[name](rig), flush=True)


main()
