//! Ledger steps that end writes which will never commit. None of them deletes a file.

use tributary_hudi::timeline::{Action, InstantTime};

use super::{Attempts, Table};
use crate::ledger::Aborted;
use crate::{Ledger, Pending, Result};

impl Table {
    /// Aborts the pending writes that `is_doomed` picks. This also fences a commit of theirs that is still on its way
    /// to the store, so afterwards the checkpoints tell for certain what happened to them.
    pub async fn abort(&mut self, is_doomed: impl Fn(InstantTime, &Pending) -> bool) -> Result<()> {
        self.amend(|ledger, at| ledger.abort_pending(at, &is_doomed)).await
    }

    /// Accounts for an instant of ours that left files and is not in the ledger: a pod frozen until after its last
    /// sweep, or a ledger that was rebuilt. Returns whether it had in fact committed.
    pub async fn account_for(&mut self, time: InstantTime) -> Result<bool> {
        self.sync().await?;
        if self.ledger.pending.contains_key(&time) {
            return Ok(false);
        }
        // It is not pending, so from here on the timeline has the last word.
        self.relist_from = None;
        self.refresh_view().await?;
        if self.view.timeline().visible_since(time).is_some() {
            return Ok(true);
        }
        let usual = Action::for_writes(self.ledger.definition.config.table_type);
        let action = self.view.timeline().get(time).map_or(usual, |instant| instant.action);
        self.amend(|ledger, at| {
            let is_unknown = !ledger.pending.contains_key(&time) && !ledger.aborted.contains_key(&time);
            // No later write may be given this time, and have its files swept.
            ledger.last_time = ledger.last_time.max(time);
            is_unknown && ledger.aborted.insert(time, Aborted { action, at }).is_none()
        })
        .await?;
        Ok(false)
    }

    /// Drops aborted instants whose last sweep is done.
    pub async fn forget_aborted(&mut self, times: &[InstantTime]) -> Result<()> {
        self.amend(|ledger, _| ledger.aborted.extract_if(.., |time, _| times.contains(time)).count() > 0).await
    }

    /// A step with nothing to publish. `change` is given the time, and says whether it found anything to do.
    pub(super) async fn amend(&mut self, mut change: impl FnMut(&mut Ledger, InstantTime) -> bool) -> Result<()> {
        let mut attempts = Attempts::default();
        loop {
            self.sync().await?;
            let mut next = self.draft();
            let now = next.hand_out_time(self.host.clock.now_millis());
            if !change(&mut next, now) || self.replace(next, &mut attempts).await? {
                return Ok(());
            }
        }
    }
}
