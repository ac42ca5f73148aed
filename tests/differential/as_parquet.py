"""The model's types and values, as pyarrow writes them."""

import copy
import io
import random
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from differential.model import Node
from differential.values import by_name

UNITS = {3: "ms", 6: "us"}


def file(schema: Node, records: list[Any], rng: random.Random) -> bytes:
    table = pa.Table.from_pylist([_value(schema, record) for record in records], pa.schema(_type(schema)))
    options = {
        "compression": rng.choice(["none", "snappy", "gzip", "zstd"]),
        "data_page_version": rng.choice(["1.0", "2.0"]),
        "row_group_size": rng.choice([3, 1000]),
        "use_deprecated_int96_timestamps": rng.random() < 0.3,
        "use_dictionary": rng.random() < 0.5,
        "store_decimal_as_integer": rng.random() < 0.5,
        "use_compliant_nested_type": rng.random() < 0.5,
    }
    parquet.write_table(table, written := io.BytesIO(), **options)
    return written.getvalue()


def _value(node: Node, sent: Any) -> Any:
    return by_name(node, sent, _value)


def _type(node: Node) -> Any:
    children = [pa.field(child.name, _type(child), child.is_optional) for child in node.children]
    is_other = node.variant % 2 == 1
    match node.kind:
        case "record":
            return pa.struct(children)
        case "list":
            return (pa.large_list if is_other else pa.list_)(children[0])
        case "map":
            return pa.map_(pa.string(), children[0])
        case "decimal":
            return (pa.decimal256 if is_other else pa.decimal128)(node.size, node.scale)
        case "timestamp":
            return pa.timestamp(UNITS[node.scale], [None, "UTC", "Asia/Tokyo"][node.variant % 3])
        case "time":
            return pa.time32("ms") if node.scale == 3 else pa.time64("us")
        case "fixed":
            return pa.binary(node.size)
        case "unsigned":
            return pa.uint64() if is_other else pa.uint32()
        case "string" | "enum":
            return pa.large_string() if is_other else pa.string()
    plain = {"boolean": "bool", "int": "int32", "long": "int64", "bytes": "binary", "date": "date32"}
    return pa.type_for_alias(plain.get(node.kind, node.kind))


def with_columns_of(schema: Node, table: Node) -> Node:
    """A file's schema without the fields that the table has no column for."""
    columns = {node.number for node in table.walk()}
    kept = copy.deepcopy(schema)
    for node in kept.walk():
        node.children = [child for child in node.children if child.number in columns]
    return kept
