//! From a message to a row: its framing, its envelope, and the writer's transform.

mod columns;
pub mod debezium;
mod documents;
mod evolution;
mod framing;
mod locators;
mod parser;
mod registry;
mod transform;

use std::sync::Arc;

pub(crate) use self::columns::Ownership;
pub(crate) use self::evolution::{first_schema, with_assigned_columns};
pub(crate) use self::parser::{Halt, Parser};
pub use self::registry::{Registry, RegistrySettings};
pub use self::transform::{Assignment, Condition, Operand, Operator, Path, Transform};
pub use crate::decode::{Decimals, EpochUnit, TimeSettings, Timestamps};

#[derive(Clone, Debug, Default)]
pub struct RecordSettings {
    pub encoding: Encoding,
    /// With it, messages have Confluent's framing.
    pub registry: Option<Arc<Registry>>,
    pub is_debezium: bool,
    pub decimals: Decimals,
    pub timestamps: Timestamps,
    pub transform: Transform,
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

    pub fn reads_keys_or_headers(&self) -> bool {
        self.deletes_on_tombstone || self.transform.paths().any(|path| matches!(path, Path::Key(_) | Path::Header(_)))
    }
}
