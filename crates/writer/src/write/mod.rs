//! Turns a batch into data files, in the way that the table's type and index call for.

mod append;
mod changes;
mod files;
mod logs;
mod rewrite;

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use tributary_commit::{Author, Claims, Definition, Result, Table, Write};
use tributary_hudi::config::FileOptions;
use tributary_hudi::metadata::WriteStat;

use crate::batch::Batch;
use crate::intake::Ownership;

/// New files are encoded one at a time, while this many may be on their way to the store.
const FILES_IN_FLIGHT: usize = 8;

/// What a worker remembers from one batch to the next.
pub(crate) struct BatchWriter {
    options: FileOptions,
    /// The table that `partitions` are of, and those known to have their metadata file.
    described: (String, BTreeSet<String>),
    key_summaries: rewrite::KeySummaries,
}

/// All that one batch's files are made from.
struct Job<'a> {
    batch: &'a Batch,
    definition: &'a Definition,
    ownership: &'a Ownership,
    options: FileOptions,
}

impl BatchWriter {
    pub(crate) fn new(options: FileOptions) -> Self {
        Self { options, described: Default::default(), key_summaries: rewrite::KeySummaries::default() }
    }

    /// Begins a write and stores its files. It holds no lock.
    pub(crate) async fn prepare(
        &mut self,
        table: &mut Table,
        author: &Author,
        batch: &Batch,
        ownership: &Ownership,
    ) -> Result<(Write, Vec<WriteStat>)> {
        let definition = table.ledger().definition.clone();
        let job = Job { batch, definition: &definition, ownership, options: self.options };
        let (write, stats) = if batch.rows == 0 {
            (table.begin(author, Claims::Nothing).await?, Vec::new())
        } else if definition.config.is_append() {
            append::write(&job, table, author).await?
        } else if definition.config.writes_logs() {
            logs::write(&job, table, author).await?
        } else {
            rewrite::write(&job, table, author, &mut self.key_summaries).await?
        };
        self.describe_partitions(table, &write, &stats).await?;
        Ok((write, stats))
    }

    async fn describe_partitions(&mut self, table: &Table, write: &Write, stats: &[WriteStat]) -> Result<()> {
        /// Forgetting costs one request a partition, and bounds the memory of a worker that runs for years.
        const MAX_REMEMBERED: usize = 50_000;
        let (table_id, known) = &mut self.described;
        if *table_id != table.ledger().table_id || known.len() > MAX_REMEMBERED {
            (*table_id, *known) = (table.ledger().table_id.clone(), BTreeSet::new());
        }
        let new: BTreeSet<String> =
            stats.iter().map(|stat| &stat.partition_path).filter(|path| !known.contains(*path)).cloned().collect();
        let describe = async |partition: &String| {
            let (path, content) = tributary_hudi::file::partition_metadata(partition, write.time());
            Ok(table.storage().put_if_absent(&path, content).await?)
        };
        run_all(new.iter().map(describe).collect(), tributary_hudi::CONCURRENT_REQUESTS).await?;
        known.extend(new);
        Ok(())
    }
}

/// Runs up to `at_once` of the futures at a time, and keeps their order.
async fn run_all<T>(work: Vec<impl Future<Output = Result<T>>>, at_once: usize) -> Result<Vec<T>> {
    stream::iter(work).buffered(at_once).try_collect().await
}
