//! Looks at a source's first records, without a table: to learn a new table's schema, or to try a spec out.

use std::time::Duration;

use tokio::time::timeout;
use tributary_commit::{Definition, Reason, Result, TableSpec, TopicPartition};

use crate::WorkerConfig;
use crate::batch::Batch;
use crate::dead_letters::{Budget, Letter};
use crate::intake::Intake;
use crate::records::{Halt, Ownership, debezium, first_schema, with_assigned_columns};
use crate::source::{Chunk, Reader, Source};

const READ_LIMIT: Duration = Duration::from_secs(20);

/// Reads from the source's start to the end that it had when this was opened.
struct Preview {
    partitions: Vec<TopicPartition>,
    /// Of each partition; `None` once it is reached.
    ends: Vec<Option<i64>>,
    reader: Option<Box<dyn Reader>>,
}

impl Preview {
    async fn open(source: &dyn Source) -> Result<Self> {
        let mut readable: Vec<_> = source.describe().await?.all_readable().collect();
        readable.retain(|(_, offsets)| !offsets.is_empty());
        let starts: Vec<_> = readable.iter().map(|(at, offsets)| (at.clone(), offsets.start)).collect();
        let reader = if starts.is_empty() { None } else { Some(source.open(&starts).await?) };
        let (partitions, ends) = readable.into_iter().map(|(at, offsets)| (at, Some(offsets.end))).unzip();
        Ok(Self { partitions, ends, reader })
    }

    async fn next(&mut self) -> Result<Option<Chunk>> {
        let Some(reader) = self.reader.as_mut().filter(|_| self.ends.iter().any(Option::is_some)) else {
            return Ok(None);
        };
        let chunk = timeout(READ_LIMIT, reader.next()).await;
        let chunk = chunk.map_err(|_| Reason::SourceUnreachable.because("the source sent no record in time"))??;
        let reached = chunk.messages.iter().map(|message| (message.partition, message.offset + 1));
        for (partition, next) in reached.chain(chunk.ends.iter().copied()) {
            self.ends[partition].take_if(|end| *end <= next);
        }
        Ok(Some(chunk))
    }
}

/// The writer's table spec, with the schema that its records bring if the spec has none.
pub(crate) async fn completed_spec(config: &WorkerConfig, source: &dyn Source) -> Result<TableSpec> {
    if config.table.schema.is_some() || !config.records.brings_schema() {
        return Ok(config.table.clone());
    }
    let topic = source.describe().await?.topics.into_keys().next().unwrap_or_default();
    let mut schema = first_schema(&config.records, &topic, None).await?;
    if schema.is_none() {
        let mut preview = Preview::open(source).await?;
        if let Some(chunk) = preview.next().await? {
            schema = first_schema(&config.records, &topic, Some((&chunk, &preview.partitions))).await?;
        }
    }
    let lacking =
        || Reason::AwaitingSchema.because("the table has no schema.avro, and no record has brought a schema yet");
    let schema = debezium::with_event_ordering(schema.ok_or_else(lacking)?, &config.table.config)?;
    Ok(TableSpec { schema: Some(schema), ..config.table.clone() })
}

#[derive(Default)]
pub struct Sample {
    pub records: usize,
    pub rows: usize,
    pub bad: Vec<Letter>,
    pub unknown_fields: u64,
    /// The columns that the records would add or widen.
    pub changed_columns: Vec<String>,
}

/// Refuses a writer that a table of this definition cannot honour. It connects to nothing.
pub fn check(config: &WorkerConfig, definition: &Definition) -> Result<()> {
    intake(config, definition, Vec::new()).map(drop)
}

fn intake(
    config: &WorkerConfig,
    definition: &Definition,
    partitions: Vec<TopicPartition>,
) -> Result<(Intake, Definition)> {
    let definition = with_assigned_columns(definition, &config.records)?.unwrap_or_else(|| definition.clone());
    let ownership = Ownership::new(&definition, config.column_group.as_deref())?;
    let mut intake = Intake::new(&definition, &ownership, &config.records, partitions)?;
    intake.budget = Some(Budget::new(100, 0));
    intake.keep_within(config.memory);
    Ok((intake, definition))
}

/// Decodes the source's first `count` records for the table as it is `stored`, or as it would be made. Writes nothing.
pub async fn sample(
    config: &WorkerConfig,
    source: &dyn Source,
    stored: Option<Definition>,
    count: usize,
) -> Result<Sample> {
    let first = match stored {
        Some(stored) => config.table.extend(&stored)?.unwrap_or(stored),
        None => completed_spec(config, source).await?.define()?,
    };
    let (mut preview, mut sample) = (Preview::open(source).await?, Sample::default());
    let (mut taking, mut definition) = intake(config, &first, preview.partitions.clone())?;
    while sample.records < count
        && let Some(mut chunk) = preview.next().await?
    {
        chunk.messages.truncate(count - sample.records);
        sample.records += chunk.messages.len();
        loop {
            let mut batch = Batch::default();
            taking.prepare(&chunk).await?;
            let halt = taking.take(&chunk, &mut batch)?;
            sample.rows += batch.rows;
            sample.unknown_fields += batch.unknown_fields;
            sample.bad.append(&mut batch.letters);
            match halt {
                None => break,
                Some((place, Halt::Later)) => chunk.advance(place),
                Some((place, Halt::Evolve(grown))) => {
                    chunk.advance(place);
                    (taking, definition) = intake(config, &grown, preview.partitions.clone())?;
                }
                Some((_, Halt::Stall(problem))) => return Err(problem),
                Some((_, Halt::Bad(error))) => return Err(Reason::BadRecord.because(error)),
            }
        }
    }
    let changed = definition.schema.fields().iter().filter(|field| !first.schema.fields().contains(field));
    Ok(Sample { changed_columns: changed.map(|field| field.name.clone()).collect(), ..sample })
}
