//! Turns batches into data files, in the way that the table's type and index call for.

mod append;
mod changes;
mod deletes;
mod draft;
mod files;
mod logs;
mod nesting;
mod partitions;
mod patches;
mod rewrite;

use std::collections::BTreeSet;

pub(crate) use draft::Draft;
use futures::{StreamExt, TryStreamExt, stream};
pub(crate) use patches::{Orphans, Patch};
use tributary_base::{FileMemory, Result};
use tributary_decode::Ownership;
use tributary_hudi::config::{FileOptions, LogFormat};
use tributary_hudi::metadata::WriteStat;
use tributary_ledger::{Attempt, Author, Claims, Definition, Position, ProposedDeletes};
use tributary_table::Table;

use self::changes::Reducer;
use self::deletes::Screen;
use self::partitions::Partitions;
use crate::WorkerConfig;
use crate::batch::Batch;
use crate::pack::{Packed, Packing};

/// New files are encoded one at a time, while this many may be on their way to the store.
const FILES_IN_FLIGHT: usize = 8;
/// About what the meta columns add to a row.
const META_BYTES: usize = 200;

/// What a worker remembers from one batch to the next.
pub(crate) struct BatchWriter {
    options: FileOptions,
    log_format: LogFormat,
    partitions: Partitions,
    max_new_partitions: usize,
    key_summaries: rewrite::KeySummaries,
    pub(crate) orphans: Orphans,
}

/// All that one batch's files are made from.
struct Job<'a> {
    batch: &'a Batch,
    definition: &'a Definition,
    ownership: &'a Ownership,
    /// Names the source that the batch was read from.
    source: &'a Position,
    options: FileOptions,
    log_format: LogFormat,
    draft: &'a Draft,
    orphans: &'a Orphans,
    file_memory: FileMemory,
}

/// The files that one batch has stored.
struct Written {
    stats: Vec<WriteStat>,
    deletes: ProposedDeletes,
    /// How many of the batch's rows they hold, as rows or deletes.
    applied: usize,
}

impl BatchWriter {
    pub(crate) fn new(config: &WorkerConfig) -> Self {
        Self {
            options: config.files,
            log_format: config.log_format,
            partitions: Partitions::default(),
            max_new_partitions: config.max_new_partitions,
            key_summaries: rewrite::KeySummaries::new(config.memory.key_cache_bytes()),
            orphans: Orphans::default(),
        }
    }

    /// Refuses a batch that would make too many partitions or nested ones, before anything of it is stored.
    pub(crate) async fn admit(&mut self, table: &Table, batch: &Batch) -> Attempt {
        self.partitions.admit(table, &batch.partitions, self.max_new_partitions).await?;
        self.partitions.reserve(table, &batch.partitions).await
    }

    /// The partitions whose records are bad, since they would hide another partition or be hidden by one.
    pub(crate) fn nested_partitions(&self) -> BTreeSet<String> {
        self.partitions.nested.clone()
    }

    /// By the next try, the table may have the row that one of these records lacked.
    pub(crate) fn forget_unfillable_records(&self) {
        self.orphans.clear();
    }

    /// Begins a write of just this batch, with the claims that it needs.
    pub(crate) async fn begin(table: &mut Table, author: &Author, batch: &Batch) -> Attempt<Draft> {
        let config = &table.ledger().definition.config;
        let claims = if batch.rows == 0 || config.is_append() {
            Claims::Nothing
        } else if config.writes_logs() {
            Claims::of(logs::new_groups(table, batch).await?)
        } else {
            rewrite::claims(config, batch)
        };
        Ok(Draft::new(tributary_table::begin(table, author, claims).await?.done()?, false))
    }

    /// Begins a write of any number of batches. Nobody knows yet what they will touch, so it claims everything.
    pub(crate) async fn begin_atomic(table: &mut Table, author: &Author) -> Attempt<Draft> {
        let claims = if table.ledger().definition.config.is_append() { Claims::Nothing } else { Claims::Table };
        Ok(Draft::new(tributary_table::begin_atomic_run(table, author, claims).await?.done()?, true))
    }

    /// Stores a batch's files, and returns how many of its rows have not lost to newer ones. It holds no lock.
    pub(crate) async fn add(
        &mut self,
        table: &mut Table,
        draft: &mut Draft,
        batch: &mut Batch,
        definition: &Definition,
        ownership: &Ownership,
        source: &Position,
    ) -> Attempt<usize> {
        if batch.rows == 0 {
            return Ok(0);
        }
        let packing = definition.config.is_append().then(|| Packing::new(definition, self.options)).transpose()?;
        let packed = if let Some(packing) = &packing { packing.finish(batch).await? } else { Packed::new() };
        let Self { options, log_format, .. } = *self;
        let file_memory = table.host().file_memory.clone();
        let job = Job {
            batch,
            definition,
            ownership,
            source,
            options,
            log_format,
            draft,
            orphans: &self.orphans,
            file_memory,
        };
        let (stats, applied) = if let Some(packing) = packing {
            (append::write(&job, table, packed, packing.groups_per_file).await?, job.batch.rows)
        } else {
            let Written { stats, deletes, applied } = self.upsert(&job, table).await?;
            draft.deletes.extend(deletes);
            (stats, applied)
        };
        self.partitions.describe(table, draft.time(), &stats).await?;
        draft.record(stats, &definition.config).await?;
        Ok(applied)
    }

    async fn upsert(&self, job: &Job<'_>, table: &mut Table) -> Attempt<Written> {
        let reducer = Reducer::new(job)?;
        let screen = Screen::new(job, table, &reducer).await;
        let screen = tributary_table::unless_merged(table, screen).await?;
        match job.definition.config.writes_logs() {
            true => logs::write(job, table, &screen).await,
            false => rewrite::write(job, table, &screen, &self.key_summaries).await,
        }
    }
}

/// Runs up to `at_once` of the futures at a time, and keeps their order.
async fn run_all<T, E>(work: Vec<impl Future<Output = Result<T, E>>>, at_once: usize) -> Result<Vec<T>, E> {
    stream::iter(work).buffered(at_once).try_collect().await
}
