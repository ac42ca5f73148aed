//! Copy-on-write upserts: claim, look the keys up in the committed files, and rewrite just the files that change.
//!
//! Whether a group is created or merged follows from the committed files alone, as they are once the claim is granted.

mod groups;
mod lookup;
mod merge;
mod moves;
mod plan;
mod scope;

use futures::future::try_join;
pub(super) use lookup::KeySummaries;
use tributary_hudi::config::TableConfig;
use tributary_ledger::{Attempt, Claims};
use tributary_table::Table;

use super::deletes::{Screen, store_lists};
use super::{FILES_IN_FLIGHT, Job, Written, run_all};
use crate::batch::Batch;

/// Files are worked on side by side only while together they are smaller than this.
const BYTES_IN_FLIGHT: u64 = 32 << 20;

pub(super) fn claims(config: &TableConfig, batch: &Batch) -> Claims {
    if config.has_global_index() {
        return Claims::Table;
    }
    Claims::of(batch.areas().map(|(partition, bucket, _)| (partition, bucket)))
}

pub(super) async fn write(
    job: &Job<'_>,
    table: &Table,
    screen: &Screen<'_>,
    summaries: &KeySummaries,
) -> Attempt<Written> {
    let (plan, deleted) = plan::make(job, table, screen, summaries).await?;
    job.mark(plan.files.iter().map(|file| &file.target).collect()).await?;
    let at_once = at_once(plan.files.iter().filter_map(|file| Some(file.previous?.file.size)));
    let work = plan.files.iter().enumerate().map(|(task, file)| merge::write_file(job, &plan, file, task));
    let (stats, deletes) = try_join(run_all(work.collect(), at_once), store_lists(job, deleted)).await?;
    Ok(Written { stats, deletes, applied: plan.applied })
}

fn at_once(sizes: impl Iterator<Item = u64>) -> usize {
    ((BYTES_IN_FLIGHT / sizes.max().unwrap_or_default().max(1)) as usize).clamp(1, FILES_IN_FLIGHT)
}
