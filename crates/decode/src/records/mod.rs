//! Turns a chunk of messages into a batch of records, whatever their framing, format and envelope.

pub mod columns;
pub mod debezium;
pub mod decoded;
pub mod decoder;
mod documents;
pub mod evolution;
mod folders;
mod framing;
mod locators;
mod parts;
pub mod redaction;
pub mod registry;
mod row_filler;
mod schemas;
pub mod transform;

use std::sync::Arc;

use tributary_ledger::Definition;

use self::columns::Ownership;
use self::decoded::Halt;
use self::registry::Registry;
use self::transform::{Condition, Fields, Operand, Operator, Path, Transform};
use crate::values::{Decimals, Placeholder, Timestamps};

#[derive(Clone, Debug, Default)]
pub struct RecordSettings {
    pub encoding: Encoding,
    /// With it, messages have Confluent's framing.
    pub registry: Option<Arc<Registry>>,
    pub is_debezium: bool,
    pub decimals: Decimals,
    pub timestamps: Timestamps,
    pub placeholder: Placeholder,
    pub transform: Transform,
    /// Dead letters keep what the transform drops.
    pub keeps_original: bool,
    /// A null value deletes the row of its Kafka key.
    pub deletes_on_tombstone: bool,
    /// A record that needs a wider schema stalls the writer.
    pub is_schema_fixed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Json,
    Avro,
    Protobuf,
}

impl RecordSettings {
    /// Whether its messages can say what columns a new table has.
    pub fn brings_schema(&self) -> bool {
        self.registry.is_some() || self.is_debezium
    }

    pub fn for_table(&self, definition: &Definition) -> Self {
        Self { transform: self.transform.for_columns(definition.schema.fields()), ..self.clone() }
    }

    /// Whether dead letters must lose some of what was read.
    pub fn redacts(&self) -> bool {
        !self.keeps_original && !self.transform.drop.is_empty()
    }

    pub fn reads_keys_or_headers(&self) -> bool {
        self.deletes_on_tombstone || self.transform.paths().any(|path| matches!(path, Path::Key(_) | Path::Header(_)))
    }
}
