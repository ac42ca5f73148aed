//! Refuses the settings under which a table could not be right.

use tributary_base::{Reason, Result};
use tributary_hudi::config::PartitionField;
use tributary_hudi::kind::Layout;
use tributary_hudi::schema::Field;
use tributary_ledger::Definition;

use super::ownership::Ownership;
use crate::settings::path::Path;
use crate::settings::record::RecordSettings;
use crate::settings::transform::{Operand, readings_of_drop};

/// Fails if the table cannot apply the writer's deletes. A change event's delete and a tombstone bring only their key.
pub(super) fn check_deletes(
    Definition { config, .. }: &Definition,
    ownership: &Ownership,
    settings: &RecordSettings,
) -> Result<()> {
    let layout = config.kind().layout;
    let cause = match (settings.deletes_on_tombstone, settings.is_debezium) {
        (true, _) => "tombstones: Delete",
        (false, true) => "the Debezium envelope",
        (false, false) if layout == Layout::NewFile && !settings.transform.delete_when.is_empty() => {
            "transform.deleteWhen"
        }
        (false, false) => return Ok(()),
    };
    let refuse = |why: String| Err(Reason::InvalidSpec.because(format_args!("{cause} {why}")));
    if layout == Layout::NewFile {
        return refuse("needs an upsert table, since an append table cannot delete".into());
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
        && let Some(field) = ownership.ordering_fields.iter().find(|field| !is_in_every_delete(field, settings))
    {
        let remedy = if settings.deletes_on_tombstone {
            "fill it by transform.set from a path such as kafka.timestamp"
        } else {
            "order by a column of the events, such as _event_lsn"
        };
        return refuse(format!(
            "brings no {field}, and on MergeOnRead every delete needs its ordering value: {remedy}, or use CopyOnWrite"
        ));
    }
    Ok(())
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
            path.is_of_kafka() || (matches!(path, Path::Debezium(_)) && !settings.deletes_on_tombstone)
        }
        Some(Operand::Constant(_)) => true,
        None => settings.assigns(column) && !settings.deletes_on_tombstone,
    }
}

/// `value.card` means two columns in a table that has `card`, and also `card` within a column named `value`.
pub(super) fn check_drops_mean_one_column(
    Definition { schema, .. }: &Definition,
    settings: &RecordSettings,
) -> Result<()> {
    for written in &settings.transform.drop {
        let readings = readings_of_drop(written, settings.is_debezium);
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
