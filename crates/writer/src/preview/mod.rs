//! Looks at a source's first records, without a table: to learn a new table's schema, or to try a spec out.

mod reader;
mod sampler;

use std::sync::Arc;

use tributary_base::{Reason, Result};
use tributary_decode::{KeyFinder, RecordSettings, draft_table, registered_schema, schema_of_draft};
use tributary_ledger::{Definition, TableSpec};
use tributary_source::{Seek, Source};

use self::reader::BoundedReader;
pub use self::sampler::{Sample, Sampler, Trial};
use crate::config::WorkerConfig;

/// A first schema is taken from at least this many records, if the source has them. Types are for good, and the more
/// values they rest on, the fewer records are bad later.
const FIRST_RECORDS: usize = 10_000;
/// It is given up after this many, if they have brought no value for a field that the table needs.
const MAX_FIRST_RECORDS: usize = 1_000_000;
/// Fewer records will do if they have this many bytes.
const FIRST_BYTES: usize = 32 << 20;

async fn open(config: &WorkerConfig, source: &Arc<dyn Source>) -> Result<BoundedReader> {
    BoundedReader::open(source, config.start_from.as_ref()).await
}

/// Returns the writer's table spec, with the schema that its records bring if the spec has none.
pub(crate) async fn completed_spec(config: &WorkerConfig, source: &Arc<dyn Source>) -> Result<TableSpec> {
    let table = &config.table;
    if table.schema.is_some() {
        return Ok(table.clone());
    }
    if config.records.registry.is_some() {
        let topic = source.describe().await?.streams.into_keys().next().unwrap_or_default();
        if let Some(schema) = registered_schema(&config.records, &topic, &table.config).await? {
            return Ok(TableSpec { schema: Some(schema), ..table.clone() });
        }
    }

    let mut reader = open(config, source).await?;
    let (draft, records) = draft_table(&table.config, &config.records)?;
    // These letters are never stored, so nothing need be taken out of them.
    let records = RecordSettings { keeps_original: true, ..records };
    let mut sampler =
        Sampler::new(Trial { records, column_group: None, ..Trial::of(config, reader.partitions.clone()) }, draft)?;
    let schema_so_far = |sampler: &Sampler| schema_of_draft(sampler.schema(), &table.config, &config.records);
    let mut bytes = 0;
    while let Some(chunk) = reader.next().await? {
        bytes += chunk.bytes.len();
        let taken = sampler.take(chunk).await;
        sampler.forget_rows();
        let (records, has_schema) = (sampler.so_far().records, schema_so_far(&sampler).is_ok());
        // A table that is made of the first of several source tables would be of no use.
        if !has_schema || taken.as_ref().is_err_and(|problem| problem.reason == Reason::SeveralSourceTables) {
            taken.clone()?;
        }
        // A writer that stalls further on has the records before that to commit.
        if taken.is_err()
            || records >= MAX_FIRST_RECORDS
            || (has_schema && (records >= FIRST_RECORDS || bytes >= FIRST_BYTES))
        {
            break;
        }
    }
    let schema = schema_so_far(&sampler).map_err(|problem| match sampler.so_far().bad.first() {
        Some(bad) if problem.reason == Reason::AwaitingSchema => {
            let field = bad.field.as_ref().map(|field| format!("field {field}: ")).unwrap_or_default();
            Reason::BadRecord
                .because(format_args!("no record has brought a column, and the first is bad: {field}{}", bad.reason))
        }
        _ => problem,
    })?;
    Ok(TableSpec { schema: Some(schema), is_inferred: sampler.has_inferred(), ..table.clone() })
}

/// Returns the columns of the key that the source's first change event has, which are none if its table has no key.
/// It returns `None` while there is no such event.
pub async fn source_key(
    records: &RecordSettings,
    source: &Arc<dyn Source>,
    start_from: Option<&Seek>,
) -> Result<Option<Vec<String>>> {
    let Some(envelope) = records.envelope else { return Ok(None) };
    let mut finder = KeyFinder::new(envelope, records);
    let mut reader = BoundedReader::open(source, start_from).await?;
    let mut bytes = 0;
    while bytes < FIRST_BYTES
        && let Some(chunk) = reader.next().await?
    {
        bytes += chunk.bytes.len();
        if let Some(key) = finder.look_in(chunk, &reader.partitions).await? {
            return Ok(Some(key));
        }
    }
    finder.require_no_fault().map(|()| None)
}

/// Refuses a writer that could never start on a table of this definition. It connects to nothing. Without a definition,
/// only the table's settings are known.
pub fn check(config: &WorkerConfig, definition: Option<&Definition>) -> Result<()> {
    tributary_decode::check_settings(&config.table, config.column_group.as_deref(), &config.records)?;
    let Some(definition) = definition else { return Ok(()) };
    Sampler::new(Trial::of(config, Vec::new()), definition.clone()).map(drop)
}

/// Decodes the source's first `count` messages for the table as it is `stored`, or as it would be made. It writes
/// nothing.
pub async fn sample(
    config: &WorkerConfig,
    source: &Arc<dyn Source>,
    stored: Option<Definition>,
    count: usize,
) -> Result<Sample> {
    let first = match stored.map(Definition::after_widening) {
        Some(stored) => config.table.extend(&stored)?.unwrap_or(stored).after_widening(),
        None => completed_spec(config, source).await?.define()?,
    };
    let mut reader = open(config, source).await?;
    let mut sampler = Sampler::new(Trial::of(config, reader.partitions.clone()), first)?;
    while let Some(room @ 1..) = count.checked_sub(sampler.so_far().records)
        && let Some(mut chunk) = reader.next().await?
    {
        chunk.messages.truncate(room);
        sampler.take(chunk).await?;
    }
    Ok(sampler.finish())
}
