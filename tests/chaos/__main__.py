"""Injects faults into real pods, and then has Apache Hudi check that no row is lost or doubled."""

import argparse
import os
import random
import shutil
import sys
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

from chaos.run import Run
from harness.kafka import Kafka
from harness.spark import Spark
from harness.storage import S3


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="how long to inject faults; default 20")
    parser.add_argument("--seed", type=int, default=random.getrandbits(32), help="fixes the order of the faults")
    parser.add_argument("--short", action="store_true", help="each kind of fault once")
    options = parser.parse_args()

    print(f"Seed {options.seed}", flush=True)
    folder = Path(tempfile.mkdtemp(prefix="tributary-chaos-"))
    run = Run(Kafka(os.environ["KAFKA"]), S3.from_environment(), options.seed, folder)
    with closing(Spark(folder)) as spark:
        try:
            if options.short:
                run.each_fault_once()
            else:
                run.random_faults(options.minutes)
            run.finish(spark)
        except Exception:
            run.judge.note(traceback.format_exc())
    print(run.report(), flush=True)
    if not run.judge.violations:
        shutil.rmtree(folder)
        return 0
    print(f"The pods' logs and the tables are in {folder}", flush=True)
    run.save_evidence()
    return 1


if __name__ == "__main__":
    sys.exit(main())
