//! A batch and the table's remembered deletes: which of its records lose to one, and which new ones it brings.

mod recall;
mod screen;

use tributary_commit::{DeleteList, DeletedKey, ListWriter, Result};

pub(super) use self::screen::{Screen, Screened};
use super::Job;

/// Stores the list of the keys that the batch deletes, if there are any.
pub(super) async fn store_list(job: &Job<'_>, keys: Vec<DeletedKey<&str>>) -> Result<Option<DeleteList>> {
    if keys.is_empty() {
        return Ok(None);
    }
    let storage = job.draft.write.storage();
    let mut list = ListWriter::new(storage, job.time(), job.draft.batches, job.ownership.group.clone())?;
    list.push_all(keys).await?;
    list.store().await
}
