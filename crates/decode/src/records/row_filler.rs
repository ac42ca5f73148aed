//! Makes a row of decoded fields from one opened message.

use tributary_base::Result;
use tributary_hudi::schema::DELETE_MARKER;
use tributary_ledger::Definition;

use super::columns::{self, ColumnPlan, ColumnRole, Origin, Ownership};
use super::debezium::{Event, EventOrder, Rank};
use super::decoded::{Halt, Notes};
use super::locators::Locators;
use super::parts::Parts;
use super::schemas::SchemaCheck;
use super::{Path, RecordSettings};
use crate::values::{DecodeError, Node, RowBuilder, likeness};

pub(super) struct RowFiller {
    settings: RecordSettings,
    pub(super) rows: RowBuilder,
    /// Of all the table's columns.
    plans: Vec<ColumnPlan>,
    /// The places in `plans` of the columns that `rows` has as assigned.
    assigned: Vec<usize>,
    /// Whether any column is to be filled from a message's value.
    reads_values: bool,
    /// Whether the transform can make a delete of a whole record.
    may_delete_any: bool,
    schemas: SchemaCheck,
    locators: Locators,
    pub(super) order: Option<EventOrder>,
    pub(super) notes: Notes,
}

impl RowFiller {
    /// `partitions` is how many the reader was opened with.
    pub(super) fn new(
        definition: &Definition,
        ownership: &Ownership,
        plans: &[ColumnPlan],
        settings: &RecordSettings,
        partitions: usize,
    ) -> Result<Self> {
        let rows = columns::row_builder(plans, settings)?;
        let transform = &settings.transform;
        Ok(Self {
            settings: settings.clone(),
            plans: plans.to_vec(),
            assigned: (0..plans.len()).filter(|place| plans[*place].is_assigned_when_decoded()).collect(),
            reads_values: plans.iter().any(|plan| matches!(plan.origin, Origin::Field))
                || transform.assigned_value_paths().next().is_some(),
            may_delete_any: !transform.delete_when.is_empty() || settings.assigns(DELETE_MARKER),
            schemas: SchemaCheck::new(definition, settings, ownership.group.is_some()),
            locators: Locators::new(&definition.config, plans, rows.schema()),
            order: EventOrder::new(ownership, settings, partitions)?,
            notes: Notes::default(),
            rows,
        })
    }

    /// Adds the row at the place `row`. After an error it must be abandoned.
    #[inline]
    pub(super) fn fill(&mut self, parts: &Parts<'_>, row: usize) -> Result<(), Halt> {
        let rank = parts.event.map(|event| self.take_event(event, parts)).transpose()?.flatten();
        if let Some(offered) = parts.offered {
            self.schemas.require_held(offered, !parts.folders.0.is_empty())?;
        }
        if let Some(event) = parts.event {
            self.schemas.require_event_columns(event)?;
        }

        let (record, is_key_only) = (parts.row(), parts.form().is_key_only());
        match record {
            Some(record) => self.rows.read(record, is_key_only)?,
            None => self.read_key(parts.key)?,
        }
        self.assign(parts, rank, is_key_only)?;
        if is_key_only || self.may_delete_any || self.rows.is_marked_deleted() {
            let located = self.locators.require_in(&mut self.rows, record.or(parts.key), parts.folders);
            self.notes.faults_as_delete.extend(located.err().map(|error| (row, error)));
        }
        if let Some(record) = record.filter(|_| !is_key_only) {
            if let Err(error) = self.require_filled(record) {
                self.notes.faults_as_upsert.insert(row, error);
            }
            if parts.event.is_some() {
                self.note_unchanged(row);
            }
        }
        Ok(self.rows.end()?)
    }

    /// Returns the event's place in the order of its changes, if the table is ordered by that.
    fn take_event(&mut self, event: &Event<'_>, parts: &Parts<'_>) -> Result<Option<Rank>, DecodeError> {
        event.change.as_ref().map_err(Clone::clone)?;
        self.order.as_mut().map(|order| order.rank(event, parts.message)).transpose()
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
    fn assign(&mut self, parts: &Parts<'_>, rank: Option<Rank>, is_key_only: bool) -> Result<(), DecodeError> {
        let mut spelled = String::new();
        for (place, plan) in self.assigned.iter().map(|column| &self.plans[*column]).enumerate() {
            let orders = plan.role == ColumnRole::Ordering;
            let value = match (&plan.origin, parts.event, rank.filter(|_| orders)) {
                (Origin::Path(Path::Value(_)), ..) if orders && is_key_only => None,
                (Origin::Path(path), ..) => parts.find(path)?,
                (Origin::Event(which), Some(event), Some(rank)) => rank.value(*which, event, &mut spelled)?,
                (Origin::Event(which), Some(event), None) => event.value(*which, &mut spelled)?,
                _ => None,
            };
            self.rows.assign(place, value)?;
        }
        Ok(())
    }

    /// A record that has just been read and has filled no column would become a row of nulls and defaults.
    #[inline]
    fn require_filled(&mut self, record: Node<'_>) -> Result<(), DecodeError> {
        if self.rows.has_filled_a_column() || !self.reads_values {
            return Ok(());
        }
        for path in self.settings.transform.assigned_value_paths() {
            if !record.omits(path)? {
                return Ok(());
            }
        }
        Err(DecodeError::new("none of its fields is a column of the table").of_what(likeness::of_record(record)))
    }

    fn note_unchanged(&mut self, row: usize) {
        let names = self.rows.take_placeholders(&self.settings.placeholder);
        if !names.is_empty() {
            let columns = (0..self.plans.len()).filter(|column| names.contains(&self.plans[*column].field.name));
            self.notes.unchanged.insert(row, columns.collect());
        }
    }
}
