//! Append tables: every batch makes new file groups, so writers never meet.

use tributary_commit::{Result, Table};
use tributary_hudi::file::{FileName, new_file_id};
use tributary_hudi::metadata::WriteStat;

use super::files::{BaseFile, Target};
use super::{FILES_IN_FLIGHT, Job, run_all};
use crate::batch::Row;

pub(super) async fn write(job: &Job<'_>, table: &Table) -> Result<Vec<WriteStat>> {
    let largest = job.batch.areas().map(|(_, _, rows)| rows).max_by_key(|rows| rows.len()).unwrap_or_default();
    let row_bytes = job.stored_row_bytes(largest)?;
    let mut files = Vec::new();
    for (partition, _, rows) in job.batch.areas() {
        for rows in job.split(rows, row_bytes) {
            let name = FileName::base(&new_file_id(table.host().random(), None), job.time());
            files.push((Target { partition, name, previous: None }, rows));
        }
    }
    job.mark(files.iter().map(|(target, _)| target).collect()).await?;
    let work = files.iter().enumerate().map(|(task, (target, rows))| write_file(job, target, task, rows));
    run_all(work.collect(), FILES_IN_FLIGHT).await
}

async fn write_file(job: &Job<'_>, target: &Target<'_>, task: usize, rows: &[Row]) -> Result<WriteStat> {
    let mut file = BaseFile::new(job, target, task, rows.len())?;
    file.push_new(job, rows).await?;
    Ok(WriteStat { num_inserts: rows.len() as u64, ..file.finish().await? })
}
