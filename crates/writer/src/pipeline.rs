//! From messages to the table's rows, in three steps that each take and give a whole batch: the [`Decoder`] makes
//! records of the messages, the [`Transformer`] makes rows of the records, and the [`Requirements`] find the rows that
//! the table cannot take.

use std::sync::Arc;

use tributary_base::Result;
use tributary_decode::{
    Chunk, DecodeError, Decoder, Letter, Message, Ownership, RecordSettings, Redactor, plan_columns,
};
use tributary_ledger::{Definition, Partition};
use tributary_transform::{Requirements, Transformer};

/// The three steps of one writer, made from one plan of its columns.
pub(crate) struct Pipeline {
    pub(crate) decoder: Decoder,
    pub(crate) transformer: Transformer,
    pub(crate) requirements: Requirements,
    /// It is set if dead letters must not hold all that was read.
    redactor: Option<Redactor>,
}

impl Pipeline {
    /// Fails on settings that do not suit the table. The `partitions` are those that the reader was opened with.
    pub(crate) fn new(
        definition: &Definition,
        ownership: &Ownership,
        settings: &RecordSettings,
        partitions: Arc<[Partition]>,
    ) -> Result<Self> {
        let settings = &settings.for_table(definition);
        let plans = plan_columns(definition, ownership, settings)?;
        let decoder = Decoder::new(definition, ownership, &plans, settings, partitions)?;
        Ok(Self {
            transformer: Transformer::new(&plans, decoder.schema(), settings)?,
            requirements: Requirements::new(&definition.config, ownership, &plans),
            redactor: Redactor::new(settings, &definition.schema),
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
        if let Some(row) = &mut letter.value {
            self.decoder.make_readable(chunk, row)?;
        }
        let Some(redactor) = &self.redactor else { return Ok(()) };
        redactor.redact(letter, &mut self.decoder, chunk, message).map_err(|error| {
            DecodeError::new(format!(
                "what transform.drop names cannot be taken out of it ({error}). \
                 To store it whole, set badRecords.keepOriginal"
            ))
        })
    }
}
