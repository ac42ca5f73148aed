//! Timeline metadata as Avro container files that hold one record.
//!
//! Our schemas list only the fields that we fill. Hudi's readers give the rest their defaults.

use apache_avro::types::Value;
use apache_avro::{Reader, Schema, Writer};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{Error, Result};

/// Parses one of the schemas that are built into this crate.
pub(super) fn embedded_schema(text: &str) -> Schema {
    Schema::parse_str(text).expect("an embedded schema is valid")
}

/// Returns a container file that holds `record`. Fields that the record lacks take the schema's defaults, and those
/// that the schema lacks are dropped.
pub(super) fn encode(schema: &Schema, record: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_value(record).map_err(Error::encoding)?;
    let write = || {
        let mut writer = Writer::new(schema, Vec::new())?;
        writer.unvalidated_append_value(Value::try_from(json)?.resolve(schema)?)?;
        writer.into_inner()
    };
    write().map_err(Error::encoding)
}

/// Returns the record of a container file, with the file's own schema, since every Hudi release adds fields.
pub(crate) fn read(file: &str, bytes: &[u8]) -> Result<(Schema, Value)> {
    let mut reader = Reader::new(bytes).map_err(|error| Error::damaged(file, error))?;
    let record = reader.next().ok_or_else(|| Error::damaged(file, "it holds no record"))?;
    Ok((reader.writer_schema().clone(), record.map_err(|error| Error::damaged(file, error))?))
}

/// Fails for a timeline file that is cut short, whatever it holds.
pub fn require_whole(file: &str, bytes: &[u8]) -> Result<()> {
    match bytes.first() {
        Some(b'{') => {
            serde_json::from_slice::<IgnoredAny>(bytes).map(drop).map_err(|error| Error::damaged(file, error))
        }
        _ => read(file, bytes).map(drop),
    }
}

/// Reads the record of a container file into one of our types. An error names `file`.
pub(super) fn decode<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T> {
    let (_, record) = read(file, bytes)?;
    let json = serde_json::Value::try_from(record).map_err(|error| Error::damaged(file, error))?;
    serde_json::from_value(json).map_err(|error| Error::damaged(file, error))
}
