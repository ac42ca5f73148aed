//! Protobuf, as Confluent's serializers write it. A message is rewritten as Avro, and then read as that.

mod json;
pub(crate) mod message;
pub(crate) mod schema;
