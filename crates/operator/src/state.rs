//! What the operator remembers about each resource. Losing it costs a few requests, and may delay a ledger's upgrade.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use kube::Resource;
use tokio::time::Instant;
use tributary_api::InvalidSpec;

use crate::desired::Kind;
use crate::ledger_upgrade::UpgradeTracker;
use crate::set::SetState;

/// The state of every resource, by its uid.
#[derive(Default)]
pub struct ResourceStates(Mutex<HashMap<String, ResourceState>>);

/// What is remembered about one table, writer or set.
#[derive(Default)]
pub struct ResourceState {
    pub checked_spec: Option<CheckedSpec>,
    /// The objects that have been applied for the resource, by kind and name.
    pub applied: HashMap<(Kind, String), Applied>,
    pub status_written: Option<Instant>,
    /// The `resourceVersion` that the last write of status replaced.
    pub replaced_version: Option<String>,
    /// The highest step that a table's keeper has reported.
    pub newest_ledger: Option<LedgerStep>,
    pub ledger_upgrade: UpgradeTracker,
    /// The time of the latest advice to take a snapshot that has become an event.
    pub advice_told_ms: Option<i64>,
    /// What only a set has. Its reconcile holds it meanwhile.
    pub of_set: Option<Box<SetState>>,
}

/// The result of checking one generation of a spec.
#[derive(Clone)]
pub struct CheckedSpec {
    pub generation: Option<i64>,
    pub fault: Option<InvalidSpec>,
}

/// An object as it was last applied. While neither its hash nor its version changes, applying it again would do
/// nothing.
pub struct Applied {
    pub desired_hash: String,
    pub live_version: String,
    /// When it was applied, until the cache has shown it.
    pub unseen_since: Option<Instant>,
}

/// One step of one table's ledger.
pub struct LedgerStep {
    pub table_id: String,
    pub sequence: u64,
}

impl ResourceStates {
    /// Reads or changes a resource's state. All states are locked meanwhile, so `access` must be quick.
    pub fn with<T>(&self, resource: &impl Resource, access: impl FnOnce(&mut ResourceState) -> T) -> T {
        let uid = resource.meta().uid.clone().unwrap_or_default();
        access(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(uid).or_default())
    }

    /// Forgets the resources that are gone.
    pub fn keep_only(&self, uids: &HashSet<String>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|uid, _| uids.contains(uid));
    }
}
