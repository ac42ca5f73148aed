//! The ledger's record of other engines, and what we owe to Hudi Streamer.

use serde::{Deserialize, Serialize};
use tributary_hudi::streamer::{CHECKPOINT_KEY, KafkaOffsets, StreamerCheckpoint};
use tributary_hudi::timeline::InstantTime;

use crate::{Checkpoint, Checkpoints, Reason, Result, TopicPartition};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Outside {
    /// The latest commit of another engine that we have seen.
    pub last_commit: Option<InstantTime>,
    /// The latest checkpoint that a Hudi Streamer has written.
    pub streamer: Option<StreamerCheckpoint>,
    /// Streamer reads the commit that began last, and that one lacks the offsets of a commit that completed later.
    pub is_streamer_behind: bool,
    /// When the checkpoints were last rebuilt after a restore.
    pub restored_at: Option<InstantTime>,
}

impl Outside {
    pub(crate) fn absorb(&mut self, seen: &Self) {
        self.last_commit = self.last_commit.max(seen.last_commit);
        let time = |outside: &Self| outside.streamer.as_ref().map(|checkpoint| checkpoint.instant);
        if time(seen) > time(self) {
            self.streamer.clone_from(&seen.streamer);
        }
    }

    pub fn streamer_offsets(&self) -> Option<KafkaOffsets> {
        self.streamer.as_ref()?.value.parse().ok()
    }

    /// Fails if a Hudi Streamer has since written records that `checkpoint` would read again.
    pub fn require_not_overtaken(&self, checkpoint: &Checkpoint) -> Result<()> {
        let (Some(StreamerCheckpoint { instant, .. }), Some(KafkaOffsets { topic, offsets })) =
            (&self.streamer, self.streamer_offsets())
        else {
            return Ok(());
        };
        for (partition, theirs) in offsets {
            let at = TopicPartition { topic: topic.clone(), partition };
            if checkpoint.log().get(&at).is_some_and(|ours| ours.instant < *instant && ours.offset < theirs) {
                return Err(Reason::ExternalWriter.because(format_args!(
                    "Hudi Streamer has read {at} up to {theirs}, in {instant}: stop it, and reset to type HudiStreamer"
                )));
            }
        }
        Ok(())
    }

    /// What a commit must carry for a Streamer to go on from it. Nothing, unless a writer has asked.
    pub(crate) fn entries_for_streamer(&self, checkpoints: &Checkpoints) -> Vec<(String, String)> {
        let asked = checkpoints.values().find_map(|it| Some((it, it.log().for_streamer(it.streamer_topic.as_ref()?)?)));
        let Some((checkpoint, offsets)) = asked else { return Vec::new() };
        // Stale offsets of ours would hide Streamer's own.
        let value = match &self.streamer {
            Some(theirs) if self.require_not_overtaken(checkpoint).is_err() => theirs.value.clone(),
            _ => offsets.to_string(),
        };
        let flags = self.streamer.iter().flat_map(|theirs| theirs.flags.clone());
        flags.chain([(CHECKPOINT_KEY.to_owned(), value)]).collect()
    }
}

/// A commit has room for one Streamer checkpoint.
pub fn require_sole_streamer_writer(checkpoints: &Checkpoints, writer_id: &str) -> Result<()> {
    match checkpoints.iter().find(|(id, checkpoint)| *id != writer_id && checkpoint.streamer_topic.is_some()) {
        Some((other, _)) => Err(Reason::InvalidSpec.because(format_args!(
            "writer {other} has streamerCheckpoint: Write, and a table takes only one that has"
        ))),
        None => Ok(()),
    }
}
