//! The first phase of a batch: an instant, and a place in the queue for its claims.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tributary_hudi::timeline::{Action, InstantTime};

use super::{Attempts, NOTABLE_WAIT, Table, Wait};
use crate::ledger::Pending;
use crate::probe::probe;
use crate::{Author, Claims, Ledger, Result, Write};

impl Table {
    /// Begins a write, and returns once it has its claims and the view shows the claimed files as they now are.
    ///
    /// Claims are all taken at once and granted in the order of instants, so there is no deadlock and no starving.
    /// Whatever fails from here on, the instant stays pending until somebody aborts it.
    pub async fn begin(&mut self, author: &Author, claims: Claims) -> Result<Write> {
        if !self.probed.still_holds(&self.host) {
            self.probed = probe(&self.storage, &self.host).await?;
        }
        let config = &self.ledger.definition.config;
        let (action, version) = (Action::for_writes(config.table_type), config.version);
        let pending = Pending { action, author: author.clone(), token: self.host.unique_id(), claims: claims.clone() };
        let (time, confirmed) = self.register(pending).await?;
        let mut write = Write::start(self.storage.clone(), time, action, version, confirmed).await?;

        if claims != Claims::Nothing {
            self.wait_while(time, |ledger| ledger.claim_holder(time)).await?;
            self.refresh_view().await?;
            write.basis = claims.base_files(&mut self.view).await?;
        }
        Ok(write)
    }

    /// Returns the instant, and a moment at which it was pending.
    async fn register(&mut self, pending: Pending) -> Result<(InstantTime, Instant)> {
        let mut attempts = Attempts::default();
        loop {
            let asked = Instant::now();
            self.sync().await?;
            if let Some((time, _)) = self.ledger.pending.iter().find(|(_, other)| other.token == pending.token) {
                return Ok((*time, asked));
            }
            let mut next = self.draft();
            // Another engine's clock may have run ahead, and our files must still follow its files.
            if let Some(newest) = self.view.timeline().instants().next_back() {
                next.last_time = next.last_time.max(newest.completed().unwrap_or(newest.time));
            }
            let time = next.hand_out_time(self.host.clock.now_millis());
            next.pending.insert(time, pending.clone());
            if self.replace(next, &mut attempts).await? {
                return Ok((time, asked));
            }
        }
    }

    /// Polls the ledger for as long as `blocker` names an earlier write. The keeper aborts one that is dead.
    pub(super) async fn wait_while(
        &mut self,
        time: InstantTime,
        blocker: impl Fn(&Ledger) -> Option<&Pending>,
    ) -> Result<()> {
        let (started, since_millis) = (Instant::now(), self.host.clock.now_millis());
        let mut outcome = Ok(());
        while let Some(holder) = blocker(&self.ledger).filter(|_| self.ledger.pending.contains_key(&time)) {
            let waited = started.elapsed();
            if waited >= NOTABLE_WAIT {
                (self.on_wait)(Some(Wait::Turn { holder: holder.author.clone(), since_millis }));
            }
            sleep((waited / 8).clamp(Duration::from_millis(10), Duration::from_millis(500))).await;
            outcome = self.sync().await;
            if outcome.is_err() {
                break;
            }
        }
        (self.on_wait)(None);
        outcome.and_then(|()| self.ledger.require_pending(time).map(drop))
    }
}
