"""The model's types and values, as fastavro takes them."""

from typing import Any

from differential.model import Node
from differential.values import by_name, symbols

UNITS = {3: "millis", 6: "micros"}


def schema(node: Node, is_all_optional: bool = False) -> Any:
    """With `is_all_optional`, it is a table's."""
    kind = _type(node, is_all_optional)
    members = kind if isinstance(kind, list) else [kind]
    if node.number > 0 and is_all_optional:
        return ["null", *members]
    if node.is_optional:
        return ["null", *members] if node.variant % 2 else [*members, "null"]
    return kind


def _type(node: Node, is_all_optional: bool) -> Any:
    name, children = f"T{node.number}", [schema(child, is_all_optional) for child in node.children]
    match node.kind:
        case "record":
            fields = zip(node.children, children, strict=True)
            listed = [{"name": child.name, "aliases": child.aliases, "type": kind} for child, kind in fields]
            return {"type": "record", "name": name, "fields": listed}
        case "list":
            return {"type": "array", "items": children[0]}
        case "map":
            return {"type": "map", "values": children[0]}
        case "union":
            return children
        case "enum":
            return {"type": "enum", "name": name, "symbols": symbols(node)}
        case "fixed":
            return {"type": "fixed", "name": name, "size": node.size}
        case "decimal":
            base = {"type": "fixed", "name": name, "size": 16} if node.variant % 3 == 0 else {"type": "bytes"}
            return base | {"logicalType": "decimal", "precision": node.size, "scale": node.scale}
        case "unsigned":
            return {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 0}
        case "date":
            return {"type": "int", "logicalType": "date"}
        case "uuid":
            return {"type": "string", "logicalType": "uuid"}
        case "time":
            return {"type": "int" if node.scale == 3 else "long", "logicalType": f"time-{UNITS[node.scale]}"}
        case "timestamp":
            return {"type": "long", "logicalType": f"timestamp-{UNITS[node.scale]}"}
    return node.kind


def value(node: Node, sent: Any) -> Any:
    """fastavro takes a pair as a branch's name and its value. Without one, it would guess the branch."""
    if sent is None:
        return None
    if node.kind == "union":
        return _branch_name(sent.node), value(sent.node, sent.value)
    plain = by_name(node, sent, value)
    return (_branch_name(node), plain) if node.is_optional and node.children else plain


def _branch_name(node: Node) -> str:
    return {"record": f"T{node.number}", "enum": f"T{node.number}", "list": "array"}.get(node.kind, node.kind)
