//! Makes a row of decoded fields from one opened message.

use std::collections::BTreeSet;

use tributary_base::Result;
use tributary_hudi::ordering::OrderingValue;
use tributary_hudi::schema::DELETE_MARKER;
use tributary_ledger::Definition;

use super::delete_check::DeleteCheck;
use super::folders::FolderFields;
use super::message::OpenedMessage;
use crate::changes::event::{Change, Event};
use crate::changes::order::{EventOrder, Rank};
use crate::changes::source_key::{KeyCheck, source_key};
use crate::error::DecodeError;
use crate::fields::names::Match;
use crate::format_hint;
use crate::halt::Halt;
use crate::node::Node;
use crate::plan::column::{ColumnPlan, ColumnRole, Origin, row_builder};
use crate::plan::ownership::Ownership;
use crate::query::input::InputDecoder;
use crate::records::RowNotes;
use crate::row_builder::RowBuilder;
use crate::schema::check::SchemaCheck;
use crate::schema::growth::Misfit;
use crate::settings::path::Path;
use crate::settings::record::RecordSettings;
use crate::settings::wanted::Wanted;

const REFUSED_TRUNCATION: &str =
    "it is a truncation: set truncations to Delete to apply it, or filter it out to pass over it";

/// Checks each message's schema and adds its row to the batch, with notes on what only the transform can judge.
pub(crate) struct RowDecoder {
    settings: RecordSettings,
    pub(crate) rows: RowBuilder,
    /// There is one for each of the table's columns.
    plans: Vec<ColumnPlan>,
    /// The indexes in `plans` of the columns that `rows` has as assigned.
    assigned: Vec<usize>,
    /// Whether any column is to be filled from a message's value.
    reads_values: bool,
    /// Whether the transform can make a delete of a whole record.
    may_delete_any: bool,
    schemas: SchemaCheck,
    delete_check: DeleteCheck,
    key_check: Option<KeyCheck>,
    pub(crate) order: Option<EventOrder>,
    pub(crate) notes: RowNotes,
    /// It is set if a query fills the columns, and takes the records' fields in their place.
    pub(crate) query_input: Option<InputDecoder>,
    /// Whether a record without a schema may add columns and widen them.
    follows_data: bool,
    /// The names and values of the current file's folders that reach no column.
    new_folder_fields: Vec<(String, String)>,
}

impl RowDecoder {
    /// `partitions` is how many the reader was opened with.
    pub(crate) fn new(
        definition: &Definition,
        ownership: &Ownership,
        plans: &[ColumnPlan],
        settings: &RecordSettings,
        partitions: usize,
    ) -> Result<Self> {
        let transform = &settings.transform;
        let mut plans = plans.to_vec();
        for plan in plans.iter_mut().filter(|plan| transform.query.is_some() && matches!(plan.origin, Origin::Field)) {
            plan.origin = Origin::Nowhere;
        }
        let plans = &plans[..];
        let mut rows = row_builder(definition, plans, settings)?;
        let follows_data = settings.follows_data && ownership.group.is_none() && transform.query.is_none();
        if follows_data {
            rows.watch_for_new_fields(&Wanted::All);
        }
        Ok(Self {
            settings: settings.clone(),
            plans: plans.to_vec(),
            assigned: (0..plans.len()).filter(|index| plans[*index].is_assigned_when_decoded()).collect(),
            reads_values: follows_data
                || plans.iter().any(|plan| matches!(plan.origin, Origin::Field))
                || transform.assigned_value_paths().next().is_some(),
            may_delete_any: !transform.delete_when.is_empty() || settings.assigns(DELETE_MARKER),
            schemas: SchemaCheck::new(definition, settings, ownership.group.is_some()),
            delete_check: DeleteCheck::new(&definition.config, plans, rows.schema()),
            key_check: (settings.doubts_blank_keys && !settings.stores_changes).then(|| KeyCheck::new(definition)),
            order: EventOrder::new(ownership, settings, partitions)?,
            notes: RowNotes::default(),
            query_input: transform.query.as_ref().map(|query| InputDecoder::new(query, definition, settings)),
            follows_data,
            new_folder_fields: Vec::new(),
            rows,
        })
    }

    /// Adds the row that has the index `row`. After an error it must be abandoned.
    #[inline]
    pub(crate) fn decode(&mut self, opened: &OpenedMessage<'_>, row: usize) -> Result<(), Halt> {
        let mut rank = None;
        if let Some(event) = opened.event {
            if let Some(halt) = self.halt_of(event, opened) {
                // The query may filter the event out, and then its fault does not count.
                if let Some(input) = &mut self.query_input {
                    input.add(opened, row)?;
                }
                return Err(halt);
            }
            if let Some(order) = &mut self.order {
                rank = Some(order.rank(event, opened.message)?);
            }
        }
        if let Some(schema) = opened.schema.filter(|_| self.query_input.is_none()) {
            self.schemas.require_held(schema, !opened.folders.0.is_empty())?;
        }
        if let Some(event) = opened.event {
            self.schemas.require_event_columns(event)?;
        }

        let record = opened.row();
        let is_key_only = opened.form().is_key_only();
        if self.query_input.is_some() {
            return self.decode_for_query(opened, rank, row);
        }
        match record {
            Some(record) if self.follows_data && !is_key_only => self.read_and_note_misfit(record, opened, row)?,
            Some(record) => self.rows.read(record, is_key_only)?,
            None => self.read_key(opened.key)?,
        }
        self.assign(opened, rank, is_key_only)?;
        // Only the transform can tell whether the row is a delete, so the faults of both cases are noted.
        let may_be_delete = is_key_only || self.may_delete_any || self.rows.is_marked_deleted();
        if may_be_delete
            && let Err(error) = self.delete_check.require_in(&mut self.rows, record.or(opened.key), opened.folders)
        {
            self.notes.faults_as_delete.insert(row, error);
        }
        if let Some(record) = record
            && !is_key_only
            && !(self.settings.stores_changes && opened.event.is_some_and(Event::is_truncation))
        {
            if let Err(error) = self.require_filled(record)
                && !self.notes.misfits.contains_key(&row)
            {
                self.notes.faults_as_upsert.insert(row, error);
            }
            if opened.event.is_some() {
                self.note_unchanged(row);
            }
        }
        Ok(self.rows.end()?)
    }

    /// Says why an event makes no row, unless it does.
    #[inline]
    fn halt_of(&mut self, event: &Event<'_>, opened: &OpenedMessage<'_>) -> Option<Halt> {
        match (&event.change, &mut self.order) {
            (Err(error), _) => Some(error.clone().into()),
            (Ok(Change::Truncate), _) if !self.settings.applies_truncations => {
                Some(DecodeError::new(REFUSED_TRUNCATION).into())
            }
            (Ok(Change::Truncate), Some(order)) => {
                Some(order.rank_truncation(event, opened.message).map_or_else(Halt::from, Halt::Truncate))
            }
            // The draft of a new table has no order.
            (Ok(Change::Truncate), None) => Some(Halt::Truncate(OrderingValue::Null)),
            (Ok(_), _) => {
                let (check, envelope) = self.key_check.as_ref().zip(self.settings.envelope)?;
                if let Err(halt) = check.require_logged_key(event) {
                    return Some(halt);
                } else if !self.settings.requires_source_key {
                    return None;
                }
                match source_key(envelope, event, opened.key) {
                    Ok(key) => check.require_same(&key?).err(),
                    Err(error) => Some(error.under("key").into()),
                }
            }
        }
    }

    /// Adds a row that has only the event's columns and the delete marker, and hands the record to the query.
    fn decode_for_query(&mut self, opened: &OpenedMessage<'_>, rank: Option<Rank>, row: usize) -> Result<(), Halt> {
        self.rows.read(Node::Json("{}"), false)?;
        self.assign(opened, rank, opened.form().is_key_only())?;
        if let Some(input) = &mut self.query_input
            && input.add(opened, row)?
        {
            self.rows.mark_deleted();
        }
        Ok(self.rows.end()?)
    }

    /// Begins a row, and keeps its record for a second look if the table may have to grow for it.
    #[inline]
    fn read_and_note_misfit(
        &mut self,
        record: Node<'_>,
        opened: &OpenedMessage<'_>,
        row: usize,
    ) -> Result<(), DecodeError> {
        let read = self.rows.read(record, false);
        let has_new_field = self.rows.has_met_new_field();
        let mut misfit = None;
        if let Node::Json(text) = record
            && (has_new_field || read.is_err())
            && record.is_record()
        {
            let stated = opened.event.map(Event::stated_types).unwrap_or_default();
            misfit = Some(Misfit { untyped: Some(text.to_owned()), stated, ..Misfit::default() });
        }
        if !self.new_folder_fields.is_empty() {
            misfit.get_or_insert_default().folder_fields.clone_from(&self.new_folder_fields);
        }
        self.notes.misfits.extend(misfit.map(|misfit| (row, misfit)));
        read
    }

    /// Takes the fields that a file's folders give to its records.
    pub(crate) fn enter_folder(&mut self, folders: &FolderFields) {
        if let Some(input) = &mut self.query_input {
            return input.enter_folder(&folders.0);
        }
        let record = self.rows.record();
        record.set_folder_fields(&folders.0);
        let is_new = |name: &String| record.names.look_up(name) == Match::Unknown;
        let with_values = folders.0.iter().filter_map(|(name, text)| Some((name.clone(), text.clone()?)));
        self.new_folder_fields = with_values.filter(|(name, _)| is_new(name)).collect();
    }

    /// Lists the columns that are filled by name, and that `record` has no field for.
    pub(crate) fn columns_lacking_in(&mut self, record: Node<'_>) -> Result<BTreeSet<String>, DecodeError> {
        let names = &self.rows.record().names;
        let filled: BTreeSet<_> =
            record.field_names()?.iter().filter_map(|name| names.look_up(name).column()).collect();
        let by_name = self.plans.iter().filter(|plan| matches!(plan.origin, Origin::Field)).enumerate();
        Ok(by_name.filter(|(index, _)| !filled.contains(index)).map(|(_, plan)| plan.field.name.clone()).collect())
    }

    /// Returns about what the records of the batch have taken so far.
    #[inline]
    pub(crate) fn decoded_bytes(&self) -> usize {
        self.rows.decoded_bytes() + self.query_input.as_ref().map_or(0, InputDecoder::decoded_bytes)
    }

    /// Begins the row of a tombstone.
    fn read_key(&mut self, key: Option<Node<'_>>) -> Result<(), DecodeError> {
        match (key, self.plans.iter().find(|plan| plan.role == ColumnRole::Key)) {
            (Some(key), _) if key.is_record() => self.rows.read(key, true),
            (Some(key), Some(plan)) => self.rows.read_one(&plan.field.name, key),
            _ => Err(DecodeError::new("a tombstone needs a key that holds the record key's fields")),
        }
    }

    #[inline]
    fn assign(&mut self, opened: &OpenedMessage<'_>, rank: Option<Rank>, is_key_only: bool) -> Result<(), DecodeError> {
        let mut spelled = String::new();
        for (index, plan) in self.assigned.iter().map(|column| &self.plans[*column]).enumerate() {
            let orders = plan.role == ColumnRole::Ordering;
            let value = match (&plan.origin, opened.event, rank) {
                (Origin::Path(Path::Value(_)), ..) if orders && is_key_only => None,
                (Origin::Path(path), ..) => opened.find(path)?,
                (Origin::Event(which), Some(event), Some(rank)) if orders => rank.value(*which, event, &mut spelled)?,
                (Origin::Event(which), Some(event), _) => event.value(*which, &mut spelled)?,
                _ => None,
            };
            self.rows.assign(index, value)?;
        }
        Ok(())
    }

    /// A record that has just been read and has filled no column would become a row of nulls and defaults.
    #[inline]
    fn require_filled(&mut self, record: Node<'_>) -> Result<(), DecodeError> {
        if self.rows.record().has_filled || !self.reads_values {
            return Ok(());
        }
        // Each of its fields waits for a type, and will get a column then.
        if self.follows_data && record.has_field(|_| true)? {
            return Ok(());
        }
        for path in self.settings.transform.assigned_value_paths() {
            if !record.omits(path)? {
                return Ok(());
            }
        }
        Err(DecodeError::new("none of its fields is a column of the table").of_what(format_hint::of_record(record)))
    }

    fn note_unchanged(&mut self, row: usize) {
        let names = self.rows.take_placeholders(&self.settings.placeholder);
        if !names.is_empty() {
            let columns = (0..self.plans.len()).filter(|column| names.contains(&self.plans[*column].field.name));
            self.notes.unchanged.insert(row, columns.collect());
        }
    }
}
