//! Copy-on-write upserts: claim, look the keys up in the committed files, and rewrite just the files that change.
//!
//! Whether a group is created or merged follows from the committed files alone, as they are once the claim is granted.

mod lookup;
mod merge;
mod plan;

pub(super) use lookup::KeySummaries;
use tributary_commit::{Author, Claims, Result, Table, Write};
use tributary_hudi::config::Index;
use tributary_hudi::metadata::WriteStat;

use super::{FILES_IN_FLIGHT, Job, run_all};

/// Files are worked on side by side only while together they are smaller than this.
const BYTES_IN_FLIGHT: u64 = 32 << 20;

pub(super) async fn write(
    job: &Job<'_>,
    table: &mut Table,
    author: &Author,
    summaries: &mut KeySummaries,
) -> Result<(Write, Vec<WriteStat>)> {
    let claims = match job.definition.config.index {
        Some(Index::Simple { global: true }) => Claims::Table,
        _ => Claims::of(job.batch.areas().map(|(partition, bucket, _)| (partition, bucket))),
    };
    let write = table.begin(author, claims).await?;
    let plan = plan::make(job, table, write.time(), summaries).await?;
    if !plan.files.is_empty() {
        write.mark(&plan.files.iter().map(|file| file.target.marker()).collect::<Vec<_>>()).await?;
    }
    let at_once = at_once(plan.files.iter().map(|file| file.previous_size));
    let work = plan.files.iter().enumerate().map(|(task, file)| merge::write_file(job, &write, &plan, file, task));
    let stats = run_all(work.collect(), at_once).await?;
    Ok((write, stats))
}

fn at_once(sizes: impl Iterator<Item = u64>) -> usize {
    ((BYTES_IN_FLIGHT / sizes.max().unwrap_or_default().max(1)) as usize).clamp(1, FILES_IN_FLIGHT)
}
