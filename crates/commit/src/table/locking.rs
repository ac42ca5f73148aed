//! The locks around a step that changes the timeline.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{NOTABLE_WAIT, Table, Wait};
use crate::{LockGuard, Reason, Result};

impl Table {
    /// Outlasts an outage of the lock's service, so that the prepared files are not wasted.
    pub(super) async fn take_lock(&mut self) -> Result<Box<dyn LockGuard>> {
        let guard = loop {
            let mut acquiring = pin!(self.lock.acquire());
            let outcome = match timeout(NOTABLE_WAIT, &mut acquiring).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    (self.on_wait)(Some(Wait::Lock(None)));
                    acquiring.await
                }
            };
            (self.on_wait)(outcome.as_ref().err().map(|problem| Wait::Lock(Some(problem.message.clone()))));
            match outcome {
                Ok(guard) => break guard,
                Err(_) => sleep(NOTABLE_WAIT / 2).await,
            }
        };
        if let Err(problem) = self.take_storage_lock().await {
            guard.release().await;
            return Err(problem);
        }
        Ok(guard)
    }

    /// Passes on the step's outcome.
    pub(super) async fn release_lock<T>(&mut self, guard: Box<dyn LockGuard>, outcome: Result<T>) -> Result<T> {
        match &outcome {
            // The step may be decided and not yet published, and another engine must not commit in between.
            Err(problem) if problem.reason == Reason::StorageUnreachable => self.storage_lock.leave_to_run_out(),
            _ => self.storage_lock.release(&self.storage).await,
        }
        guard.release().await;
        outcome
    }

    /// Does nothing unless the table is shared with other engines.
    pub(super) async fn take_storage_lock(&mut self) -> Result<()> {
        self.storage_lock.leave_to_run_out();
        if !self.ledger.maintenance.policy.shares_storage_lock {
            return Ok(());
        }
        let started = Instant::now();
        let mut attempt = 0;
        while !self.storage_lock.try_acquire(&self.storage, &self.host).await? {
            if started.elapsed() >= NOTABLE_WAIT {
                (self.on_wait)(Some(Wait::Lock(Some("another process holds Hudi's storage lock".into()))));
            }
            sleep(self.host.backoff(attempt, Duration::from_millis(20), Duration::from_millis(500))).await;
            attempt += 1;
        }
        (self.on_wait)(None);
        Ok(())
    }
}
