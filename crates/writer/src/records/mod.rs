//! From messages to the table's rows, in three steps that each take and give a whole batch: the [`Decoder`] makes
//! records of the messages, the [`Transformer`] makes rows of the records, and the [`Requirements`] find the rows that
//! the table cannot take.

mod columns;
pub mod debezium;
mod decoded;
mod decoder;
mod documents;
mod evolution;
mod folders;
mod framing;
mod locators;
mod parts;
mod redaction;
mod registry;
mod requirements;
mod row_filler;
mod schemas;
#[cfg(test)]
mod tests;
mod transform;

use std::sync::Arc;

use tributary_commit::{Definition, Result, TopicPartition};

pub(crate) use self::columns::Ownership;
pub(crate) use self::decoded::Halt;
use self::decoder::Decoder;
pub(crate) use self::evolution::{first_schema, with_assigned_columns};
use self::redaction::Redactor;
pub use self::registry::{Registry, RegistrySettings};
use self::requirements::Requirements;
pub(crate) use self::transform::Transformed;
use self::transform::Transformer;
pub use self::transform::{Assignment, Condition, Fields, Operand, Operator, Path, Transform};
use crate::dead_letters::Letter;
pub use crate::decode::{Decimals, EpochUnit, Placeholder, TimeSettings, Timestamps};
use crate::decode::{DecodeError, avro_as_json};
use crate::source::{Chunk, Message, RowSchema};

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

    fn for_table(&self, definition: &Definition) -> Self {
        Self { transform: self.transform.for_columns(definition.schema.fields()), ..self.clone() }
    }

    /// Whether dead letters must lose some of what was read.
    fn redacts(&self) -> bool {
        !self.keeps_original && !self.transform.drop.is_empty()
    }

    pub fn reads_keys_or_headers(&self) -> bool {
        self.deletes_on_tombstone || self.transform.paths().any(|path| matches!(path, Path::Key(_) | Path::Header(_)))
    }
}

pub(crate) struct Pipeline {
    pub(crate) decoder: Decoder,
    pub(crate) transformer: Transformer,
    pub(crate) requirements: Requirements,
    /// Set if dead letters must not hold all that was read.
    redactor: Option<Redactor>,
}

impl Pipeline {
    /// `partitions` are those that the reader was opened with.
    pub(crate) fn new(
        definition: &Definition,
        ownership: &Ownership,
        settings: &RecordSettings,
        partitions: Arc<[TopicPartition]>,
    ) -> Result<Self> {
        let settings = &settings.for_table(definition);
        let plans = columns::plan(definition, ownership, settings)?;
        let decoder = Decoder::new(definition, ownership, &plans, settings, partitions)?;
        Ok(Self {
            transformer: Transformer::new(&plans, decoder.schema(), settings)?,
            requirements: Requirements::new(&definition.config, ownership, &plans),
            redactor: settings.redacts().then(|| Redactor::new(settings.drops(), &definition.schema)),
            decoder,
        })
    }

    /// Makes the letter of `message` fit to be stored. A Parquet row has no bytes of its own, and becomes JSON.
    pub(crate) fn finish_letter(
        &mut self,
        letter: &mut Letter,
        chunk: &Chunk,
        message: &Message,
    ) -> Result<(), DecodeError> {
        let documents = &mut self.decoder.documents;
        if let (Some(RowSchema(wire)), Some(row)) = (&chunk.row_schema, &mut letter.value) {
            *row = avro_as_json(wire, row, documents.max_record_bytes)?.into();
        }
        let Some(redactor) = &self.redactor else { return Ok(()) };
        redactor.redact(letter, documents, chunk, message).map_err(|error| {
            DecodeError::new(format!(
                "what transform.drop names cannot be taken out of it ({error}). \
                 To store it whole, set badRecords.keepOriginal"
            ))
        })
    }
}
