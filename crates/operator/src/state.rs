//! What the operator remembers about each resource. Losing it costs a few requests, and may delay a ledger's upgrade.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use kube::Resource;
use tokio::time::Instant;

use crate::desired::Kind;
use crate::ledger_upgrade;

#[derive(Default)]
pub struct Memory(Mutex<HashMap<String, Notes>>);

#[derive(Default)]
pub struct Notes {
    pub applied: HashMap<(Kind, String), Applied>,
    pub status_written: Option<Instant>,
    /// The `resourceVersion` that the last write of status replaced.
    pub replaced_version: Option<String>,
    /// A table's id, and the highest ledger sequence reported for it.
    pub newest_ledger: Option<(String, u64)>,
    pub ledger_upgrade: ledger_upgrade::Watch,
}

/// While neither has changed, applying again would do nothing.
pub struct Applied {
    pub desired_hash: String,
    pub live_version: String,
    /// When it was applied, until the cache has shown it.
    pub unseen_since: Option<Instant>,
}

impl Memory {
    pub fn with<T>(&self, resource: &impl Resource, read: impl FnOnce(&mut Notes) -> T) -> T {
        let uid = resource.meta().uid.clone().unwrap_or_default();
        read(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(uid).or_default())
    }

    pub fn keep_only(&self, uids: &HashSet<String>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|uid, _| uids.contains(uid));
    }
}
