//! Where records come from: numbered partitions of named topics, read by offset.

pub mod files;
pub mod kafka;
mod secret;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use tributary_commit::{Problem, Reason, Result, SourceKind, TopicPartition};

pub use self::secret::{Secret, Tls};
use crate::decode::wire::Wire;

#[async_trait]
pub trait Source: Send + Sync {
    /// Asks the source what it holds now. It answers or fails within seconds, and never from a cache. A partition that
    /// does not answer is no failure of the whole.
    async fn describe(&self) -> Result<SourceState>;

    /// Starts reading each partition at its offset. There is at least one.
    async fn open(&self, positions: &[(TopicPartition, i64)]) -> Result<Box<dyn Reader>>;

    /// Asks each partition's leader where a leader epoch ends in its log. The answers are in the same order.
    async fn epoch_ends(&self, epochs: &[(TopicPartition, i32)]) -> Result<Vec<EpochEnd>> {
        Ok(vec![EpochEnd::Unknown; epochs.len()])
    }

    /// The offsets that a spec means by those that it lists.
    async fn offsets_of(&self, listed: &Offsets) -> Result<Offsets> {
        Ok(listed.clone())
    }

    /// For each of these partitions that has a record at or after this time, that record's offset.
    async fn offsets_at(&self, _millis: i64, _partitions: &[TopicPartition]) -> Result<Offsets> {
        Err(Reason::InvalidSpec.because("only a Kafka source has a position by time"))
    }

    /// The offsets that a consumer group has committed among these partitions. Fails while the group has members.
    async fn offsets_of_group(&self, _group: &str, _partitions: &[TopicPartition]) -> Result<Offsets> {
        Err(Reason::InvalidSpec.because("only a Kafka source has consumer groups"))
    }

    /// Shows committed offsets to the tools that watch the source. They are never read back.
    async fn mirror(&self, _offsets: &Offsets) -> Result<()> {
        Ok(())
    }
}

pub type Offsets = BTreeMap<TopicPartition, i64>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochEnd {
    /// `epoch` is the log's latest that is no later than the one asked for. The next begins at `offset`.
    At {
        epoch: i32,
        offset: i64,
    },
    /// The broker keeps no leader epochs, or none that is so late.
    Unknown,
    NoAnswer,
}

/// Dropping a reader stops it.
#[async_trait]
pub trait Reader: Send {
    /// Waits for records, or for a partition's end. Dropping the future loses nothing.
    ///
    /// An offset that the source no longer has is an error, never a jump. Everything before an error is delivered.
    async fn next(&mut self) -> Result<Chunk>;
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceState {
    pub kind: SourceKind,
    pub cluster_id: String,
    /// Every topic that the writer names.
    pub topics: BTreeMap<String, TopicState>,
}

impl SourceState {
    pub(crate) fn readable(&self, at: &TopicPartition) -> Option<&Range<i64>> {
        self.topics.get(&at.topic)?.partitions.get(&at.partition)
    }

    pub(crate) fn leader_epoch(&self, at: &TopicPartition) -> Option<i32> {
        self.topics.get(&at.topic)?.leader_epochs.get(&at.partition).copied()
    }

    /// Every partition, whether or not it answered.
    pub(crate) fn partitions(&self) -> impl Iterator<Item = TopicPartition> {
        self.topics.iter().flat_map(|(name, topic)| {
            let numbers: BTreeSet<i32> = topic.partitions.keys().chain(topic.unavailable.keys()).copied().collect();
            numbers.into_iter().map(|partition| TopicPartition { topic: name.clone(), partition })
        })
    }

    /// The partitions that answered, with their readable offsets.
    pub(crate) fn all_readable(&self) -> impl Iterator<Item = (TopicPartition, Range<i64>)> {
        self.partitions().filter_map(|at| self.readable(&at).cloned().map(|offsets| (at, offsets)))
    }

    /// The problem of a partition that exists and did not answer.
    pub(crate) fn outage(&self, at: &TopicPartition) -> Option<Problem> {
        let why = self.topics.get(&at.topic)?.unavailable.get(&at.partition)?;
        Some(Reason::SourceUnreachable.because(format_args!("partition {at} is unavailable: {why}")))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopicState {
    /// Changes when the topic is recreated. Empty if the broker has no topic ids.
    pub id: String,
    /// Each partition's readable offsets. The end stops short of any open transaction.
    pub partitions: BTreeMap<i32, Range<i64>>,
    /// The epoch of each of those partitions' current leader, if the broker has leader epochs.
    pub leader_epochs: BTreeMap<i32, i32>,
    /// The other partitions, each with the reason that it gave no offsets.
    pub unavailable: BTreeMap<i32, String>,
}

/// Messages whose values lie side by side in one buffer. Within a partition, offsets rise.
#[derive(Debug, Default)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    pub messages: Vec<Message>,
    pub headers: Vec<Header>,
    /// Partitions read to their end once `messages` are taken, each with its next offset. That offset passes
    /// transaction markers and aborted records, which no message shows.
    pub ends: Vec<(usize, i64)>,
    /// The file that the messages are rows of.
    pub file: Option<String>,
    /// Set if the messages are a columnar file's rows, rewritten as Avro.
    pub row_schema: Option<RowSchema>,
}

/// The chunks of one file share it.
#[derive(Clone, Debug)]
pub struct RowSchema(pub(crate) Arc<Wire>);

impl Chunk {
    /// Drops the first messages, which have been taken.
    pub(crate) fn advance(&mut self, taken: usize) {
        self.messages.drain(..taken);
    }

    /// Of a message's value, key and headers.
    pub(crate) fn size_of(&self, message: &Message) -> usize {
        let length = |range: &Option<Range<usize>>| range.as_ref().map_or(0, Range::len);
        let headers = self.headers[message.headers.clone()].iter().map(|it| it.name.len() + length(&it.value));
        length(&message.value) + length(&message.key) + headers.sum::<usize>()
    }

    pub(crate) fn bytes_at(&self, range: &Option<Range<usize>>) -> Option<&[u8]> {
        range.clone().map(|range| &self.bytes[range])
    }

    /// Names and values.
    pub(crate) fn headers_of(&self, message: &Message) -> impl DoubleEndedIterator<Item = (&[u8], Option<&[u8]>)> {
        let headers = self.headers[message.headers.clone()].iter();
        headers.map(|header| (&self.bytes[header.name.clone()], self.bytes_at(&header.value)))
    }
}

/// Ranges of [`Chunk::bytes`].
#[derive(Clone, Debug)]
pub struct Header {
    pub name: Range<usize>,
    pub value: Option<Range<usize>>,
}

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// Index into the positions that the reader was opened with, as in [`Chunk::ends`].
    pub partition: usize,
    pub offset: i64,
    /// Of the leader that wrote it.
    pub leader_epoch: Option<i32>,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    /// Where the value is in [`Chunk::bytes`]; `None` for a tombstone.
    pub value: Option<Range<usize>>,
    /// A source leaves the key and the headers out unless it was asked for them.
    pub key: Option<Range<usize>>,
    /// Which of [`Chunk::headers`] are its.
    pub headers: Range<usize>,
}
