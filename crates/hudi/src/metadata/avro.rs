//! Timeline metadata as Avro container files that hold one record.
//!
//! Our schemas list only the fields that we fill. Hudi's readers give the rest their defaults.

use std::sync::OnceLock;

use apache_avro::types::Value;
use apache_avro::{Reader, Schema, Writer};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{Error, Result};

/// One kind of file, whose schema is parsed on first use.
pub(crate) struct Container {
    text: fn() -> String,
    schema: OnceLock<Schema>,
}

impl Container {
    pub(super) const fn new(text: fn() -> String) -> Self {
        Self { text, schema: OnceLock::new() }
    }

    pub(super) fn schema(&self) -> &Schema {
        self.schema.get_or_init(|| Schema::parse_str(&(self.text)()).expect("an embedded schema is valid"))
    }

    /// Fields that `record` lacks take the schema's defaults, and those that the schema lacks are dropped.
    pub(super) fn encode(&self, record: &impl Serialize) -> Result<Vec<u8>> {
        let json = serde_json::to_value(record).map_err(Error::encoding)?;
        let write = || {
            let mut writer = Writer::new(self.schema(), Vec::new())?;
            writer.unvalidated_append_value(Value::try_from(json)?.resolve(self.schema())?)?;
            writer.into_inner()
        };
        write().map_err(Error::encoding)
    }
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

pub(super) fn decode<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T> {
    let json = serde_json::Value::try_from(read(file, bytes)?.1).map_err(|error| Error::damaged(file, error))?;
    serde_json::from_value(json).map_err(|error| Error::damaged(file, error))
}
