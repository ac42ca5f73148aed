//! Removes the files of aborted writes. Only what the ledger lists as aborted is ever deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use tributary_commit::{Result, Table, has_our_heartbeat};
use tributary_hudi::file::FileName;
use tributary_hudi::markers;
use tributary_hudi::timeline::{Action, Instant, InstantTime};

/// How long an aborted write's markers stay, so that a file which lands late is still swept.
const GRACE_PERIOD: Duration = Duration::from_secs(10 * 60);
/// A thawed pod's last requests land soon after it wakes, so the sweep is repeated meanwhile.
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Rollbacks {
    swept: BTreeSet<InstantTime>,
    swept_at: Option<tokio::time::Instant>,
}

impl Rollbacks {
    pub(crate) async fn advance(&mut self, table: &mut Table) -> Result<()> {
        if self.swept_at.is_none_or(|at| at.elapsed() >= SWEEP_INTERVAL) {
            (self.swept, self.swept_at) = (BTreeSet::new(), Some(tokio::time::Instant::now()));
        }
        let grace_began_before = table.host().clock.now_millis() - GRACE_PERIOD.as_millis() as i64;
        let mut finished = Vec::new();
        for (time, aborted) in table.ledger().aborted.clone() {
            let is_final = aborted.at.to_millis() <= grace_began_before;
            if is_final || !self.swept.contains(&time) {
                sweep(table, time, aborted.action).await?;
                self.swept.insert(time);
            }
            if is_final {
                markers::clear(table.storage(), time).await?;
                finished.push(time);
            }
        }
        if finished.is_empty() { Ok(()) } else { table.forget_aborted(&finished).await }
    }
}

async fn sweep(table: &Table, time: InstantTime, action: Action) -> Result<()> {
    let storage = table.storage();
    let mut files = markers::marked_files(storage, time).await?;
    // Whatever a marker says, a file of another instant is not this write's to lose.
    files.retain(|path| path.rsplit('/').next().and_then(FileName::parse).is_some_and(|name| name.instant == time));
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
