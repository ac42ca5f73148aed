//! Finds the stored rows of a batch's keys, reading as few files as the footers allow.

use std::sync::Arc;

use futures::TryStreamExt;
use tributary_base::{Result, compute};
use tributary_hudi::file::{KeySummary, ParquetFile, record_keys};
use tributary_hudi::merge::deciding_columns;
use tributary_hudi::ordering::{OrderingColumns, OrderingValue};

use super::key_summaries::KeySummaries;
use super::stored::StoredFile;
use crate::write::changes::Changes;
use crate::write::job::Job;

/// A stored row whose key the batch has.
pub(super) struct Match<'a> {
    /// Its number within its file.
    pub(super) position: usize,
    pub(super) ordering: OrderingValue,
    pub(super) key: &'a str,
    /// It is true if the row has the table's own ordering values, or the table has no ordering fields.
    pub(super) is_main_filled: bool,
}

/// Returns the rows of one file that `changes` has keys of, by rising position.
pub(super) async fn find<'a>(
    job: &Job<'_>,
    summaries: &KeySummaries,
    stored: StoredFile<'_>,
    changes: &Changes<'a>,
) -> Result<Vec<Match<'a>>> {
    let Some(file) = open_if_it_may_match(job, summaries, stored, changes).await? else { return Ok(Vec::new()) };
    let own_fields = &job.ownership.ordering_fields;
    let main_fields = &job.definition.config.ordering_fields;
    let mut batches = file.read(deciding_columns(&job.definition.schema, &[&own_fields[..], main_fields].concat()))?;
    let mut matches = Vec::new();
    let mut first = 0;
    while let Some(batch) = batches.try_next().await? {
        let keys = record_keys(&batch)?;
        let ordering = OrderingColumns::of(&batch, own_fields)?;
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

/// A file whose summary is cached, and rules out every key, costs no request.
async fn open_if_it_may_match(
    job: &Job<'_>,
    summaries: &KeySummaries,
    stored: StoredFile<'_>,
    changes: &Changes<'_>,
) -> Result<Option<ParquetFile>> {
    let may_match = |summary: &KeySummary| compute(|| changes.keys().any(|key| summary.might_contain(key)));
    let path = job.url_of(&stored.path());
    if let Some(summary) = summaries.get(&path) {
        return if may_match(&summary) { stored.open(job.storage()).await.map(Some) } else { Ok(None) };
    }
    let file = stored.open(job.storage()).await?;
    let summary = Arc::new(compute(|| file.key_summary()));
    summaries.insert(path, Arc::clone(&summary));
    Ok(may_match(&summary).then_some(file))
}
