//! Protobuf, as Confluent's serializers write it. A message is rewritten as Avro, and then read as that.

pub(crate) mod message;
pub(crate) mod schema;
