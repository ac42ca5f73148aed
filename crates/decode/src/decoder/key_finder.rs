//! Finds the primary key of a topic's source table in its change events, before there is a table to decode them for.

use tributary_base::{Reason, Result};
use tributary_hudi::schema::{Field, Type};
use tributary_ledger::Partition;

use super::documents::{DocumentReader, Scratch};
use super::split::Splitter;
use crate::changes::Envelope;
use crate::changes::event::Change;
use crate::changes::source_key::source_key;
use crate::chunk::{Chunk, Message};
use crate::error::DecodeError;
use crate::fields::spelling::new_column;
use crate::settings::record::{Encoding, RecordSettings};

const UNTOLD: &str = "the change events do not name the columns of their key";

/// Looks for the first change event that is about a row.
pub struct KeyFinder {
    envelope: Envelope,
    splitter: Option<Splitter>,
    documents: DocumentReader,
    first_fault: Option<DecodeError>,
}

impl KeyFinder {
    /// Makes a finder for events of this envelope, which are otherwise as the settings say.
    pub fn new(envelope: Envelope, settings: &RecordSettings) -> Self {
        let settings = RecordSettings { requires_source_key: true, ..settings.clone() };
        let documents = DocumentReader::new(&settings, &[]);
        let splitter = (settings.encoding == Encoding::Json).then(|| Splitter {
            envelope: Some(envelope),
            key_fields: Vec::new(),
            max_message_bytes: documents.max_record_bytes,
            max_rewritten_bytes: documents.max_record_bytes,
        });
        Self { envelope, splitter, documents, first_fault: None }
    }

    /// Returns the columns that the key's fields become, if the chunk shows them. A table without a key has none.
    pub async fn look_in(&mut self, mut chunk: Chunk, partitions: &[Partition]) -> Result<Option<Vec<String>>> {
        if let Some(splitter) = &self.splitter {
            splitter.split(&mut chunk);
        }
        self.documents.prepare(&chunk, partitions).await?;
        for message in &chunk.messages {
            match self.key_of(&chunk, message) {
                Ok(None) => {}
                Ok(key) => return Ok(key),
                Err(fault) => _ = self.first_fault.get_or_insert(fault),
            }
        }
        Ok(None)
    }

    /// Fails if some message was at fault, once none has shown the key.
    pub fn require_no_fault(&self) -> Result<()> {
        match &self.first_fault {
            Some(fault) if fault.why == UNTOLD => {
                Err(Reason::InvalidSpec.because(format_args!("{UNTOLD}: set recordKey for this table")))
            }
            Some(fault) => Err(Reason::BadRecord.because(format_args!("no message is a change of a row: {fault}"))),
            None => Ok(()),
        }
    }

    fn key_of(&mut self, chunk: &Chunk, message: &Message) -> Result<Option<Vec<String>>, DecodeError> {
        let (mut value_scratch, mut key_scratch) = (Scratch::default(), Scratch::default());
        let Some(value) = self.documents.value(chunk, message, &mut value_scratch)? else { return Ok(None) };
        let event = self.envelope.open(value.root, chunk, message)?;
        match &event.change {
            Ok(Change::None | Change::Truncate) => return Ok(None),
            Err(fault) if !event.is_of_mongodb() => return Err(fault.clone()),
            _ => {}
        }
        let key = self.documents.key(chunk, message, &mut key_scratch)?;
        let names =
            source_key(self.envelope, &event, key.map(|key| key.root))?.ok_or_else(|| DecodeError::new(UNTOLD))?;
        let mut columns: Vec<Field> = Vec::new();
        for name in &names {
            columns.push(new_column(name, Type::String, &columns, &[])?);
        }
        Ok(Some(columns.into_iter().map(|column| column.name).collect()))
    }
}
