"""A type that no format owns, and the changes that producers make to theirs."""

import copy
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, field

PLAIN = ["boolean", "int", "long", "float", "double", "string", "bytes", "timestamp", "enum"]
KINDS = {
    "Avro": [*PLAIN, "decimal", "date", "time", "uuid", "fixed", "list", "map", "record", "union", "union"],
    "Protobuf": [*PLAIN, "unsigned", "list", "map", "record"],
    "Parquet": [*PLAIN, "unsigned", "decimal", "date", "time", "fixed", "list", "map", "record"],
}
NESTED = ["list", "map", "record", "union"]
MAX_DEPTH = 3


@dataclass
class Node:
    """A field, a list's element, a map's value or a union's branch."""

    kind: str
    # No other node of its schema has it, and it outlasts every change.
    number: int
    is_optional: bool
    # What the producer calls it now, and the column that it first made.
    name: str
    column: str
    aliases: list[str] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)
    # Digits after the point, of a decimal or of a second.
    scale: int = 0
    # Of a decimal, a fixed type or an enum.
    size: int = 0
    # Chooses among a format's spellings of the type.
    variant: int = 0

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Schemas:
    """Makes a format's first schema, and each later one."""

    def __init__(self, format: str, rng: random.Random) -> None:
        self._format, self._rng, self._numbers = format, rng, itertools.count(2)

    def first(self) -> Node:
        fields = [self._node(1) for _ in range(self._rng.randint(2, 7))]
        return Node("record", 0, False, "row", "row", children=[Node("long", 1, False, "id", "id"), *fields])

    def changed(self, schema: Node) -> tuple[Node, bool]:
        """Also tells whether a writer may refuse the change, or values that it allows."""
        schema, rng = copy.deepcopy(schema), self._rng
        is_doubtful, sent = False, {node.number for node in schema.walk()}
        for _ in range(rng.randint(1, 3)):
            parent = rng.choice([node for node in schema.walk() if node.children])
            child = rng.choice(parent.children)
            if child.number not in sent:
                continue
            if rng.random() < 0.25 and child.number > 1:
                is_doubtful |= self._change_type(child, parent)
            else:
                self._change_shape(parent, child)
        return schema, is_doubtful

    def _change_shape(self, parent: Node, child: Node) -> None:
        rng, is_record = self._rng, parent.kind == "record"
        change = rng.choice(["add", "add", "remove", "shuffle", "respell", "rename"])
        if child.kind == "enum" and self._format != "Parquet":
            child.size += 1
        elif change == "add" and is_record:
            parent.children.append(self._node(MAX_DEPTH - 1))
        elif change == "add" and parent.kind == "union":
            parent.children.append(self._branch("record", MAX_DEPTH - 1))
        elif change == "remove" and child.number > 1 and len(parent.children) > 2:
            parent.children.remove(child)
        elif change == "shuffle":
            rng.shuffle(parent.children)
        elif change == "respell" and is_record and not child.aliases:
            child.name = child.column.replace("_", "").upper()
        elif change == "rename" and is_record and self._format == "Avro":
            child.name, child.aliases = f"renamed_{child.number}", [child.column]

    def _change_type(self, node: Node, parent: Node) -> bool:
        if parent.kind == "union" or node.kind in NESTED:
            return False
        if node.kind in ("int", "float"):
            node.kind = {"int": "long", "float": "double"}[node.kind]
            return parent.number > 0 or self._format == "Parquet"
        if node.kind in ("decimal", "timestamp") and self._format != "Protobuf":
            node.scale = self._rng.choice([3, 6]) if node.kind == "timestamp" else self._rng.randint(0, node.size)
        else:
            node.kind = "boolean" if node.kind in ("string", "bytes", "fixed") else "double"
        return True

    def _node(self, depth: int, kind: str | None = None, without: tuple[str, ...] = ()) -> Node:
        rng, number = self._rng, next(self._numbers)
        kinds = [it for it in KINDS[self._format] if it not in without and (depth < MAX_DEPTH or it not in NESTED)]
        node = Node(kind or rng.choice(kinds), number, rng.random() < 0.5, f"field_{number}", f"field_{number}")
        node.variant = rng.randrange(60)
        match node.kind:
            case "decimal":
                node.size = rng.randint(1, 38)
                node.scale = rng.randint(0, node.size)
            case "timestamp" | "time":
                node.scale = 6 if self._format == "Protobuf" else rng.choice([3, 6])
            case "fixed" | "enum":
                node.size = rng.randint(1, 5)
            case "list" | "map":
                # Protobuf's cannot lie directly within each other.
                node.children = [self._node(depth + 1, without=("list", "map") if self._format == "Protobuf" else ())]
            case "record":
                node.children = [self._node(depth + 1) for _ in range(rng.randint(1, 3))]
            case "union":
                others = rng.sample(["long", "double", "string", "boolean", "bytes", "list", "enum"], rng.randint(0, 3))
                node.children = [self._branch(it, depth) for it in [*others, *["record"] * max(2 - len(others), 1)]]
                self._add_look_alike(node)
        return node

    def _branch(self, kind: str, depth: int) -> Node:
        branch = self._node(depth + 1, kind)
        branch.is_optional = False
        return branch

    def _add_look_alike(self, union: Node) -> None:
        """A record with the very fields of another, which only its name tells from that one."""
        twin = copy.deepcopy(union.children[-1])
        for node in twin.walk():
            node.number = next(self._numbers)
        union.children.append(twin)
