//! Which columns a writer fills and how, and the settings under which a table could not be right.

use tributary_commit::{Definition, Reason, Result};
use tributary_hudi::config::PartitionField;
use tributary_hudi::schema::Field;

use super::debezium::event_value;
use super::{Operand, Path, RecordSettings};
use crate::decode::{ColumnPlan, ColumnRole};

/// The columns that one writer fills, and the ordering that decides for them.
#[derive(Clone, Debug)]
pub(crate) struct Ownership {
    /// For each column of the schema.
    pub(crate) columns: Vec<bool>,
    pub(crate) ordering_fields: Vec<String>,
    /// Its column group. A group's writer never removes or moves a row that another writer has filled.
    pub(crate) group: Option<String>,
}

impl Ownership {
    pub(crate) fn new(definition: &Definition, column_group: Option<&str>) -> Result<Self> {
        let groups = &definition.column_groups;
        let missing = |name| Reason::InvalidSpec.because(format_args!("the table has no column group {name}"));
        let named = |name| groups.iter().find(|group| group.name == name).ok_or_else(|| missing(name));
        let own = column_group.map(named).transpose()?;
        let group_of = |field: &String| groups.iter().find(|group| group.fields.contains(field));
        Ok(Self {
            columns: definition.schema.fields().iter().map(|field| group_of(&field.name) == own).collect(),
            ordering_fields: own.map_or(&definition.config.ordering_fields, |group| &group.ordering_fields).clone(),
            group: own.map(|group| group.name.clone()),
        })
    }
}

impl RecordSettings {
    /// Whether the column gets its value from somewhere other than the record's field of its name.
    pub(super) fn assigns(&self, column: &str) -> bool {
        self.transform.operand_of(column).is_some() || (self.is_debezium && event_value(column).is_some())
    }

    pub(super) fn drops(&self, field: &str) -> bool {
        self.transform.drop.iter().any(|dropped| dropped == field)
    }
}

pub(super) fn plan(
    definition: &Definition,
    ownership: &Ownership,
    settings: &RecordSettings,
) -> Result<Vec<ColumnPlan>> {
    check_deletes(definition, ownership, settings)?;
    let config = &definition.config;
    // With a global index the key alone finds the row, so a delete needs nothing else.
    let is_global = config.has_global_index();
    let plan = |(field, &is_owned): (&Field, &bool)| {
        let name = &field.name;
        let is_derived = config.partition_by.iter().any(|level| level.from.is_some() && level.field == *name);
        let identifies = config.identity_fields().any(|identity| identity == name);
        let role = match &config.record_key[..] {
            _ if is_derived || !(is_owned || identifies) => ColumnRole::Ignored,
            [only] if only == name => ColumnRole::Key,
            key if identifies && !field.nullable && (!is_global || key.contains(name)) => ColumnRole::Identity,
            _ if ownership.ordering_fields.contains(name) => ColumnRole::Ordering,
            _ => ColumnRole::Data,
        };
        let is_needed = role != ColumnRole::Ignored && (identifies || role != ColumnRole::Data || !field.nullable);
        if settings.drops(name) && is_needed {
            return Err(
                Reason::InvalidSpec.because(format_args!("transform.drop names {name}, which the table requires"))
            );
        }
        let role = if settings.drops(name) { ColumnRole::Ignored } else { role };
        Ok(ColumnPlan { role, is_assigned: settings.assigns(name), identifies })
    };
    definition.schema.fields().iter().zip(&ownership.columns).map(plan).collect()
}

/// A change event's delete and a tombstone bring only their key.
fn check_deletes(
    Definition { config, .. }: &Definition,
    ownership: &Ownership,
    settings: &RecordSettings,
) -> Result<()> {
    let cause = match (settings.deletes_on_tombstone, settings.is_debezium) {
        (true, _) => "tombstones: Delete",
        (false, true) => "the Debezium envelope",
        (false, false) if config.is_append() && !settings.transform.delete_when.is_empty() => "transform.deleteWhen",
        (false, false) => return Ok(()),
    };
    let refuse = |why: String| Err(Reason::InvalidSpec.because(format_args!("{cause} {why}")));
    if config.is_append() {
        return refuse("needs an upsert table, since an append table cannot delete".into());
    }
    let from_value = |field: &str| match settings.transform.operand_of(field) {
        Some(operand) => matches!(operand, Operand::Path(Path::Value(_))),
        None => !settings.assigns(field) || settings.deletes_on_tombstone,
    };
    let mut sources = config.partition_by.iter().map(PartitionField::source);
    let unknown = sources.find(|field| !config.record_key.contains(field) && from_value(field));
    if let Some(field) = unknown.filter(|_| !config.has_global_index()) {
        return refuse(format!(
            "deletes by key alone, and the partition field {field} is not in the key: use index.scope Global"
        ));
    }
    let is_ordered = |field: &&String| match settings.transform.operand_of(field) {
        Some(Operand::Path(path)) => {
            path.is_of_kafka() || (matches!(path, Path::Debezium(_)) && !settings.deletes_on_tombstone)
        }
        Some(Operand::Constant(_)) => true,
        None => settings.assigns(field) && !settings.deletes_on_tombstone,
    };
    let remedy = match settings.deletes_on_tombstone {
        true => "fill it by transform.set from a path such as kafka.timestamp",
        false => "order by a column of the events, such as _event_lsn",
    };
    match ownership.ordering_fields.iter().find(|field| config.writes_logs() && !is_ordered(field)) {
        Some(field) => refuse(format!(
            "brings no {field}, and on MergeOnRead every delete needs its ordering value: {remedy}, or use CopyOnWrite"
        )),
        None => Ok(()),
    }
}
