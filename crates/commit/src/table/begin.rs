//! The first phase of a batch: an instant, and a place in the queue for its claims.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tributary_hudi::timeline::{Action, InstantTime};

use super::{Attempts, NOTABLE_WAIT, Table, Wait};
use crate::ledger::Pending;
use crate::probe::probe;
use crate::write::Sighting;
use crate::{Author, Claims, Ledger, Reason, Result, Write};

impl Table {
    /// Begins a write, and returns once it has its claims and the view shows the claimed files as they now are.
    ///
    /// Claims are all taken at once and granted in the order of instants, so there is no deadlock and no starving.
    /// Whatever fails from here on, the instant stays pending until somebody aborts it.
    pub async fn begin(&mut self, author: &Author, claims: Claims) -> Result<Write> {
        self.begin_write(author, claims, true).await
    }

    /// As [`Self::begin`], for a write that the keeper lets run for as long as it has a heartbeat.
    pub async fn begin_bounded_run(&mut self, author: &Author, claims: Claims) -> Result<Write> {
        self.begin_write(author, claims, false).await
    }

    async fn begin_write(&mut self, author: &Author, claims: Claims, has_deadline: bool) -> Result<Write> {
        let action = Action::for_writes(self.ledger.definition.config.table_type);
        let pending = Pending { has_deadline, claims: claims.clone(), ..self.pending(author, action) };
        let mut write = self.start(pending, Vec::new()).await?;
        let time = write.time();
        if claims != Claims::Nothing {
            self.wait_while(time, |ledger| ledger.claim_holder(time)).await?;
            self.refresh_view().await?;
            write.basis = claims.base_files(&mut self.view).await?;
        }
        Ok(write)
    }

    /// Begins a clustering, with the bytes of its plan. Like a write, it is aborted if it dies, and never resumed.
    pub async fn begin_clustering(&mut self, author: &Author, plan: Vec<u8>) -> Result<Write> {
        self.start(self.pending(author, Action::Clustering), plan).await
    }

    fn pending(&self, author: &Author, action: Action) -> Pending {
        let (author, token) = (author.clone(), self.host.unique_id());
        Pending { action, author, token, claims: Claims::Nothing, has_deadline: true }
    }

    async fn start(&mut self, pending: Pending, plan: Vec<u8>) -> Result<Write> {
        if !self.probed.still_holds(&self.host) {
            self.probed = probe(&self.storage, &self.host).await?;
        }
        let action = pending.action;
        // Other engines draw their times under the storage lock, so that no two are the same.
        self.take_storage_lock().await?;
        let registered = self.register(pending).await;
        self.storage_lock.release(&self.storage).await;
        let (time, confirmed) = registered?;
        let write = Write::start(self.storage.clone(), self.host.clone(), time, action, confirmed).await?;
        write.announce(self.ledger.definition.config.version, plan).await?;
        Ok(write)
    }

    /// Returns the instant, and a moment at which it was pending.
    async fn register(&mut self, pending: Pending) -> Result<(InstantTime, Sighting)> {
        let mut attempts = Attempts::default();
        loop {
            let asked = Sighting::now(&self.host);
            self.sync().await?;
            if let Some((time, _)) = self.ledger.pending.iter().find(|(_, other)| other.token == pending.token) {
                return Ok((*time, asked));
            }
            // Behind a slow clock the time follows from the ledger alone, and an earlier copy of that would hand out a
            // commit's time again. Readers would then take the new files for that commit's.
            let is_clock_slow = self.ledger.moment_of(self.ledger.last_time) >= self.host.clock.now_millis();
            let is_clustering = pending.action == Action::Clustering;
            if is_clock_slow || is_clustering {
                self.refresh_view().await?;
            }
            if is_clustering {
                self.require_no_clustering()?;
            }
            let mut next = self.draft();
            let time = self.next_time(&mut next);
            next.pending.insert(time, pending.clone());
            if self.replace(next, &mut attempts).await? {
                return Ok((time, asked));
            }
        }
    }

    /// Whether a clustering was aborted so lately that its keeper, if it is frozen, may still wake.
    fn may_see_late_clustering(&self) -> bool {
        let mut aborted = self.ledger.aborted.values().filter(|aborted| aborted.action == Action::Clustering);
        aborted.any(|aborted| self.age_of(aborted.at) < self.ledger.maintenance.policy.grace_period)
    }

    /// Hudi's readers throw if two pending plans on the timeline name one file, even if one of them is aborted.
    fn require_no_clustering(&self) -> Result<()> {
        if self.may_see_late_clustering() {
            return Err(Reason::Superseded.because("an aborted clustering may yet write its plan"));
        }
        let decided = self.ledger.pending.values().map(|pending| pending.action);
        let mut actions = decided.chain(self.view.timeline().pending().map(|instant| instant.action));
        if actions.any(|action| action.completes_as() == Action::ReplaceCommit) {
            return Err(Reason::Superseded.because("another clustering is unfinished"));
        }
        Ok(())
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
