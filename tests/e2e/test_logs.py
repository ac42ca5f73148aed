"""Log blocks of both formats, as Hudi's readers meet them."""

import pytest

from e2e.table import ONE_BUCKET, deletion, events, padded
from harness import hudi_rs
from harness.manifests import avro_record
from harness.rows import assert_rows

DELETE, AVRO, PARQUET = 1, 3, 5


def blocks(table):
    """The type and the size of each block of each log, oldest first."""
    found = []
    for name in sorted(name for name in table.location.data_files() if ".log." in name):
        rest = memoryview(table.location.read(name))
        while rest:
            size = 14 + int.from_bytes(rest[6:14])
            found.append((int.from_bytes(rest[18:22]), size))
            rest = rest[size:]
    return found


def test_hudi_reads_200_logs_on_s3_twice_with_16_connections(on_s3, spark):
    table = on_s3("mor", index={"type": "Bucket", "buckets": 20})
    writer = table.writer()
    for ts in range(10):
        writer.ingest(rows := events(0, 200, ts=ts))
    assert sum(".log." in name for name in table.location.data_files()) == 200
    [pool] = spark.query(table.location, "set spark.hadoop.fs.s3a.connection.maximum")
    assert pool["value"] == "16"
    for _ in range(2):
        assert_rows(spark.read(table.location), rows)


@pytest.mark.parametrize(("release", "version"), [("1.2.0", 9), ("1.0.2", 8)])
def test_the_log_format_and_the_schema_change_within_one_slice(on_disk, spark_for, release, version):
    def schema(count, **added):
        place = avro_record("place", name="string", **added)
        fields = {"count": count, "place": ["null", place], "stops": ["null", {"type": "array", "items": "place"}]}
        return avro_record("event", id="string", ts="long", **fields, **added)

    def rows(start, stop, ts, count=1, **added):
        place = {"name": f"at {ts}"} | added
        return events(start, stop, ts=ts, count=count, place=place, stops=[place], **added)

    spark, table = spark_for(release), on_disk("mor", schema=schema("int"), tableVersion=version, index=ONE_BUCKET)
    writer = table.writer()
    table.spec["files"] = {"logFormat": "Parquet"}
    writer.ingest(rows(0, 6, 2))
    del table.spec["files"]
    writer.ingest([*rows(0, 1, 1), *rows(2, 6, 3), deletion("k1", 3)])
    table.assert_holds(rows(0, 1, 2) + rows(2, 6, 3))

    # In either format, hudi-rs 0.5.0 refuses files that lack a nested field.
    table.schema = schema("int", note="string?")
    writer.ingest(rows(3, 6, 4, note="new"))
    table.spec["files"] = {"logFormat": "Parquet"}
    writer.ingest([*rows(2, 3, 2, note="late"), *rows(4, 6, 5, note="newer")])
    table.schema, table.spec["files"] = schema("long", note="string?"), {"logFormat": "Avro"}
    writer.ingest(wide := rows(5, 6, 6, count=2**40, note="wide"))
    assert [kind for kind, _ in blocks(table)] == [PARQUET, AVRO, DELETE, AVRO, PARQUET, AVRO]
    expected = rows(0, 1, 2, note=None) + rows(2, 3, 3, note=None) + rows(3, 4, 4, note="new")
    expected += rows(4, 5, 5, note="newer") + wide
    table.assert_hudi_reads(spark, expected)
    table.assert_holds(expected)


@pytest.mark.parametrize("log_format", ["Avro", pytest.param("Parquet", marks=pytest.mark.full)])
def test_a_widened_float_reads_the_same_after_compaction(on_disk, spark, log_format):
    narrow, wide = (avro_record("event", id="string", ts="long", share=kind) for kind in ["float", "double"])
    table = on_disk("mor", schema=narrow, index=ONE_BUCKET, files={"logFormat": log_format})
    writer = table.writer()
    writer.ingest(events(0, 1, share=0.1))
    table.command("maintain", "compact")
    writer.ingest(events(1, 2, share=0.1))
    table.schema = wide
    writer.ingest(events(2, 3, share=0.1))
    table.assert_holds(events(0, 3, share=0.1))
    table.assert_hudi_reads(spark, events(0, 3, share=0.1))


def test_a_table_that_gains_a_union_goes_on_with_parquet_blocks(on_disk, spark_for):
    table = on_disk("mor", schema=avro_record("event", id="string", ts="long"), tableVersion=8, index=ONE_BUCKET)
    writer = table.writer()
    writer.ingest(events(0, 1))
    table.schema = avro_record("event", id="string", ts="long", either=["null", "string", "long"])
    writer.ingest(events(1, 2, either=5))
    assert [kind for kind, _ in blocks(table)] == [AVRO, PARQUET]
    expected = events(0, 1) + events(1, 2, either={"member0": None, "member1": 5})
    table.assert_hudi_reads(spark_for("1.0.2"), expected)


def test_a_large_log_has_several_blocks(on_disk, spark):
    table = on_disk("mor", index=ONE_BUCKET)
    rows = padded(events(0, 40), 256 << 10)
    table.writer().ingest([*rows, deletion("k0", 1)])
    assert [kind for kind, _ in blocks(table)] == [AVRO, AVRO, AVRO, DELETE]
    assert max(size for _, size in blocks(table)) < 9 << 20
    assert_rows(hudi_rs.read(table.location), rows[1:])
    table.assert_hudi_reads(spark, rows[1:])
