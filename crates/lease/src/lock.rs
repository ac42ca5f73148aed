//! Waiting for the Lease, and taking it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::WatchEvent;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, sleep, sleep_until};

use crate::queue::{self, Ticket};
use crate::record::{Changes, Record, holder};
use crate::{LeaseError, LeaseGuard};

/// How long a holder stays away after a release, so that any waiter gets there first.
const COURTESY: Duration = Duration::from_millis(60);
const REWATCH_DELAY: Duration = Duration::from_millis(200);

/// One contender for a Lease. Its clones are the same contender, and take turns.
#[derive(Clone)]
pub struct LeaseLock(pub(crate) Arc<Contender>);

pub(crate) struct Contender {
    pub record: Record,
    turn: Arc<tokio::sync::Mutex<()>>,
    state: Mutex<State>,
}

/// What outlives each `acquire`, so that a caller who gives up and tries again still sees a holder expire.
#[derive(Default)]
struct State {
    /// The record as we released it: swapping from it saves a read when nobody else came by.
    released: Option<Released>,
    observed: Option<Observed>,
}

struct Released {
    lease: Lease,
    at: Instant,
}

/// A `resourceVersion`, and when we first saw it.
struct Observed {
    version: Option<String>,
    since: Instant,
}

/// The right of one clone to contend. It lasts until the Lease has been released.
pub(crate) type Turn = Arc<OwnedMutexGuard<()>>;

impl LeaseLock {
    /// Makes a contender. No two live processes may share an `identity`, since a Lease that bears ours is taken over at
    /// once.
    pub fn new(api: Api<Lease>, name: impl Into<String>, identity: impl Into<String>, duration: Duration) -> Self {
        let record = Record { api, name: name.into(), identity: identity.into(), duration };
        Self(Arc::new(Contender { record, turn: Arc::default(), state: Mutex::default() }))
    }

    /// Waits until the Lease is ours, also for it to exist. It fails when the API server does, and is cancel-safe.
    pub async fn acquire(&self) -> Result<LeaseGuard, LeaseError> {
        let mut ticket = Ticket::default();
        let turn = Arc::new(Arc::clone(&self.0.turn).lock_owned().await);
        let released = self.0.state().released.take();
        if let Some(Released { lease, at }) = released
            && !queue::has_formed(&lease)
        {
            sleep_until(at + COURTESY).await;
            if let Ok(guard) = LeaseGuard::take(self, lease, 0, &turn).await {
                return Ok(guard);
            }
        }
        let record = &self.0.record;
        let mut current = record.read().await?;
        let mut changes = None;
        loop {
            let Some(lease) = self.wait_until_open(current, &mut changes, &mut ticket).await? else {
                sleep(REWATCH_DELAY).await;
                // That was longer than any backoff, so a free Lease can be taken while watches fail.
                ticket.has_held_back = true;
                current = record.read().await?;
                changes = None;
                continue;
            };
            let tried = lease.metadata.resource_version.clone();
            let age = ticket.age(&lease);
            let refusal = match LeaseGuard::take(self, lease, age, &turn).await {
                Ok(guard) => return Ok(guard),
                Err(error) => error,
            };
            if refusal.is_conflict() && changes.is_some() {
                // The watch is about to say who won.
                current = None;
                continue;
            }
            current = record.read().await?;
            changes = None;
            if current.as_ref().is_some_and(|lease| lease.metadata.resource_version == tried) {
                // Nobody beat us to it, so the failure is real.
                return Err(refusal);
            }
        }
    }

    /// Reads a note on the Lease without taking it. Holders keep such notes as they find them.
    pub async fn annotation(&self, name: &str) -> Result<Option<String>, LeaseError> {
        Ok(self.0.record.read().await?.and_then(|lease| lease.metadata.annotations?.remove(name)))
    }

    /// Waits to be elected leader. It makes the Lease if need be, and outlasts any failure of the API server.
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
        ticket: &mut Ticket,
    ) -> Result<Option<Lease>, LeaseError> {
        let record = &self.0.record;
        let is_open = |lease: &Lease| {
            (holder(lease).is_none() && (ticket.has_held_back || !queue::has_formed(lease))) || record.is_ours(lease)
        };
        if changes.is_none() && current.as_ref().is_some_and(is_open) {
            return Ok(current);
        }
        let mut opens = self.opens_at(current.as_ref(), ticket);
        let changes = match changes {
            Some(changes) => changes,
            None => changes.insert(record.watch(current.as_ref()).await?),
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
            opens = self.opens_at(current.as_ref(), ticket);
        }
    }

    /// Returns when to try for the Lease, or to look for it again, unless it changes first.
    fn opens_at(&self, lease: Option<&Lease>, ticket: &mut Ticket) -> Instant {
        let (record, now) = (&self.0.record, Instant::now());
        let Some(lease) = lease else { return now + record.duration / 5 };
        let backoff = ticket.backoff(lease);
        match holder(lease) {
            None => now + backoff,
            Some(_) if record.is_ours(lease) => now,
            Some(_) => self.0.first_seen(lease, now) + record.term(lease),
        }
    }
}

impl Contender {
    pub fn remember_release(&self, lease: Lease) {
        self.state().released = Some(Released { lease, at: Instant::now() });
    }

    fn first_seen(&self, lease: &Lease, now: Instant) -> Instant {
        let version = &lease.metadata.resource_version;
        let mut state = self.state();
        match &state.observed {
            Some(observed) if observed.version == *version => observed.since,
            _ => {
                state.observed = Some(Observed { version: version.clone(), since: now });
                now
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
