//! Waiting for the Lease, and taking it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::WatchEvent;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep, sleep_until};

use crate::record::{Changes, Record, holder};
use crate::{LeaseError, LeaseGuard};

/// The longest that a waiter leaves a free Lease to those who have waited longer.
const LONGEST_BACKOFF: Duration = Duration::from_millis(40);
/// How long a holder stays away after a release, so that any waiter gets there first.
const COURTESY: Duration = Duration::from_millis(60);
const RECENTLY: Duration = Duration::from_secs(1);
const REWATCH_DELAY: Duration = Duration::from_millis(200);

/// Clones are the same contender, and take turns.
#[derive(Clone)]
pub struct LeaseLock(pub(crate) Arc<Contender>);

pub(crate) struct Contender {
    pub record: Record,
    turn: Arc<tokio::sync::Mutex<()>>,
    memory: Mutex<Memory>,
}

/// Outlives each `acquire`, so that a caller who gives up and tries again still sees a holder expire.
#[derive(Default)]
struct Memory {
    /// The record as we released it: swapping from it saves a read when nobody else came by.
    released: Option<(Lease, Instant)>,
    /// A `resourceVersion`, and when we first saw it.
    observed: Option<(Option<String>, Instant)>,
}

pub(crate) type Turn = Arc<OwnedMutexGuard<()>>;

impl LeaseLock {
    /// No two live processes may share an `identity`: a Lease that bears ours is taken over at once.
    pub fn new(api: Api<Lease>, name: impl Into<String>, identity: impl Into<String>, duration: Duration) -> Self {
        let record = Record { api, name: name.into(), identity: identity.into(), duration };
        Self(Arc::new(Contender { record, turn: Arc::default(), memory: Mutex::default() }))
    }

    /// Waits until the Lease is ours, also for it to exist. Fails when the API server does. Cancel-safe.
    pub async fn acquire(&self) -> Result<LeaseGuard, LeaseError> {
        let began = Instant::now();
        let turn = Arc::new(Arc::clone(&self.0.turn).lock_owned().await);
        let released = self.0.memory().released.take();
        let just_had_it = released.as_ref().is_some_and(|(_, at)| at.elapsed() < RECENTLY);
        if let Some((lease, at)) = released {
            sleep_until(at + COURTESY).await;
            if let Ok(guard) = LeaseGuard::take(self, lease, &turn).await {
                return Ok(guard);
            }
        }
        let record = &self.0.record;
        let (mut current, mut changes) = (record.read().await?, None);
        if just_had_it {
            // Somebody took it since, and others may be backing off: join the queue even if it is free.
            changes = Some(record.watch().await?);
        }
        loop {
            let Some(lease) = self.wait_until_open(current, &mut changes, began).await? else {
                sleep(REWATCH_DELAY).await;
                (current, changes) = (record.read().await?, None);
                continue;
            };
            let tried = lease.metadata.resource_version.clone();
            let refusal = match LeaseGuard::take(self, lease, &turn).await {
                Ok(guard) => return Ok(guard),
                Err(error) => error,
            };
            if refusal.is_conflict() && changes.is_some() {
                // The watch is about to say who won.
                current = None;
                continue;
            }
            (current, changes) = (record.read().await?, None);
            if current.as_ref().is_some_and(|lease| lease.metadata.resource_version == tried) {
                // Nobody beat us to it, so the failure is real.
                return Err(refusal);
            }
        }
    }

    /// Leader election: makes the Lease if need be, and outlasts any failure of the API server.
    pub async fn elect(&self) -> LeaseGuard {
        let record = &self.0.record;
        loop {
            let campaign = async {
                record.create_if_missing().await?;
                self.acquire().await
            };
            // Starting over now and then replaces a Lease that was deleted during the wait.
            match tokio::time::timeout(record.duration * 2, campaign).await {
                Ok(Ok(guard)) => return guard,
                Ok(Err(error)) => {
                    tracing::warn!(%error, "cannot take part in the election");
                    sleep(record.duration / 5).await;
                }
                Err(_) => {}
            }
        }
    }

    /// Returns the record once it may be taken, or `None` when the watch breaks off or brings no record.
    async fn wait_until_open(
        &self,
        mut current: Option<Lease>,
        changes: &mut Option<Changes>,
        began: Instant,
    ) -> Result<Option<Lease>, LeaseError> {
        let record = &self.0.record;
        let is_open = |lease: &Lease| holder(lease).is_none() || record.is_ours(lease);
        if changes.is_none() && current.as_ref().is_some_and(is_open) {
            return Ok(current);
        }
        let mut opens = self.opens_at(current.as_ref(), began);
        let changes = match changes {
            Some(changes) => changes,
            None => changes.insert(record.watch().await?),
        };
        loop {
            let change = tokio::select! {
                biased;
                change = changes.next() => change,
                () = sleep_until(opens) => return Ok(current),
            };
            current = match change {
                Some(Ok(WatchEvent::Added(lease) | WatchEvent::Modified(lease))) => Some(lease),
                Some(Ok(WatchEvent::Deleted(_))) => None,
                Some(Ok(WatchEvent::Bookmark(_))) => continue,
                Some(Ok(WatchEvent::Error(_)) | Err(_)) | None => return Ok(None),
            };
            opens = self.opens_at(current.as_ref(), began);
        }
    }

    fn opens_at(&self, lease: Option<&Lease>, began: Instant) -> Instant {
        let now = Instant::now();
        match lease {
            None => now + self.0.record.duration / 5,
            Some(lease) if self.0.record.is_ours(lease) => now,
            Some(lease) if holder(lease).is_none() => now + backoff(now - began).mul_f32(1.0 - fastrand::f32() / 50.0),
            Some(lease) => self.0.first_seen(lease, now) + self.0.record.term(lease),
        }
    }
}

impl Contender {
    pub fn remember_release(&self, lease: Lease) {
        self.memory().released = Some((lease, Instant::now()));
    }

    fn first_seen(&self, lease: &Lease, now: Instant) -> Instant {
        let version = &lease.metadata.resource_version;
        let mut memory = self.memory();
        memory.observed.take_if(|(seen, _)| seen != version);
        memory.observed.get_or_insert_with(|| (version.clone(), now)).1
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Shrinks as a waiter waits, so that the oldest tends to go first and the rest see it win without a request.
fn backoff(waited: Duration) -> Duration {
    LONGEST_BACKOFF.div_f64(1.0 + waited.as_secs_f64() * 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_wait_means_a_shorter_backoff_and_every_waiter_beats_the_last_holder() {
        let backoffs = [0, 10, 100, 1_000, 60_000].map(|waited| backoff(Duration::from_millis(waited)));
        assert!(backoffs.is_sorted_by(|earlier, later| earlier > later), "{backoffs:?}");
        assert!(backoffs[0] < COURTESY);
    }
}
