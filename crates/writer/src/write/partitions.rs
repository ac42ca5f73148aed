//! Makes a table's partitions, and refuses to make too many.
//!
//! A table's partition fields cannot be changed, so a field with a value for each record must be noticed early. The
//! limit is on a day's new partitions: one on a batch would miss small batches, and one on the total would some day
//! stall a sound table. The count is kept in the store, so that restarts and other writers share it.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tributary_base::{Problem, Reason, Result};
use tributary_hudi::file::partition_metadata;
use tributary_hudi::metadata::WriteStat;
use tributary_hudi::timeline::InstantTime;
use tributary_ledger::{Attempt, Conflict};
use tributary_storage::CONCURRENT_REQUESTS;
use tributary_table::Table;

use super::{nesting, run_all};

const TALLY_PATH: &str = ".hoodie/.aux/tributary/new-partitions.json";
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
/// Forgetting costs one request a partition, and bounds the memory of a worker that runs for years.
const MAX_REMEMBERED: usize = 50_000;

#[derive(Default)]
pub(super) struct Partitions {
    /// Those that are known to have their metadata file.
    described: BTreeSet<String>,
    /// That holds in the table with this id, until another engine, which may drop some, has a later commit than this.
    as_of: (String, Option<InstantTime>),
    /// Those that have turned out to nest with another.
    pub(super) nested: BTreeSet<String>,
}

/// No row depends on it. So it is written without a condition, and a lost update only lets a few more partitions pass.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tally {
    since_millis: i64,
    count: usize,
}

impl Partitions {
    /// Fails if writing to `paths` would make more than `limit` partitions within a day.
    pub(super) async fn admit(&mut self, table: &Table, paths: &BTreeSet<String>, limit: usize) -> Result<()> {
        self.forget_if_stale(table);
        let unknown: Vec<String> = paths.iter().filter(|path| !self.described.contains(*path)).cloned().collect();
        if unknown.is_empty() || !is_partitioned(table) {
            return Ok(());
        }
        // It is read first, so that a partition which another worker makes meanwhile does not count twice.
        let tally = Tally::read(table).await?;
        let room = limit.saturating_sub(tally.count);
        if unknown.len() <= room || self.count_absent(table, unknown, room).await? <= room {
            return Ok(());
        }
        if tally.count > 0 {
            // The day starts again, or the stall would clear itself tomorrow.
            Tally { since_millis: table.host().clock.now_millis(), ..tally }.write(table).await?;
        }
        Err(too_many(table, limit))
    }

    /// It stops counting once there are more than `enough`.
    async fn count_absent(&mut self, table: &Table, partitions: Vec<String>, enough: usize) -> Result<usize> {
        let look = |partition: String| async move {
            let (path, _) = partition_metadata(&partition, InstantTime::from_millis(0));
            (table.storage().head_if_present(&path).await, partition)
        };
        let (mut looks, mut absent) = (stream::iter(partitions).map(look).buffered(CONCURRENT_REQUESTS), 0);
        while absent <= enough
            && let Some((found, partition)) = looks.next().await
        {
            match found? {
                // One that may be hidden inside another must still be looked at before it is written to.
                Some(_) if nesting::can_nest(&table.ledger().definition) && partition.contains('/') => {}
                Some(_) => _ = self.described.insert(partition),
                None => absent += 1,
            }
        }
        Ok(absent)
    }

    /// Fails if any of `paths` would nest with another partition. The batch is then read again, and the records of
    /// those are bad.
    pub(super) async fn reserve(&mut self, table: &Table, paths: &BTreeSet<String>) -> Attempt {
        if !nesting::can_nest(&table.ledger().definition) {
            return Ok(());
        }
        self.forget_if_stale(table);
        let unknown = paths.iter().filter(|path| !self.described.contains(*path)).map(String::as_str).collect();
        let refused = nesting::reserve_all(table.storage(), &unknown).await?;
        if !refused.is_empty() {
            self.nested.extend(refused);
            return Err(Conflict::BadRecordsFound("records whose partition would nest with another").into());
        }
        if self.nested.len() > MAX_REMEMBERED {
            self.nested.clear();
        }
        Ok(())
    }

    /// Gives the partitions that a write has touched the file without which Spark does not see them.
    pub(super) async fn describe(&mut self, table: &Table, time: InstantTime, stats: &[WriteStat]) -> Result<()> {
        self.forget_if_stale(table);
        let paths = stats.iter().map(|stat| &stat.partition_path);
        let unknown: BTreeSet<String> = paths.filter(|path| !self.described.contains(*path)).cloned().collect();
        let describe = async |partition: &String| {
            let (path, content) = partition_metadata(partition, time);
            table.storage().create(&path, content).await
        };
        let outcomes = run_all(unknown.iter().map(describe).collect(), CONCURRENT_REQUESTS).await?;
        let made = outcomes.into_iter().filter(|is_made| *is_made).count();
        if made > 0 && is_partitioned(table) {
            let tally = Tally::read(table).await?;
            Tally { count: tally.count.saturating_add(made), ..tally }.write(table).await?;
        }
        self.described.extend(unknown);
        Ok(())
    }

    fn forget_if_stale(&mut self, table: &Table) {
        let others = table.other_engines();
        let as_of = (table.ledger().table_id.clone(), others.last_commit.max(others.restored_at));
        if self.as_of != as_of || self.described.len() > MAX_REMEMBERED {
            (self.described, self.as_of) = (BTreeSet::new(), as_of);
        }
    }
}

impl Tally {
    /// One that is missing, unreadable or over a day old starts again.
    async fn read(table: &Table) -> Result<Self> {
        let now = table.host().clock.now_millis();
        let stored = table.storage().get_if_present(TALLY_PATH).await?;
        let stored = stored.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let current = stored.filter(|tally| now.saturating_sub(tally.since_millis) < DAY_MILLIS);
        Ok(current.unwrap_or(Self { since_millis: now, count: 0 }))
    }

    async fn write(&self, table: &Table) -> Result<()> {
        let bytes = serde_json::to_vec(self).map_err(tributary_hudi::Error::encoding)?;
        Ok(table.storage().put(TALLY_PATH, bytes).await?)
    }
}

fn is_partitioned(table: &Table) -> bool {
    !table.ledger().definition.config.partition_by.is_empty()
}

fn too_many(table: &Table, limit: usize) -> Problem {
    let levels = table.ledger().definition.config.partition_by.iter();
    let fields = levels.map(|level| format!("`{}`", level.field)).collect::<Vec<_>>().join(", ");
    Reason::TooManyPartitions.because(format_args!(
        "the values of {fields} in partitionBy would make more than {limit} new partitions within a day. If that is \
         meant, raise the HudiTable's maxNewPartitionsPerDay"
    ))
}
