//! A batch and the table's remembered deletes: which of its records lose to one, and which new ones it brings.

mod recall;
mod screen;
mod sources;

use std::collections::BTreeMap;

use tributary_ledger::{Attempt, ProposedDeletes};
use tributary_table::{DeletedKey, ListWriter};

pub(super) use self::screen::{Screen, Screened, StoredRow};
use super::Job;

/// The keys that a batch deletes, by the column group whose ordering they follow; `None` for the table's.
pub(super) type DeletedKeys<'a> = BTreeMap<Option<&'a str>, Vec<DeletedKey<&'a str>>>;

/// Stores a list for each ordering that has deleted keys.
pub(super) async fn store_lists(job: &Job<'_>, deleted: DeletedKeys<'_>) -> Attempt<ProposedDeletes> {
    let mut proposed = ProposedDeletes::default();
    for (group, keys) in deleted.into_iter().filter(|(_, keys)| !keys.is_empty()) {
        let removals = keys.iter().flat_map(|key| &key.deletion.removals);
        for origin in removals.flat_map(|removal| &removal.origin) {
            proposed.last_removals.raise(&origin.source, origin.sequence);
        }
        let number = job.draft.deletes.lists.len() + proposed.lists.len();
        let mut list = ListWriter::new(job.draft.write.storage(), job.time(), number, group.map(str::to_owned))?;
        list.push_all(keys).await?;
        proposed.lists.extend(list.store().await?);
    }
    Ok(proposed)
}

impl Job<'_> {
    /// The partition under which a key is listed: none, if keys are unique in the whole table.
    pub(super) fn scope_of_keys<'p>(&self, partition: &'p str) -> &'p str {
        if self.definition.config.has_global_index() { "" } else { partition }
    }

    /// Whether this writer's deletes also take the values of column groups.
    pub(super) fn deletes_for_groups(&self) -> bool {
        self.ownership.group.is_none() && !self.definition.column_groups.is_empty()
    }
}
