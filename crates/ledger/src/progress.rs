//! What a commit asks to do to its writer's checkpoint, and the record that it leaves of that.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::checkpoint::Stop;
use crate::dead_letters::NewDeadLetters;
use crate::offset::Offset;
use crate::position::{Notes, Partition, PartitionPosition, SourceIdentity};
use crate::tally::Tally;

/// A writer's request to move its checkpoint. It says what the writer saw, and it holds only if that is still so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The writer whose checkpoint moves.
    pub writer_id: String,
    /// The `namespace/name` of the writer's resource.
    pub owner: String,
    /// The checkpoint's epoch as the writer saw it, or `None` if there was no checkpoint.
    pub seen_epoch: Option<u64>,
    /// The epoch afterwards. Only a start or a reset changes it.
    pub epoch: u64,
    /// Why the checkpoint moves.
    pub kind: MoveKind,
    /// The source that the offsets are of.
    pub source: SourceIdentity,
    /// The partitions that move.
    pub advances: Vec<Advance>,
    /// Other partitions, as the writer saw them, from which it has derived the notes of those that move.
    pub derived_from: BTreeMap<Partition, PartitionPosition>,
    /// It is set with [`MoveKind::Bound`].
    pub stop: Option<StopChange>,
    /// The stream whose offsets are carried for Hudi Streamer from now on.
    pub streamer_topic: Option<String>,
    /// It is set with [`MoveKind::Read`].
    pub records: Option<RecordsRead>,
}

/// Why a checkpoint moves. The names are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MoveKind {
    /// Partitions get their first position.
    Start,
    /// The records in between are in this commit.
    Read,
    /// The records in between were gone from the source. A skip goes backwards where a log was truncated.
    Skip,
    /// The spec has asked for another position.
    Reset,
    /// No offset moves. The stop is set, changed or lifted.
    Bound,
    /// No offset moves. Hudi Streamer's checkpoint is carried from now on, or no longer.
    Declare,
}

/// A request to move one partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Advance {
    /// The partition that moves.
    pub partition: Partition,
    /// Its position as the writer saw it, or `None` if it had none.
    pub seen: Option<PartitionPosition>,
    /// The next offset to read afterwards.
    pub to: Offset,
    /// The notes that belong to that offset.
    pub notes: Notes,
}

/// A request to replace a checkpoint's stop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StopChange {
    /// The stop as the writer saw it.
    pub seen: Option<Stop>,
    /// The stop afterwards.
    pub to: Option<Stop>,
}

/// What a commit of records adds to the checkpoint, beside offsets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordsRead {
    /// What became of the records.
    pub tally: Tally,
    /// The names in the transform that have matched so far.
    pub matched_names: BTreeSet<String>,
    /// The name of the segment that was read last, if segments have names.
    pub last_segment: Option<String>,
    /// It is set if the writer keeps dead letters.
    pub dead_letters: Option<NewDeadLetters>,
    /// An atomic run must leave every partition at the stop.
    pub is_whole_run: bool,
}

/// What one commit did to one checkpoint, as the commit stores it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BatchRecord {
    /// The writer whose checkpoint moved.
    pub writer_id: String,
    /// The checkpoint's batch number after the commit.
    pub number: u64,
    /// Why the checkpoint moved.
    pub kind: MoveKind,
    /// The name under which the kind of source is stored.
    pub source: String,
    /// The partitions that moved.
    pub moves: Vec<Move>,
}

/// The move of one partition from one offset to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    /// The partition that moves.
    #[serde(flatten)]
    pub partition: Partition,
    /// Its offset before, or `None` if it had none.
    pub from: Option<Offset>,
    /// Its offset afterwards.
    pub to: Offset,
}

impl Advance {
    pub(crate) fn as_move(&self) -> Move {
        Move { partition: self.partition.clone(), from: self.seen.as_ref().map(|seen| seen.offset), to: self.to }
    }
}
