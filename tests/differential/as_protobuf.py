"""The model's types and values, as Python's protobuf takes them."""

from typing import Any

from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto

from differential.model import Node
from differential.values import by_name, symbols

SPELLINGS = {
    "boolean": ["BOOL"],
    "int": ["INT32", "SINT32", "SFIXED32"],
    "long": ["INT64", "SINT64", "SFIXED64"],
    "unsigned": ["UINT32", "UINT64", "FIXED32", "FIXED64"],
}


def descriptor(schema: Node) -> str:
    """In Protobuf's text format. Its message is `T0`."""
    file = FileDescriptorProto(name="row.proto", syntax="proto3", dependency=["google/protobuf/timestamp.proto"])
    _add_message(file, schema)
    return str(text_format.MessageToString(file))


def _add_message(file: Any, record: Node) -> None:
    message = file.message_type.add(name=f"T{record.number}")
    for child in record.children:
        field = message.field.add(name=child.name, number=child.number, label=FieldDescriptorProto.LABEL_OPTIONAL)
        if child.kind == "list":
            field.label = FieldDescriptorProto.LABEL_REPEATED
            _set_type(file, field, child.children[0])
        elif child.kind == "map":
            entry = _add_map_entry(file, message, child)
            field.label, field.type = FieldDescriptorProto.LABEL_REPEATED, FieldDescriptorProto.TYPE_MESSAGE
            field.type_name = f".{message.name}.{entry.name}"
        else:
            _set_type(file, field, child)
            if child.is_optional:
                field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{child.name}")


def _add_map_entry(file: Any, message: Any, node: Node) -> Any:
    name = "".join(word[0].upper() + word[1:] for word in node.name.split("_"))
    entry: DescriptorProto = message.nested_type.add(name=f"{name}Entry", options={"map_entry": True})
    entry.field.add(name="key", number=1, label="LABEL_OPTIONAL", type="TYPE_STRING")
    _set_type(file, entry.field.add(name="value", number=2, label="LABEL_OPTIONAL"), node.children[0])
    return entry


def _set_type(file: Any, field: Any, node: Node) -> None:
    spellings = SPELLINGS.get(node.kind, [node.kind.upper()])
    spelling = spellings[node.variant % len(spellings)]
    if node.kind == "record":
        _add_message(file, node)
        spelling, field.type_name = "MESSAGE", f".T{node.number}"
    elif node.kind == "timestamp":
        spelling, field.type_name = "MESSAGE", ".google.protobuf.Timestamp"
    elif node.kind == "enum":
        values = [{"name": name, "number": number} for number, name in enumerate(symbols(node))]
        field.type_name = "." + file.enum_type.add(name=f"T{node.number}", value=values).name
    field.type = FieldDescriptorProto.Type.Value(f"TYPE_{spelling}")


def value(node: Node, sent: Any) -> Any:
    if node.kind == "timestamp" and sent is not None:
        return {"seconds": sent // 10**6, "nanos": sent % 10**6 * 1000}
    return by_name(node, sent, value)


def as_read(node: Node, sent: Any) -> Any:
    """Protobuf cannot tell a list or a map that is absent from an empty one."""
    if sent is None:
        return {"list": [], "map": {}}.get(node.kind)
    match node.kind:
        case "record":
            return {child.number: as_read(child, sent[child.number]) for child in node.children}
        case "list":
            return [as_read(node.children[0], item) for item in sent]
        case "map":
            return {key: as_read(node.children[0], item) for key, item in sent.items()}
    return sent
