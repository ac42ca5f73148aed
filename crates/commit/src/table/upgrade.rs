//! The one step that takes a table to this release's format.

use tributary_hudi::timeline::InstantTime;

use super::Table;
use crate::{FORMAT_VERSION, Feature, Ledger, Result};

impl Table {
    /// From this step on, a release that lacks one of the features can neither read the ledger nor replace it. That
    /// also holds for a pod that thaws in the middle of a commit, since its conditional write then fails.
    pub async fn upgrade(&mut self) -> Result<()> {
        self.amend(Ledger::upgrade).await
    }
}

impl Ledger {
    /// Returns whether there was anything to upgrade.
    pub(crate) fn upgrade(&mut self, now: InstantTime) -> bool {
        if !self.needs_upgrade() {
            return false;
        }
        let remembered_deletes = self.has(Feature::RememberedDeletes);
        self.format_version = FORMAT_VERSION;
        self.features.extend(Feature::ALL);
        if !remembered_deletes {
            self.note_unlisted_logs();
        }
        #[cfg(feature = "sabotage")]
        if crate::sabotage::Sabotage::UpgradeKeepsWrites.is_active() {
            return true;
        }
        // These were prepared under the old rules. Listing them as aborted has their late files swept.
        self.abort_pending(now, |_, _| true);
        // This ends every session, and makes the keeper follow with a commit that carries the new format.
        self.definition.revision += 1;
        true
    }
}
