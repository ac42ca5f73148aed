//! What the table knows of each writer. The ledger and every commit store these types as JSON.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tributary_hudi::timeline::InstantTime;

use crate::dead_letters::DeadLetters;
use crate::offset::Offset;
use crate::position::{Partition, Position};
use crate::tally::Tally;

/// Every writer's checkpoint, by writer id.
pub type Checkpoints = BTreeMap<String, Checkpoint>;

/// How far one writer has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Checkpoint {
    /// The `namespace/name` of the resource that last moved the checkpoint.
    pub owner: String,
    /// The commit that recorded the start is batch 0, and each later commit of the writer adds one.
    pub batch: u64,
    /// When the writer's last commit began.
    pub instant: InstantTime,
    /// When the writer's last commit completed.
    pub completed: InstantTime,
    /// The highest `reset.sequence` that has had its turn. A batch that was read before a reset cannot commit after it.
    pub epoch: u64,
    /// When that reset was applied.
    pub reset_at: Option<InstantTime>,
    /// Where the writer goes on reading.
    pub position: Position,
    /// Where a bounded run ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// The stream whose offsets every commit also carries in Hudi Streamer's form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub streamer_topic: Option<String>,
    /// The name of the segment that was read last, if segments have names. For a folder it is a file's path.
    #[serde(rename = "lastPath", default, skip_serializing_if = "Option::is_none")]
    pub last_segment: Option<String>,
    /// The bad records that the writer has set aside, if there have been any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dead_letters: Option<DeadLetters>,
    /// What became of all the records that the writer has read.
    #[serde(default, skip_serializing_if = "Tally::is_empty")]
    pub tally: Tally,
    /// The names in the writer's transform that some schema of its records has had.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub matched_names: BTreeSet<String>,
}

/// A `stopAt`, as it was resolved to offsets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// What the spec asked for, in the source's own terms.
    #[serde(rename = "kind")]
    pub request: Value,
    /// The first offset not to read, by stream and partition. Other partitions are not read at all.
    pub offsets: BTreeMap<String, BTreeMap<i32, Offset>>,
}

impl Checkpoint {
    /// Tells whether there is a stop, and every partition has reached it.
    pub fn has_stopped(&self) -> bool {
        let Some(stop) = &self.stop else { return false };
        stop.partitions().all(|(partition, end)| self.position.offset(&partition) >= Some(end))
    }

    /// Tells whether a bounded run has nothing left to do. Its last dead letters are published after its last commit.
    pub fn is_complete(&self) -> bool {
        self.has_stopped() && self.dead_letters.as_ref().is_none_or(|letters| letters.locations.is_empty())
    }
}

impl Stop {
    /// Returns the first offset not to read in a partition, if the stop lists that partition.
    pub fn get(&self, partition: &Partition) -> Option<Offset> {
        self.offsets.get(&partition.stream)?.get(&partition.number).copied()
    }

    /// Returns the first offset not to read in a partition. One that is not listed stops at its very start.
    pub fn offset(&self, partition: &Partition) -> Offset {
        self.get(partition).unwrap_or_default()
    }

    /// Sets the first offset not to read in a partition.
    pub fn set(&mut self, partition: Partition, offset: Offset) {
        self.offsets.entry(partition.stream).or_default().insert(partition.number, offset);
    }

    /// Lists the partitions in order, each with its first offset not to read.
    pub fn partitions(&self) -> impl Iterator<Item = (Partition, Offset)> {
        self.offsets.iter().flat_map(|(stream, partitions)| {
            partitions.iter().map(move |(number, offset)| (Partition::new(stream, *number), *offset))
        })
    }
}
