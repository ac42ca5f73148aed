//! Removes the files of aborted writes. Only what the ledger lists as aborted is ever deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tributary_base::Result;
use tributary_hudi::file::FileName;
use tributary_hudi::timeline::{Action, Instant, InstantTime};
use tributary_hudi::{inventory, markers};
use tributary_ledger::{Amendment, Policy};
use tributary_table::{Table, has_our_heartbeat};

/// A thawed pod's last requests land soon after it wakes, so the sweep is repeated during the grace period.
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
/// An aborted write stays listed until archival reaches it. Beyond this many, it stays only while its files may land.
const MAX_LISTED: usize = 256;

#[derive(Default)]
pub(crate) struct Rollbacks {
    interval_start: Option<tokio::time::Instant>,
    /// The writes that have been swept in this interval.
    swept: BTreeSet<InstantTime>,
    /// The writes that have been swept after their grace period, and so need no further sweep for now.
    settled: BTreeMap<InstantTime, Settled>,
}

struct Settled {
    had_files: bool,
}

impl Rollbacks {
    /// Sweeps the aborted writes that are due, and drops the oldest from the ledger if it lists too many.
    pub(crate) async fn advance(&mut self, table: &mut Table, policy: &Policy) -> Result<()> {
        if self.interval_start.is_none_or(|start| start.elapsed() >= SWEEP_INTERVAL) {
            self.swept.clear();
            self.interval_start = Some(tokio::time::Instant::now());
        }
        let is_due = |time: &InstantTime| !self.swept.contains(time) && !self.settled.contains_key(time);
        let due: Vec<InstantTime> = table.ledger().aborted.keys().copied().filter(is_due).collect();
        if !due.is_empty() {
            // A ledger that is an earlier copy may list a write that has since committed.
            tributary_table::require_current_ledger(table).await?;
        }
        let listed = &table.ledger().aborted;
        self.settled.retain(|time, _| listed.contains_key(time));
        for time in due {
            let Some(aborted) = listed.get(&time) else { continue };
            let is_past_grace = table.age_of(aborted.at) >= policy.grace_period;
            let files = sweep(table, time, aborted.action).await?;
            if is_past_grace {
                self.settled.insert(time, Settled { had_files: !files.is_empty() });
            } else {
                self.swept.insert(time);
            }
        }
        let excess = self.excess(table, policy);
        sweep_for_good(table, &excess).await
    }

    /// Chooses the settled writes that must leave the ledger to keep it small.
    fn excess(&self, table: &Table, policy: &Policy) -> Vec<InstantTime> {
        let listed = &table.ledger().aborted;
        // A write with files stays for as long as archival would wait for it.
        let may_go = self.settled.iter().filter(|(time, settled)| {
            !settled.had_files || table.age_of(listed[*time].at) >= policy.retention + policy.grace_period
        });
        may_go.map(|(time, _)| *time).take(listed.len().saturating_sub(MAX_LISTED)).collect()
    }
}

/// Sweeps aborted writes for the last time, and then removes their markers and their entries in the ledger.
pub(crate) async fn sweep_for_good(table: &mut Table, times: &[InstantTime]) -> Result<()> {
    for (&time, aborted) in table.ledger().aborted.iter().filter(|(time, _)| times.contains(time)) {
        let files = sweep(table, time, aborted.action).await?;
        if !files.is_empty() {
            inventory::note_abandoned(table.storage(), time, &files).await?;
        }
        markers::clear(table.storage(), time).await?;
    }
    if times.is_empty() { Ok(()) } else { table.amend(Amendment::ForgetAborted(times)).await }
}

/// Deletes a write's pending instant and the files that it has marked, and returns the paths of those files.
async fn sweep(table: &Table, time: InstantTime, action: Action) -> Result<Vec<String>> {
    let storage = table.storage();
    // A ledger that was rebuilt just as the write began has had to guess its action.
    let shown = table.view().timeline().get(time).filter(|instant| instant.completed().is_none());
    let action = shown.map_or(action, |instant| instant.action);
    // Time travel fails from the earliest pending instant on, so these do not wait for the grace period. They go first,
    // since without them the write cannot commit even under an earlier ledger that has it pending.
    for path in Instant::pending_paths(time, action, table.ledger().definition.config.version).iter().rev() {
        storage.delete([path]).await?;
    }
    let mut files = markers::marked_files(storage, time).await?;
    // Whatever a marker says, a file of another instant is not this write's to lose.
    files.retain(|path| FileName::of_path(path).is_some_and(|name| name.instant == time));
    storage.delete(&files).await?;
    Ok(files)
}

/// Finds, by their heartbeats, writes of ours that the ledger no longer lists and that left files.
pub(crate) async fn clear_leftovers(table: &mut Table) -> Result<()> {
    let storage = table.storage().clone();
    for time in markers::heartbeats(&storage).await? {
        if !table.ledger().lists_write(time) && has_our_heartbeat(&storage, time).await? {
            // A process that thaws after the last sweep beats again. One of an earlier release cannot read the
            // upgraded ledger, and so does not delete the files that it then stores.
            storage.delete(inventory::abandoned_files(&storage, time).await?).await?;
            if account_for(table, time).await? {
                markers::clear(&storage, time).await?;
            }
        }
    }
    Ok(())
}

/// Accounts for a write of ours that has left files, and that the ledger does not list. It returns true if the write
/// had in fact committed, and otherwise lists it as aborted.
async fn account_for(table: &mut Table, time: InstantTime) -> Result<bool> {
    table.refresh_from_start().await?;
    if table.ledger().pending.contains_key(&time) {
        return Ok(false);
    }
    // The write was not pending when the timeline was listed, so the timeline has the last word.
    let timeline = table.view().timeline();
    if timeline.visible_since(time).is_some() {
        return Ok(true);
    }
    let usual_action = Action::for_writes(table.ledger().definition.config.table_type);
    let action = timeline.get(time).map_or(usual_action, |instant| instant.action);
    table.amend(Amendment::AbortUnlisted { time, action }).await?;
    Ok(false)
}
