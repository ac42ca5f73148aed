//! How far a writer has read its source, in terms that fit any source.
//!
//! A source has named streams, a stream has numbered partitions, and a partition is read in the order of its offsets.
//! The stored names are Kafka's, because they were released that way.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use tributary_base::{Reason, Result};
use tributary_hudi::timeline::InstantTime;

use crate::offset::Offset;

/// One partition of one stream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Partition {
    /// The stream's name, such as a topic or the URL of a folder.
    #[serde(rename = "topic")]
    pub stream: String,
    /// The partition's number within its stream.
    #[serde(rename = "partition")]
    pub number: i32,
}

/// Tells a source from others that have streams of the same names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceIdentity {
    /// The name under which this kind of source is stored.
    pub kind: String,
    /// The id of the whole source, such as a cluster's. It is empty if there is none.
    pub id: String,
    /// The id of each stream that the writer reads, by the stream's name.
    pub stream_ids: BTreeMap<String, String>,
}

/// The position of every partition that a writer has read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    /// The name under which this kind of source is stored.
    pub kind: String,
    /// The id of the whole source.
    pub source_id: String,
    /// The streams, by name.
    pub streams: BTreeMap<String, StreamPosition>,
}

/// The positions of one stream's partitions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamPosition {
    /// It changes when the stream is made anew. It is empty if the source has no such ids.
    pub id: String,
    /// The partitions, by number.
    pub partitions: BTreeMap<i32, PartitionPosition>,
}

/// How far one partition has been read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionPosition {
    /// The next offset to read.
    pub offset: Offset,
    /// The commit that last moved the partition.
    pub instant: InstantTime,
    /// The partition's first offset. A restore that removes all of its commits returns it there.
    pub origin: Offset,
    /// What else the writer must remember to go on from the offset.
    #[serde(flatten)]
    pub notes: Notes,
}

/// Named values that a source or a decoder keeps with an offset. The ledger stores and compares them, and never looks
/// inside. Each name belongs to a [`Feature`](crate::Feature), and is written only once the table has that feature.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Notes(BTreeMap<String, Value>);

impl Partition {
    /// Names a partition.
    pub fn new(stream: impl Into<String>, number: i32) -> Self {
        Self { stream: stream.into(), number }
    }
}

impl Display for Partition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.stream, self.number)
    }
}

impl Position {
    /// Lists the partitions in order, each with its position.
    pub fn partitions(&self) -> impl Iterator<Item = (Partition, &PartitionPosition)> {
        self.streams.iter().flat_map(|(name, stream)| {
            stream.partitions.iter().map(move |(number, position)| (Partition::new(name, *number), position))
        })
    }

    /// Returns the position of a partition, unless it has none yet.
    pub fn get(&self, partition: &Partition) -> Option<&PartitionPosition> {
        self.streams.get(&partition.stream)?.partitions.get(&partition.number)
    }

    /// Returns the position of a partition, to be changed.
    pub fn get_mut(&mut self, partition: &Partition) -> Option<&mut PartitionPosition> {
        self.streams.get_mut(&partition.stream)?.partitions.get_mut(&partition.number)
    }

    /// Returns the next offset to read in a partition.
    pub fn offset(&self, partition: &Partition) -> Option<Offset> {
        self.get(partition).map(|position| position.offset)
    }
}

impl StreamPosition {
    /// Tells whether these offsets are of the stream with this id. An upgrade of the source may give an id to a stream
    /// that had none.
    pub fn is_of(&self, id: &str) -> bool {
        self.id == id || self.id.is_empty()
    }
}

impl PartitionPosition {
    /// Tells whether one commit set both positions, whatever has been noted on either since.
    pub fn is_of_same_commit(&self, other: &Self) -> bool {
        self.offset == other.offset && self.instant == other.instant
    }
}

impl Notes {
    /// Reads the note of this name, if there is one.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let damaged = |error| Reason::TableDamaged.because(format_args!("a checkpoint's {name} is damaged: {error}"));
        self.0.get(name).map(T::deserialize).transpose().map_err(damaged)
    }

    /// Writes the note of this name, or removes it.
    pub fn set(&mut self, name: &str, note: Option<impl Serialize>) -> Result<()> {
        match note {
            Some(note) => {
                let value = serde_json::to_value(note).map_err(|error| Reason::Internal.because(error))?;
                self.0.insert(name.to_owned(), value)
            }
            None => self.0.remove(name),
        };
        Ok(())
    }

    /// Removes the note of this name, if there is one.
    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Copies the notes of `other` whose names are not taken here.
    pub fn complete_from(&mut self, other: &Self) {
        for (name, value) in &other.0 {
            self.0.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }

    /// Tells whether every note of `other` is here too, with the same value.
    pub(crate) fn include(&self, other: &Self) -> bool {
        other.0.iter().all(|(name, value)| self.0.get(name) == Some(value))
    }
}

/// A position is stored as an object with one key, which is its kind, and this as the value.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct StoredPosition<Id, Streams> {
    cluster_id: Id,
    topics: Streams,
}

impl Serialize for Position {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(&self.kind, StoredPosition { cluster_id: &self.source_id, topics: &self.streams })])
    }
}

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut object = BTreeMap::<String, StoredPosition<_, _>>::deserialize(deserializer)?;
        match object.pop_first() {
            Some((kind, stored)) if object.is_empty() => {
                Ok(Self { kind, source_id: stored.cluster_id, streams: stored.topics })
            }
            _ => Err(D::Error::custom("a position must be of exactly one kind of source")),
        }
    }
}
