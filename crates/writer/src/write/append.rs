//! Append tables: every batch makes new file groups, so writers never meet.

use tributary_hudi::file::{FileName, RowGroup, new_file_id};
use tributary_hudi::metadata::WriteStat;
use tributary_ledger::{Attempt, ProposedDeletes};
use tributary_table::Table;

use super::concurrency::run_all;
use super::files::{BaseFile, Target, mark};
use super::job::{Job, Written};
use crate::encode_ahead::EncodedFile;

/// Its files are in memory already, so more of them may be on their way than of other kinds.
const FILES_IN_FLIGHT: usize = tributary_storage::CONCURRENT_REQUESTS;

pub(super) async fn write(job: &Job<'_>, table: &Table, mut files: Vec<EncodedFile>) -> Attempt<Written> {
    let mut targets = Vec::new();
    let mut contents = Vec::new();
    for EncodedFile { partition, groups } in &mut files {
        let name = FileName::base(&new_file_id(table.host().random(), None), job.time());
        targets.push(Target { partition, name, previous: None });
        contents.push(std::mem::take(groups));
    }
    mark(job, targets.iter().collect()).await?;

    let work = contents.into_iter().enumerate().map(|(task, groups)| write_file(job, &targets[task], task, groups));
    let stats = run_all(work.collect(), FILES_IN_FLIGHT).await?;
    let applied = stats.iter().map(|stat| stat.num_inserts as usize).sum();
    Ok(Written { stats, deletes: ProposedDeletes::default(), applied })
}

async fn write_file(job: &Job<'_>, target: &Target<'_>, task: usize, groups: Vec<RowGroup>) -> Attempt<WriteStat> {
    let num_inserts = groups.iter().map(RowGroup::rows).sum::<usize>();
    let mut file = BaseFile::new(job, target, task, num_inserts)?;
    for group in groups {
        file.push_unstamped(group).await?;
    }
    Ok(WriteStat { num_inserts: num_inserts as u64, ..file.finish().await? })
}
