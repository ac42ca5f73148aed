//! Finds the schema of a table that is created without one.

use tributary_base::Result;
use tributary_hudi::schema::{Field, TableSchema};
use tributary_ledger::Partition;

use super::documents::{DocumentReader, Scratch};
use crate::chunk::Chunk;
use crate::debezium::columns::columns_of;
use crate::debezium::event::Event;
use crate::schema::evolution::{adding, assigned_columns, incompatible, with_producer_fields};
use crate::schema::producer::ProducerSchema;
use crate::settings::record::RecordSettings;

/// Returns a new table's schema. Given a chunk, with the partitions that its reader was opened with, that is the schema
/// of the first message which has one. Otherwise it is the registry's latest for the topic.
pub async fn first_schema(
    settings: &RecordSettings,
    topic: &str,
    chunk: Option<(&Chunk, &[Partition])>,
) -> Result<Option<TableSchema>> {
    let Some((chunk, partitions)) = chunk else {
        let Some(registry) = &settings.registry else { return Ok(None) };
        let Some(schema) = registry.latest_of_topic(topic).await? else { return Ok(None) };
        return table_schema(&schema, Vec::new(), settings).map(Some);
    };
    let mut documents = DocumentReader::new(settings, &[]);
    let mut scratch = Scratch::default();
    documents.prepare(chunk, partitions).await?;
    for message in &chunk.messages {
        let Ok(Some(document)) = documents.value(chunk, message, &mut scratch) else { continue };
        let Some(schema) = document.schema else { continue };
        let mut event_columns = Vec::new();
        if settings.is_debezium
            && let Ok(connector) = Event::of(document.root).and_then(|event| event.connector())
        {
            event_columns.extend(columns_of(&connector));
        }
        return table_schema(schema, event_columns, settings).map(Some);
    }
    Ok(None)
}

fn table_schema(schema: &ProducerSchema, event_columns: Vec<Field>, settings: &RecordSettings) -> Result<TableSchema> {
    let fields = with_producer_fields(&[], schema, settings)?;
    let fields = adding(&fields, event_columns.into_iter(), settings);
    let fields = adding(&fields, assigned_columns(settings), settings);
    TableSchema::from_fields(&fields).map_err(incompatible)
}
