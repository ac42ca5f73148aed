//! Decides when a writer's records need more columns than the table has.

use tributary_base::{Reason, Result};
use tributary_hudi::schema::{DELETE_MARKER, Field, TableSchema, TimeUnit, Type};
use tributary_ledger::{Definition, Partition};

use super::debezium::{Event, columns_of};
use super::documents::{Documents, Offered, Room, Shape};
use super::registry::{Layout, Registry, value_subject};
use super::{Operand, Path, RecordSettings};
use crate::chunk::Chunk;
use crate::values::Dropped;
use crate::values::proposal::{merge, merge_json_schema, with_columns_only};
use crate::values::wire::Wire;

fn incompatible(why: impl std::fmt::Display) -> tributary_base::Problem {
    Reason::SchemaIncompatible.because(why)
}

/// The part of a producer's schema whose fields fill the columns.
pub(super) fn row_of<'a>(wire: &'a Wire, settings: &RecordSettings) -> &'a Wire {
    wire.field("after").filter(|_| settings.is_debezium).unwrap_or(wire)
}

/// Whether a record's field is read into the column of this name, if there is such a column.
fn is_read(column: &str, known: &[Field], settings: &RecordSettings) -> bool {
    let is_column = |name: &str| known.iter().any(|field| field.name == name);
    let is_dropped = is_column(column) && matches!(settings.drops().of_field(column, &[], is_column), Dropped::Whole);
    !is_dropped && !settings.assigns(column)
}

/// `known`, with the fields of a producer's schema.
pub(super) fn with_offered(known: &[Field], offered: &Offered, settings: &RecordSettings) -> Result<Vec<Field>> {
    let (drops, is_wanted) = (settings.drops(), |name: &str| is_read(name, known, settings));
    match offered.shape() {
        Shape::Wire(wire) => {
            merge(known, drops.removed_from(row_of(wire, settings)).fields(), &is_wanted).map_err(incompatible)
        }
        Shape::JsonSchema(_) if settings.is_debezium => Ok(known.to_vec()),
        Shape::JsonSchema(schema) => {
            let mut schema = schema.clone();
            drops.remove_from_json_schema(&mut schema);
            Ok(merge_json_schema(known, &schema, &is_wanted))
        }
    }
}

/// Fails if one of the `known` columns meets a field of a type that it cannot read.
pub(super) fn require_fit(known: &[Field], wire: &Wire, settings: &RecordSettings) -> Result<()> {
    let row = with_columns_only(&settings.drops().removed_from(row_of(wire, settings)), known);
    merge(known, row.fields(), &|name| is_read(name, known, settings)).map(drop).map_err(incompatible)
}

pub(super) fn adding(known: &[Field], more: impl Iterator<Item = Field>, settings: &RecordSettings) -> Vec<Field> {
    let new = more.filter(|new| !settings.drops_by_exact_name(&new.name) && known.iter().all(|it| it.name != new.name));
    known.iter().cloned().chain(new).collect()
}

fn assigned_columns(settings: &RecordSettings) -> impl Iterator<Item = Field> {
    settings.transform.set.iter().map(|assignment| {
        let ty = match assignment.operand {
            _ if assignment.field == DELETE_MARKER => Type::Boolean,
            Operand::Path(Path::Partition) => Type::Int,
            Operand::Path(Path::Offset) => Type::Long,
            Operand::Path(Path::Timestamp) => Type::Timestamp { unit: TimeUnit::Millis, local: false },
            _ => Type::String,
        };
        Field::new(&assignment.field, ty, true)
    })
}

/// The definition that has a column for each field that the transform sets; `None` if this one has.
pub fn with_assigned_columns(definition: &Definition, settings: &RecordSettings) -> Result<Option<Definition>> {
    let settings = &settings.for_table(definition);
    grown(definition, &adding(definition.schema.fields(), assigned_columns(settings), settings), settings)
}

/// The definition that has these fields; `None` if this one has.
pub(super) fn grown(
    definition: &Definition,
    fields: &[Field],
    settings: &RecordSettings,
) -> Result<Option<Definition>> {
    let known = definition.schema.fields();
    let Some(changed) = fields.iter().enumerate().find(|(place, field)| known.get(*place) != Some(field)) else {
        return Ok(None);
    };
    let grown = definition.widened(&TableSchema::from_fields(fields).map_err(incompatible)?)?;
    if grown.is_some() && settings.is_schema_fixed {
        return Err(incompatible(format_args!(
            "field `{}` is new or wider, and schema.evolution is None",
            changed.1.name
        )));
    }
    Ok(grown)
}

/// A new table's schema: the registry's latest for the topic, or else that of the first message in `chunk` with one.
/// The chunk comes with the partitions that its reader was opened with.
pub async fn first_schema(
    settings: &RecordSettings,
    topic: &str,
    chunk: Option<(&Chunk, &[Partition])>,
) -> Result<Option<TableSchema>> {
    let mut found: Option<(Offered, Vec<Field>)> = None;
    if let Some((chunk, partitions)) = chunk {
        let (mut documents, mut room) = (Documents::new(settings, &[]), Room::default());
        documents.prepare(chunk, partitions).await?;
        found = chunk.messages.iter().find_map(|message| {
            let document = documents.value(chunk, message, &mut room).ok()??;
            let connector =
                Event::of(document.root).and_then(|event| event.connector()).ok().filter(|_| settings.is_debezium);
            Some((document.offered?.clone(), connector.iter().flat_map(|it| columns_of(it)).collect()))
        });
    } else if let Some(registry) = &settings.registry {
        found = latest_offered(registry, topic).await?.map(|offered| (offered, Vec::new()));
    }
    let Some((offered, of_events)) = found else { return Ok(None) };
    let fields = adding(&with_offered(&[], &offered, settings)?, of_events.into_iter(), settings);
    TableSchema::from_fields(&adding(&fields, assigned_columns(settings), settings)).map(Some).map_err(incompatible)
}

/// The latest schema of a topic's values, if the registry can tell it.
pub(super) async fn latest_offered(registry: &Registry, topic: &str) -> Result<Option<Offered>> {
    let subject = value_subject(topic);
    let Some(id) = registry.latest(&subject).await? else { return Ok(None) };
    let Some(layout) = registry.layout(&subject, id).await? else { return Ok(None) };
    Ok(match &*layout {
        Layout::Avro(wire) => Some(Offered::Wire(wire.clone())),
        // Which of several message types the topic has, only a message can tell.
        Layout::Protobuf(types) if types.contains_key(&vec![1]) => None,
        Layout::Protobuf(types) => types.get(&vec![0]).map(|message| Offered::Wire(message.wire.clone())),
        Layout::Json(_) => Some(Offered::JsonSchema(layout.clone())),
    })
}
