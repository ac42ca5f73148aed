//! Collects the files that a rewrite makes, and decides which of them takes each new key.

use std::collections::BTreeMap;

use tributary_base::Result;
use tributary_hudi::file::{FileName, new_file_id};
use tributary_table::Table;

use super::plan::FilePlan;
use super::stored::{StoredFile, latest_files};
use crate::rows::Row;
use crate::write::files::{Target, stored_row_bytes};
use crate::write::job::Job;

/// A file at least this full is not rewritten just to take new keys.
const FULL_ENOUGH: f64 = 0.8;

pub(super) struct Placement<'a> {
    job: &'a Job<'a>,
    table: &'a Table,
    /// They are keyed by partition and file id.
    files: BTreeMap<(&'a str, String), FilePlan<'a>>,
    /// What a row takes in a file. It is estimated once, when it is first needed.
    row_bytes: Option<f64>,
}

impl<'a> Placement<'a> {
    pub(super) fn new(job: &'a Job<'a>, table: &'a Table) -> Self {
        Self { job, table, files: BTreeMap::new(), row_bytes: None }
    }

    /// Returns the plan of the file that replaces `stored`, and starts one if there is none.
    pub(super) fn rewrite_of(&mut self, stored: StoredFile<'a>) -> &mut FilePlan<'a> {
        let StoredFile { partition, file, .. } = stored;
        self.files.entry((partition, file.name.file_id.clone())).or_insert_with(|| {
            let name = FileName::base(&file.name.file_id, self.job.time());
            let target = Target { partition, name, previous: Some(file.name.clone()) };
            FilePlan { target, previous: Some(stored), edits: Vec::new(), inserts: Vec::new() }
        })
    }

    pub(super) fn start_group(&mut self, partition: &'a str, bucket: Option<u32>, inserts: Vec<Row>) {
        let file_id = new_file_id(self.table.host().random(), bucket);
        let target = Target { partition, name: FileName::base(&file_id, self.job.time()), previous: None };
        self.files.insert((partition, file_id), FilePlan { target, previous: None, edits: Vec::new(), inserts });
    }

    /// Spreads new keys over a partition without buckets. They fill the files that exist, and only then new groups.
    pub(super) fn spread(&mut self, partition: &'a str, mut rows: &[Row]) -> Result<()> {
        let row_bytes = match self.row_bytes {
            Some(known) => known,
            None => *self.row_bytes.insert(stored_row_bytes(self.job, rows)?),
        };
        let target_size = self.job.options.target_size;
        let rows_that_fit = |size: u64| (target_size.saturating_sub(size) as f64 / row_bytes) as usize;
        for stored in self.files_to_fill(partition) {
            let (taken, rest) = rows.split_at(rows.len().min(rows_that_fit(stored.file.size)));
            if !taken.is_empty() {
                self.rewrite_of(stored).inserts = taken.to_vec();
            }
            rows = rest;
        }
        if rows.is_empty() {
            return Ok(());
        }
        // The rest are split evenly over as few files as will hold them.
        let files = rows.len().div_ceil(rows_that_fit(0).max(1));
        for rows in rows.chunks(rows.len().div_ceil(files)) {
            self.start_group(partition, None, rows.to_vec());
        }
        Ok(())
    }

    /// Returns first the files that are rewritten anyway, and then the others that are not full, smallest first.
    fn files_to_fill(&self, partition: &'a str) -> Vec<StoredFile<'a>> {
        let is_rewritten =
            |stored: &StoredFile| self.files.contains_key(&(partition, stored.file.name.file_id.clone()));
        let is_full =
            |stored: &StoredFile| stored.file.size as f64 >= self.job.options.target_size as f64 * FULL_ENOUGH;
        let mut files = latest_files(self.job, self.table, partition, None);
        files.retain(|stored| !is_full(stored) || is_rewritten(stored));
        files.sort_by_cached_key(|stored| (!is_rewritten(stored), stored.file.size));
        files
    }

    pub(super) fn into_files(self) -> Vec<FilePlan<'a>> {
        self.files.into_values().collect()
    }
}
