//! Where each writer has read to. The ledger and every commit store these types as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use tributary_hudi::streamer::KafkaOffsets;
use tributary_hudi::timeline::InstantTime;

use crate::{DeadLetters, EventClock, Tally};

/// By writer id.
pub type Checkpoints = BTreeMap<String, Checkpoint>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Checkpoint {
    /// The `namespace/name` of the resource that last moved it.
    pub owner: String,
    /// 0 for the commit that recorded the start, then one more for each commit.
    pub batch: u64,
    pub instant: InstantTime,
    pub completed: InstantTime,
    /// The highest `reset.sequence` that has had its turn. A batch read before a reset cannot commit after it.
    pub epoch: u64,
    /// When that reset was applied.
    pub reset_at: Option<InstantTime>,
    pub position: SourcePosition,
    /// Where a bounded run ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// The topic whose offsets every commit also carries in Hudi Streamer's form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub streamer_topic: Option<String>,
    /// Of a files source, the file read last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dead_letters: Option<DeadLetters>,
    #[serde(default, skip_serializing_if = "Tally::is_empty")]
    pub tally: Tally,
    /// The names in its writer's transform that a schema of its records has had.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub matched_names: BTreeSet<String>,
}

/// A `stopAt`, as it was resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Stop {
    pub kind: StopKind,
    /// By topic and partition, the first offset not to read. Other partitions are not read at all.
    pub offsets: BTreeMap<String, BTreeMap<i32, i64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopKind {
    Earliest,
    Latest,
    Offsets,
    /// In milliseconds since the epoch.
    Timestamp(i64),
    ConsumerGroup(String),
    HudiStreamer,
    ConnectFiles(String),
}

impl Stop {
    pub fn offset(&self, partition: &TopicPartition) -> i64 {
        self.offsets
            .get(&partition.topic)
            .and_then(|topic| topic.get(&partition.partition))
            .copied()
            .unwrap_or_default()
    }

    pub fn listed(&self) -> impl Iterator<Item = (TopicPartition, i64)> {
        self.offsets.iter().flat_map(|(topic, partitions)| {
            partitions.iter().map(|(&partition, &offset)| (TopicPartition { topic: topic.clone(), partition }, offset))
        })
    }

    /// Takes the other's offset wherever that is lower.
    pub(crate) fn shortened_to(&self, other: &Self) -> Self {
        let mut shorter = self.clone();
        for (at, limit) in other.listed() {
            if let Some(offset) = shorter.offsets.get_mut(&at.topic).and_then(|topic| topic.get_mut(&at.partition)) {
                *offset = limit.min(*offset);
            }
        }
        shorter
    }

    /// Whether both come from the same `stopAt`, whenever each was resolved.
    pub fn is_asked_as(&self, other: &Self) -> bool {
        self.kind == other.kind && (self.kind != StopKind::Offsets || self.offsets == other.offsets)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SourcePosition {
    Kafka(LogPosition),
    /// A folder is a topic of one partition. An offset is a file's number times [`ROWS_PER_FILE`], plus a row in it.
    Files(LogPosition),
}

/// The most that a file of a files source may hold.
pub const ROWS_PER_FILE: i64 = 10_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SourceKind {
    #[default]
    Kafka,
    Files,
}

impl SourceKind {
    /// An offset, for people to read.
    pub fn spell(self, offset: i64) -> String {
        match (self, offset / ROWS_PER_FILE, offset % ROWS_PER_FILE) {
            (Self::Kafka, ..) => offset.to_string(),
            (Self::Files, files, 0) => format!("{files} files"),
            (Self::Files, files, rows) => format!("{files} files and {rows} rows"),
        }
    }

    pub(crate) fn at(self, position: LogPosition) -> SourcePosition {
        match self {
            Self::Kafka => SourcePosition::Kafka(position),
            Self::Files => SourcePosition::Files(position),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LogPosition {
    pub cluster_id: String,
    pub topics: BTreeMap<String, TopicPosition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TopicPosition {
    pub id: String,
    pub partitions: BTreeMap<i32, PartitionPosition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PartitionPosition {
    /// The next offset to read.
    pub offset: i64,
    /// The commit that last moved it.
    pub instant: InstantTime,
    /// Its first offset, to which a restore that removes all of its commits returns it.
    pub origin: i64,
    /// Tells the log that was read from another that has the same offsets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leader_epoch: Option<LeaderEpoch>,
    /// Where Kafka's log was found to part from the one that was read. Only a reset or a skip clears it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parted_at: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event_clock: Option<EventClock>,
}

/// What is known of a partition's log: up to `to`, it is the log of the leader that had this epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LeaderEpoch {
    pub number: i32,
    /// The first record that was read of those which this leader wrote. It equals `to` if none was.
    pub from: i64,
    /// The offset after the last such record. Between here and the checkpoint, no offset showed a record.
    pub to: i64,
}

impl LeaderEpoch {
    /// For an offset that was not reached by reading, in the log of the current leader.
    pub fn observed(number: i32, offset: i64) -> Self {
        Self { number, from: offset, to: offset }
    }

    /// What is known once a record of epoch `number` has been read at `offset`.
    pub fn after_record(known: Option<Self>, number: i32, offset: i64) -> Self {
        let from = known.filter(|known| known.number == number).map_or(offset, |known| known.from);
        Self { number, from, to: offset + 1 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicPartition {
    pub topic: String,
    pub partition: i32,
}

impl TopicPartition {
    /// An offset in this partition, as a reset takes it.
    pub fn at(&self, offset: i64) -> String {
        format!("{},{}:{offset}", self.topic, self.partition)
    }
}

impl Display for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.topic, self.partition)
    }
}

impl Checkpoint {
    pub fn log(&self) -> &LogPosition {
        let (SourcePosition::Kafka(position) | SourcePosition::Files(position)) = &self.position;
        position
    }

    /// How many files a files source has read to their end.
    pub fn files_read(&self) -> Option<u64> {
        let SourcePosition::Files(position) = &self.position else { return None };
        Some(position.partitions().map(|(_, at)| (at.offset / ROWS_PER_FILE).unsigned_abs()).sum())
    }

    /// Whether every partition has reached the stop.
    pub fn has_stopped(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.listed().all(|(at, offset)| self.log().offset(&at) >= Some(offset)))
    }

    /// Whether a bounded run has nothing left to do. Its last dead letters are published after its last commit.
    pub fn is_complete(&self) -> bool {
        self.has_stopped() && self.dead_letters.as_ref().is_none_or(|letters| letters.locations.is_empty())
    }

    /// Notes that the commit at `instant` moved a partition that it already has.
    pub fn advance(
        &mut self,
        partition: &TopicPartition,
        offset: i64,
        instant: InstantTime,
        leader_epoch: Option<LeaderEpoch>,
        event_clock: Option<EventClock>,
    ) {
        if let Some(position) = self.position_mut(partition) {
            let origin = position.origin;
            *position = PartitionPosition { offset, instant, origin, leader_epoch, parted_at: None, event_clock };
        }
    }

    pub fn position_mut(&mut self, partition: &TopicPartition) -> Option<&mut PartitionPosition> {
        let (SourcePosition::Kafka(log) | SourcePosition::Files(log)) = &mut self.position;
        log.topics.get_mut(&partition.topic)?.partitions.get_mut(&partition.partition)
    }
}

impl PartitionPosition {
    /// Notes that the log parts from the one that was read, here or earlier.
    pub fn part_at(&mut self, offset: i64) {
        self.parted_at = Some(self.parted_at.map_or(offset, |known| known.min(offset)));
    }

    /// Takes in what has been found out about the same place since it was committed.
    pub fn learn(&mut self, found: &Self) {
        self.leader_epoch = self.leader_epoch.or(found.leader_epoch);
        self.parted_at = self.parted_at.into_iter().chain(found.parted_at).min();
        self.event_clock = self.event_clock.or(found.event_clock);
    }

    /// The clock for reading on from `offset`, which has not been reached by reading.
    pub(crate) fn event_clock_at(&self, offset: i64) -> Option<EventClock> {
        // Where a log was truncated, the offsets that are read again hold new events.
        let end = self.parted_at.unwrap_or(self.offset);
        self.event_clock.map(|clock| if offset < end { clock.rewound_from(end) } else { clock })
    }

    /// Whether one commit set both, whatever has been noted on either since.
    pub fn is_same_place(&self, other: &Self) -> bool {
        (self.offset, self.instant) == (other.offset, other.instant)
    }
}

impl LogPosition {
    pub fn partitions(&self) -> impl Iterator<Item = (TopicPartition, PartitionPosition)> {
        self.topics.iter().flat_map(|(name, topic)| {
            topic.partitions.iter().map(|(&partition, at)| (TopicPartition { topic: name.clone(), partition }, *at))
        })
    }

    /// One topic's offsets, as Hudi Streamer keeps them.
    pub fn for_streamer(&self, topic: &str) -> Option<KafkaOffsets> {
        let offsets = self.topics.get(topic)?.partitions.iter().map(|(partition, at)| (*partition, at.offset));
        Some(KafkaOffsets { topic: topic.to_owned(), offsets: offsets.collect() })
    }

    pub fn get(&self, partition: &TopicPartition) -> Option<PartitionPosition> {
        self.topics.get(&partition.topic)?.partitions.get(&partition.partition).copied()
    }

    pub fn offset(&self, partition: &TopicPartition) -> Option<i64> {
        self.get(partition).map(|position| position.offset)
    }
}
