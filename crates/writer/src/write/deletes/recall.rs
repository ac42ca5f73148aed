//! Reads what the lists of deleted keys say of a batch's keys. A stream that is in order opens none of them.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use tributary_base::{Result, compute, sabotaged};
use tributary_hudi::ordering::OrderingValue;
use tributary_ledger::DeleteList;
use tributary_table::{DeletedKey, Deletion, ListReader, Table};

use super::super::Job;
use super::super::changes::Reducer;
use super::sources::Sources;

/// By partition and key.
pub(super) type Recalled = HashMap<String, HashMap<String, Deletion>>;

/// The keys, by partition, of the records that may lose to a listed delete.
type Suspects<'a> = HashMap<&'a str, HashSet<&'a str>>;

/// `lowest` is the lowest ordering value among the records that are judged by theirs.
pub(super) async fn recall(
    job: &Job<'_>,
    table: &Table,
    reducer: &Reducer<'_>,
    sources: &Sources<'_>,
    lowest: Option<&OrderingValue>,
) -> Result<Recalled> {
    let (ledger, mut recalled) = (table.ledger(), Recalled::default());
    if sabotaged!(NoDeleteRecall) {
        return Ok(recalled);
    }
    let expired_before = ledger.deletes_expire_before(table.host().clock.now_millis());
    let has_replays = compute(|| sources.has_replays());
    let matters = |list: &&DeleteList| {
        let reaches = lowest.is_some_and(|lowest| list.reaches(lowest));
        list.group == job.ownership.group && (reaches || (has_replays && list.has_removals))
    };
    let committed = ledger.deletes.lists.iter().filter(|list| ledger.moment_of(list.added) >= expired_before);
    let lists: Vec<&DeleteList> = committed.chain(&job.draft.deletes.lists).filter(matters).collect();
    let Some(highest) = lists.iter().max_by_key(|list| (list.highest.is_none(), &list.highest)) else {
        return Ok(recalled);
    };

    let suspects = compute(|| suspects(job, reducer, sources, highest));
    let partitions: BTreeSet<&str> = suspects.keys().copied().collect();
    let is_suspect = |partition: &str, key: &str| suspects.get(partition).is_some_and(|keys| keys.contains(key));
    for list in lists {
        let mut reader = ListReader::open_for(table.storage(), list, &partitions).await?;
        while let Some(found) = reader.next(is_suspect).await? {
            for DeletedKey { partition, key, deletion, .. } in
                found.into_iter().filter(|deleted| deleted.written_millis >= expired_before)
            {
                recalled.entry(partition).or_default().entry(key).or_default().absorb(deletion);
            }
        }
    }
    Ok(recalled)
}

fn suspects<'a>(job: &Job<'a>, reducer: &Reducer<'_>, sources: &Sources<'_>, highest: &DeleteList) -> Suspects<'a> {
    let (batch, mut suspects) = (job.batch, Suspects::default());
    let is_old = |row| reducer.is_judged_by_value(row) && highest.reaches(&reducer.ordering(row));
    for (partition, _, rows) in batch.areas() {
        let rows = rows.iter().filter(|&&row| sources.is_replayed(row) || is_old(row));
        suspects.entry(job.scope_of_keys(partition)).or_default().extend(rows.map(|&row| batch.key(row)));
    }
    suspects.retain(|_, keys| !keys.is_empty());
    suspects
}
