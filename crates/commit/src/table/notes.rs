//! Ledger steps in which a writer notes what it has learned. They move no offset, so they need no commit.

use super::Table;
use crate::Result;

impl Table {
    /// Drops files of dead letters from the checkpoint, once nothing more is to be done about them.
    pub async fn forget_staged_letters(&mut self, writer_id: &str, names: &[String]) -> Result<()> {
        self.amend(|ledger, _| {
            let checkpoint = ledger.checkpoints.get_mut(writer_id);
            let Some(letters) = checkpoint.and_then(|checkpoint| checkpoint.dead_letters.as_mut()) else {
                return false;
            };
            letters.locations.retain(|name, _| !names.contains(name));
            letters.staged.extract_if(.., |name| names.contains(name)).count() > 0
        })
        .await
    }
}
