"""A real PostgreSQL database through real Debezium, mirrored by one TableSet whose pods are killed and rescaled."""

import os
import random
from contextlib import closing

from harness.debezium import Connector, Postgres
from harness.manifests import table_set
from harness.rows import assert_rows
from harness.wait import wait_for, wait_until_equal
from mirror.workload import Workload

TABLES, ROUNDS = 20, 24
SEED = int(os.environ.get("SEED", 1))
SHARED_PODS = "app.kubernetes.io/component=set"


def test_every_table_equals_its_source(kube, kafka, s3, spark):
    database, lake, chance = Postgres(), s3.location(), random.Random(SEED)
    workload = Workload(database, SEED)
    for _ in range(TABLES):
        workload.create_table()
    database.run("create table visits (page text); insert into visits values ('a'), ('a')")
    overrides = [
        {"match": "signals", "exclude": True},
        {"match": "table_1.*", "table": {"type": "MergeOnRead", "index": {"buckets": 2}}},
    ]
    pattern = rf"{database.name}\.public\.(?P<table>.+)"
    kube.apply(table_set("shop", lake, kafka.address, pattern, replicas=2, overrides=overrides))

    def commits():
        return sum(writer.get("status", {}).get("checkpoint", {}).get("batch", 0) for writer in writers(kube))

    with closing(Connector(database, {"skipped.operations": "none"})) as connector:
        connector.start()
        wait_until_equal(lambda: kube.status("shop", "tablesets").get("tables"), TABLES + 1)
        for number in range(ROUNDS):
            before = commits()
            workload.change_rows(20)
            for change in [workload.add_column, workload.drop_column, workload.widen_column, workload.truncate]:
                change()
                workload.change_rows(5)
            if number % 8 == 2:
                workload.create_table()
            # The upset comes while the writers are at work on these changes.
            wait_for(lambda before=before: commits() > before, "a commit")
            if number % 4 == 1:
                kube.kubectl("scale", "tableset/shop", f"--replicas={[3, 1, 2][number // 4 % 3]}")
            elif number % 2 == 0:
                kube.kill(f"{SHARED_PODS},tributary.dev/shard={chance.randrange(replicas(kube))}")
            connector.require_running()
        database.run("insert into visits values ('last')")
        wait_until_equal(lambda: sum(kafka.end_offsets(database.topic("visits")).values()), 3)

    for table in ["visits", *(table.name for table in workload.tables)]:
        ends = kafka.end_offsets(database.topic(table))
        kube.wait_until_caught_up(f"shop-{table.lower().replace('_', '-')}", ends)
    kube.wait_until_ready("shop", "tablesets")
    for table in workload.tables:
        found = spark.query(lake / table.name, f"select {table.select_list(for_spark=True)} from t")
        assert table.in_key_order(found) == table.in_key_order(workload.rows(table)), table.name
    assert_rows(spark.query(lake / "visits", "select page from t"), [{"page": page} for page in ["a", "a", "last"]])


def writers(kube):
    return kube.get("streamwriters")["items"]


def replicas(kube):
    return kube.get("tablesets", "shop")["spec"]["replicas"]
