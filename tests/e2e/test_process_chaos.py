"""Processes that share a table on local disk have no lock in common, so only the ledger keeps them apart."""

import os
import random
import time

import pytest

from e2e.table import BY_CITY
from harness.cases import only_with_full
from harness.rows import assert_rows

SEED = int(os.environ.get("CHAOS_SEED", "1"))
ROUNDS, FAULTS_IN_A_ROUND = 5, 8
# No freeze outlasts a round, which takes about two seconds.
MAINTENANCE = {
    "compaction": {"interval": "1s"},
    "clustering": {"interval": "1s"},
    "cleaning": {"retention": "2s"},
    "archival": {"keepCommits": 4, "gracePeriod": "6s"},
}


@pytest.mark.parametrize("kind", ["simple", *only_with_full("append", "mor")])
def test_processes_killed_and_frozen_at_random_lose_and_double_nothing(on_disk, tributary, spark, kind):
    rng, sent = random.Random(f"{SEED} {kind}"), []
    table = on_disk(kind, partitionBy=BY_CITY, maintenance=MAINTENANCE)
    writers = [table.writer(name, partitions=2) for name in "abc"]
    # Two processes run the first writer, and race for the same offsets.
    roles = [*writers, writers[0]]
    processes = [table.start(writer) for writer in roles]

    def feed():
        for writer in writers:
            # The window of keys moves on, so that later rows do not paper over a lost batch.
            keys = {ts: ts // 2 + rng.randrange(20) for ts in range(len(sent), len(sent) + 4)}
            rows = [{"id": f"k{key}", "ts": ts, "city": ("oslo", "lima")[key % 2]} for ts, key in keys.items()]
            writer.send(rows)
            sent.extend(rows)

    for _ in range(ROUNDS):
        for _ in range(FAULTS_IN_A_ROUND):
            feed()
            time.sleep(rng.uniform(0, 0.4))
            victim, fault = rng.randrange(len(roles)), rng.choice(["kill", "freeze"])
            assert processes[victim].running, processes[victim].log
            if fault == "kill":
                processes[victim].kill()
                processes[victim] = table.start(roles[victim])
            else:
                processes[victim].freeze()
                processes[victim - rng.randrange(1, len(roles))].thaw()
        for process in processes:
            process.thaw()
        for writer in writers:
            writer.wait_until_caught_up()

    feed()
    for process in processes:
        process.kill()
    table.catch_up(*writers)

    audit = tributary.command("verify", table.location.url)
    assert audit.returncode == 0, audit.stdout + audit.stderr
    expected = sent if kind == "append" else list({row["id"]: row for row in sent}.values())
    table.assert_holds(expected)
    assert_rows(spark.read(table.location), expected, "Hudi on Spark")
    assert not [process.log for process in tributary.processes if "panicked at" in process.log]
