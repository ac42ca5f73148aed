//! How the keeper changes the lists of deleted keys.
//!
//! It begins a listing, writes files that are named for the listing's time, and ends the listing by naming them in the
//! ledger. A listing that another has replaced, or that a restore has ended, adds nothing: its files may be swept.

use tributary_hudi::kind::Layout;
use tributary_hudi::timeline::InstantTime;

use crate::deletes::DeleteList;
use crate::state::Ledger;

/// Notes that the logs which the table has so far were written without lists.
pub(crate) fn note_unlisted_logs(ledger: &mut Ledger) {
    if ledger.definition.config.kind().layout == Layout::Log && ledger.remembers_deletes() {
        ledger.deletes.unlisted_before = Some(ledger.last_time);
    }
}

pub(super) fn merge_lists(
    ledger: &mut Ledger,
    listing: InstantTime,
    inputs: &[DeleteList],
    merged: Option<&DeleteList>,
) {
    if !end_listing(ledger, listing) {
        return;
    }
    let lists = &mut ledger.deletes.lists;
    if let Some(first) = lists.iter().position(|list| inputs.contains(list))
        && inputs.iter().all(|input| lists.contains(input))
    {
        lists.retain(|list| !inputs.contains(list));
        if let Some(merged) = merged {
            lists.insert(first, merged.clone());
        }
    }
}

pub(super) fn add_lists_of_logs(ledger: &mut Ledger, now: InstantTime, listing: InstantTime, lists: &[DeleteList]) {
    if end_listing(ledger, listing) && ledger.deletes.unlisted_before.is_some() {
        ledger.deletes.unlisted_before = None;
        ledger.deletes.lists.extend(lists.iter().map(|list| DeleteList { added: now, ..list.clone() }));
    }
}

/// Returns false if the listing is no longer the current one.
fn end_listing(ledger: &mut Ledger, listing: InstantTime) -> bool {
    ledger.maintenance.listing_deletes.take_if(|current| *current == listing).is_some()
}
