//! Merge-on-read upserts, in Hudi's non-blocking mode: every writer adds its own logs to the same buckets.
//!
//! An uncommitted log that is the earliest file of its group hides the whole group from Hudi's readers. So a group
//! starts with an empty base file, made under a claim, and logs only follow.

use futures::future::try_join;
use tributary_base::{Result, compute};
use tributary_hudi::file::{FileName, bucket_of_file_id, fixed_bucket_id, new_file_id};
use tributary_hudi::log::{Delete, LogLayout, LogWriter};
use tributary_hudi::metadata::WriteStat;
use tributary_ledger::{Attempt, ProposedDeletes};
use tributary_table::Table;

use super::changes::Reducer;
use super::deletes::{Screen, Screened, store_lists};
use super::files::{BaseFile, Target};
use super::{FILES_IN_FLIGHT, Job, META_BYTES, Written, run_all};
use crate::batch::{Batch, Gathered, Row};

/// A step stays in the processor's cache.
const ENCODING_STEP_BYTES: usize = 1 << 20;
/// What the logs that are on their way to the store may hold between them.
const BYTES_IN_FLIGHT: usize = 64 << 20;

/// The partitions and buckets of the batch that have no committed file yet.
pub(super) async fn new_groups<'a>(table: &mut Table, batch: &'a Batch) -> Result<Vec<(&'a str, Option<u32>)>> {
    let mut areas: Vec<_> = batch.areas().map(|(partition, bucket, _)| (partition, bucket)).collect();
    areas.retain(|&(partition, bucket)| base_of(table, partition, bucket).is_none());
    if !areas.is_empty() {
        // A refresh may make the view forget the others.
        table.refresh().await?;
        table.view_mut().load(&batch.routes.keys().map(String::as_str).collect::<Vec<_>>()).await?;
        areas.retain(|&(partition, bucket)| base_of(table, partition, bucket).is_none());
    }
    Ok(areas)
}

pub(super) async fn write<'a>(job: &Job<'a>, table: &mut Table, screen: &Screen<'a>) -> Attempt<Written> {
    // Now that the claims are granted, these are ours to start.
    new_groups(table, job.batch).await?;
    let layout = LogLayout::new(&job.definition.config, &job.definition.schema)?
        .with_format(job.log_format, job.options.compression)?;
    let (mut bases, mut logs, mut all_deleted) = (Vec::new(), Vec::new(), Vec::new());
    for (partition, bucket, rows) in job.batch.areas() {
        // Every logged delete has an ordering value, so no stored row is needed.
        let Screened { kept: rows, deleted } = compute(|| screen.apply(partition, rows, |_| None));
        all_deleted.extend(deleted);
        if rows.is_empty() {
            continue;
        }
        let drafted = || {
            job.draft
                .bases_in(partition)
                .map(|base| &base.file.name)
                .find(|name| bucket_of_file_id(&name.file_id) == bucket)
        };
        let base = base_of(table, partition, bucket).or_else(|| drafted().cloned()).unwrap_or_else(|| {
            let name = FileName::base(&id_for_new_base(table, partition, bucket.unwrap_or_default()), job.time());
            bases.push(Target { partition, name: name.clone(), previous: None });
            name
        });
        let name = layout.file_name(&base.file_id, job.time(), job.draft.batches);
        logs.push((Target { partition, name, previous: Some(base) }, rows));
    }
    job.mark(bases.iter().chain(logs.iter().map(|(target, _)| target)).collect()).await?;

    let mut stats = run_all(bases.iter().map(|target| write_base(job, target)).collect(), FILES_IN_FLIGHT).await?;
    let work = logs.iter().enumerate();
    let work = work.map(|(task, (target, rows))| write_log(job, &layout, screen.reducer, target, task, rows));
    let logs = run_all(work.collect(), logs_in_flight(job.batch));
    let (logs, deletes) = try_join(logs, store_lists(job, [(None, all_deleted)].into())).await?;
    let applied = logs.iter().map(|log| (log.num_writes + log.num_deletes) as usize).sum();
    stats.extend(logs);
    Ok(Written { stats, applied, deletes: ProposedDeletes { lowest_upsert: screen.lowest.clone(), ..deletes } })
}

/// An Avro log is not compressed, so fewer large ones than small ones fit in memory.
fn logs_in_flight(batch: &Batch) -> usize {
    let most_rows = batch.areas().map(|(.., rows)| rows.len()).max().unwrap_or_default();
    let largest = most_rows * (batch.held_bytes / batch.rows.max(1) + META_BYTES);
    (BYTES_IN_FLIGHT / largest.max(1)).clamp(2, FILES_IN_FLIGHT)
}

fn base_of(table: &Table, partition: &str, bucket: Option<u32>) -> Option<FileName> {
    let (_, slice) = table.view().partition(partition)?.bucket(bucket?)?;
    // A base file would take the place of the logs that another engine started the group with, so those stand in.
    slice.base.as_ref().or(slice.logs.first()).map(|file| file.name.clone())
}

/// Hudi's own id for the bucket, unless a dropped partition has retired it.
fn id_for_new_base(table: &Table, partition: &str, bucket: u32) -> String {
    let fixed = fixed_bucket_id(bucket);
    if table.view().is_replaced(partition, &fixed) { new_file_id(table.host().random(), Some(bucket)) } else { fixed }
}

async fn write_base(job: &Job<'_>, target: &Target<'_>) -> Attempt<WriteStat> {
    BaseFile::new(job, target, 0, 0)?.finish().await
}

async fn write_log(
    job: &Job<'_>,
    layout: &LogLayout,
    reducer: &Reducer<'_>,
    target: &Target<'_>,
    task: usize,
    rows: &[Row],
) -> Attempt<WriteStat> {
    // With one change a key, it does not matter that the deletes come after the rows.
    let (upserts, deletes) = compute(|| {
        let (mut upserts, mut deletes) = (Vec::with_capacity(rows.len()), Vec::new());
        for (key, change) in reducer.reduce(rows) {
            if change.is_delete {
                deletes.push(Delete { key: key.to_owned(), ordering: change.ordering });
            } else {
                upserts.push(change.row);
            }
        }
        upserts.sort_unstable();
        deletes.sort_unstable_by(|left, right| left.key.cmp(&right.key));
        (upserts, deletes)
    });
    let (num_writes, num_deletes) = (upserts.len() as u64, deletes.len() as u64);

    let write = &job.draft.write;
    let mut log = LogWriter::new(write.storage(), layout, target.partition, &target.name, job.draft.tasks + task);
    for step in job.batch.steps(&upserts, ENCODING_STEP_BYTES) {
        let Gathered { keys, columns } = compute(|| job.batch.gather(step))?;
        log.push_rows(keys, columns).await?;
    }
    log.push_deletes(&deletes).await?;
    let size = write.store(log.finish().await?).await?;
    Ok(WriteStat { num_writes, num_update_writes: num_writes, num_deletes, ..target.stat(size) })
}
