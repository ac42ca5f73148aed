//! A process's view of the timeline and the files, which follows the ledger with as few listings as it can.

use std::sync::Arc;

use tributary_base::{Result, sabotaged};
use tributary_hudi::slice::Detail;
use tributary_hudi::timeline::{Action, Instant, InstantTime, Timeline};
use tributary_hudi::view::TableView;
use tributary_ledger::Ledger;
use tributary_storage::Storage;

pub(crate) struct Snapshot {
    pub(crate) view: TableView,
    /// Where the next listing of the timeline starts, or `None` for the timeline's start.
    pub(crate) relist_from: Option<InstantTime>,
    /// The ledger as it was at the last listing.
    listed_under: Arc<Ledger>,
}

impl Snapshot {
    /// Makes a snapshot that has listed nothing yet.
    pub(crate) fn new(storage: &Storage, ledger: &Arc<Ledger>) -> Self {
        let detail = if sabotaged!(NoRecordedFiles) { Detail::Slices } else { Detail::Groups };
        let view = TableView::new(storage.clone(), ledger.definition.config.version, detail);
        Self { view, relist_from: None, listed_under: Arc::clone(ledger) }
    }

    /// Lists the part of the timeline that may have changed. `ledger` must have been read first.
    pub(crate) async fn refresh(&mut self, ledger: &Arc<Ledger>) -> Result<()> {
        if let Some(time) = ledger.maintenance.archived_before {
            self.view.archived_before(time);
        }
        self.view.refresh(self.relist_from).await?;
        // A commit that was lost before we heard of it shows only in a new listing, by the files that it left.
        if lacks_writes(self.view.timeline(), &self.listed_under, ledger) {
            self.view.forget_files();
        }
        self.listed_under = Arc::clone(ledger);
        self.relist_from = Some(ledger.settled_before());
        Ok(())
    }

    /// Forgets all that was known, and lists the whole timeline.
    pub(crate) async fn start_over(&mut self) -> Result<()> {
        self.view.forget_everything();
        Ok(self.view.refresh(None).await?)
    }
}

/// Tells whether the timeline has fewer writes than the checkpoints have counted between two ledgers.
fn lacks_writes(timeline: &Timeline, earlier: &Ledger, later: &Ledger) -> bool {
    let mut counted = 0;
    for (writer_id, checkpoint) in &later.checkpoints {
        if let Some(before) = earlier.checkpoints.get(writer_id) {
            counted += checkpoint.batch.saturating_sub(before.batch) as usize;
        }
    }
    let is_between = |commit: &Instant| match commit.completed() {
        Some(completed) if !timeline.version().completes_in_order() => {
            earlier.last_commit.completed < completed && completed <= later.last_commit.completed
        }
        _ => earlier.newest_commit.instant < commit.time && commit.time <= later.newest_commit.instant,
    };
    let write = Action::for_writes(later.definition.config.table_type);
    let listed = timeline.commits().rev().filter(|commit| commit.action == write && is_between(commit));
    listed.take(counted).count() < counted
}
