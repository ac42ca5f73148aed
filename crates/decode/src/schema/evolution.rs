//! Decides when a writer's records need more columns than the table has.

use std::fmt::Display;

use serde_json::Value;
use tributary_base::{Problem, Reason, Result};
use tributary_hudi::schema::{DELETE_MARKER, Field, TableSchema, TimeUnit, Type};
use tributary_ledger::Definition;

use super::json_schema::merge_json_schema;
use super::producer::ProducerSchema;
use super::proposal::{merge, with_columns_only};
use super::wire::Wire;
use crate::changes::Envelope;
use crate::changes::columns::{OPERATION_COLUMN, TOPIC_COLUMN};
use crate::fields::drops::Dropped;
use crate::halt::Halt;
use crate::settings::path::Path;
use crate::settings::record::RecordSettings;
use crate::settings::transform::Operand;

pub(crate) fn incompatible(why: impl Display) -> Problem {
    Reason::SchemaIncompatible.because(why)
}

/// Returns the part of a producer's schema whose fields fill the columns.
pub(crate) fn row_of<'a>(wire: &'a Wire, settings: &RecordSettings) -> &'a Wire {
    if settings.envelope == Some(Envelope::Debezium) { wire.field("after").unwrap_or(wire) } else { wire }
}

/// Tells whether a record's field is read into the column of this name, if there is such a column.
pub(super) fn is_read(column: &str, known: &[Field], settings: &RecordSettings) -> bool {
    let is_column = |name: &str| known.iter().any(|field| field.name == name);
    let is_dropped = is_column(column) && matches!(settings.drops().of_field(column, &[], is_column), Dropped::Whole);
    !is_dropped && !settings.assigns(column)
}

/// Returns `known`, with the fields of a producer's schema.
pub(crate) fn with_producer_fields(
    known: &[Field],
    offered: &ProducerSchema,
    settings: &RecordSettings,
) -> Result<Vec<Field>> {
    let drops = settings.drops();
    let is_wanted = |name: &str| is_read(name, known, settings);
    match offered {
        ProducerSchema::Wire(wire) | ProducerSchema::Columnar(wire) => {
            merge(known, drops.removed_from(row_of(wire, settings)).fields(), &is_wanted).map_err(incompatible)
        }
        ProducerSchema::JsonSchema(_) if settings.envelope.is_some() => Ok(known.to_vec()),
        ProducerSchema::JsonSchema(schema) => {
            let mut schema = Value::clone(schema);
            drops.remove_from_json_schema(&mut schema);
            Ok(merge_json_schema(known, &schema, &is_wanted))
        }
    }
}

/// Fails if one of the `known` columns meets a field of a type that it cannot read.
pub(crate) fn require_fit(known: &[Field], wire: &Wire, settings: &RecordSettings) -> Result<()> {
    let row = with_columns_only(&settings.drops().removed_from(row_of(wire, settings)), known);
    merge(known, row.fields(), &|name| is_read(name, known, settings)).map(drop).map_err(incompatible)
}

/// Returns `known`, with those of `more` that it lacks and the transform does not drop.
pub(crate) fn adding(known: &[Field], more: impl Iterator<Item = Field>, settings: &RecordSettings) -> Vec<Field> {
    let new = more.filter(|new| !settings.drops_by_exact_name(&new.name) && known.iter().all(|it| it.name != new.name));
    known.iter().cloned().chain(new).collect()
}

/// Lists the columns that the writer's settings call for, whatever its records have.
pub(crate) fn assigned_columns(settings: &RecordSettings) -> impl Iterator<Item = Field> {
    let of_events = match (settings.stores_changes, settings.applies_truncations) {
        (true, _) => Some(OPERATION_COLUMN),
        (false, true) => Some(TOPIC_COLUMN),
        (false, false) => None,
    };
    let of_events = of_events.filter(|name| settings.transform.operand_of(name).is_none());
    let of_transform = settings.transform.set.iter().map(|assignment| {
        let ty = match assignment.operand {
            _ if assignment.field == DELETE_MARKER => Type::Boolean,
            Operand::Path(Path::Partition) => Type::Int,
            Operand::Path(Path::Offset) => Type::Long,
            Operand::Path(Path::Timestamp) => Type::Timestamp { unit: TimeUnit::Millis, local: false },
            _ => Type::String,
        };
        Field::new(&assignment.field, ty, true)
    });
    of_transform.chain(of_events.map(|name| Field::new(name, Type::String, true)))
}

/// Returns the definition that has a column for each field that the transform sets, or `None` if this one has.
pub fn with_assigned_columns(definition: &Definition, settings: &RecordSettings) -> Result<Option<Definition>> {
    let settings = &settings.for_table(definition);
    grown(definition, &adding(definition.schema.fields(), assigned_columns(settings), settings), settings)
}

/// Returns the definition that has these fields, or `None` if this one has.
pub(crate) fn grown(
    definition: &Definition,
    fields: &[Field],
    settings: &RecordSettings,
) -> Result<Option<Definition>> {
    let known = definition.schema.fields();
    let Some((_, changed)) = fields.iter().enumerate().find(|(index, field)| known.get(*index) != Some(field)) else {
        return Ok(None);
    };
    let grown = widened(definition, fields)?;
    if grown.is_some() && settings.is_schema_fixed {
        return Err(incompatible(format_args!(
            "field `{}` is new or wider, and schema.evolution is None",
            changed.name
        )));
    }
    Ok(grown)
}

pub(crate) fn widened(definition: &Definition, fields: &[Field]) -> Result<Option<Definition>> {
    definition.widened(&TableSchema::from_fields(fields).map_err(incompatible)?)
}

/// Halts a record until the table has these fields.
pub(crate) fn require_no_more_than(
    definition: &Definition,
    fields: &[Field],
    settings: &RecordSettings,
) -> Result<(), Halt> {
    match grown(definition, fields, settings)? {
        Some(grown) => Err(Halt::Evolve(grown.into())),
        None => Ok(()),
    }
}

/// Returns the dotted paths of the fields in which a time is never cut.
pub(crate) fn exact_time_paths(definition: &Definition, settings: &RecordSettings) -> Vec<String> {
    let config = settings.table_config(definition);
    let of_groups = definition.column_groups.iter().flat_map(|group| &group.ordering_fields);
    config.record_key.iter().chain(&config.ordering_fields).chain(of_groups).cloned().collect()
}
