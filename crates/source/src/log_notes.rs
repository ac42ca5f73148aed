//! What a checkpoint remembers of a partition's log beside the offset, so that a truncation cannot go unnoticed.

use serde::{Deserialize, Serialize};
use tributary_base::Result;
use tributary_ledger::{Notes, Offset, PartitionPosition};

const LEADER_EPOCH: &str = "leaderEpoch";
const DIVERGED_AT: &str = "partedAt";

/// The source's part of a position's notes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogNotes {
    /// It tells the log that was read from another that has the same offsets.
    pub leader_epoch: Option<LeaderEpoch>,
    /// Where the source's log was found to diverge from the one that was read. Only a reset or a skip clears it.
    pub diverged_at: Option<Offset>,
}

/// Up to the offset `to`, the log is that of the leader which had this epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LeaderEpoch {
    /// The epoch's number.
    pub number: i32,
    /// The first record that was read of those which this leader wrote. It equals `to` if none was.
    pub from: Offset,
    /// The offset after the last such record. Between here and the checkpoint, no offset has shown a record.
    pub to: Offset,
}

impl LogNotes {
    /// Reads the source's notes from among all.
    pub fn read(notes: &Notes) -> Result<Self> {
        Ok(Self { leader_epoch: notes.get(LEADER_EPOCH)?, diverged_at: notes.get(DIVERGED_AT)? })
    }

    /// Replaces the source's notes, and leaves the others.
    pub fn write(self, notes: &mut Notes) -> Result<()> {
        notes.set(LEADER_EPOCH, self.leader_epoch)?;
        notes.set(DIVERGED_AT, self.diverged_at)
    }

    /// Removes the source's notes, for a table that cannot store them yet.
    pub fn remove_from(notes: &mut Notes) {
        notes.remove(LEADER_EPOCH);
        notes.remove(DIVERGED_AT);
    }

    /// Notes that the log diverges from the one that was read, at this offset or earlier.
    pub(crate) fn diverge_at(&mut self, offset: Offset) {
        self.diverged_at = Some(self.diverged_at.map_or(offset, |known| known.min(offset)));
    }
}

/// Adds to `notes` what `found` knows about the same position.
pub fn merge_notes(notes: &mut Notes, found: &Notes) -> Result<()> {
    notes.complete_from(found);
    let mut log = LogNotes::read(notes)?;
    if let Some(offset) = LogNotes::read(found)?.diverged_at {
        log.diverge_at(offset);
    }
    log.write(notes)
}

/// Returns the offset up to which the source still has the records that were read. Later offsets hold new records.
pub fn end_of_unbroken_log(position: &PartitionPosition) -> Result<Offset> {
    Ok(LogNotes::read(&position.notes)?.diverged_at.unwrap_or(position.offset))
}
