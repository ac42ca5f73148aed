//! The ledger's record of other engines, and the checkpoint that it keeps for Hudi Streamer.

use serde::{Deserialize, Serialize};
use tributary_base::{Reason, Result};
use tributary_hudi::streamer::{CHECKPOINT_KEY, KafkaOffsets, StreamerCheckpoint};
use tributary_hudi::timeline::InstantTime;

use crate::checkpoint::{Checkpoint, Checkpoints};
use crate::offset::Offset;
use crate::position::Partition;

/// What other engines, such as Spark, have done to a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OtherEngines {
    /// The latest commit of another engine that we have seen.
    pub last_commit: Option<InstantTime>,
    /// The latest checkpoint that a Hudi Streamer has written.
    pub streamer: Option<StreamerCheckpoint>,
    /// Streamer reads the commit that began last. This is true while that commit lacks the offsets of one that
    /// completed later.
    pub is_streamer_behind: bool,
    /// When the checkpoints were last rebuilt after a restore.
    pub restored_at: Option<InstantTime>,
}

impl OtherEngines {
    /// Takes in the later commit and the later Streamer checkpoint, if `seen` has any.
    pub fn absorb(&mut self, seen: &Self) {
        self.last_commit = self.last_commit.max(seen.last_commit);
        if seen.streamer_instant() > self.streamer_instant() {
            self.streamer.clone_from(&seen.streamer);
        }
    }

    /// Returns this record with what a process has seen since. What it saw before a restore may be gone, and is ignored.
    pub fn with(&self, seen: &Self) -> Self {
        let mut both = self.clone();
        if seen.restored_at == self.restored_at {
            both.absorb(seen);
        }
        both
    }

    fn streamer_instant(&self) -> Option<InstantTime> {
        self.streamer.as_ref().map(|checkpoint| checkpoint.instant)
    }

    /// Returns the offsets of Streamer's checkpoint, if it has one that holds offsets.
    pub fn streamer_offsets(&self) -> Option<KafkaOffsets> {
        self.streamer.as_ref()?.value.parse().ok()
    }

    /// Fails if a Hudi Streamer has since written records that `checkpoint` would read again.
    pub fn require_not_overtaken(&self, checkpoint: &Checkpoint) -> Result<()> {
        let (Some(instant), Some(streamer)) = (self.streamer_instant(), self.streamer_offsets()) else { return Ok(()) };
        for (number, theirs) in streamer.offsets {
            let partition = Partition::new(&streamer.topic, number);
            let Some(ours) = checkpoint.position.get(&partition) else { continue };
            if ours.instant < instant && ours.offset < Offset::at(theirs) {
                return Err(Reason::ExternalWriter.because(format_args!(
                    "Hudi Streamer has read {partition} up to {theirs}, in {instant}: stop it, and reset to type HudiStreamer"
                )));
            }
        }
        Ok(())
    }

    /// Returns what a commit must carry for a Streamer to go on from it. That is nothing, unless a writer has asked.
    pub(crate) fn entries_for_streamer(&self, checkpoints: &Checkpoints) -> Vec<(String, String)> {
        for checkpoint in checkpoints.values() {
            let Some(topic) = &checkpoint.streamer_topic else { continue };
            let Some(ours) = checkpoint.in_streamer_form(topic) else { continue };
            // Stale offsets of ours would hide Streamer's own.
            let value = match &self.streamer {
                Some(theirs) if self.require_not_overtaken(checkpoint).is_err() => theirs.value.clone(),
                _ => ours.to_string(),
            };
            let flags = self.streamer.iter().flat_map(|theirs| theirs.flags.clone());
            return flags.chain([(CHECKPOINT_KEY.to_owned(), value)]).collect();
        }
        Vec::new()
    }
}

impl Checkpoint {
    /// Returns one stream's offsets as Hudi Streamer keeps them.
    pub fn in_streamer_form(&self, stream: &str) -> Option<KafkaOffsets> {
        let partitions = &self.position.streams.get(stream)?.partitions;
        let offsets = partitions.iter().map(|(number, position)| (*number, position.offset.index));
        Some(KafkaOffsets { topic: stream.to_owned(), offsets: offsets.collect() })
    }
}

/// Fails if another writer than this one carries a checkpoint for Streamer. A commit has room for only one.
pub fn require_sole_streamer_writer(checkpoints: &Checkpoints, writer_id: &str) -> Result<()> {
    match checkpoints.iter().find(|(id, checkpoint)| *id != writer_id && checkpoint.streamer_topic.is_some()) {
        Some((other, _)) => Err(Reason::InvalidSpec.because(format_args!(
            "writer {other} has streamerCheckpoint: Write, and a table takes only one that has"
        ))),
        None => Ok(()),
    }
}
