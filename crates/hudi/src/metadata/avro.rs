//! Timeline metadata as Avro container files that hold one record.

use apache_avro::types::Value;
use apache_avro::{Reader, Schema, Writer};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// Fields that `record` lacks take the schema's defaults.
pub(super) fn encode(schema: &str, record: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_value(record).map_err(Error::encoding)?;
    let write = || {
        let schema = Schema::parse_str(schema)?;
        let mut writer = Writer::new(&schema, Vec::new())?;
        writer.unvalidated_append_value(Value::try_from(json)?.resolve(&schema)?)?;
        writer.into_inner()
    };
    write().map_err(Error::encoding)
}

/// Reads by the file's own schema, since every Hudi release adds fields.
pub(super) fn decode<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T> {
    let read = || Reader::new(bytes)?.next().transpose()?.map(serde_json::Value::try_from).transpose();
    let json = read().map_err(|error| Error::damaged(file, error))?;
    let json = json.ok_or_else(|| Error::damaged(file, "it holds no record"))?;
    serde_json::from_value(json).map_err(|error| Error::damaged(file, error))
}
