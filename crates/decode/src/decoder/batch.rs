//! Decodes a chunk's messages into a batch of records.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tributary_base::Memory;
use tributary_base::{Reason, Result};
use tributary_hudi::file::BATCH_BYTES;
use tributary_ledger::{Definition, Partition};

use super::documents::{Document, DocumentReader, Scratch};
use super::file_columns::FileColumns;
use super::folders::FolderFields;
use super::message::OpenedMessage;
use super::name_check::NameCheck;
use super::row::RowDecoder;
use super::split::{Splitter, is_empty_array};
use super::table_names::TableNames;
use super::tested::TestedColumns;
use crate::avro::to_json::avro_as_json;
use crate::changes::clock::EventClock;
use crate::changes::event::Change;
use crate::changes::event::Event;
use crate::chunk::{Chunk, Message, RowSchema};
use crate::error::DecodeError;
use crate::fields::names::Match;
use crate::form::Form;
use crate::format_hint;
use crate::halt::Halt;
use crate::node::Node;
use crate::plan::column::ColumnPlan;
use crate::plan::ownership::Ownership;
use crate::query::input::InputDecoder;
use crate::records::Records;
use crate::registry::framing::Part;
use crate::schema::evolution::row_of;
use crate::schema::producer::ProducerSchema;
use crate::settings::path::Path;
use crate::settings::record::Encoding;
use crate::settings::record::RecordSettings;

/// Decodes one writer's messages, for one definition of its table.
pub struct Decoder {
    settings: RecordSettings,
    /// The partitions that the reader was opened with.
    partitions: Arc<[Partition]>,
    pub(crate) documents: DocumentReader,
    value_scratch: Scratch,
    key_scratch: Scratch,
    /// It holds a MongoDB document as plain JSON.
    document_scratch: String,
    /// It is set if the messages are JSON.
    splitter: Option<Splitter>,
    has_met_producer_schema: bool,
    /// What the records of one message may decode to.
    max_message_bytes: usize,
    reads_keys: bool,
    folders: FolderFields,
    /// It is set unless a query stands between a file's columns and the table's.
    file_columns: Option<FileColumns>,
    names: NameCheck,
    has_asked_registry: bool,
    tested: TestedColumns,
    row_decoder: RowDecoder,
    table_names: TableNames,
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
        memory: Memory,
    ) -> Result<Self> {
        let transform = &settings.transform;
        let mut row_decoder = RowDecoder::new(definition, ownership, plans, settings, partitions.len())?;
        let mut documents = DocumentReader::new(settings, definition.schema.fields());
        row_decoder.rows.limit_records(memory.record_bytes());
        documents.max_record_bytes = memory.record_bytes();
        if let Some(input) = &mut row_decoder.query_input {
            input.max_record_bytes = memory.record_bytes();
        }
        Ok(Self {
            settings: settings.clone(),
            partitions,
            documents,
            value_scratch: Scratch::default(),
            key_scratch: Scratch::default(),
            document_scratch: String::new(),
            splitter: (settings.encoding == Encoding::Json).then(|| Splitter {
                envelope: settings.envelope,
                key_fields: settings.transform.sources_of(&definition.config.record_key),
                max_message_bytes: memory.record_bytes(),
                max_rewritten_bytes: memory.message_rows_bytes(),
            }),
            has_met_producer_schema: false,
            max_message_bytes: memory.message_rows_bytes(),
            reads_keys: settings.requires_source_key || transform.paths().any(|path| matches!(path, Path::Key(_))),
            folders: FolderFields::default(),
            file_columns: transform.query.is_none().then(|| FileColumns::new(plans)),
            names: NameCheck::new(settings, definition.schema.fields()),
            has_asked_registry: false,
            tested: TestedColumns::new(transform.conditions()),
            row_decoder,
            table_names: TableNames::default(),
        })
    }

    /// Returns the schema of [`Records::fields`].
    pub fn schema(&self) -> &SchemaRef {
        self.row_decoder.rows.schema()
    }

    /// Tells whether a record has brought a producer's schema, as against having its types inferred.
    pub fn has_met_producer_schema(&self) -> bool {
        self.has_met_producer_schema
    }

    /// Lists the names in the transform that no record has been seen to have.
    pub fn unmatched_names(&self) -> impl Iterator<Item = &str> {
        self.names.unmatched()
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

    /// Lists the change events of the last step that name their source table: each one's index, and that name.
    pub fn source_tables(&self) -> &[(usize, Arc<str>)] {
        &self.table_names.by_record
    }

    /// Lists the columns for which a change event's new row has no field, not even a null. It returns `None` for any
    /// other message, and where a query or a document's own shape says which fields there are.
    pub fn columns_lacking_in(&mut self, chunk: &Chunk, message: &Message) -> Option<BTreeSet<String>> {
        let envelope = self.settings.envelope.filter(|_| self.settings.transform.query.is_none())?;
        let value = self.documents.value(chunk, message, &mut self.value_scratch).ok()??;
        let event = envelope.open(value.root, chunk, message).ok().filter(|event| !event.is_of_mongodb())?;
        let Ok(Change::Upsert(row)) = event.change else { return None };
        self.row_decoder.columns_lacking_in(row).ok()
    }

    /// Lists the fields of a change event's row to which its schema gives a default.
    pub fn fields_with_defaults_in(&mut self, chunk: &Chunk, message: &Message) -> Vec<String> {
        let value = self.documents.value(chunk, message, &mut self.value_scratch).ok().flatten();
        match value.and_then(|value| value.schema) {
            Some(ProducerSchema::Wire(wire)) if self.settings.envelope.is_some() => {
                let fields = row_of(wire, &self.settings).fields().iter();
                fields.filter(|field| field.default.is_some()).map(|field| field.name.own.clone()).collect()
            }
            _ => Vec::new(),
        }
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

    /// Gives each of the chunk's records a message of its own, and fetches the schemas that they name.
    pub async fn prepare(&mut self, chunk: &mut Chunk) -> Result<()> {
        if let Some(splitter) = &self.splitter
            && !chunk.is_split
            && chunk.row_schema.is_none()
            && chunk.header.is_none()
        {
            splitter.split(chunk);
            chunk.is_split = true;
        }
        if let Some(file_columns) = &self.file_columns {
            file_columns.untype_nulls(chunk);
        }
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
        self.table_names.by_record.clear();
        let mut forms = Vec::with_capacity(limit);
        for (row, message) in chunk.messages[..limit].iter().enumerate() {
            let bytes = self.row_decoder.decoded_bytes();
            if bytes >= BATCH_BYTES && (!chunk.continues_message(row) || bytes >= self.max_message_bytes) {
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
        self.finish(chunk, forms)
    }

    /// Takes the rows that have been decoded of a chunk, which have these forms.
    fn finish(&mut self, chunk: &Chunk, mut forms: Vec<Form>) -> Result<Records> {
        let RowDecoder { rows, notes, query_input, .. } = &mut self.row_decoder;
        for name in query_input.iter().flat_map(InputDecoder::field_names) {
            self.names.learn_field(name);
        }
        let doubts_header = self.settings.follows_data && self.settings.assumes_header;
        let of_header = self.file_columns.as_ref().filter(|_| doubts_header).and_then(|it| it.refusal_of_header(chunk));
        // A misspelled name or a doubtful header stalls the writer at the first message, whatever the filter says of it.
        if let (Some(refusal), Some(first)) = (self.names.refusal().or(of_header), forms.first_mut()) {
            *first = Form::Unreadable;
            notes.misfits.clear();
            notes.faults.insert(0, refusal.into());
        }
        let mut unknown_fields = rows.unknown_fields();
        let names = &rows.record().names;
        let counts_folders = !forms.is_empty() && query_input.is_none() && !self.settings.follows_data;
        for name in self.folders.names().filter(|name| counts_folders && names.look_up(name) == Match::Unknown) {
            unknown_fields.entry(name.to_owned()).or_insert(forms.len() as u64);
        }
        Ok(Records {
            fields: rows.finish()?,
            tested: self.tested.finish(forms.len())?,
            forms,
            notes: std::mem::take(notes),
            unknown_fields,
            query_inputs: query_input.as_mut().map_or(Ok(Vec::new()), InputDecoder::finish)?,
        })
    }

    fn enter_folder(&mut self, chunk: &Chunk) {
        let (Some(file), Some(source)) = (&chunk.file, self.partitions.first()) else { return };
        self.folders = FolderFields::of(&source.stream, file);
        self.row_decoder.enter_folder(&self.folders);
        if let Some(RowSchema(header)) = &chunk.header {
            self.names.learn_schema(Part::Value, &ProducerSchema::Columnar(Arc::clone(header)));
        }
        for name in self.folders.names() {
            self.names.learn_field(name);
        }
    }

    /// Adds what the conditions test, and then the row unless it has a fault or is of [`Form::Nothing`]. After an error
    /// it has added neither.
    #[inline]
    fn decode_one(&mut self, chunk: &Chunk, message: &Message, row: usize) -> Result<Decoded, DecodeError> {
        if let Some(fault) = message.value.as_ref().and_then(|value| chunk.faults.get(&value.start)) {
            return Err(fault.clone());
        }
        let mut value = self.documents.value(chunk, message, &mut self.value_scratch)?;
        let holds_nothing = match &value {
            // That is how a dump of a topic writes a tombstone.
            Some(Document { root: Node::Json("null"), .. }) if self.settings.envelope.is_some() => {
                !self.settings.deletes_on_tombstone
            }
            Some(Document { root: Node::Json(text), .. }) => is_empty_array(text),
            Some(_) => false,
            None => !self.settings.deletes_on_tombstone,
        };
        if holds_nothing {
            self.tested.push(&[]);
            return Ok(Decoded { form: Form::Nothing, fault: None });
        }
        let mut event = match (&value, self.settings.envelope) {
            (Some(value), Some(envelope)) => Some(envelope.open(value.root, chunk, message)?),
            _ => None,
        };
        let is_of_mongodb = event.as_ref().is_some_and(Event::is_of_mongodb);
        let key = if self.reads_keys || value.is_none() || is_of_mongodb {
            self.documents.key(chunk, message, &mut self.key_scratch)?
        } else {
            None
        };
        if let (true, Some(event), Some(value)) = (is_of_mongodb, &mut event, &mut value) {
            event.open_document(key.as_ref().map(|key| key.root), &mut self.document_scratch)?;
            // The event's schema says only that the document is a string.
            value.schema = None;
        }
        if let Some(event) = &mut event {
            self.table_names.note(event, row)?;
            if self.settings.stores_changes {
                event.turn_into_row();
            }
        }
        if !matches!(event, Some(Event { change: Ok(Change::None), .. })) {
            for (part, document) in [(Part::Value, &value), (Part::Key, &key)] {
                let Some(Document { schema: Some(schema), .. }) = document else { continue };
                self.has_met_producer_schema |= part == Part::Value && matches!(schema, ProducerSchema::Wire(_));
                if !self.names.is_done() {
                    self.names.learn_schema(part, schema);
                }
            }
        }
        let opened = OpenedMessage {
            chunk,
            message,
            source: &self.partitions[message.partition],
            folders: &self.folders,
            value: value.as_ref().map(|value| value.root),
            schema: value.and_then(|value| value.schema),
            key: key.as_ref().map(|key| key.root),
            key_schema: key.and_then(|key| key.schema),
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
