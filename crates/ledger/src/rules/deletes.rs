//! How the keeper changes the lists of deleted keys, and how a writer truncates.
//!
//! The keeper begins a listing, writes files that are named for the listing's time, and ends the listing by naming them in the
//! ledger. A listing that another has replaced, or that a restore has ended, adds nothing: its files may be swept.

use tributary_base::{Reason, Result, sabotaged};
use tributary_hudi::kind::Layout;
use tributary_hudi::timeline::InstantTime;

use crate::deletes::{DeleteList, TruncationStep};
use crate::feature::Feature;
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

/// Takes a step of a truncation, in the commit that began at `time`.
pub(super) fn truncate(ledger: &mut Ledger, time: InstantTime, step: &TruncationStep) -> Result<()> {
    if !ledger.has(Feature::Truncations) {
        return Err(Reason::TableNotReady.because("a truncation needs the table's ledger to be upgraded"));
    }
    let recorded = &mut ledger.deletes.truncations;
    match step {
        TruncationStep::Record(new) => {
            recorded.retain(|earlier| earlier.writer_id != new.writer_id || earlier.stream != new.stream);
            recorded.push(new.clone());
            // A batch that was read without knowing of it may hold older rows. A new revision refuses its commit.
            ledger.definition.revision += u64::from(!sabotaged!(NoTruncationFence));
        }
        TruncationStep::Sweep(swept) => {
            if let Some(truncation) = recorded.iter_mut().find(|truncation| *truncation == swept) {
                truncation.swept = Some(time);
            }
        }
    }
    Ok(())
}

/// Returns false if the listing is no longer the current one.
fn end_listing(ledger: &mut Ledger, listing: InstantTime) -> bool {
    ledger.maintenance.listing_deletes.take_if(|current| *current == listing).is_some()
}
