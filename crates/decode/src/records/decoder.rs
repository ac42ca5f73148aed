//! Decodes a chunk's messages into a batch of records.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use tributary_base::{Reason, Result};
use tributary_hudi::file::BATCH_BYTES;
use tributary_ledger::{Definition, Partition};

use super::columns::{ColumnPlan, Ownership};
use super::debezium::{Event, EventClock};
use super::decoded::{Form, Halt, Records, TestedColumns};
use super::documents::{Documents, Offered, Room};
use super::folders::FolderFields;
use super::parts::Parts;
use super::row_filler::RowFiller;
use super::transform::{NameCheck, Root};
use super::{Path, RecordSettings, evolution};
use crate::chunk::{Chunk, Message, RowSchema};
use crate::values::{DecodeError, avro_as_json, likeness};

pub struct Decoder {
    settings: RecordSettings,
    /// Those that the reader was opened with.
    partitions: Arc<[Partition]>,
    pub(super) documents: Documents,
    value_room: Room,
    key_room: Room,
    reads_keys: bool,
    folders: FolderFields,
    names: NameCheck,
    /// The schema that each part of a message had last, which the names need not be checked against again.
    last_schemas: [Option<Offered>; 2],
    has_asked_registry: bool,
    tested: TestedColumns,
    filler: RowFiller,
}

impl Decoder {
    pub fn new(
        definition: &Definition,
        ownership: &Ownership,
        plans: &[ColumnPlan],
        settings: &RecordSettings,
        partitions: Arc<[Partition]>,
    ) -> Result<Self> {
        let transform = &settings.transform;
        let filler = RowFiller::new(definition, ownership, plans, settings, partitions.len())?;
        Ok(Self {
            settings: settings.clone(),
            partitions,
            documents: Documents::new(settings, definition.schema.fields()),
            value_room: Room::default(),
            key_room: Room::default(),
            reads_keys: transform.paths().any(|path| matches!(path, Path::Key(_))),
            folders: FolderFields::default(),
            names: NameCheck::new(settings),
            last_schemas: Default::default(),
            has_asked_registry: false,
            tested: TestedColumns::new(transform.conditions()),
            filler,
        })
    }

    /// Of [`Records::fields`].
    pub fn schema(&self) -> &SchemaRef {
        self.filler.rows.schema()
    }

    /// Makes a record bad if decoding adds more than these bytes to it.
    pub fn limit_records(&mut self, bytes: usize) {
        self.filler.rows.limit_records(bytes);
        self.documents.max_record_bytes = bytes;
    }

    /// For each partition, where the order of its change events stands. There are none unless that order is derived.
    pub fn clocks(&mut self) -> &mut [EventClock] {
        self.filler.order.as_mut().map_or(&mut [], |order| &mut order.clocks)
    }

    /// The names in the transform that have matched a field of some record's schema.
    pub fn matched_names(&self) -> &BTreeSet<String> {
        self.names.matched()
    }

    /// Turns a message's value into JSON if it is a columnar file's row, which has no bytes of its own.
    pub fn make_readable(&self, chunk: &Chunk, value: &mut Vec<u8>) -> Result<(), DecodeError> {
        if let Some(RowSchema(wire)) = &chunk.row_schema {
            *value = avro_as_json(wire, value, self.documents.max_record_bytes)?.into();
        }
        Ok(())
    }

    pub fn recall_matched_names(&mut self, names: &BTreeSet<String>) {
        self.names.recall(names);
    }

    /// Fetches the schemas that the chunk's messages name.
    pub async fn prepare(&mut self, chunk: &Chunk) -> Result<()> {
        self.documents.prepare(chunk, &self.partitions).await?;
        // A topic's first records may be older than a field that the transform names.
        if let Some(registry) = self.settings.registry.as_ref().filter(|_| !self.has_asked_registry) {
            let topics: BTreeSet<&str> = self.partitions.iter().map(|partition| partition.stream.as_str()).collect();
            for topic in topics {
                if self.names.is_done() {
                    break;
                }
                match evolution::latest_offered(registry, topic).await {
                    // A login may be allowed to read schemas by their ids alone.
                    Err(problem) if problem.reason == Reason::AuthenticationFailed => {}
                    latest => latest?.iter().for_each(|offered| self.names.learn_schema(Root::Value, offered)),
                }
            }
            self.has_asked_registry = true;
        }
        Ok(())
    }

    /// Decodes the chunk's first `limit` messages, or as many of them as make one step. The chunk has been prepared.
    pub fn decode(&mut self, chunk: &Chunk, limit: usize) -> Result<Records> {
        self.enter_folder(chunk);
        let mut forms = Vec::with_capacity(limit);
        for (row, message) in chunk.messages[..limit].iter().enumerate() {
            if self.filler.rows.decoded_bytes() >= BATCH_BYTES {
                break;
            }
            let (form, fault) = self.decode_one(chunk, message, row);
            if fault.is_some() || form == Form::Nothing {
                self.filler.rows.push_nulls();
            }
            if let Some(fault) = fault {
                self.filler.notes.faults.insert(row, self.explained(fault, chunk, message));
            }
            forms.push(form);
        }

        let RowFiller { rows, notes, .. } = &mut self.filler;
        if let (Some(refusal), Some(first)) = (self.names.refusal(), forms.first_mut()) {
            *first = Form::Unreadable;
            notes.faults.insert(0, refusal.into());
        }
        let mut unknown_fields = rows.unknown_fields();
        for name in self.folders.names().filter(|name| rows.is_unknown(name) && !forms.is_empty()) {
            unknown_fields.entry(name.to_owned()).or_insert(forms.len() as u64);
        }
        let (fields, tested) = (rows.finish()?, self.tested.finish(forms.len())?);
        Ok(Records { fields, tested, forms, notes: std::mem::take(notes), unknown_fields })
    }

    fn enter_folder(&mut self, chunk: &Chunk) {
        let (Some(file), Some(source)) = (&chunk.file, self.partitions.first()) else { return };
        self.folders = FolderFields::of(&source.stream, file);
        self.filler.rows.set_folder_fields(&self.folders.0);
        self.folders.names().for_each(|name| self.names.learn_folder(name));
    }

    /// Adds what the conditions test. It also adds the row, unless it returns a fault or [`Form::Nothing`].
    #[inline]
    fn decode_one(&mut self, chunk: &Chunk, message: &Message, row: usize) -> (Form, Option<Halt>) {
        self.try_decode_one(chunk, message, row).unwrap_or_else(|error| {
            self.tested.push(&[]);
            (Form::Unreadable, Some(error.into()))
        })
    }

    #[inline]
    fn try_decode_one(
        &mut self,
        chunk: &Chunk,
        message: &Message,
        row: usize,
    ) -> Result<(Form, Option<Halt>), DecodeError> {
        let value = self.documents.value(chunk, message, &mut self.value_room)?;
        if value.is_none() && !self.settings.deletes_on_tombstone {
            self.tested.push(&[]);
            return Ok((Form::Nothing, None));
        }
        let key = match self.reads_keys || value.is_none() {
            true => self.documents.key(chunk, message, &mut self.key_room)?,
            false => None,
        };
        if !self.names.is_done() {
            for ((root, part), last) in
                [(Root::Value, &value), (Root::Key, &key)].into_iter().zip(&mut self.last_schemas)
            {
                let offered = part.as_ref().and_then(|part| part.offered);
                if let Some(offered) = offered.filter(|offered| !last.as_ref().is_some_and(|last| last.is(offered))) {
                    self.names.learn_schema(root, last.insert(offered.clone()));
                }
            }
        }
        let event = value.as_ref().filter(|_| self.settings.is_debezium).map(|it| Event::of(it.root)).transpose()?;
        let parts = Parts {
            chunk,
            message,
            source: &self.partitions[message.partition],
            folders: &self.folders,
            value: value.as_ref().map(|value| value.root),
            offered: value.and_then(|value| value.offered),
            key: key.map(|key| key.root),
            event: event.as_ref(),
        };
        let mut found = Vec::new();
        for condition in self.settings.transform.conditions() {
            found.push(parts.tested_by(condition)?);
        }
        self.tested.push(&found);
        Ok(match parts.form() {
            Form::Nothing => (Form::Nothing, None),
            form => (form, self.filler.fill(&parts, row).err()),
        })
    }

    /// Adds what a bad message looks like.
    fn explained(&self, fault: Halt, chunk: &Chunk, message: &Message) -> Halt {
        let value = chunk.bytes_at(&message.value).unwrap_or_default();
        // With a registry, its framing is no surprise.
        let is_expected = chunk.row_schema.is_some() || (self.settings.registry.is_some() && value.starts_with(&[0]));
        match fault {
            Halt::Bad(error) if !is_expected => Halt::Bad(error.of_what(likeness::of_bytes(value))),
            other => other,
        }
    }
}
