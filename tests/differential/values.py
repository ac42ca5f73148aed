"""Random values of a type, and the comparison with what Apache Hudi reads."""

import math
import random
import struct
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from differential.model import Node

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TEXTS = ["", " ", "null", "1500", "größe", "😀", '"\\\n', "\0", "__HIVE_DEFAULT_PARTITION__", "x" * 300]
# The years 1 to 9999, less a day at each end.
SECONDS = (-62_135_510_400, 253_402_214_400)


@dataclass
class Branch:
    """A union's value."""

    node: Node
    value: Any


class Values:
    """A record's value is a dictionary by the numbers of its fields. A time is a count of its unit."""

    def __init__(self, rng: random.Random, has_null_elements: bool) -> None:
        self._rng, self._has_null_elements = rng, has_null_elements
        # Whether a value that no table can hold has been made since this was last cleared.
        self.has_unstorable = False

    def of(self, node: Node, may_be_null: bool = True) -> Any:
        rng = self._rng
        if may_be_null and node.is_optional and rng.random() < 0.2:
            return None
        match node.kind:
            case "record":
                return {child.number: self.of(child) for child in node.children}
            case "list":
                return [self.of(node.children[0], self._has_null_elements) for _ in range(rng.randrange(4))]
            case "map":
                keys = rng.sample(TEXTS, rng.randrange(4))
                return {key: self.of(node.children[0], self._has_null_elements) for key in keys}
            case "union":
                branch = rng.choice(node.children)
                return Branch(branch, self.of(branch))
        return self._plain(node)

    def _plain(self, node: Node) -> Any:
        rng = self._rng
        match node.kind:
            case "boolean":
                return rng.random() < 0.5
            case "int":
                return self._between(-(2**31), 2**31 - 1)
            case "long":
                return self._between(-(2**63), 2**63 - 1)
            case "unsigned":
                return self._between(0, 2 ** (64 if node.variant % 2 else 32) - 1)
            case "float" | "double":
                code = node.kind[0]
                special = [0.0, -0.0, math.inf, -math.inf, math.nan, 0.5]
                return rng.choice([*special, *struct.unpack(f"6{code}", rng.randbytes(6 * struct.calcsize(code)))])
            case "string":
                return rng.choice(TEXTS)
            case "bytes" | "fixed":
                return rng.randbytes(node.size or rng.randrange(20))
            case "enum":
                return symbols(node)[rng.randrange(node.size)]
            case "uuid":
                return str(uuid.UUID(int=rng.getrandbits(128)))
            case "decimal":
                return Decimal(f"{self._between(1 - 10**node.size, 10**node.size - 1)}e-{node.scale}")
            case "time":
                return self._between(0, 86_400 * 10**node.scale - 1)
        if rng.random() < 0.01:
            self.has_unstorable = True
            return (SECONDS[1] + 10**6) * 10**node.scale if node.kind == "timestamp" else 2**31 - 2
        if node.kind == "date":
            return self._between(SECONDS[0] // 86_400, SECONDS[1] // 86_400)
        return self._between(SECONDS[0] * 10**node.scale, SECONDS[1] * 10**node.scale)

    def _between(self, low: int, high: int) -> int:
        rng = self._rng
        return rng.choice([low, high, 0, min(high, rng.randrange(100)), rng.randint(low, high), rng.randint(low, high)])


def symbols(enum: Node) -> list[str]:
    return [f"S{enum.number}_{place}" for place in range(enum.size)]


def by_name(node: Node, sent: Any, convert: Callable[[Node, Any], Any]) -> Any:
    """The value with its parts converted, and a record's under the names that its producer gives them."""
    match node.kind:
        case _ if sent is None:
            return None
        case "record":
            return {child.name: convert(child, sent[child.number]) for child in node.children}
        case "list":
            return [convert(node.children[0], item) for item in sent]
        case "map":
            return {key: convert(node.children[0], item) for key, item in sent.items()}
    return sent


class Comparison:
    """Of the rows of one table. It remembers which member of a union each branch went to."""

    def __init__(self) -> None:
        self._members: dict[tuple[int, int], str] = {}

    def require_same(self, node: Node, sent: Any, read: Any, path: str = "") -> None:
        if sent is None or read is None:
            assert sent is None and read is None, f"{path}: {sent!r} was read as {read!r}"
        elif node.kind == "record":
            fields = {child.column: child for child in node.children}
            for column in fields.keys() | read.keys():
                child = fields.get(column)
                self.require_same(child or node, child and sent[child.number], read.get(column), f"{path}.{column}")
        elif node.kind == "list":
            for item, item_read in zip(sent, read, strict=True):
                self.require_same(node.children[0], item, item_read, path)
        elif node.kind == "map":
            assert sent.keys() == read.keys(), path
            for key in sent:
                self.require_same(node.children[0], sent[key], read[key], path)
        elif node.kind == "union":
            [(member, value)] = [(member, value) for member, value in read.items() if value is not None]
            self._require_own_member(node, sent.node, member, path)
            self.require_same(sent.node, sent.value, value, f"{path}.{member}")
        else:
            assert is_same(node, sent, read), f"{path}: the {node.kind} {sent!r} was read as {read!r}"

    def _require_own_member(self, union: Node, branch: Node, member: str, path: str) -> None:
        assert self._members.setdefault((union.number, branch.number), member) == member, f"{path}: a branch moved"
        # An enum's symbols tell it from a string, and from any other enum here.
        others = {
            child.number for child in union.children if child is not branch and "enum" not in (child.kind, branch.kind)
        }
        assert all(self._members.get((union.number, other)) != member for other in others), (
            f"{path}: branches share {member}"
        )


def is_same(node: Node, sent: Any, read: Any) -> bool:
    match node.kind:
        case "float" | "double" if isinstance(read, float):
            # Hudi widens a float by its digits, which round to the same float.
            code = node.kind[0]
            return (math.isnan(sent) and math.isnan(read)) or struct.pack(code, sent) == struct.pack(code, read)
        case "double":
            return bool(Decimal(repr(sent)) == read)
        case "date":
            return bool(read == date(1970, 1, 1) + timedelta(days=sent))
        case "timestamp":
            return bool(read == EPOCH + timedelta(microseconds=sent * 10 ** (6 - node.scale)))
    return bool(sent == read)
