//! Finds the stored rows of a batch's keys, reading as few files as the footers allow.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use lru::LruCache;
use tributary_base::{Result, compute};
use tributary_hudi::file::{KeySummary, ParquetFile, join, record_keys};
use tributary_hudi::ordering::{OrderingColumns, OrderingValue};
use tributary_hudi::slice::DataFile;
use tributary_storage::Storage;

use super::super::Job;
use super::super::changes::Changes;

/// The key ranges and bloom filters of base files, by path. A file never changes, so nothing is ever invalidated.
pub(in crate::write) struct KeySummaries {
    /// With its size.
    cache: Mutex<(LruCache<String, Arc<KeySummary>>, usize)>,
    max_bytes: usize,
}

impl KeySummaries {
    pub(in crate::write) fn new(max_bytes: usize) -> Self {
        Self { cache: Mutex::new((LruCache::unbounded(), 0)), max_bytes }
    }

    fn with<T>(&self, work: impl FnOnce(&mut LruCache<String, Arc<KeySummary>>, &mut usize) -> T) -> T {
        let (cache, bytes) = &mut *self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        work(cache, bytes)
    }

    fn insert(&self, path: String, summary: Arc<KeySummary>) {
        self.with(|cache, bytes| {
            *bytes += path.len() + summary.size_in_bytes();
            cache.put(path, summary);
            while *bytes > self.max_bytes
                && let Some((path, summary)) = cache.pop_lru()
            {
                *bytes -= path.len() + summary.size_in_bytes();
            }
        });
    }

    /// Frees the place of a file that is being replaced.
    pub(super) fn forget(&self, path: &str) {
        self.with(|cache, bytes| *bytes -= cache.pop(path).map_or(0, |summary| path.len() + summary.size_in_bytes()));
    }
}

/// A base file that is committed, or that an earlier batch of this write made.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub(super) partition: &'a str,
    pub(super) file: &'a DataFile,
    pub(super) staged_at: Option<&'a str>,
}

impl Stored<'_> {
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
        job: &Job<'_>,
        columns: SchemaRef,
        mut positions: &[usize],
        mut visit: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let mut batches = self.open(job.draft.write.storage()).await?.read(columns)?;
        let mut first = 0;
        while !positions.is_empty()
            && let Some(batch) = batches.try_next().await?
        {
            let (here, later) = positions.split_at(positions.partition_point(|&at| at < first + batch.num_rows()));
            if !here.is_empty() {
                let indices: UInt32Array = here.iter().map(|at| (at - first) as u32).collect();
                visit(take_record_batch(&batch, &indices).map_err(tributary_hudi::Error::from)?)?;
            }
            (first, positions) = (first + batch.num_rows(), later);
        }
        Ok(())
    }
}

/// A stored row whose key the batch has.
pub(super) struct Match<'a> {
    pub(super) position: usize,
    pub(super) ordering: OrderingValue,
    pub(super) key: &'a str,
    /// Whether it has the table's own ordering values, if there are to be any.
    pub(super) is_main_filled: bool,
}

/// The rows of one file that `changes` has keys of, by position.
pub(super) async fn find<'a>(
    job: &Job<'_>,
    storage: &Storage,
    summaries: &KeySummaries,
    stored: Stored<'_>,
    changes: &Changes<'a>,
) -> Result<Vec<Match<'a>>> {
    let path = stored.path();
    let (summary, opened) = match summaries.with(|cache, _| cache.get(&path).cloned()) {
        Some(summary) => (summary, None),
        None => {
            let file = stored.open(storage).await?;
            let summary = Arc::new(compute(|| file.key_summary()));
            summaries.insert(path, Arc::clone(&summary));
            (summary, Some(file))
        }
    };
    if !compute(|| changes.keys().any(|key| summary.might_contain(key))) {
        return Ok(Vec::new());
    }

    let file = match opened {
        Some(file) => file,
        None => stored.open(storage).await?,
    };
    let (ordering_fields, main_fields) = (&job.ownership.ordering_fields, &job.definition.config.ordering_fields);
    let fields = [&ordering_fields[..], main_fields].concat();
    let mut batches = file.read(tributary_hudi::merge::deciding_columns(&job.definition.schema, &fields))?;
    let (mut matches, mut first) = (Vec::new(), 0);
    while let Some(batch) = batches.try_next().await? {
        let (keys, ordering) = (record_keys(&batch)?, OrderingColumns::of(&batch, ordering_fields)?);
        let main_ordering = OrderingColumns::of(&batch, main_fields)?;
        let matched = |(row, key): (usize, Option<&str>)| {
            let (&key, _) = changes.get_key_value(key?)?;
            let is_main_filled = !main_ordering.lacks_value(row);
            Some(Match { position: first + row, ordering: ordering.stored_value(row), key, is_main_filled })
        };
        compute(|| matches.extend(keys.iter().enumerate().filter_map(matched)));
        first += batch.num_rows();
    }
    Ok(matches)
}
