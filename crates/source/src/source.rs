//! What a source must be able to do.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use tributary_base::{Reason, Result};
use tributary_decode::Chunk;
use tributary_ledger::{Offset, Partition};

use crate::seek::ListedOffsets;
use crate::state::SourceState;

/// An offset for each of some partitions.
pub type Offsets = BTreeMap<Partition, Offset>;

/// Something that records are read from. Only [`describe`](Self::describe) and [`open`](Self::open) are required.
#[async_trait]
pub trait Source: Send + Sync {
    /// Asks the source what it holds now. It answers or fails within seconds, and never from a cache. A partition that
    /// does not answer is no failure of the whole.
    async fn describe(&self) -> Result<SourceState>;

    /// Does as [`describe`](Self::describe) does, but the answer may be a few seconds old.
    async fn poll(&self) -> Result<SourceState> {
        self.describe().await
    }

    /// Starts reading each partition at its offset. There is at least one.
    async fn open(&self, positions: &[(Partition, Offset)]) -> Result<Box<dyn Reader>>;

    /// Asks each partition's leader where a leader epoch ends in its log. The answers are in the same order.
    async fn epoch_ends(&self, epochs: &[(Partition, i32)]) -> Result<Vec<EpochEnd>> {
        Ok(vec![EpochEnd::Unknown; epochs.len()])
    }

    /// Turns the offsets that a spec lists into the source's own.
    async fn offsets_of(&self, listed: &ListedOffsets) -> Result<Offsets> {
        Ok(listed.iter().map(|(partition, index)| (partition.clone(), Offset::at(*index))).collect())
    }

    /// Finds the first record at or after a time, in each of these partitions that has one.
    async fn offsets_at(&self, _millis: i64, _partitions: &[Partition]) -> Result<Offsets> {
        Err(Reason::InvalidSpec.because("only a Kafka source has a position by time"))
    }

    /// Reads the offsets that a consumer group has committed in these partitions. It fails while the group has members.
    async fn offsets_of_group(&self, _group: &str, _partitions: &[Partition]) -> Result<Offsets> {
        Err(Reason::InvalidSpec.because("only a Kafka source has consumer groups"))
    }

    /// Returns a source of the same records that stores nothing, if this one does store something when it is read.
    fn for_preview(&self) -> Result<Option<Arc<dyn Source>>> {
        Ok(None)
    }

    /// Shows committed offsets to the tools that watch the source. They are never read back.
    async fn mirror(&self, _offsets: &Offsets) -> Result<()> {
        Ok(())
    }
}

/// Delivers the messages of some partitions. Dropping it stops the reading.
#[async_trait]
pub trait Reader: Send {
    /// Waits for messages, or for a partition's end. Dropping the future loses nothing.
    ///
    /// An offset that the source no longer has is the error `OffsetsExpired`, and never a jump. Everything before an
    /// error is delivered.
    async fn next(&mut self) -> Result<Chunk>;
}

/// A leader's answer to the question where an epoch ends in its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochEnd {
    /// The leader knows.
    At {
        /// The log's latest epoch that is no later than the one that was asked for.
        epoch: i32,
        /// Where the next epoch begins.
        offset: Offset,
    },
    /// The source keeps no leader epochs, or none that is so late.
    Unknown,
    /// The leader has not answered in time.
    NoAnswer,
}
