"""A real schema registry, and Confluent's own serializers."""

import json
import os
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

from harness import Row

Encode = Callable[[Row], bytes]


class Registry:
    def __init__(self) -> None:
        if "SCHEMA_REGISTRY" not in os.environ:
            raise RuntimeError("run this under tests/testbed/registry, as scripts/test does")
        self.url = os.environ["SCHEMA_REGISTRY"]
        self.client: Any = SchemaRegistryClient({"url": self.url})

    def format(self, kind: str, **more: Any) -> dict[str, Any]:
        return {"type": kind, "schemaRegistry": {"url": self.url}} | more

    def avro(self, topic: str, schema: Any, part: str = MessageField.VALUE) -> Encode:
        """`schema` is a dictionary, or a Schema with references."""
        serializer: Any = AvroSerializer
        return bind(serializer(self.client, json.dumps(schema) if isinstance(schema, dict) else schema), topic, part)

    def protobuf(self, topic: str, message: str, *files: str) -> Encode:
        """`files` are descriptors in Protobuf's text format, each after those that it imports."""
        pool = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
        for file in files:
            pool.AddSerializedFile(text_format.Parse(file, descriptor_pb2.FileDescriptorProto()).SerializeToString())
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(message))
        serializer: Any = ProtobufSerializer
        encode = bind(serializer(kind, self.client), topic)
        return lambda row: encode(kind(**row))


def bind(serializer: Any, topic: str, part: str = MessageField.VALUE) -> Encode:
    context = SerializationContext(topic, MessageField(part))

    def encode(row: Any) -> bytes:
        try:
            return bytes(serializer(row, context))
        except SchemaRegistryError as error:
            # A busy Apicurio sometimes reports the subject that it is making as one that exists. By now it does.
            if "already exists" not in str(error):
                raise
            return bytes(serializer(row, context))

    return encode
