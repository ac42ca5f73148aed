"""Each type that may order a table picks the same row in every reader, before and after a compaction."""

import itertools
import math
import struct

import pytest

from e2e.table import ONE_BUCKET, deletion
from harness import hudi_rs
from harness.manifests import avro_record

DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 2}
# Each type's values, rising. Those in one list are equal.
RISING = {
    "double": ("double", [["-Infinity"], [-1e-300], [-0.0, 0.0], [0.1], ["Infinity"]]),
    "float": ("float", [["-Infinity"], [-1.5], [-0.0, 0.0], [0.1], ["Infinity"]]),
    # In UTF-16 the last two are the other way round.
    "string": ("string", [[""], ["Z"], ["a"], ["é"], ["\uff5e"], ["😀"]]),
    "int": ("int", [[-(2**31)], [-1], [1], [2**31 - 1]]),
    "long": ("long", [[-(2**63)], [-1], [0], [2**63 - 1]]),
    "date": ({"type": "int", "logicalType": "date"}, [["1969-12-31"], ["1970-01-02"], ["9999-12-31"]]),
    "millis": ({"type": "long", "logicalType": "timestamp-millis"}, [[-1], [0], [1], ["2026-01-01T00:00:00Z"]]),
    "micros": ({"type": "long", "logicalType": "timestamp-micros"}, [[-1], [0], [1], ["2026-01-01T00:00:00Z"]]),
    "decimal": (DECIMAL, [["-" + "9" * 36], ["-0.01"], ["0", "0.00"], ["0.01"], ["9" * 36]]),
}
QUICK = [("double", 9), ("string", 9), ("micros", 8)]
LOGGED = [(name, 9) for name in RISING if name != "decimal"] + [(n, 8) for n in ("long", "date", "millis", "micros")]


def ordered_by(kind):
    return avro_record("event", id="string", ts=kind, v="string?", _hoodie_is_deleted="boolean?")


def contests(name):
    """For each two values and each kind of change, a key's first and second record, and the `v` that it ends with."""
    ranked = [(rank, value) for rank, equal in enumerate(RISING[name][1]) for value in equal]
    for number, ((earlier, first), (later, second)) in enumerate(itertools.product(ranked, repeat=2)):
        for change in ["update", "delete", "return"]:
            key = f"{change}-{number}"
            one = deletion(key, first) if change == "return" else {"id": key, "ts": first, "v": "first"}
            two = deletion(key, second) if change == "delete" else {"id": key, "ts": second, "v": "second"}
            yield one, two, (two if later >= earlier else one).get("v")


def winners(rows):
    return {row["id"]: row["v"] for row in rows}


@pytest.mark.parametrize(
    ("name", "version"), [pytest.param(*case, marks=[] if case in QUICK else [pytest.mark.full]) for case in LOGGED]
)
def test_readers_and_compaction_agree_on_logs(on_disk, spark_for, name, version):
    spark = spark_for("1.2.0" if version == 9 else "1.0.2")
    table = on_disk("mor", schema=ordered_by(RISING[name][0]), tableVersion=version, index=ONE_BUCKET)
    writer, cases = table.writer(), list(contests(name))

    def keyed(prefix, records):
        return [record | {"id": f"{prefix}-{record['id']}"} for record in records]

    # The first record is in the base file, in an earlier log, or in the same batch.
    firsts, seconds = [case[0] for case in cases], [case[1] for case in cases]
    writer.ingest(keyed("base", [first for first in firsts if "v" in first]))
    table.command("maintain", "compact")
    writer.ingest(keyed("log", firsts))
    against_base = [second for first, second, _ in cases if "v" in first]
    writer.ingest(keyed("base", against_base) + keyed("log", seconds) + keyed("batch", firsts + seconds))
    expected = {
        f"{place}-{first['id']}": winner
        for first, _, winner in cases
        for place in ["base", "log", "batch"]
        if winner and (place != "base" or "v" in first)
    }
    assert winners(spark.query(table.location, "select id, v from t")) == expected
    assert winners(hudi_rs.read(table.location)) == expected
    table.command("maintain", "compact")
    assert winners(hudi_rs.read(table.location)) == expected


@pytest.mark.parametrize("name", RISING)
def test_a_rewrite_orders_as_the_logs_do(on_disk, name):
    table = on_disk("simple", schema=ordered_by(RISING[name][0]))
    writer, cases = table.writer(), [case for case in contests(name) if "v" in case[0]]
    writer.ingest([first for first, _, _ in cases])
    writer.ingest([second for _, second, _ in cases])
    assert winners(hudi_rs.read(table.location)) == {first["id"]: winner for first, _, winner in cases if winner}


@pytest.mark.parametrize(("kind", "number"), [("mor", "double"), ("simple", "float")])
def test_nan_in_an_ordering_field_is_a_bad_record(on_disk, tmp_path, kind, number):
    table = on_disk(kind, schema=ordered_by(number))
    writer = table.writer()
    writer.send([{"id": "k", "ts": 5}, {"id": "k", "ts": "NaN"}, deletion("k", "NaN"), {"id": "k", "ts": 1}])
    stall = table.stall("BadRecord", writer)
    assert "ts" in stall and "cannot be NaN" in stall
    writer.spec["badRecords"] = {"policy": "DeadLetter", "location": f"file://{tmp_path}/letters"}
    table.catch_up(writer)
    assert [letter["field"] for letter in writer.dead_letters()] == ["ts", "ts"]
    table.assert_holds([{"id": "k", "ts": 5}])


def test_nan_and_negative_zero_that_are_stored_already_keep_their_place_through_compaction(on_disk, spark):
    table = on_disk("mor", schema=ordered_by("double"), index=ONE_BUCKET)
    writer = table.writer()
    writer.ingest([{"id": "nan", "ts": 5, "v": "first"}, {"id": "zero", "ts": 0.0, "v": "first"}])
    spark.upsert(table.location, [{"id": "nan", "ts": math.nan, "v": "hudi"}, {"id": "zero", "ts": -0.0, "v": "hudi"}])
    logs = [table.location.read(name) for name in table.location.data_files() if ".log." in name]
    assert any(struct.pack("<d", -0.0) in log for log in logs)
    writer.ingest([{"id": "nan", "ts": 1, "v": "last"}])
    table.assert_hudi_reads(spark, [{"id": "nan", "v": "hudi"}, {"id": "zero", "v": "first"}], "id, v")


def test_a_null_int_that_hudi_has_stored_counts_as_zero(on_disk, spark):
    table = on_disk("mor", schema=ordered_by("int?"), index=ONE_BUCKET)
    writer = table.writer()
    writer.ingest([{"id": "other", "ts": 1}])
    spark.upsert(table.location, [{"id": key, "ts": None, "v": "hudi"} for key in ["below", "above"]])
    table.command("maintain", "compact")
    writer.ingest([{"id": "below", "ts": -1, "v": "ours"}, {"id": "above", "ts": 1, "v": "ours"}])
    expected = [{"id": "other"}, {"id": "below", "v": "hudi"}, {"id": "above", "v": "ours"}]
    table.assert_hudi_reads(spark, expected, "id, v")
