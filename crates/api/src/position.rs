//! Positions in a writer's source: where it starts, stops or is reset to.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A position in a source, as a user names it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Position {
    /// HudiStreamer is the table's last Streamer checkpoint. The last four take the field of their own name.
    #[serde(rename = "type")]
    pub position_type: PositionType,
    /// The next offset to read in each partition.
    #[schemars(length(max = 4096))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offsets: Vec<PartitionOffset>,
    /// An RFC 3339 time that has passed: the first record of each partition at or after it.
    #[schemars(length(max = 40), extend("format" = "date-time"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    /// A group whose committed offsets are taken. It must have no live members.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumer_group: Option<String>,
    /// Where a Kafka Connect sink's files end. Their names must hold end offsets; the S3 sink's do not.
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
    /// The folder that holds them, at any depth. It is reached with the table's storage settings.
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
    /// The reset acts only when this is above the number stored in the table, so a re-sync or a revert never replays.
    #[schemars(range(min = 1))]
    pub sequence: u64,
    /// Where to move. Partitions that it has no offset for stay put.
    pub to: Position,
    /// Required to move backwards on an append table.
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
