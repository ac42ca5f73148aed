//! The two locks around a change to the timeline: our own, and Hudi's where other engines write too.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tributary_base::{Host, Reason, Result};
use tributary_ledger::{Attempt, Author, Conflict, Ledger};
use tributary_storage::Storage;

use crate::lock::{Lock, LockGuard};
use crate::storage_lock::StorageLock;

/// A wait is reported once it has lasted this long. Shorter ones are ordinary queueing.
pub(crate) const NOTABLE_WAIT: Duration = Duration::from_secs(2);

/// What a write is waiting for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    /// It waits for a lock. The text says why, if more is known than that another pod has it.
    Lock(Option<String>),
    /// It waits for an earlier write to end.
    Turn {
        /// The author of that write.
        holder: Author,
        /// When the wait began, in milliseconds since the epoch.
        since_millis: i64,
    },
}

pub(crate) struct Locks {
    commit_lock: Arc<dyn Lock>,
    storage_lock: StorageLock,
    storage: Storage,
    host: Host,
    pub(crate) report_wait: Box<dyn Fn(Option<Wait>) + Send + Sync>,
}

impl Locks {
    pub(crate) fn new(commit_lock: Arc<dyn Lock>, storage: Storage, host: Host) -> Self {
        let storage_lock = StorageLock::new(host.unique_id());
        Self { commit_lock, storage_lock, storage, host, report_wait: Box::new(|_| {}) }
    }

    /// Takes both locks.
    pub(crate) async fn acquire(&mut self, ledger: &Ledger) -> Result<Box<dyn LockGuard>> {
        let guard = self.acquire_commit_lock().await;
        if let Err(problem) = self.acquire_storage_lock(ledger).await {
            guard.release().await;
            return Err(problem);
        }
        Ok(guard)
    }

    /// Gives both locks up, after the step that has ended as `attempt` says.
    pub(crate) async fn release(&mut self, guard: Box<dyn LockGuard>, attempt: &Attempt) {
        let problem = attempt.as_ref().err().and_then(|interruption| interruption.problem());
        if problem.is_some_and(|problem| problem.reason == Reason::StorageUnreachable) {
            // The change may be decided and not yet published, and another engine must not commit in between.
            self.storage_lock.leave_to_run_out();
        } else {
            self.release_storage_lock().await;
        }
        guard.release().await;
    }

    /// It outlasts an outage of the lock's service, so that the prepared files are not wasted.
    async fn acquire_commit_lock(&self) -> Box<dyn LockGuard> {
        loop {
            let mut acquiring = pin!(self.commit_lock.acquire());
            let acquired = match timeout(NOTABLE_WAIT, &mut acquiring).await {
                Ok(acquired) => acquired,
                Err(_) => {
                    (self.report_wait)(Some(Wait::Lock(None)));
                    acquiring.await
                }
            };
            match acquired {
                Ok(guard) => {
                    (self.report_wait)(None);
                    return guard;
                }
                Err(problem) => (self.report_wait)(Some(Wait::Lock(Some(problem.message)))),
            }
            sleep(NOTABLE_WAIT / 2).await;
        }
    }

    /// Takes Hudi's lock. It does nothing unless the table is shared with other engines.
    pub(crate) async fn acquire_storage_lock(&mut self, ledger: &Ledger) -> Result<()> {
        self.storage_lock.leave_to_run_out();
        if !ledger.maintenance.policy.shares_storage_lock {
            return Ok(());
        }
        let started = Instant::now();
        let mut tries = 0;
        while !self.storage_lock.try_acquire(&self.storage, &self.host).await? {
            if started.elapsed() >= NOTABLE_WAIT {
                (self.report_wait)(Some(Wait::Lock(Some("another process holds Hudi's storage lock".into()))));
            }
            sleep(self.host.backoff(tries, Duration::from_millis(20), Duration::from_millis(500))).await;
            tries += 1;
        }
        (self.report_wait)(None);
        Ok(())
    }

    pub(crate) async fn release_storage_lock(&mut self) {
        self.storage_lock.release(&self.storage).await;
    }

    /// Hudi's lock is never renewed, so a step that has used up its time must not go on.
    pub(crate) fn require_time_left(&self) -> Result<(), Conflict> {
        if self.storage_lock.is_running_out() { Err(Conflict::StorageLockExpiring) } else { Ok(()) }
    }
}
