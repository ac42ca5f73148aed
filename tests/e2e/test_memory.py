"""Data that is small as it is stored or sent, and large once it is decoded."""

import json
import random
import shutil
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import compute, parquet

from e2e.table import ONE_BUCKET, Table, events
from harness import hudi_rs
from harness.manifests import avro_record
from harness.memory import Peaks, memory_limit
from harness.storage import Location

# An unoptimized build takes minutes over a gigabyte.
PATIENCE = 1800
pytestmark = [pytest.mark.full, pytest.mark.timeout(2 * PATIENCE)]

LIMIT_MIB = 512
TEXT = "x" * 100_000
WIDE = {f"c{number}": "long?" for number in range(2000)}
ITEM = avro_record("item", **{f"c{number}": "long?" for number in range(400)})
NESTED = avro_record("event", id="long", items={"type": "array", "items": ITEM})


@pytest.fixture(autouse=True)
def _within_the_limit(request, tributary, tmp_path):
    """Every command stays within the limit, whether the kernel enforces it or nothing does. `-rP` shows the peaks."""
    peaks, is_enforced = Peaks(tmp_path / "peaks"), getattr(request, "param", "cgroup") == "cgroup"
    with memory_limit(LIMIT_MIB) if is_enforced else nullcontext([]) as limiting:
        tributary.wrapper, tributary.patience = limiting + peaks.wrapper, PATIENCE
        yield
        tributary.close()
    print(f"peaks of {request.node.name}, in MiB: {peaks.mib()}")
    assert max(peaks.mib()) <= LIMIT_MIB
    # Each test leaves up to two gigabytes.
    for folder in filter(Path.is_dir, list(tmp_path.iterdir())):
        shutil.rmtree(folder)


@pytest.fixture
def raw(tmp_path):
    (tmp_path / "raw").mkdir()
    return Location.local(tmp_path / "raw")


def put_lines(raw, name, rows):
    Path(raw.path).mkdir(exist_ok=True)
    with Path(raw.path, name).open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def assert_stores(table: Table, rows, text_bytes=None, column="v"):
    """Reads the latest base file of each group with pyarrow, a little at a time."""
    files = [parquet.ParquetFile(Path(table.location.path, path)) for path in hudi_rs.base_files(table.location)]
    assert sum(file.metadata.num_rows for file in files) == rows
    if text_bytes is not None:
        parts = (part[0] for file in files for part in file.iter_batches(64, columns=[column]))
        assert sum(compute.sum(compute.binary_length(part)).as_py() or 0 for part in parts) == text_bytes


@pytest.mark.parametrize("kind", ["simple", "mor"])
def test_equal_long_strings_are_rewritten_compacted_and_verified(on_disk, raw, kind):
    table = on_disk(kind, **({"index": ONE_BUCKET} if kind == "mor" else {}))
    load = table.file_writer("load", raw)
    put_lines(raw, "1.json", events(0, 8000, v=TEXT))
    table.catch_up(load)
    for name in ["2.json", "3.json"]:
        put_lines(raw, name, [{"id": "k7", "ts": 9000, "v": "new"}])
        table.catch_up(load)
        if kind == "mor":
            table.command("maintain", "compact")
    assert table.command("verify")["rows"] == 8000
    assert_stores(table, 8000, 7999 * len(TEXT) + 3)


def test_long_strings_move_to_another_partition_with_their_column_group(on_disk, raw, tmp_path):
    groups = [{"name": "text", "fields": ["v"]}]
    schema = avro_record("event", id="string", ts="long?", city="string?", v="string?")
    table = on_disk("global", schema=schema, partitionBy=[{"field": "city"}], columnGroups=groups)
    others = Location.local(tmp_path / "rest")
    text, rest = table.file_writer("text", raw), table.file_writer("rest", others)
    text.spec["columnGroup"] = "text"
    put_lines(raw, "1.json", events(0, 8000, city="lima", v=TEXT))
    table.catch_up(text)
    put_lines(others, "1.json", events(0, 8000, city="oslo"))
    table.catch_up(rest)
    assert any(name.startswith("city=oslo/") for name in table.location.data_files())
    assert_stores(table, 8000, 8000 * len(TEXT))


@pytest.mark.parametrize("sort_by", [[], ["ts"], ["v", "ts"]], ids=["unsorted", "short keys", "long keys"])
def test_equal_long_strings_are_clustered(on_disk, raw, sort_by):
    table = on_disk("append", maintenance={"clustering": {"sortBy": sort_by}})
    put_lines(raw, "1.json", random.Random(1).sample(events(0, 8000, v=TEXT), 8000))
    table.catch_up(table.file_writer("load", raw))
    table.command("maintain", "cluster")
    assert table.timeline()[-1]["action"] == "replacecommit"
    assert_stores(table, 8000, 8000 * len(TEXT))


def repeated(values, indices):
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32()), pa.array(values))


SOURCES = {
    "equal": lambda: (repeated(["x" * 1_000_000], [0] * 4000), {}),
    "skewed": lambda: (repeated(["a", "x" * 1_000_000], [0] * 200_000 + [1] * 1000 + [0] * 200_000), {}),
    "prefixes": lambda: (
        pa.array([TEXT] * 8000),
        {"use_dictionary": False, "column_encoding": {"v": "DELTA_BYTE_ARRAY"}},
    ),
    "one large row group": lambda: (
        pa.array([random.Random(row).randbytes(2000).hex() for row in range(150_000)]),
        {"compression": "none"},
    ),
}


@pytest.mark.parametrize("shape", SOURCES)
def test_a_parquet_source_is_read_by_what_it_decodes_to(on_disk, raw, shape):
    text, options = SOURCES[shape]()
    numbers = pa.array(range(len(text)))
    rows = pa.table({"id": numbers.cast(pa.string()), "ts": numbers, "v": text})
    parquet.write_table(rows, Path(raw.path, "1.parquet"), write_statistics=False, store_schema=False, **options)
    table = on_disk("append")
    table.catch_up(table.file_writer("load", raw, "Parquet"))
    is_encoded = isinstance(text, pa.DictionaryArray)
    lengths = compute.binary_length(text.dictionary).take(text.indices) if is_encoded else compute.binary_length(text)
    assert_stores(table, len(text), compute.sum(lengths).as_py())


def test_a_parquet_page_that_cannot_be_held_is_refused_by_name(on_disk, raw):
    rows = pa.table({"id": ["a"] * 600, "ts": [1] * 600, "v": ["x" * 1_000_000] * 600})
    parquet.write_table(rows, Path(raw.path, "1.parquet"), use_dictionary=False, compression="zstd")
    table = on_disk("append")
    message = table.stall("BadRecord", table.file_writer("load", raw, "Parquet"))
    assert "1.parquet" in message and "column v" in message and "memory limit" in message


@pytest.mark.parametrize("kind", ["append", "mor"])
def test_a_wide_schema_takes_sparse_lines(on_disk, raw, kind):
    table = on_disk(kind, schema=avro_record("event", id="long", ts="long", **WIDE))
    put_lines(raw, "1.json", ({"id": number, "ts": 1, "c7": 1} for number in range(100_000)))
    table.catch_up(table.file_writer("load", raw))
    table.command("maintain", "compact" if kind == "mor" else "cluster")
    assert_stores(table, 100_000)


@pytest.mark.parametrize("cause", ["default", "constant"])
def test_short_lines_take_a_long_value(on_disk, raw, cause):
    text, schema = "x" * (100_000 if cause == "default" else 1000), avro_record("event", id="long", v="string")
    schema["fields"][1] |= {"default": text} if cause == "default" else {}
    table, rows = on_disk("append", schema=schema), 800_000_000 // len(text)
    load = table.file_writer("load", raw)
    load.spec |= {"transform": {"set": [{"field": "v", "value": text}]}} if cause == "constant" else {}
    put_lines(raw, "1.json", ({"id": 1} for _ in range(rows)))
    table.catch_up(load)
    assert_stores(table, rows, rows * len(text))


def test_a_long_list_of_empty_records_is_a_bad_record(on_disk, raw, tmp_path):
    table = on_disk("append", schema=NESTED)
    load = table.file_writer("load", raw)
    put_lines(raw, "1.json", [{"id": 1, "items": [{}] * 4000}] * 50 + [{"id": 2, "items": [{}] * 300_000}])
    message = table.stall("BadRecord", load)
    assert "row 51, field items" in message and "limit of 16 MiB" in message
    load.spec["badRecords"] = {"policy": "DeadLetter", "location": f"file://{tmp_path}/bad"}
    table.catch_up(load)
    assert [letter["field"] for letter in load.dead_letters()] == ["items"]
    assert_stores(table, 50)


@pytest.mark.parametrize("kind", ["Avro", "Protobuf"])
def test_a_long_list_in_a_binary_format_is_a_bad_record(on_disk, registry, kind):
    table = on_disk("append", schema=NESTED)
    writer = table.writer(format=registry.format(kind))
    if kind == "Avro":
        narrow = avro_record("event", id="long", items={"type": "array", "items": avro_record("item", c0="long?")})
        encode = registry.avro(writer.topic, narrow)
    else:
        fields = " ".join(f'field {{name: "c{it}" number: {it + 1} type: TYPE_INT64}}' for it in range(400))
        file = f"""name: "e.proto" syntax: "proto3"
            message_type {{name: "Event" field {{name: "id" number: 1 type: TYPE_INT64}}
                field {{name: "items" number: 2 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Item"}}}}
            message_type {{name: "Item" {fields}}}"""
        encode = registry.protobuf(writer.topic, "Event", file)
    writer.send([encode({"id": 1, "items": [{}] * 300_000})])
    assert "limit of 16 MiB" in table.stall("BadRecord", writer)


@pytest.mark.parametrize("kind", ["append", "simple", "mor"])
def test_the_longest_lines_are_taken_and_a_longer_one_is_refused_by_name(on_disk, raw, kind):
    table, length = on_disk(kind), (16 << 20) - 100
    load = table.file_writer("load", raw)
    put_lines(
        raw, "1.json", (row | {"v": random.Random(row["ts"]).randbytes(length // 2).hex()} for row in events(0, 24))
    )
    table.catch_up(load)
    if kind == "mor":
        table.command("maintain", "compact")
    put_lines(raw, "2.json", events(24, 25, v="x" * (120 << 20)))
    message = table.stall("BadRecord", load)
    assert "2.json" in message and "limit of 16 MiB" in message
    assert_stores(table, 24, 24 * length)


@pytest.mark.parametrize("line", ["x", TEXT], ids=["short", "long"])
def test_every_line_becomes_a_dead_letter(on_disk, raw, tmp_path, line):
    table, count = on_disk("append"), min(3_000_000, 600_000_000 // len(line))
    load = table.file_writer("load", raw)
    load.spec["badRecords"] = {"policy": "DeadLetter", "location": f"file://{tmp_path}/bad", "maxPercent": 100}
    Path(raw.path, "1.json").write_text(json.dumps(events(0, 1)[0]) + f"\n{line}" * count)
    table.catch_up(load)
    assert sum(parquet.read_metadata(file).num_rows for file in (tmp_path / "bad").rglob("*.parquet")) == count


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
def test_compressed_kafka_batches_are_fetched_by_what_they_decode_to(on_disk, kafka, codec):
    table = on_disk("append")
    writer = table.writer(partitions=4)
    producer = kafka.producer(**{"compression.type": codec, "linger.ms": 100})
    for row in events(0, 8000, v=TEXT):
        producer.produce(writer.topic, json.dumps(row).encode(), partition=row["ts"] % 4)
    assert producer.flush(120) == 0
    table.catch_up(writer)
    assert_stores(table, 8000, 8000 * len(TEXT))


@pytest.mark.parametrize("_within_the_limit", ["cgroup", "unlimited"], indirect=True)
@pytest.mark.parametrize("kind", ["append", "simple", "mor"])
def test_several_writers_and_a_busy_keeper_share_one_process(on_disk, tmp_path, kind):
    busy = {"compaction": {"interval": "1s"}, "clustering": {"interval": "1s"}}
    table, rng = on_disk(kind, maintenance=busy), random.Random(1)
    folders = {name: Location.local(tmp_path / name) for name in "abcd"}
    for name, folder in folders.items():
        put_lines(folder, name, (row | {"v": rng.randbytes(2000).hex()} for row in events(0, 25_000, name)))
    table.catch_up(*(table.file_writer(name, folder) for name, folder in folders.items()))
    assert table.command("verify")["rows"] == 100_000
