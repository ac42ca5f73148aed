//! Takes records as a writer would, and writes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use tributary_base::{Memory, Reason, Result};
use tributary_decode::{Chunk, Halt, Letter, Ownership, RecordSettings, column_named, with_assigned_columns};
use tributary_hudi::schema::{DELETE_MARKER, TableSchema};
use tributary_ledger::{Definition, Partition};

use crate::batch::Batch;
use crate::config::WorkerConfig;
use crate::dead_letters::Budget;
use crate::processor::{Halted, Processor, Truncations};

/// A query can make any number of rows of a few records, so no more are kept once they take this much.
const KEPT_ROWS_BYTES: usize = 4 << 20;

/// What a writer would make of some records.
#[derive(Default)]
pub struct Sample {
    /// How many records were read.
    pub records: usize,
    /// How many rows they would make, with deletes among them.
    pub row_count: usize,
    /// The first of those, as they would be stored.
    pub rows: Vec<RecordBatch>,
    /// How many records would make neither a row nor a dead letter.
    pub filtered: usize,
    /// The records that would be bad.
    pub bad: Vec<Letter>,
    /// How often each field has reached no column, by its dotted path.
    pub unknown_fields: BTreeMap<String, u64>,
    /// The columns that the records would add or widen.
    pub changed_columns: Vec<String>,
    /// The schema that the table would have afterwards.
    pub schema: Option<TableSchema>,
    /// The names in the transform that none of the records was seen to have.
    pub unmatched_names: Vec<String>,
    /// The columns of a query's result that the table would not get, since no row has a value in them.
    pub columns_without_values: Vec<String>,
}

impl Sample {
    fn add(&mut self, batch: Batch) {
        for (path, count) in batch.tally.unknown_fields {
            *self.unknown_fields.entry(path).or_default() += count;
        }
        self.filtered += batch.filtered + batch.truncations;
        self.bad.extend(batch.letters);
        for part in batch.rows.parts() {
            self.row_count += part.columns.num_rows();
            if self.rows.iter().map(RecordBatch::get_array_memory_size).sum::<usize>() < KEPT_ROWS_BYTES {
                self.rows.push(part.columns.clone());
            }
        }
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
    /// Whether a record under an earlier definition has brought a producer's schema.
    has_met_producer_schema: bool,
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
    pub(super) fn of(config: &WorkerConfig, partitions: Vec<Partition>) -> Self {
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
        processor.truncations = Truncations::PassAll;
        Ok(processor)
    }
}

impl Sampler {
    /// Starts a sample for a table of this definition. It refuses a writer that the table cannot honour.
    pub fn new(trial: Trial, first: Definition) -> Result<Self> {
        let definition = with_assigned_columns(&first, &trial.records)?.unwrap_or_else(|| first.clone());
        Ok(Self {
            processor: trial.processor(&definition)?,
            trial,
            first,
            definition,
            sample: Sample::default(),
            has_met_producer_schema: false,
        })
    }

    /// Adds a chunk to the sample. It fails where the writer would stall.
    pub async fn take(&mut self, mut chunk: Chunk) -> Result<()> {
        self.processor.decoder.prepare(&mut chunk).await?;
        self.sample.records += chunk.messages.len();
        loop {
            let mut batch = Batch::default();
            self.processor.decoder.prepare(&mut chunk).await?;
            let halted = self.processor.process(&chunk, &mut batch)?;
            self.sample.add(batch);
            let Some(Halted { index, halt, .. }) = halted else { return Ok(()) };
            chunk.advance(index);
            match halt {
                Halt::Later | Halt::Truncate(_) => {}
                // Only the stored rows can tell whether their values suit a producer's later type.
                Halt::Evolve(grown) if grown.widening.is_some() && self.is_draft() && !self.has_inferred() => {
                    return Err(Reason::SchemaIncompatible.because("the first records change the type of a field"));
                }
                Halt::Evolve(grown) => self.evolve(Arc::unwrap_or_clone(grown).after_widening())?,
                Halt::Stall(problem) => {
                    let message = &chunk.messages[0];
                    let location = chunk.locate(message, &self.trial.partitions[message.partition]);
                    return Err(problem.reason.because(format_args!("{location}: {}", problem.message)));
                }
                Halt::Bad(error) => return Err(Reason::BadRecord.because(error)),
            }
        }
    }

    fn evolve(&mut self, grown: Definition) -> Result<()> {
        let mut processor = self.trial.processor(&grown)?;
        processor.decoder.recall_matched_names(self.processor.decoder.matched_names());
        processor.decoder.clocks().copy_from_slice(self.processor.decoder.clocks());
        processor.source_tables = self.processor.source_tables.clone();
        self.has_met_producer_schema |= self.processor.decoder.has_met_producer_schema();
        self.processor = processor;
        self.definition = grown;
        Ok(())
    }

    fn is_draft(&self) -> bool {
        self.trial.records.first_schema_of.is_some()
    }

    /// Returns the sample of the chunks so far.
    pub(super) fn so_far(&self) -> &Sample {
        &self.sample
    }

    /// Returns the schema as the records so far have made it grow.
    pub(super) fn schema(&self) -> &TableSchema {
        &self.definition.schema
    }

    /// Tells whether the types of that schema are not a producer's.
    pub(super) fn has_inferred(&self) -> bool {
        !self.has_met_producer_schema
            && !self.processor.decoder.has_met_producer_schema()
            && self.trial.records.registry.is_none()
    }

    /// Frees the rows so far, and all but the first bad record.
    pub(super) fn forget_rows(&mut self) {
        self.sample.rows.clear();
        self.sample.bad.truncate(1);
    }

    /// A misspelled nested field shows only in that the column which is made of it never has a value.
    fn columns_without_values(&self) -> Vec<String> {
        let Some(query) = &self.trial.records.transform.query else { return Vec::new() };
        let is_missing = |name: &&String| {
            !query.has_wildcard && *name != DELETE_MARKER && column_named(name, self.schema().fields()).is_none()
        };
        query.named_columns.iter().filter(is_missing).cloned().collect()
    }

    /// Returns the sample of all the chunks.
    pub fn finish(self) -> Sample {
        let changed =
            self.definition.schema.fields().iter().filter(|field| !self.first.schema.fields().contains(field));
        // Only a query learns the names of records that have no schema.
        let unmatched =
            self.processor.decoder.unmatched_names().filter(|_| self.trial.records.transform.query.is_some());
        Sample {
            columns_without_values: self.columns_without_values(),
            changed_columns: changed.map(|field| field.name.clone()).collect(),
            unmatched_names: unmatched.map(str::to_owned).collect(),
            schema: Some(self.definition.schema.clone()),
            ..self.sample
        }
    }
}
