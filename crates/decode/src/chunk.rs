//! Messages as a source delivers them, before they are decoded.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tributary_base::BatchShare;
use tributary_ledger::{Offset, Partition, SequenceNumber};

use crate::error::DecodeError;
use crate::schema::wire::Wire;
use crate::schema::wire::{LogicalType, WireField};

/// Messages whose bytes lie side by side in one buffer. Within a partition, their offsets rise.
#[derive(Debug, Default)]
pub struct Chunk {
    /// The values, keys and headers of all the messages.
    pub bytes: Vec<u8>,
    /// The messages, in the order in which they were read.
    pub messages: Vec<Message>,
    /// The headers of all the messages.
    pub headers: Vec<Header>,
    /// The partitions that have been read to their end, once the messages are taken.
    pub ends: Vec<PartitionEnd>,
    /// The file that the messages are rows of, if any.
    pub file: Option<String>,
    /// It is set if the messages are a columnar file's rows, rewritten as Avro.
    pub row_schema: Option<RowSchema>,
    /// The names of those of that file's columns that are null in all the messages.
    pub null_columns: Vec<String>,
    /// It is set if the messages are a CSV file's rows, and has the names in its header.
    pub header: Option<RowSchema>,
    /// The messages that are known to be bad before they are decoded, by where their values start in `bytes`.
    pub faults: BTreeMap<usize, DecodeError>,
    /// Whether each record has a message of its own by now. Those that came in one message share its offset.
    pub is_split: bool,
    /// The memory that it and its rows may take, where many workers share a budget.
    pub share: Option<BatchShare>,
}

/// One record as the source has it.
#[derive(Clone, Debug, Default)]
pub struct Message {
    /// The index of its partition among those that the reader was opened with.
    pub partition: usize,
    /// Its offset in that partition.
    pub offset: Offset,
    /// The epoch of the leader that wrote it, if the source has leaders.
    pub leader_epoch: Option<i32>,
    /// Its time, in milliseconds since the epoch.
    pub timestamp: Option<i64>,
    /// Where its value is in [`Chunk::bytes`]. A tombstone has none.
    pub value: Option<Range<usize>>,
    /// Where its key is. A source leaves keys and headers out unless it was asked for them.
    pub key: Option<Range<usize>>,
    /// Which of [`Chunk::headers`] are its.
    pub headers: Range<usize>,
}

/// One header of a message.
#[derive(Clone, Debug)]
pub struct Header {
    /// Where its name is in [`Chunk::bytes`].
    pub name: Range<usize>,
    /// Where its value is, unless that is null.
    pub value: Option<Range<usize>>,
}

/// Says that a partition has no message before an offset, other than those delivered. The offset passes transaction
/// markers and aborted records, which no message shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PartitionEnd {
    /// The index of the partition, as in [`Message::partition`].
    pub partition: usize,
    /// The next offset to read.
    pub offset: Offset,
}

/// The schema of a columnar file's rows. The chunks of one file share it.
#[derive(Clone, Debug)]
pub struct RowSchema(pub(crate) Arc<Wire>);

impl RowSchema {
    /// Returns the schema of rows that have text under these names.
    pub fn of_header(names: &[String]) -> Self {
        let field = |name: &String| WireField::new(name.as_str().into(), Wire::Text(LogicalType::Plain));
        Self(Arc::new(Wire::Record(Arc::new("".into()), names.iter().map(field).collect())))
    }
}

impl Chunk {
    /// Returns the index of the first record that came in the same message as the one at `index`. A batch takes all of a
    /// message or none of it, since a checkpoint cannot lie within one.
    pub fn start_of_message(&self, index: usize) -> usize {
        let Some(message) = self.messages.get(index) else { return index };
        let is_sibling = |other: &&Message| other.offset == message.offset && other.partition == message.partition;
        index - self.messages[..index].iter().rev().take_while(is_sibling).count()
    }

    /// Returns the first index from `index` on at which a message starts, or the chunk ends.
    pub fn end_of_message(&self, index: usize) -> usize {
        (index..self.messages.len()).find(|index| !self.continues_message(*index)).unwrap_or(self.messages.len())
    }

    /// Tells whether the record at `index` came in the same message as the one before it.
    #[inline]
    pub fn continues_message(&self, index: usize) -> bool {
        matches!(self.messages.get(index.wrapping_sub(1)..=index),
            Some([one, other]) if one.offset == other.offset && one.partition == other.partition)
    }

    /// Drops the first messages, which have been taken.
    pub fn advance(&mut self, taken: usize) {
        self.messages.drain(..taken);
    }

    /// Returns the bytes of a message's value, key and headers together.
    pub fn size_of(&self, message: &Message) -> usize {
        let length = |range: &Option<Range<usize>>| range.as_ref().map_or(0, Range::len);
        let headers = self.headers[message.headers.clone()].iter().map(|it| it.name.len() + length(&it.value));
        length(&message.value) + length(&message.key) + headers.sum::<usize>()
    }

    /// Returns a message's value or key.
    pub fn bytes_at(&self, range: &Option<Range<usize>>) -> Option<&[u8]> {
        range.clone().map(|range| &self.bytes[range])
    }

    /// Lists the names and values of a message's headers.
    pub fn headers_of(&self, message: &Message) -> impl DoubleEndedIterator<Item = (&[u8], Option<&[u8]>)> {
        let headers = self.headers[message.headers.clone()].iter();
        headers.map(|header| (&self.bytes[header.name.clone()], self.bytes_at(&header.value)))
    }

    /// Says for people where a message of this `partition` is.
    pub fn locate(&self, message: &Message, partition: &Partition) -> String {
        match &self.file {
            Some(file) => format!("{file} row {}", message.offset.index + 1),
            None => format!("{partition} offset {}", message.offset),
        }
    }
}

impl Message {
    /// Returns the number that orders the message among all that its partition has ever had.
    pub fn sequence_number(&self) -> SequenceNumber {
        SequenceNumber { generation: self.leader_epoch.unwrap_or(-1), offset: self.offset.packed() }
    }
}
