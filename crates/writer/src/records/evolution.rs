//! Decides when a writer's records need more columns than the table has.

use tributary_commit::{Definition, Reason, Result, TopicPartition};
use tributary_hudi::schema::{Field, TableSchema, TimeUnit, Type};

use super::debezium::{Event, columns_of};
use super::documents::{Documents, Offered, Room};
use super::registry::Layout;
use super::{Operand, Path, RecordSettings};
use crate::decode::proposal::{merge, merge_json_schema};
use crate::source::Chunk;

fn incompatible(why: impl std::fmt::Display) -> tributary_commit::Problem {
    Reason::SchemaIncompatible.because(why)
}

/// `known`, with the fields of a producer's schema.
pub(super) fn with_offered(known: &[Field], offered: &Offered, settings: &RecordSettings) -> Result<Vec<Field>> {
    let is_wanted = |name: &str| !settings.drops(name) && !settings.assigns(name);
    let wire = match offered {
        Offered::Wire(wire) if settings.is_debezium => wire.field("after").unwrap_or(wire),
        Offered::Wire(wire) => wire,
        Offered::JsonSchema(layout) => {
            let Layout::Json(schema) = &**layout else { return Ok(known.to_vec()) };
            return Ok(if settings.is_debezium {
                known.to_vec()
            } else {
                merge_json_schema(known, schema, &is_wanted)
            });
        }
    };
    merge(known, wire.fields(), &is_wanted).map_err(incompatible)
}

pub(super) fn adding(known: &[Field], more: impl Iterator<Item = Field>, settings: &RecordSettings) -> Vec<Field> {
    let new = more.filter(|field| !settings.drops(&field.name) && known.iter().all(|it| it.name != field.name));
    known.iter().cloned().chain(new).collect()
}

fn assigned_columns(settings: &RecordSettings) -> impl Iterator<Item = Field> {
    settings.transform.set.iter().map(|assignment| {
        let ty = match assignment.operand {
            Operand::Path(Path::Partition) => Type::Int,
            Operand::Path(Path::Offset) => Type::Long,
            Operand::Path(Path::Timestamp) => Type::Timestamp { unit: TimeUnit::Millis, local: false },
            _ => Type::String,
        };
        Field::new(&assignment.field, ty, true)
    })
}

/// The definition that has a column for each field that the transform sets; `None` if this one has.
pub(crate) fn with_assigned_columns(definition: &Definition, settings: &RecordSettings) -> Result<Option<Definition>> {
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
pub(crate) async fn first_schema(
    settings: &RecordSettings,
    topic: &str,
    chunk: Option<(&Chunk, &[TopicPartition])>,
) -> Result<Option<TableSchema>> {
    let mut found: Option<(Offered, Vec<Field>)> = None;
    let subject = format!("{topic}-value");
    if let Some((chunk, partitions)) = chunk {
        let (mut documents, mut room) = (Documents::new(settings, &[]), Room::default());
        documents.prepare(chunk, partitions).await?;
        found = chunk.messages.iter().find_map(|message| {
            let document =
                documents.value(&chunk.bytes[message.value.clone()?], message.partition, &mut room).ok()??;
            let connector =
                Event::of(document.root).and_then(|event| event.connector()).ok().filter(|_| settings.is_debezium);
            Some((document.offered?.clone(), connector.iter().flat_map(|it| columns_of(it)).collect()))
        });
    } else if let Some(registry) = &settings.registry
        && let Some(id) = registry.latest(&subject).await?
        && let Some(layout) = registry.layout(&subject, id).await?
    {
        let offered = match &*layout {
            Layout::Avro(wire) => Some(Offered::Wire(wire.clone())),
            // Which of several message types the topic has, only a message can tell.
            Layout::Protobuf(types) if types.contains_key(&vec![1]) => None,
            Layout::Protobuf(types) => types.get(&vec![0]).map(|message| Offered::Wire(message.wire.clone())),
            Layout::Json(_) => Some(Offered::JsonSchema(layout.clone())),
        };
        found = offered.map(|offered| (offered, Vec::new()));
    }
    let Some((offered, of_events)) = found else { return Ok(None) };
    let fields = adding(&with_offered(&[], &offered, settings)?, of_events.into_iter(), settings);
    TableSchema::from_fields(&adding(&fields, assigned_columns(settings), settings)).map(Some).map_err(incompatible)
}
