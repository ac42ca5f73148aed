//! Avro's binary encoding. Every format but plain JSON is rewritten as Avro, so all are read by the same rules.

pub(crate) mod binary;
pub(crate) mod buffer;
pub(crate) mod reader;
pub(crate) mod schema;
pub(crate) mod to_json;
