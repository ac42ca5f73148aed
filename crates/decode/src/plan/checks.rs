//! Refuses the settings under which a table could not be right.

use std::sync::Arc;

use tributary_base::{Reason, Result};
use tributary_hudi::config::PartitionField;
use tributary_hudi::config::{TableConfig, column_of};
use tributary_hudi::kind::Layout;
use tributary_hudi::schema::{DELETE_MARKER, Field};
use tributary_ledger::Definition;
use tributary_ledger::TableSpec;

use crate::changes::columns::{LSN_COLUMN, SEQUENCE_COLUMN, TIME_COLUMN};
use crate::fields::names::has_same_letters;
use crate::settings::path::Path;
use crate::settings::query::Query;
use crate::settings::record::RecordSettings;
use crate::settings::transform::{Operand, readings_of_drop};

/// Refuses a writer that could never start on a table with these settings, whatever schema its records would give it.
pub fn check_settings(table: &TableSpec, column_group: Option<&str>, settings: &RecordSettings) -> Result<()> {
    // An adopted table's own settings are known only once it is read.
    if table.adoption.is_some() {
        return Ok(());
    }
    let group = column_group.map(|name| table.column_groups.iter().find(|group| group.name == name).ok_or(name));
    let group = group
        .transpose()
        .map_err(|name| Reason::InvalidSpec.because(format_args!("the table has no column group {name}")))?;
    let ordering_fields = group.map_or(&table.config.ordering_fields, |group| &group.ordering_fields);
    let reads_events = |query: &Arc<Query>| query.metadata.iter().any(|path| matches!(path, Path::Event(_)));
    if settings.envelope.is_none() && settings.transform.query.as_ref().is_some_and(reads_events) {
        return Err(Reason::InvalidSpec.because("transform.sql names _event, which needs a format.envelope"));
    }
    check_deletes(&table.config, ordering_fields, settings)?;
    check_truncations(ordering_fields, settings)?;
    check_needed_fields_are_filled(&table.config, ordering_fields, settings)
}

/// Every record would be bad without a value for the key or for an ordering field.
fn check_needed_fields_are_filled(
    config: &TableConfig,
    ordering_fields: &[String],
    settings: &RecordSettings,
) -> Result<()> {
    let is_derived =
        |column: &str| config.partition_by.iter().any(|level| level.from.is_some() && level.field == column);
    let sources = config.partition_by.iter().map(PartitionField::source);
    for column in config.record_key.iter().chain(ordering_fields).chain(sources).map(|path| column_of(path)) {
        let is_selected = |query: &Arc<Query>| {
            query.has_wildcard || query.named_columns.iter().any(|it| has_same_letters(it, column))
        };
        let why = match &settings.transform.query {
            _ if is_derived(column) || settings.assigns(column) => continue,
            Some(query) if !is_selected(query) => "transform.sql has no column of that name",
            None if settings.transform.drop.iter().any(|dropped| dropped == column) => "transform.drop names it",
            _ => continue,
        };
        return Err(Reason::InvalidSpec
            .because(format_args!("the table is keyed, ordered or partitioned by {column}, but {why}")));
    }
    Ok(())
}

/// Fails if the table cannot apply the writer's deletes. A change event's delete and a tombstone bring only their key.
pub(super) fn check_deletes(config: &TableConfig, ordering_fields: &[String], settings: &RecordSettings) -> Result<()> {
    let layout = config.kind().layout;
    let marks_deletes = |query: &Arc<Query>| query.named_columns.iter().any(|name| name == DELETE_MARKER);
    let cause = match (settings.deletes_on_tombstone, settings.envelope) {
        (true, _) => "tombstones: Delete",
        (false, Some(envelope)) if !settings.stores_changes => envelope.described(),
        (false, _) if layout == Layout::NewFile && !settings.transform.delete_when.is_empty() => "transform.deleteWhen",
        (false, _) if layout == Layout::NewFile && settings.transform.query.as_ref().is_some_and(marks_deletes) => {
            "the column _hoodie_is_deleted of transform.sql"
        }
        (false, _) => return Ok(()),
    };
    let refuse = |why: String| Err(Reason::InvalidSpec.because(format_args!("{cause} {why}")));
    if layout == Layout::NewFile {
        let or_else = if settings.deletes_on_tombstone || settings.stores_changes || settings.envelope.is_none() {
            ""
        } else {
            ": set recordKey, or set writeMode to Append to store each change as a row"
        };
        return refuse(format!("needs an upsert table, since an append table cannot delete{or_else}"));
    }
    if settings.transform.query.as_ref().is_some_and(|query| query.unnests) {
        return refuse("deletes one row for each key, so transform.sql cannot make several with unnest".into());
    }
    let mut sources = config.partition_by.iter().map(PartitionField::source);
    if !config.has_global_index()
        && let Some(field) = sources.find(|field| !config.record_key.contains(field) && needs_value(field, settings))
    {
        return refuse(format!(
            "deletes by key alone, and the partition field {field} is not in the key: use index.scope Global"
        ));
    }
    if layout == Layout::Log
        && let Some(field) = ordering_fields.iter().find(|field| !is_in_every_delete(field, settings))
    {
        let remedy = if settings.deletes_on_tombstone {
            "fill it by transform.set from a path such as kafka.timestamp"
        } else {
            "order by a column of the events, such as _event_seq"
        };
        return refuse(format!(
            "brings no {field}, and on MergeOnRead every delete needs its ordering value: {remedy}, or use CopyOnWrite"
        ));
    }
    Ok(())
}

/// A truncation can be set against the rows only if its own position says how it would be ordered among them.
pub(super) fn check_truncations(ordering_fields: &[String], settings: &RecordSettings) -> Result<()> {
    let is_derived = |field: &str| {
        [SEQUENCE_COLUMN, LSN_COLUMN, TIME_COLUMN].contains(&field) && settings.transform.operand_of(field).is_none()
    };
    match ordering_fields {
        _ if !settings.applies_truncations || settings.stores_changes => Ok(()),
        [only] if is_derived(only) => Ok(()),
        _ => Err(Reason::InvalidSpec.because(format_args!(
            "truncations: Delete needs a table that is ordered only by {SEQUENCE_COLUMN}, {LSN_COLUMN} or {TIME_COLUMN}"
        ))),
    }
}

/// Tells whether the column is filled from a part of a message's value that a delete lacks.
fn needs_value(column: &str, settings: &RecordSettings) -> bool {
    match settings.transform.operand_of(column) {
        Some(operand) => matches!(operand, Operand::Path(Path::Value(_))),
        None => !settings.assigns(column) || settings.deletes_on_tombstone,
    }
}

/// Tells whether every delete is sure to bring a value for the column.
fn is_in_every_delete(column: &str, settings: &RecordSettings) -> bool {
    match settings.transform.operand_of(column) {
        Some(Operand::Path(path)) => {
            path.is_of_kafka() || (matches!(path, Path::Event(_)) && !settings.deletes_on_tombstone)
        }
        Some(Operand::Constant(_)) => true,
        // A query may fill it from the message's position, and only each delete can show whether it does.
        None => settings.transform.query.is_some() || (settings.assigns(column) && !settings.deletes_on_tombstone),
    }
}

/// `value.card` means two columns in a table that has `card`, and also `card` within a column named `value`.
pub(super) fn check_drops_mean_one_column(
    Definition { schema, .. }: &Definition,
    settings: &RecordSettings,
) -> Result<()> {
    for written in &settings.transform.drop {
        let readings = readings_of_drop(written, settings.envelope);
        let columns: Vec<_> = readings.iter().filter(|path| has_column_at(schema.fields(), path)).collect();
        if let [longer, .., shorter] = &columns[..] {
            let (longer, shorter) = (longer.join("."), shorter.join("."));
            return Err(Reason::InvalidSpec.because(format_args!(
                "transform.drop names {written}, which may mean two columns: write {shorter} or value.{longer}"
            )));
        }
    }
    Ok(())
}

fn has_column_at(fields: &[Field], path: &[String]) -> bool {
    let Some((first, rest)) = path.split_first() else { return true };
    fields.iter().any(|field| field.name == *first && has_column_at(field.ty.fields_within(), rest))
}
