"""Which version of a key wins."""

import pytest

from e2e.table import BY_CITY, UPSERT_KINDS, deletion, events
from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows


def row(key, ts, v=None, **fields):
    return {"id": key, "ts": ts, "v": v} | fields


@pytest.mark.parametrize("kind", UPSERT_KINDS)
@pytest.mark.parametrize("batches", [1, 2])
def test_the_highest_ordering_value_wins_and_a_tie_goes_to_the_later_write(on_disk, kind, batches):
    table = on_disk(kind)
    earlier = [row(key, 5, "earlier") for key in ("rises", "falls", "ties", "deleted", "tie-deleted", "spared")]
    later = [row("rises", 6, "later"), row("falls", 4, "later"), row("ties", 5, "later")]
    later += [deletion("deleted", 6), deletion("tie-deleted", 5), deletion("spared", 4), deletion("unknown", 1)]
    writer = table.writer()
    for batch in [earlier + later] if batches == 1 else [earlier, later]:
        writer.ingest(batch)

    expected = [row("rises", 6, "later"), row("falls", 5, "earlier"), row("ties", 5, "later")]
    table.assert_holds([*expected, row("spared", 5, "earlier")])
    writer.ingest([row("deleted", 7, "again")])
    table.assert_holds([*expected, row("spared", 5, "earlier"), row("deleted", 7, "again")])


@pytest.mark.parametrize("kind", UPSERT_KINDS)
def test_a_late_delete_spares_a_newer_row_and_a_late_upsert_stays_deleted(on_disk, kind):
    table = on_disk(kind)
    table.writer().ingest([row("1", 200), deletion("1", 100), deletion("2", 200), row("2", 100)])
    table.assert_holds([row("1", 200)])


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_without_ordering_fields_the_later_write_wins(on_disk, spark, kind):
    table = on_disk(kind)
    del table.spec["orderingFields"]
    writer = table.writer()
    writer.ingest([row("1", 9), row("2", 9), row("2", 8)])
    writer.ingest([row("1", 1), row("3", 9), deletion("3", 1)])
    table.assert_holds([row("1", 1), row("2", 8)])
    assert_rows(spark.read(table.location), [row("1", 1), row("2", 8)])


@pytest.mark.parametrize("kind", ["mor", "simple"])
def test_several_ordering_fields_compare_in_turn(on_disk, tributary, spark, kind):
    schema = avro_record("event", id="string", ts="long", seq="int", _hoodie_is_deleted="boolean?")
    table = on_disk(kind, schema=schema, orderingFields=["ts", "seq"])
    writer = table.writer()
    writer.ingest([row(key, 5, seq=5) for key in "abcdef"])
    later = [row("a", 5, seq=6), row("b", 5, seq=4), row("c", 6, seq=0), row("d", 4, seq=9)]
    writer.ingest([*later, deletion("e", 5, seq=4), deletion("f", 5, seq=6)])

    # hudi-rs cannot open such a table.
    expected = [later[0], later[2], *(row(key, 5, seq=5) for key in "bde")]
    assert_rows(spark.read(table.location), expected)
    assert_rows(tributary.scan(table.location), expected)


@pytest.mark.parametrize("kind", ["mor", "bucket", "simple"])
def test_a_key_is_unique_within_its_partition(on_disk, kind):
    table = on_disk(kind, partitionBy=BY_CITY)
    writer = table.writer()
    writer.ingest([row("1", 1, city="lima"), row("1", 2, city="osaka"), row("2", 1, city="lima")])
    writer.ingest([row("1", 3, city="lagos"), deletion("1", 9, city="osaka"), deletion("2", 9, city="osaka")])
    table.assert_holds([row("1", 1, city="lima"), row("1", 3, city="lagos"), row("2", 1, city="lima")])


def test_a_global_index_moves_rows_and_deletes_by_key_alone(on_disk, spark):
    table = on_disk("global", partitionBy=BY_CITY)
    writer = table.writer()
    writer.ingest([*events(0, 5, city="lima", ts=5), row("alone", 5, city="lagos")])
    moves = [row("k0", 6, city="osaka"), row("k1", 4, city="osaka"), row("alone", 6, city="osaka")]
    writer.ingest(
        [*moves, row("k2", 6, city="lagos"), row("k2", 7, city="osaka"), deletion("k3", 6), deletion("k4", 4)]
    )

    expected = [moves[0], moves[2], row("k2", 7, city="osaka"), row("k1", 5, city="lima"), row("k4", 5, city="lima")]
    table.assert_holds(expected)
    assert_rows(spark.read(table.location), expected)
    assert all(r["_hoodie_partition_path"] == f"city={r['city']}" for r in hudi_rs.read(table.location, meta=True))
    assert not any("__HIVE_DEFAULT_PARTITION__" in name for name in table.location.files())


@pytest.mark.parametrize("kind", ["bucket", "simple"])
def test_each_column_group_follows_its_own_clock(on_disk, spark, kind):
    schema = avro_record(
        "order", id="string", ts="long?", v="string?", score="double?", scored="long?", _hoodie_is_deleted="boolean?"
    )
    risk_group = {"name": "risk", "fields": ["score", "scored"], "orderingFields": ["scored"]}
    table = on_disk(kind, schema=schema, columnGroups=[risk_group])
    orders, risk = table.writer("orders"), table.writer("risk", columnGroup="risk")

    orders.send([row("1", 1000, "new", score=9.0), row("2", 1000, "new")])
    risk.send([{"id": key, "score": 0.5, "scored": 2, "v": "not its column"} for key in "123"])
    table.catch_up(orders, risk)
    scored = {"score": 0.5, "scored": 2}
    table.assert_holds([row("1", 1000, "new", **scored), row("2", 1000, "new", **scored), {"id": "3"} | scored])

    orders.ingest([row("1", 1001, "paid"), row("2", 999, "stale"), row("3", 1, "late")])
    stale, fresh = {"id": "1", "score": 0.1, "scored": 1}, {"id": "2", "score": 0.75, "scored": 3}
    risk.ingest([stale, fresh, {"id": "3", "scored": 3, "_hoodie_is_deleted": True}])
    expected = [row("1", 1001, "paid", **scored), row("2", 1000, "new") | fresh, row("3", 1, "late")]
    table.assert_holds(expected)
    assert_rows(spark.read(table.location), expected)
