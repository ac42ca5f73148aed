//! Append tables: every batch makes new file groups, so writers never meet.

use tributary_hudi::file::{FileName, RowGroup, new_file_id};
use tributary_hudi::metadata::WriteStat;
use tributary_ledger::Attempt;
use tributary_table::Table;

use super::files::{BaseFile, Target};
use super::{Job, run_all};
use crate::pack::Packed;

/// Its files are in memory already, so more of them may be on their way than of other kinds.
const FILES_IN_FLIGHT: usize = tributary_storage::CONCURRENT_REQUESTS;

pub(super) async fn write(
    job: &Job<'_>,
    table: &Table,
    packed: Packed,
    groups_per_file: usize,
) -> Attempt<Vec<WriteStat>> {
    let (partitions, groups): (Vec<String>, Vec<_>) = packed.into_iter().unzip();
    let (mut targets, mut contents) = (Vec::new(), Vec::new());
    for (partition, mut groups) in partitions.iter().zip(groups) {
        while !groups.is_empty() {
            let name = FileName::base(&new_file_id(table.host().random(), None), job.time());
            targets.push(Target { partition, name, previous: None });
            contents.push(groups.drain(..groups_per_file.min(groups.len())).collect());
        }
    }
    job.mark(targets.iter().collect()).await?;
    let work =
        targets.iter().zip(contents).enumerate().map(|(task, (target, groups))| write_file(job, target, task, groups));
    run_all(work.collect(), FILES_IN_FLIGHT).await
}

async fn write_file(job: &Job<'_>, target: &Target<'_>, task: usize, groups: Vec<RowGroup>) -> Attempt<WriteStat> {
    let num_inserts = groups.iter().map(RowGroup::rows).sum::<usize>();
    let mut file = BaseFile::new(job, target, task, num_inserts)?;
    for group in groups {
        file.push_unstamped(group).await?;
    }
    Ok(WriteStat { num_inserts: num_inserts as u64, ..file.finish().await? })
}
