//! Where each writer has read to. The ledger and every commit store these types as JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use tributary_hudi::timeline::InstantTime;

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
}

/// A `stopAt`, as it was resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Stop {
    pub kind: StopKind,
    /// By topic and partition, the first offset not to read. Other partitions are not read at all.
    pub offsets: BTreeMap<String, BTreeMap<i32, i64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopKind {
    Earliest,
    Latest,
    Offsets,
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

    /// Whether both come from the same `stopAt`, whenever each was resolved.
    pub fn is_asked_as(&self, other: &Self) -> bool {
        self.kind == other.kind && (self.kind != StopKind::Offsets || self.offsets == other.offsets)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SourcePosition {
    Kafka(KafkaPosition),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaPosition {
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
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TopicPartition {
    pub topic: String,
    pub partition: i32,
}

impl Display for TopicPartition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.topic, self.partition)
    }
}

impl Checkpoint {
    pub fn kafka(&self) -> &KafkaPosition {
        let SourcePosition::Kafka(position) = &self.position;
        position
    }

    /// Whether every partition has reached the stop.
    pub fn has_stopped(&self) -> bool {
        self.stop
            .as_ref()
            .is_some_and(|stop| stop.listed().all(|(at, offset)| self.kafka().offset(&at) >= Some(offset)))
    }

    /// Notes that the commit at `instant` moved a partition that it already has.
    pub fn advance(&mut self, partition: &TopicPartition, offset: i64, instant: InstantTime) {
        let SourcePosition::Kafka(position) = &mut self.position;
        if let Some(topic) = position.topics.get_mut(&partition.topic) {
            topic.partitions.insert(partition.partition, PartitionPosition { offset, instant });
        }
    }
}

impl KafkaPosition {
    pub fn get(&self, partition: &TopicPartition) -> Option<PartitionPosition> {
        self.topics.get(&partition.topic)?.partitions.get(&partition.partition).copied()
    }

    pub fn offset(&self, partition: &TopicPartition) -> Option<i64> {
        self.get(partition).map(|position| position.offset)
    }
}
