//! Reads what the lists of deleted keys say of a batch's keys. A stream that is in order opens none of them.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use tributary_commit::{DeleteList, DeletedKey, Deletion, ListReader, Result, Table};
use tributary_hudi::compute;
use tributary_hudi::ordering::OrderingValue;

use super::super::Job;
use super::super::changes::Reducer;

/// By partition and key.
pub(super) type Recalled = HashMap<String, HashMap<String, Deletion>>;

/// The keys, by partition, of the upserts that are old enough to lose to a listed delete.
type Suspects<'a> = HashMap<&'a str, HashSet<&'a str>>;

/// `lowest` is the lowest ordering value among the batch's upserts.
pub(super) async fn recall(
    job: &Job<'_>,
    table: &Table,
    reducer: &Reducer<'_>,
    lowest: &OrderingValue,
) -> Result<Recalled> {
    let (ledger, mut recalled) = (table.ledger(), Recalled::default());
    #[cfg(feature = "sabotage")]
    if tributary_commit::sabotage::Sabotage::NoDeleteRecall.is_active() {
        return Ok(recalled);
    }
    let expired_before = ledger.deletes_expire_before(table.host().clock.now_millis());
    let committed = ledger.deletes.lists.iter().filter(|list| ledger.moment_of(list.added) >= expired_before);
    let lists = committed.chain(&job.draft.deletes.lists).filter(|list| list.group == job.ownership.group);
    let lists: Vec<&DeleteList> = lists.collect();
    let highest = lists.iter().max_by_key(|list| (list.highest.is_none(), &list.highest));
    let Some(highest) = highest.filter(|list| list.reaches(lowest)) else { return Ok(recalled) };

    let suspects = compute(|| suspects(job, reducer, highest));
    let partitions: BTreeSet<&str> = suspects.keys().copied().collect();
    let is_suspect = |partition: &str, key: &str| suspects.get(partition).is_some_and(|keys| keys.contains(key));
    let mut has_found_removal = false;
    for list in lists {
        // A later removal, however low its value, decides which source partition an earlier one excuses.
        if !(list.reaches(lowest) || (has_found_removal && list.has_removals)) {
            continue;
        }
        let mut reader = ListReader::open_for(table.storage(), list, &partitions).await?;
        while let Some(found) = reader.next(is_suspect).await? {
            for DeletedKey { partition, key, deletion, .. } in
                found.into_iter().filter(|deleted| deleted.written_millis >= expired_before)
            {
                has_found_removal |= deletion.removal.is_some();
                recalled.entry(partition).or_default().entry(key).or_default().absorb(deletion);
            }
        }
    }
    Ok(recalled)
}

fn suspects<'a>(job: &Job<'a>, reducer: &Reducer<'_>, highest: &DeleteList) -> Suspects<'a> {
    let (batch, mut suspects) = (job.batch, Suspects::default());
    for (partition, _, rows) in batch.areas() {
        let old = rows.iter().filter(|&&row| !batch.is_delete(row) && highest.reaches(&reducer.ordering(row)));
        suspects.entry(job.scope_of_keys(partition)).or_default().extend(old.map(|&row| batch.key(row)));
    }
    suspects.retain(|_, keys| !keys.is_empty());
    suspects
}
