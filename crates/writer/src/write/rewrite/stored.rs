//! The base files that a rewrite starts from.

use std::collections::BTreeMap;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use tributary_base::Result;
use tributary_hudi::file::{ParquetFile, bucket_of_file_id, join};
use tributary_hudi::slice::DataFile;
use tributary_storage::Storage;
use tributary_table::Table;

use crate::write::concurrency::FILES_IN_FLIGHT;
use crate::write::job::Job;

/// Files are worked on side by side only while together they are smaller than this.
const BYTES_IN_FLIGHT: u64 = 32 << 20;

/// A base file that is committed, or that an earlier batch of this write made.
#[derive(Clone, Copy)]
pub(super) struct StoredFile<'a> {
    pub(super) partition: &'a str,
    pub(super) file: &'a DataFile,
    staged_at: Option<&'a str>,
}

impl StoredFile<'_> {
    pub(super) fn path(&self) -> String {
        self.staged_at.map_or_else(|| join(self.partition, &self.file.name), str::to_owned)
    }

    pub(super) async fn open(&self, storage: &Storage) -> Result<ParquetFile> {
        Ok(match self.staged_at {
            Some(path) => ParquetFile::open(storage, path, 0..self.file.size).await?,
            None => ParquetFile::open_base(storage, &self.path(), self.file.size).await?,
        })
    }

    /// Shows these `columns` of the rows at `positions`, which rise, a batch at a time.
    pub(super) async fn visit_rows_at(
        &self,
        storage: &Storage,
        columns: SchemaRef,
        mut positions: &[usize],
        mut visit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let mut batches = self.open(storage).await?.read(columns)?;
        let mut first = 0;
        while !positions.is_empty()
            && let Some(batch) = batches.try_next().await?
        {
            let end = first + batch.num_rows();
            let (here, later) = positions.split_at(positions.partition_point(|&position| position < end));
            if !here.is_empty() {
                let indices: UInt32Array = here.iter().map(|position| (position - first) as u32).collect();
                visit(take_record_batch(&batch, &indices).map_err(tributary_hudi::Error::from)?)?;
            }
            first = end;
            positions = later;
        }
        Ok(())
    }
}

/// Returns the latest base file of each group in a partition, or of one bucket's group.
pub(super) fn latest_files<'a>(
    job: &Job<'a>,
    table: &'a Table,
    partition: &'a str,
    bucket: Option<u32>,
) -> Vec<StoredFile<'a>> {
    let committed: Vec<&DataFile> = match (table.view().partition(partition), bucket) {
        (None, _) => Vec::new(),
        (Some(files), None) => files.base_files().collect(),
        (Some(files), Some(bucket)) => files.bucket(bucket).iter().flat_map(|(_, slice)| &slice.base).collect(),
    };
    let mut by_file_id = BTreeMap::new();
    for file in committed {
        by_file_id.insert(&file.name.file_id, StoredFile { partition, file, staged_at: None });
    }
    for base in job.draft.bases_in(partition) {
        let file_id = &base.file.name.file_id;
        if bucket.is_none() || bucket_of_file_id(file_id) == bucket {
            let staged_at = base.staged_at.as_deref();
            by_file_id.insert(file_id, StoredFile { partition, file: &base.file, staged_at });
        }
    }
    by_file_id.into_values().collect()
}

/// Returns how many files to work on at once, given the bytes that each one takes.
pub(super) fn files_at_once(sizes: impl Iterator<Item = u64>) -> usize {
    let largest = sizes.max().unwrap_or_default().max(1);
    ((BYTES_IN_FLIGHT / largest) as usize).clamp(1, FILES_IN_FLIGHT)
}
