//! Old pods beside new ones. While a table is in format 1, this release stores what the first one did. So an old pod is
//! this code, with a keeper that never upgrades and a store through which any later format looks unknown.

use bytes::Bytes;
use tokio::sync::watch;
use tributary_ledger::LEDGER_PATH;

use crate::World;

/// A pod whose name starts with this runs the first release.
pub const OLD: &str = "old-";

const FORMAT_1: &[u8] = br#"{"formatVersion":1,"#;

pub(crate) fn is_format_1(ledger: &[u8]) -> bool {
    ledger.starts_with(FORMAT_1)
}

/// An object as this pod reads it.
pub(crate) fn as_seen_by(pod: &str, path: &str, bytes: Bytes) -> Bytes {
    let is_too_new = pod.starts_with(OLD) && path == LEDGER_PATH && !is_format_1(&bytes);
    match bytes.get(FORMAT_1.len()..).filter(|_| is_too_new) {
        Some(rest) => [br#"{"formatVersion":9,"#, rest].concat().into(),
        None => bytes,
    }
}

impl World {
    /// Lets new keepers upgrade the ledger, as the operator does once no old pod is meant to run.
    pub fn permit_upgrade(&self) {
        self.note("operator", format_args!("permits the upgrade"));
        self.state().upgrade_permit.send_replace(true);
    }

    pub fn is_upgraded(&self) -> bool {
        self.read(LEDGER_PATH).is_some_and(|ledger| !is_format_1(&ledger))
    }

    pub(crate) fn upgrade_permit_of(&self, pod: &str) -> watch::Receiver<bool> {
        if pod.starts_with(OLD) { watch::channel(false).1 } else { self.state().upgrade_permit.subscribe() }
    }
}
