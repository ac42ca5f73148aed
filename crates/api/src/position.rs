//! Positions in a writer's source: where it starts, stops or is reset to.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A position in a source, as a user names it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Position {
    /// The kind of position. Earliest and Latest are the source's beginning and end. HudiStreamer is the table's latest
    /// Hudi Streamer checkpoint. Offsets, Timestamp, ConsumerGroup and ConnectFiles each need the field of the same
    /// name.
    #[serde(rename = "type")]
    pub position_type: PositionType,
    /// The next offset to read in each partition.
    #[schemars(length(max = 4096))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<PartitionOffset>,
    /// A time in RFC 3339 form. The position is each partition's first record at or after it. For a start or a reset,
    /// the time must have passed.
    #[schemars(length(max = 40), extend("format" = "date-time"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    /// The Kafka consumer group whose committed offsets are the position. It must have no live members.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumer_group: Option<String>,
    /// The files of a Kafka Connect sink. The position is just after their last records. Each file's name must hold its
    /// last offset, which the S3 sink's names do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connect_files: Option<ConnectFiles>,
}

/// The ways to name a position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum PositionType {
    #[default]
    Earliest,
    Latest,
    HudiStreamer,
    Offsets,
    Timestamp,
    ConsumerGroup,
    ConnectFiles,
}

/// Where a Kafka Connect sink has written its files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConnectFiles {
    /// The folder that holds the sink's files, at any depth. It is read with the table's storage settings.
    #[schemars(length(min = 1, max = 1024))]
    pub location: String,
}

/// An offset in one partition of a topic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PartitionOffset {
    /// One of the source's topics.
    #[schemars(length(min = 1, max = 249))]
    pub topic: String,
    /// The partition's number.
    #[schemars(range(min = 0, max = 2147483647))]
    pub partition: i32,
    /// The next offset to read.
    #[schemars(range(min = 0))]
    pub offset: i64,
}

/// A request to move an existing checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reset {
    /// The number of this reset. The reset happens only if this is higher than the number stored in the table, so
    /// applying a manifest again or reverting it never replays records.
    #[schemars(range(min = 1))]
    pub sequence: u64,
    /// The position to move the checkpoint to. A partition for which it gives no offset stays where it is.
    pub to: Position,
    /// This must be true to move backwards on an append table, where replayed records are stored a second time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_duplicates: Option<bool>,
}

impl Position {
    /// Makes a position that has only a type.
    pub fn of_type(position_type: PositionType) -> Self {
        Self { position_type, ..Self::default() }
    }

    /// Makes the position of a time in milliseconds since the Unix epoch.
    pub fn at_millis(millis: i64) -> Self {
        let timestamp = Timestamp::from_millisecond(millis).ok().map(|time| time.to_string());
        Self { timestamp, ..Self::of_type(PositionType::Timestamp) }
    }

    /// Returns the timestamp in milliseconds since the Unix epoch, if it is set and is a time.
    pub fn timestamp_millis(&self) -> Option<i64> {
        self.timestamp.as_ref()?.parse().ok().map(Timestamp::as_millisecond)
    }

    /// Tells whether both name the same position, however they order partitions or spell a time.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let essence = |position: &Self| {
            let offsets: BTreeMap<_, _> =
                position.offsets.iter().map(|at| ((at.topic.clone(), at.partition), at.offset)).collect();
            (offsets, position.timestamp_millis(), Self { offsets: Vec::new(), timestamp: None, ..position.clone() })
        };
        essence(self) == essence(other)
    }
}
