//! Makes a row of decoded fields from one opened message.

use tributary_base::Result;
use tributary_hudi::schema::DELETE_MARKER;
use tributary_ledger::Definition;

use super::delete_check::DeleteCheck;
use super::message::OpenedMessage;
use crate::debezium::order::{EventOrder, Rank};
use crate::error::DecodeError;
use crate::format_hint;
use crate::node::Node;
use crate::plan::column::{ColumnPlan, ColumnRole, Origin, row_builder};
use crate::plan::ownership::Ownership;
use crate::records::{Halt, RowNotes};
use crate::row_builder::RowBuilder;
use crate::schema::check::SchemaCheck;
use crate::settings::path::Path;
use crate::settings::record::RecordSettings;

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
    pub(crate) order: Option<EventOrder>,
    pub(crate) notes: RowNotes,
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
        let rows = row_builder(plans, settings)?;
        let transform = &settings.transform;
        Ok(Self {
            settings: settings.clone(),
            plans: plans.to_vec(),
            assigned: (0..plans.len()).filter(|index| plans[*index].is_assigned_when_decoded()).collect(),
            reads_values: plans.iter().any(|plan| matches!(plan.origin, Origin::Field))
                || transform.assigned_value_paths().next().is_some(),
            may_delete_any: !transform.delete_when.is_empty() || settings.assigns(DELETE_MARKER),
            schemas: SchemaCheck::new(definition, settings, ownership.group.is_some()),
            delete_check: DeleteCheck::new(&definition.config, plans, rows.schema()),
            order: EventOrder::new(ownership, settings, partitions)?,
            notes: RowNotes::default(),
            rows,
        })
    }

    /// Adds the row that has the index `row`. After an error it must be abandoned.
    #[inline]
    pub(crate) fn decode(&mut self, opened: &OpenedMessage<'_>, row: usize) -> Result<(), Halt> {
        let mut rank = None;
        if let Some(event) = opened.event {
            if let Err(error) = &event.change {
                return Err(error.clone().into());
            }
            if let Some(order) = &mut self.order {
                rank = Some(order.rank(event, opened.message)?);
            }
        }
        if let Some(schema) = opened.schema {
            self.schemas.require_held(schema, !opened.folders.0.is_empty())?;
        }
        if let Some(event) = opened.event {
            self.schemas.require_event_columns(event)?;
        }

        let record = opened.row();
        let is_key_only = opened.form().is_key_only();
        match record {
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
        {
            if let Err(error) = self.require_filled(record) {
                self.notes.faults_as_upsert.insert(row, error);
            }
            if opened.event.is_some() {
                self.note_unchanged(row);
            }
        }
        Ok(self.rows.end()?)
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
