//! Looks at a source's first records, without a table: to learn a new table's schema, or to try a spec out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use tokio::time::timeout;
use tributary_base::{Memory, Reason, Result};
use tributary_decode::{Chunk, Halt, Letter, Ownership, RecordSettings, debezium, first_schema, with_assigned_columns};
use tributary_ledger::{Definition, Offset, Partition, TableSpec};
use tributary_source::{Reader, Source};

use crate::WorkerConfig;
use crate::batch::Batch;
use crate::dead_letters::Budget;
use crate::intake::{Intake, Stop};

const READ_LIMIT: Duration = Duration::from_secs(20);

/// Reads from the source's start to the end that it had when this was opened.
struct Preview {
    partitions: Vec<Partition>,
    /// Of each partition; `None` once it is reached.
    ends: Vec<Option<Offset>>,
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
        let reached = chunk.messages.iter().map(|message| (message.partition, message.offset.next()));
        for (partition, next) in reached.chain(chunk.ends.iter().map(|end| (end.partition, end.offset))) {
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
    let topic = source.describe().await?.streams.into_keys().next().unwrap_or_default();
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
    /// As they would be stored, deletes among them.
    pub rows: Vec<RecordBatch>,
    pub filtered: usize,
    pub bad: Vec<Letter>,
    /// By dotted path.
    pub unknown_fields: BTreeMap<String, u64>,
    /// The columns that the records would add or widen.
    pub changed_columns: Vec<String>,
}

impl Sample {
    fn add(&mut self, batch: Batch) {
        for (path, count) in batch.tally(0).unknown_fields {
            *self.unknown_fields.entry(path).or_default() += count;
        }
        self.filtered += batch.filtered;
        self.bad.extend(batch.letters);
        self.rows.extend(batch.parts.into_iter().map(|part| part.columns));
    }

    pub fn row_count(&self) -> usize {
        self.rows.iter().map(RecordBatch::num_rows).sum()
    }
}

/// Takes chunks as a writer would, with every bad record set aside, and writes nothing.
pub struct Sampler {
    trial: Trial,
    first: Definition,
    /// As the records so far have made it grow.
    definition: Definition,
    intake: Intake,
    sample: Sample,
}

/// All that a [`Sampler`] needs of a writer.
pub struct Trial {
    pub records: RecordSettings,
    pub column_group: Option<String>,
    pub memory: Memory,
    /// Those that the chunks come from.
    pub partitions: Vec<Partition>,
}

impl Trial {
    fn of(config: &WorkerConfig, partitions: Vec<Partition>) -> Self {
        Self {
            records: config.records.clone(),
            column_group: config.column_group.clone(),
            memory: config.memory,
            partitions,
        }
    }

    fn intake(&self, definition: &Definition) -> Result<Intake> {
        let ownership = Ownership::new(definition, self.column_group.as_deref())?;
        let mut intake = Intake::new(definition, &ownership, &self.records, self.partitions.clone())?;
        intake.budget = Some(Budget::new(100, 0));
        intake.keep_within(self.memory);
        Ok(intake)
    }
}

impl Sampler {
    pub fn new(trial: Trial, first: Definition) -> Result<Self> {
        let definition = with_assigned_columns(&first, &trial.records)?.unwrap_or_else(|| first.clone());
        Ok(Self { intake: trial.intake(&definition)?, trial, first, definition, sample: Sample::default() })
    }

    /// Fails where the writer would stall.
    pub async fn take(&mut self, mut chunk: Chunk) -> Result<()> {
        self.sample.records += chunk.messages.len();
        loop {
            let mut batch = Batch::default();
            self.intake.prepare(&chunk).await?;
            let stop = self.intake.take(&chunk, &mut batch)?;
            self.sample.add(batch);
            let Some(Stop { place, halt }) = stop else { return Ok(()) };
            chunk.advance(place);
            match halt {
                Halt::Later => {}
                Halt::Evolve(grown) => self.evolve(Arc::unwrap_or_clone(grown))?,
                Halt::Stall(problem) => return Err(problem),
                Halt::Bad(error) => return Err(Reason::BadRecord.because(error)),
            }
        }
    }

    fn evolve(&mut self, grown: Definition) -> Result<()> {
        let mut intake = self.trial.intake(&grown)?;
        intake.recall_matched_names(self.intake.matched_names());
        intake.clocks().copy_from_slice(self.intake.clocks());
        (self.intake, self.definition) = (intake, grown);
        Ok(())
    }

    pub fn finish(self) -> Sample {
        let changed =
            self.definition.schema.fields().iter().filter(|field| !self.first.schema.fields().contains(field));
        Sample { changed_columns: changed.map(|field| field.name.clone()).collect(), ..self.sample }
    }
}

/// Refuses a writer that a table of this definition cannot honour. It connects to nothing.
pub fn check(config: &WorkerConfig, definition: &Definition) -> Result<()> {
    Sampler::new(Trial::of(config, Vec::new()), definition.clone()).map(drop)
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
    let mut preview = Preview::open(source).await?;
    let mut sampler = Sampler::new(Trial::of(config, preview.partitions.clone()), first)?;
    while sampler.sample.records < count
        && let Some(mut chunk) = preview.next().await?
    {
        chunk.messages.truncate(count - sampler.sample.records);
        sampler.take(chunk).await?;
    }
    Ok(sampler.finish())
}
