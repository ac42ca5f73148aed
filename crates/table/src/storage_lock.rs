//! Hudi's storage-based lock, which other engines take around their commits.
//!
//! We hold it for one ledger step and never renew it. A step that outlasts its time gives up instead.

use std::time::Duration;

use object_store::{PutMode, UpdateVersion};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tributary_base::{Host, Result};
use tributary_hudi::Error;
use tributary_ledger::{Conflict, to_json};
use tributary_storage::{Storage, Versioned};

const PATH: &str = ".hoodie/.locks/table_lock.json";
const VALIDITY: Duration = Duration::from_secs(30);
/// The rest of the validity is for the ledger's write and the publishing.
const STEP_LIMIT: Duration = Duration::from_secs(20);
/// What Hudi allows for clocks that differ.
const CLOCK_MARGIN_MILLIS: i64 = 500;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    expired: bool,
    valid_until: i64,
    owner: String,
}

pub(crate) struct StorageLock {
    owner: String,
    held: Option<Held>,
}

struct Held {
    record: Record,
    version: UpdateVersion,
    since: Instant,
}

impl StorageLock {
    pub(crate) fn new(owner: String) -> Self {
        Self { owner, held: None }
    }

    /// Returns false if somebody else has the lock.
    pub(crate) async fn try_acquire(&mut self, storage: &Storage, host: &Host) -> Result<bool> {
        let condition = match storage.get_versioned(PATH).await? {
            None => PutMode::Create,
            Some(Versioned { bytes, version }) => {
                let record: Record = serde_json::from_slice(&bytes).map_err(|error| Error::damaged(PATH, error))?;
                let has_lapsed = host.clock.now_millis() > record.valid_until.saturating_add(CLOCK_MARGIN_MILLIS);
                if !record.expired && !has_lapsed && record.owner != self.owner {
                    return Ok(false);
                }
                PutMode::Update(version)
            }
        };
        let (since, valid_until) = (Instant::now(), host.clock.now_millis() + VALIDITY.as_millis() as i64);
        let record = Record { expired: false, valid_until, owner: self.owner.clone() };
        let version = storage.put_if(PATH, to_json(&record)?, condition).await?;
        self.held = version.map(|version| Held { record, version, since });
        Ok(self.held.is_some())
    }

    /// The lock is never renewed, so a step that has used up its time must not go on.
    pub(crate) fn require_time_left(&self) -> Result<(), Conflict> {
        let is_running_out = self.held.as_ref().is_some_and(|held| held.since.elapsed() > STEP_LIMIT);
        if is_running_out { Err(Conflict::StorageLockExpiring) } else { Ok(()) }
    }

    /// If this fails, the lock runs out by itself.
    pub(crate) async fn release(&mut self, storage: &Storage) {
        if let Some(Held { record, version, .. }) = self.held.take()
            && let Ok(json) = to_json(&Record { expired: true, ..record })
        {
            _ = storage.put_if(PATH, json, PutMode::Update(version)).await;
        }
    }

    pub(crate) fn leave_to_run_out(&mut self) {
        self.held = None;
    }
}
