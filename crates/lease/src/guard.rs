//! Holding the Lease. One task takes, renews and frees it, so no cancellation can strand it half way.

use k8s_openapi::api::coordination::v1::Lease;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::lock::Turn;
use crate::record::Record;
use crate::{LeaseError, LeaseLock};

/// A held Lease. Dropping it releases the Lease in the background.
#[must_use]
pub struct LeaseGuard {
    holding: DropGuard,
    ended: CancellationToken,
}

impl LeaseGuard {
    pub(crate) async fn take(lock: &LeaseLock, lease: Lease, age: u32, turn: &Turn) -> Result<Self, LeaseError> {
        let (release, ended) = (CancellationToken::new(), CancellationToken::new());
        let guard = Self { holding: release.clone().drop_guard(), ended: ended.clone() };
        let (answer, answered) = oneshot::channel();
        let (contender, turn) = (lock.0.clone(), turn.clone());
        tokio::spawn(async move {
            let _held_to_the_end = (turn, ended.drop_guard());
            let record = &contender.record;
            let sent = Instant::now();
            let lease = match record.take(lease, age).await {
                Ok(lease) => lease,
                Err(error) => return drop(answer.send(Err(error))),
            };
            let _ = answer.send(Ok(()));
            let Some(lease) = hold(record, lease, sent, &release).await else {
                return tracing::warn!(lease = record.name, "lost the Lease");
            };
            match free(record, lease).await {
                Ok(Some(lease)) => contender.remember_release(lease),
                Ok(None) => {}
                Err(error) => tracing::warn!(%error, "cannot release the Lease, so it will expire"),
            }
        });
        // The task drops its sender only when the runtime shuts down.
        answered.await.unwrap_or_else(|_| Err(LeaseError::Timeout { name: lock.0.record.name.clone() }))?;
        Ok(guard)
    }

    /// Frees the Lease. If the API server cannot be reached, it expires instead.
    pub async fn release(self) {
        drop(self.holding);
        self.ended.cancelled().await;
    }

    /// Resolves when the Lease was taken or deleted, or has gone unrenewed so long that it soon may be taken.
    pub async fn lost(&self) {
        self.ended.cancelled().await;
    }
}

/// Renews until asked to release. `None` means that the Lease is lost.
async fn hold(record: &Record, mut lease: Lease, mut renewed: Instant, release: &CancellationToken) -> Option<Lease> {
    let mut pause = record.duration / 5;
    while release.run_until_cancelled(sleep(pause)).await.is_some() {
        // Others count from when they saw our write, which is after we sent it.
        let give_up = renewed + record.duration.mul_f32(0.8);
        let sent = Instant::now();
        if let Ok(fresh) = timeout_at(give_up, record.renew(lease.clone())).await.ok()? {
            lease = fresh;
            renewed = sent;
            pause = record.duration / 5;
            continue;
        }
        pause = record.duration / 30;
        if let Ok(current) = timeout_at(give_up, record.read()).await.ok()? {
            lease = current.filter(|current| record.is_ours(current))?;
        } else if Instant::now() + pause >= give_up {
            return None;
        }
    }
    Some(lease)
}

/// Frees the Lease and returns its record, or `None` if it was no longer ours.
async fn free(record: &Record, lease: Lease) -> Result<Option<Lease>, LeaseError> {
    if let Ok(freed) = record.free(lease).await {
        return Ok(Some(freed));
    }
    match record.read().await? {
        Some(current) if record.is_ours(&current) => record.free(current).await.map(Some),
        _ => Ok(None),
    }
}
