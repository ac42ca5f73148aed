//! Tells the keeper when the operator permits it to upgrade the ledger.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;
use tributary_api::{LedgerFeatures, UPGRADE_PERMIT_ANNOTATION, upgrade_permit};
use tributary_lease::LeaseLock;
use tributary_ledger::Feature;
use tributary_maintenance::KeeperStatus;

/// The Lease changes at every commit, so asking is cheaper than watching.
const POLL_INTERVAL: Duration = Duration::from_secs(3);

/// Keeps `is_permitted` current. It asks the API server nothing while the ledger needs no upgrade.
pub(super) async fn follow(
    lease: LeaseLock,
    pod: String,
    mut status: watch::Receiver<KeeperStatus>,
    is_permitted: watch::Sender<bool>,
) {
    let ours = upgrade_permit(&pod, &known_features());
    let needs_upgrade = |status: &KeeperStatus| status.ledger.as_ref().is_some_and(|ledger| ledger.needs_upgrade());
    while status.wait_for(needs_upgrade).await.is_ok() {
        let found = lease.annotation(UPGRADE_PERMIT_ANNOTATION).await;
        let found = found.inspect_err(|error| tracing::warn!(%error, "cannot tell whether the ledger may be upgraded"));
        is_permitted.send_replace(found.is_ok_and(|permit| permit.as_ref() == Some(&ours)));
        sleep(POLL_INTERVAL).await;
        // A permit counts only while it is fresh.
        is_permitted.send_replace(false);
    }
}

/// Returns the names of the features that this release knows.
pub(super) fn known_features() -> LedgerFeatures {
    names(Feature::ALL)
}

/// Spells features as the ledger does.
pub(super) fn names<'a>(features: impl IntoIterator<Item = &'a Feature>) -> LedgerFeatures {
    features.into_iter().filter_map(|feature| Some(serde_json::json!(feature).as_str()?.to_owned())).collect()
}
