//! Removes the files of aborted writes. Only what the ledger lists as aborted is ever deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use tributary_commit::{Result, Table, has_our_heartbeat};
use tributary_hudi::file::FileName;
use tributary_hudi::markers;
use tributary_hudi::timeline::{Action, Instant, InstantTime};

/// A thawed pod's last requests land soon after it wakes, so the sweep is repeated during the grace period.
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
/// An aborted write stays listed until archival reaches it. Beyond this many, only for the grace period.
const MAX_LISTED: usize = 256;

#[derive(Default)]
pub(crate) struct Rollbacks {
    /// Swept since `since`.
    swept: BTreeSet<InstantTime>,
    since: Option<tokio::time::Instant>,
    /// Swept after their grace period.
    rested: BTreeSet<InstantTime>,
}

impl Rollbacks {
    pub(crate) async fn advance(&mut self, table: &mut Table, grace_period: Duration) -> Result<()> {
        if self.since.is_none_or(|since| since.elapsed() >= SWEEP_INTERVAL) {
            (self.swept, self.since) = (BTreeSet::new(), Some(tokio::time::Instant::now()));
        }
        let listed = table.ledger().aborted.clone();
        self.rested.retain(|time| listed.contains_key(time));
        for (&time, aborted) in &listed {
            if !self.swept.contains(&time) && !self.rested.contains(&time) {
                let is_past_grace = table.age_of(aborted.at) >= grace_period;
                sweep(table, time, aborted.action).await?;
                if is_past_grace {
                    self.rested.insert(time)
                } else {
                    self.swept.insert(time)
                };
            }
        }
        let excess: Vec<InstantTime> =
            self.rested.iter().take(listed.len().saturating_sub(MAX_LISTED)).copied().collect();
        sweep_for_good(table, &excess).await
    }
}

/// The last sweep of aborted writes, after which their markers and their entries in the ledger go.
pub(crate) async fn sweep_for_good(table: &mut Table, times: &[InstantTime]) -> Result<()> {
    for (&time, aborted) in table.ledger().aborted.iter().filter(|(time, _)| times.contains(time)) {
        sweep(table, time, aborted.action).await?;
        markers::clear(table.storage(), time).await?;
    }
    if times.is_empty() { Ok(()) } else { table.forget_aborted(times).await }
}

async fn sweep(table: &Table, time: InstantTime, action: Action) -> Result<()> {
    let storage = table.storage();
    let mut files = markers::marked_files(storage, time).await?;
    // Whatever a marker says, a file of another instant is not this write's to lose.
    files.retain(|path| FileName::of_path(path).is_some_and(|name| name.instant == time));
    storage.delete(files).await?;
    // Time travel fails from the earliest pending instant on, so these do not wait for the grace period.
    for path in Instant::pending_paths(time, action, table.ledger().definition.config.version).iter().rev() {
        storage.delete([path]).await?;
    }
    Ok(())
}

/// Finds, by their heartbeats, writes of ours that the ledger no longer lists and that left files.
pub(crate) async fn clear_leftovers(table: &mut Table) -> Result<()> {
    let storage = table.storage().clone();
    for heartbeat in storage.list_folder(markers::HEARTBEAT_FOLDER).await?.objects {
        let Some(time) = heartbeat.location.filename().and_then(|name| name.parse().ok()) else { continue };
        let is_listed = table.ledger().pending.contains_key(&time) || table.ledger().aborted.contains_key(&time);
        if !is_listed && has_our_heartbeat(&storage, time).await? && table.account_for(time).await? {
            markers::clear(&storage, time).await?;
        }
    }
    Ok(())
}
