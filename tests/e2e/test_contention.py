"""Writers that want the same keys and files at the same time."""

import pytest

from e2e.faults import DATA_FILE, large_data_file
from e2e.table import BY_CITY, ONE_BUCKET, events, padded
from harness import hudi_rs
from harness.background import repeating
from harness.cases import only_with_full
from harness.rows import assert_rows
from harness.wait import holds_for, wait_for

OLDER = {"id": "k1", "ts": 10, "v": "a"}
NEWER = {"id": "k1", "ts": 20, "v": "b"}
both_orders = pytest.mark.parametrize("rows", [(OLDER, NEWER), (NEWER, OLDER)], ids=["older-first", "newer-first"])


def hold_while_writing(table, writer, proxy, files=DATA_FILE):
    held = proxy.hold(files)
    process = table.start(writer, via=proxy)
    held.wait_until_caught()
    return held, process


@both_orders
def test_two_logs_prepared_at_once_merge_in_either_commit_order(on_s3, new_proxy, spark, rows):
    table = on_s3("mor", index=ONE_BUCKET)
    first, second = table.writer("first"), table.writer("second")
    first.ingest(events(0, 1, "seed"))
    first.send([rows[0]])
    second.send([rows[1]])

    # The writer that begins last commits first.
    second_file, second_process = hold_while_writing(table, second, new_proxy())
    first_file, first_process = hold_while_writing(table, first, new_proxy())
    for writer, file, process in [(first, first_file, first_process), (second, second_file, second_process)]:
        file.lift()
        writer.wait_until_caught_up()
        process.stop()

    expected = [*events(0, 1, "seed"), NEWER]
    table.assert_holds(expected)
    assert_rows(spark.read(table.location), expected)
    spark.compact(table.location)
    assert_rows(spark.read_optimized(table.location), expected)
    table.assert_holds(expected)


@both_orders
@pytest.mark.parametrize("kind", ["mor", "simple", *only_with_full("bucket", "global")])
def test_a_new_key_from_two_writers_lands_once_in_an_empty_table(on_s3, proxy, kind, rows):
    table = on_s3(kind, partitionBy=BY_CITY)
    first, second = table.writer("first"), table.writer("second")
    cities = {"a": "lima", "b": "osaka" if kind == "global" else "lima"}
    for writer, row in zip((first, second), rows, strict=True):
        writer.send([row | {"city": cities[row["v"]]}])

    held, _ = hold_while_writing(table, first, proxy)
    table.start(second)
    wait_for(lambda: len(table.pending()) == 2 or second.batches(), "both writers to have begun")
    held.lift()
    first.wait_until_caught_up()
    second.wait_until_caught_up()

    table.assert_holds([NEWER | {"city": cities["b"]}])
    assert table.location.data_files() == table.committed_files()


@pytest.mark.full
@pytest.mark.parametrize("kind", ["bucket", "simple"])
def test_seven_quick_writers_and_a_slow_one_all_advance_and_waste_no_file(on_s3, new_proxy, kind):
    table = on_s3(kind, partitionBy=BY_CITY)
    quick = [table.writer(f"quick{number}", commit={"interval": "1s"}) for number in range(7)]
    slow = table.writer("slow", commit={"interval": "10m"})
    quick_proxy, slow_proxy = new_proxy(), new_proxy()
    # The slow writer has the highest ts for the first half of the contested keys.
    slow_rows = events(0, 50, city="hot", ts=10**9) + events(50, 100, city="hot", ts=0)
    cold_rows = padded(events(100, 200_000, city="cold"), 12)
    slow.send(slow_rows + cold_rows)
    latest = []

    def update(second):
        for number, writer in enumerate(quick):
            latest[:] = events(0, 100, city="hot", ts=7 * second + number + 1, v=writer.name)
            writer.send(latest)

    processes = [table.start(*quick, via=quick_proxy)]
    with repeating(update, every=1):
        wait_for(lambda: all(writer.offsets().get(0) for writer in quick), "each quick writer to commit")
        held, process = hold_while_writing(table, slow, slow_proxy, large_data_file)
        processes.append(process)
        [begun] = [entry["instant"] for entry in table.pending() if entry["writerId"] == "slow"]
        holds_for(20, lambda: all(process.running for process in processes), "both processes are up")
        held.lift()
        slow.wait_until_caught_up()
    for writer in quick:
        writer.wait_until_caught_up()
    for process in processes:
        process.stop()

    assert_rows(hudi_rs.read(table.location), slow_rows[:50] + latest[50:] + cold_rows)
    assert [batch["instant"] for batch in slow.batches()] == [begun]
    written = {path for proxy in (quick_proxy, slow_proxy) for method, path in proxy.requests if method == "PUT"}
    prefix = f"/{table.location.path}/"
    assert sorted(path.removeprefix(prefix) for path in written if path.endswith(".parquet")) == table.committed_files()
