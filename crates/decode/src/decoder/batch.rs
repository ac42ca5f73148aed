//! Decodes a chunk's messages into a batch of records.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tributary_base::{Reason, Result};
use tributary_hudi::file::BATCH_BYTES;
use tributary_ledger::{Definition, Partition};

use super::documents::{Document, DocumentReader, Scratch};
use super::folders::FolderFields;
use super::message::OpenedMessage;
use super::name_check::NameCheck;
use super::row::RowDecoder;
use super::tested::TestedColumns;
use crate::avro::to_json::avro_as_json;
use crate::chunk::{Chunk, Message, RowSchema};
use crate::debezium::clock::EventClock;
use crate::debezium::event::Event;
use crate::error::DecodeError;
use crate::fields::names::Match;
use crate::format_hint;
use crate::plan::column::ColumnPlan;
use crate::plan::ownership::Ownership;
use crate::records::{Form, Halt, Records};
use crate::registry::framing::Part;
use crate::settings::path::Path;
use crate::settings::record::RecordSettings;

/// Decodes one writer's messages, for one definition of its table.
pub struct Decoder {
    settings: RecordSettings,
    /// The partitions that the reader was opened with.
    partitions: Arc<[Partition]>,
    pub(crate) documents: DocumentReader,
    value_scratch: Scratch,
    key_scratch: Scratch,
    reads_keys: bool,
    folders: FolderFields,
    names: NameCheck,
    has_asked_registry: bool,
    tested: TestedColumns,
    row_decoder: RowDecoder,
}

/// What has become of one message.
struct Decoded {
    form: Form,
    fault: Option<Halt>,
}

impl Decoder {
    /// Makes a decoder for the columns in `plans`. The `partitions` are those that the reader was opened with.
    pub fn new(
        definition: &Definition,
        ownership: &Ownership,
        plans: &[ColumnPlan],
        settings: &RecordSettings,
        partitions: Arc<[Partition]>,
    ) -> Result<Self> {
        let transform = &settings.transform;
        let row_decoder = RowDecoder::new(definition, ownership, plans, settings, partitions.len())?;
        Ok(Self {
            settings: settings.clone(),
            partitions,
            documents: DocumentReader::new(settings, definition.schema.fields()),
            value_scratch: Scratch::default(),
            key_scratch: Scratch::default(),
            reads_keys: transform.paths().any(|path| matches!(path, Path::Key(_))),
            folders: FolderFields::default(),
            names: NameCheck::new(settings),
            has_asked_registry: false,
            tested: TestedColumns::new(transform.conditions()),
            row_decoder,
        })
    }

    /// Returns the schema of [`Records::fields`].
    pub fn schema(&self) -> &SchemaRef {
        self.row_decoder.rows.schema()
    }

    /// Makes a record bad if decoding adds more than these bytes to it.
    pub fn limit_records(&mut self, bytes: usize) {
        self.row_decoder.rows.limit_records(bytes);
        self.documents.max_record_bytes = bytes;
    }

    /// Returns where the order of change events stands in each partition. There are no clocks unless that order is
    /// derived.
    pub fn clocks(&mut self) -> &mut [EventClock] {
        match &mut self.row_decoder.order {
            Some(order) => &mut order.clocks,
            None => &mut [],
        }
    }

    /// Returns the names in the transform that have matched a field of some record's schema.
    pub fn matched_names(&self) -> &BTreeSet<String> {
        &self.names.matched
    }

    /// Turns a message's value into JSON if it is a columnar file's row, which has no bytes of its own.
    pub fn make_readable(&self, chunk: &Chunk, value: &mut Vec<u8>) -> Result<(), DecodeError> {
        if let Some(RowSchema(wire)) = &chunk.row_schema {
            *value = avro_as_json(wire, value, self.documents.max_record_bytes)?.into();
        }
        Ok(())
    }

    /// Takes in the [matched names](Self::matched_names) of earlier sessions.
    pub fn recall_matched_names(&mut self, names: &BTreeSet<String>) {
        self.names.recall(names);
    }

    /// Fetches the schemas that the chunk's messages name.
    pub async fn prepare(&mut self, chunk: &Chunk) -> Result<()> {
        self.documents.prepare(chunk, &self.partitions).await?;
        if !self.has_asked_registry {
            self.match_names_in_latest_schemas().await?;
            self.has_asked_registry = true;
        }
        Ok(())
    }

    /// A topic's first records may be older than a field that the transform names.
    async fn match_names_in_latest_schemas(&mut self) -> Result<()> {
        let Some(registry) = &self.settings.registry else { return Ok(()) };
        let topics: BTreeSet<&str> = self.partitions.iter().map(|partition| partition.stream.as_str()).collect();
        for topic in topics {
            if self.names.is_done() {
                break;
            }
            match registry.latest_of_topic(topic).await {
                Ok(Some(schema)) => self.names.learn_schema(Part::Value, &schema),
                Ok(None) => {}
                // A login may be allowed to read schemas by their ids alone.
                Err(problem) if problem.reason == Reason::AuthenticationFailed => {}
                Err(problem) => return Err(problem),
            }
        }
        Ok(())
    }

    /// Decodes the chunk's first `limit` messages, or as many of them as make one batch. The chunk must have been
    /// prepared.
    pub fn decode(&mut self, chunk: &Chunk, limit: usize) -> Result<Records> {
        self.enter_folder(chunk);
        let mut forms = Vec::with_capacity(limit);
        for (row, message) in chunk.messages[..limit].iter().enumerate() {
            if self.row_decoder.rows.decoded_bytes() >= BATCH_BYTES {
                break;
            }
            let Decoded { form, fault } = self.decode_one(chunk, message, row).unwrap_or_else(|error| {
                self.tested.push(&[]);
                Decoded { form: Form::Unreadable, fault: Some(error.into()) }
            });
            if fault.is_some() || form == Form::Nothing {
                self.row_decoder.rows.push_nulls();
            }
            if let Some(fault) = fault {
                self.row_decoder.notes.faults.insert(row, self.explained(fault, chunk, message));
            }
            forms.push(form);
        }
        self.finish(forms)
    }

    /// Takes the rows that have been decoded, which have these forms.
    fn finish(&mut self, mut forms: Vec<Form>) -> Result<Records> {
        let RowDecoder { rows, notes, .. } = &mut self.row_decoder;
        // A misspelled name stalls the writer at the first message, whatever the filter says of it.
        if let (Some(refusal), Some(first)) = (self.names.refusal(), forms.first_mut()) {
            *first = Form::Unreadable;
            notes.faults.insert(0, refusal.into());
        }
        let mut unknown_fields = rows.unknown_fields();
        let names = &rows.record().names;
        for name in self.folders.names().filter(|name| names.look_up(name) == Match::Unknown && !forms.is_empty()) {
            unknown_fields.entry(name.to_owned()).or_insert(forms.len() as u64);
        }
        Ok(Records {
            fields: rows.finish()?,
            tested: self.tested.finish(forms.len())?,
            forms,
            notes: std::mem::take(notes),
            unknown_fields,
        })
    }

    fn enter_folder(&mut self, chunk: &Chunk) {
        let (Some(file), Some(source)) = (&chunk.file, self.partitions.first()) else { return };
        self.folders = FolderFields::of(&source.stream, file);
        self.row_decoder.rows.record().set_folder_fields(&self.folders.0);
        for name in self.folders.names() {
            self.names.learn_folder(name);
        }
    }

    /// Adds what the conditions test, and then the row unless it has a fault or is of [`Form::Nothing`]. After an error
    /// it has added neither.
    #[inline]
    fn decode_one(&mut self, chunk: &Chunk, message: &Message, row: usize) -> Result<Decoded, DecodeError> {
        let value = self.documents.value(chunk, message, &mut self.value_scratch)?;
        if value.is_none() && !self.settings.deletes_on_tombstone {
            self.tested.push(&[]);
            return Ok(Decoded { form: Form::Nothing, fault: None });
        }
        let key = if self.reads_keys || value.is_none() {
            self.documents.key(chunk, message, &mut self.key_scratch)?
        } else {
            None
        };
        if !self.names.is_done() {
            for (part, document) in [(Part::Value, &value), (Part::Key, &key)] {
                if let Some(Document { schema: Some(schema), .. }) = document {
                    self.names.learn_schema(part, schema);
                }
            }
        }
        let event = match &value {
            Some(value) if self.settings.is_debezium => Some(Event::of(value.root)?),
            _ => None,
        };
        let opened = OpenedMessage {
            chunk,
            message,
            source: &self.partitions[message.partition],
            folders: &self.folders,
            value: value.as_ref().map(|value| value.root),
            schema: value.and_then(|value| value.schema),
            key: key.map(|key| key.root),
            event: event.as_ref(),
        };
        let mut found = Vec::new();
        for condition in self.settings.transform.conditions() {
            found.push(opened.tested_by(condition)?);
        }
        self.tested.push(&found);
        let form = opened.form();
        let fault = if form == Form::Nothing { None } else { self.row_decoder.decode(&opened, row).err() };
        Ok(Decoded { form, fault })
    }

    /// Adds what a bad message looks like.
    fn explained(&self, fault: Halt, chunk: &Chunk, message: &Message) -> Halt {
        let value = chunk.bytes_at(&message.value).unwrap_or_default();
        // With a registry, its framing is no surprise.
        let is_expected = chunk.row_schema.is_some() || (self.settings.registry.is_some() && value.starts_with(&[0]));
        match fault {
            Halt::Bad(error) if !is_expected => Halt::Bad(error.of_what(format_hint::of_bytes(value))),
            other => other,
        }
    }
}
