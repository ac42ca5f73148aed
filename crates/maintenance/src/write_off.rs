//! Gives up what was committed and is gone for good, so that writers and services go on without it.

use std::collections::BTreeSet;

use tributary_base::{Host, Result};
use tributary_hudi::inventory;
use tributary_hudi::view::{FlawKind, TableView};
use tributary_ledger::{Amendment, DeleteList};
use tributary_storage::Storage;
use tributary_table::{Access, require_ledger};

use crate::continuity;

/// Returns the names of the missing data files, commits and lists of deleted keys. It gives them up only if
/// `is_applied`.
pub async fn write_off(storage: &Storage, is_applied: bool, host: Host) -> Result<Vec<String>> {
    let ledger = require_ledger(storage).await?;
    let view =
        TableView::audit(storage.clone(), ledger.definition.config.version, ledger.maintenance.archived_before).await?;
    let files = view.flaws().filter(|(_, flaw)| flaw.kind == FlawKind::Missing).map(|(_, flaw)| flaw.path.clone());
    let breaks = continuity::check(storage, &ledger).await?.breaks;
    let gaps: BTreeSet<String> = breaks.into_iter().filter_map(|found| found.gap).collect();
    let mut lost: Vec<String> = files.chain(gaps).collect();
    if is_applied && !lost.is_empty() {
        inventory::write_off(storage, lost.clone()).await?;
    }

    let mut lists = Vec::new();
    for list in &ledger.deletes.lists {
        if storage.head_if_present(&list.path()).await?.is_none() {
            lists.push(list.clone());
        }
    }
    if is_applied && !lists.is_empty() {
        let mut table = tributary_table::open(&Access::with_own_lock(storage.clone(), host), &ledger.owner).await?;
        table.amend(Amendment::ForgetLists(&lists)).await?;
    }
    lost.extend(lists.iter().map(DeleteList::path));
    Ok(lost)
}
