//! Ledger steps in which a writer notes what it has learned. They move no offset, so they need no commit.

use super::Table;
use crate::{Feature, PartitionPosition, Refusal, Result, TopicPartition};

impl Table {
    /// Stores what was found of these partitions' logs, for each whose checkpoint has not moved meanwhile.
    pub async fn note_logs(&mut self, writer_id: &str, found: &[(TopicPartition, PartitionPosition)]) -> Result<()> {
        self.amend(|ledger, _| {
            let (has_feature, has_clocks) = (ledger.has(Feature::LeaderEpochs), ledger.has(Feature::EventClocks));
            let Some(checkpoint) = ledger.checkpoints.get_mut(writer_id).filter(|_| has_feature) else { return false };
            let mut has_changed = false;
            for (partition, found) in found {
                if let Some(stored) = checkpoint.position_mut(partition).filter(|stored| stored.is_same_place(found)) {
                    let before = *stored;
                    stored
                        .learn(&PartitionPosition { event_clock: found.event_clock.filter(|_| has_clocks), ..*found });
                    has_changed |= *stored != before;
                }
            }
            has_changed
        })
        .await
    }

    pub async fn note_refusal(&mut self, writer_id: &str, refusal: &Refusal) -> Result<()> {
        self.amend(|ledger, _| {
            ledger.has(Feature::RefusedPositions)
                && ledger.refusals.insert(writer_id.to_owned(), refusal.clone()).as_ref() != Some(refusal)
        })
        .await
    }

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
