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

use crate::batch::Batch;
use crate::config::WorkerConfig;
use crate::dead_letters::Budget;
use crate::processor::{Halted, Processor};

const READ_LIMIT: Duration = Duration::from_secs(20);

/// Reads from the source's start to the end that it had when this was opened.
struct BoundedReader {
    partitions: Vec<Partition>,
    /// The end of each partition, until it is reached.
    ends: Vec<Option<Offset>>,
    /// It is `None` if the source is empty.
    reader: Option<Box<dyn Reader>>,
}

impl BoundedReader {
    async fn open(source: &dyn Source) -> Result<Self> {
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        for (partition, offsets) in source.describe().await?.all_readable() {
            if !offsets.is_empty() {
                starts.push((partition, offsets.start));
                ends.push(Some(offsets.end));
            }
        }
        let reader = if starts.is_empty() { None } else { Some(source.open(&starts).await?) };
        Ok(Self { partitions: starts.into_iter().map(|(partition, _)| partition).collect(), ends, reader })
    }

    async fn next(&mut self) -> Result<Option<Chunk>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        if self.ends.iter().all(Option::is_none) {
            return Ok(None);
        }
        let chunk = timeout(READ_LIMIT, reader.next()).await;
        let chunk = chunk.map_err(|_| Reason::SourceUnreachable.because("the source sent no record in time"))??;
        for message in &chunk.messages {
            self.reach(message.partition, message.offset.next());
        }
        for end in &chunk.ends {
            self.reach(end.partition, end.offset);
        }
        Ok(Some(chunk))
    }

    fn reach(&mut self, partition: usize, next: Offset) {
        if self.ends[partition].is_some_and(|end| end <= next) {
            self.ends[partition] = None;
        }
    }
}

/// Returns the writer's table spec, with the schema that its records bring if the spec has none.
pub(crate) async fn completed_spec(config: &WorkerConfig, source: &dyn Source) -> Result<TableSpec> {
    if config.table.schema.is_some() || !config.records.brings_schema() {
        return Ok(config.table.clone());
    }
    let topic = source.describe().await?.streams.into_keys().next().unwrap_or_default();
    let mut schema = first_schema(&config.records, &topic, None).await?;
    if schema.is_none() {
        let mut reader = BoundedReader::open(source).await?;
        if let Some(chunk) = reader.next().await? {
            schema = first_schema(&config.records, &topic, Some((&chunk, &reader.partitions))).await?;
        }
    }
    let lacking =
        || Reason::AwaitingSchema.because("the table has no schema.avro, and no record has brought a schema yet");
    let schema = debezium::with_event_ordering(schema.ok_or_else(lacking)?, &config.table.config)?;
    Ok(TableSpec { schema: Some(schema), ..config.table.clone() })
}

/// What a writer would make of some records.
#[derive(Default)]
pub struct Sample {
    /// How many records were read.
    pub records: usize,
    /// The rows as they would be stored, with deletes among them.
    pub rows: Vec<RecordBatch>,
    /// How many records would make neither a row nor a dead letter.
    pub filtered: usize,
    /// The records that would be bad.
    pub bad: Vec<Letter>,
    /// How often each field has reached no column, by its dotted path.
    pub unknown_fields: BTreeMap<String, u64>,
    /// The columns that the records would add or widen.
    pub changed_columns: Vec<String>,
}

impl Sample {
    fn add(&mut self, batch: Batch) {
        for (path, count) in batch.tally.unknown_fields {
            *self.unknown_fields.entry(path).or_default() += count;
        }
        self.filtered += batch.filtered;
        self.bad.extend(batch.letters);
        self.rows.extend(batch.rows.parts().iter().map(|part| part.columns.clone()));
    }

    /// Returns how many rows there are.
    pub fn row_count(&self) -> usize {
        self.rows.iter().map(RecordBatch::num_rows).sum()
    }
}

/// Takes chunks as a writer would, with every bad record set aside, and writes nothing.
pub struct Sampler {
    trial: Trial,
    /// The definition that the sample began with.
    first: Definition,
    /// The definition as the records so far have made it grow.
    definition: Definition,
    processor: Processor,
    sample: Sample,
}

/// All that a [`Sampler`] needs of a writer.
pub struct Trial {
    /// How messages become rows.
    pub records: RecordSettings,
    /// The column group that the writer fills, if it does not fill the whole row.
    pub column_group: Option<String>,
    /// What the process may use, which limits the size of a record.
    pub memory: Memory,
    /// The partitions that the chunks come from.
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

    fn processor(&self, definition: &Definition) -> Result<Processor> {
        let ownership = Ownership::new(definition, self.column_group.as_deref())?;
        let mut processor =
            Processor::new(definition, &ownership, &self.records, self.partitions.clone(), self.memory)?;
        processor.budget = Some(Budget::new(100, 0));
        Ok(processor)
    }
}

impl Sampler {
    /// Starts a sample for a table of this definition. It refuses a writer that the table cannot honour.
    pub fn new(trial: Trial, first: Definition) -> Result<Self> {
        let definition = with_assigned_columns(&first, &trial.records)?.unwrap_or_else(|| first.clone());
        Ok(Self { processor: trial.processor(&definition)?, trial, first, definition, sample: Sample::default() })
    }

    /// Adds a chunk to the sample. It fails where the writer would stall.
    pub async fn take(&mut self, mut chunk: Chunk) -> Result<()> {
        self.sample.records += chunk.messages.len();
        loop {
            let mut batch = Batch::default();
            self.processor.decoder.prepare(&chunk).await?;
            let halted = self.processor.process(&chunk, &mut batch)?;
            self.sample.add(batch);
            let Some(Halted { index, halt }) = halted else { return Ok(()) };
            chunk.advance(index);
            match halt {
                Halt::Later => {}
                Halt::Evolve(grown) => self.evolve(Arc::unwrap_or_clone(grown))?,
                Halt::Stall(problem) => return Err(problem),
                Halt::Bad(error) => return Err(Reason::BadRecord.because(error)),
            }
        }
    }

    fn evolve(&mut self, grown: Definition) -> Result<()> {
        let mut processor = self.trial.processor(&grown)?;
        processor.decoder.recall_matched_names(self.processor.decoder.matched_names());
        processor.decoder.clocks().copy_from_slice(self.processor.decoder.clocks());
        self.processor = processor;
        self.definition = grown;
        Ok(())
    }

    /// Returns the sample of all the chunks.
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

/// Decodes the source's first `count` records for the table as it is `stored`, or as it would be made. It writes
/// nothing.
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
    let mut reader = BoundedReader::open(source).await?;
    let mut sampler = Sampler::new(Trial::of(config, reader.partitions.clone()), first)?;
    while sampler.sample.records < count
        && let Some(mut chunk) = reader.next().await?
    {
        chunk.messages.truncate(count - sampler.sample.records);
        sampler.take(chunk).await?;
    }
    Ok(sampler.finish())
}
