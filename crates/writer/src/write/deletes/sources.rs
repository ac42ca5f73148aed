//! Where a batch's records were read, in the terms of the lists of deleted keys.

use std::sync::Arc;

use tributary_ledger::{LastRemovals, Partition, SequenceNumber};
use tributary_table::Origin;

use super::super::Job;
use crate::batch::{Batch, Row};

pub(super) struct Sources<'a> {
    batch: &'a Batch,
    /// In the order of [`Batch::source_partitions`].
    partitions: Vec<SourcePartition>,
}

struct SourcePartition {
    name: Arc<str>,
    last_removal: Option<SequenceNumber>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(job: &Job<'a>, last_removals: &LastRemovals) -> Self {
        let describe = |at: &Partition| {
            let topic_id = job.source.streams.get(&at.stream).map_or("", |topic| &topic.id);
            let name = format!("{}/{topic_id}/{at}", job.source.source_id);
            SourcePartition { last_removal: last_removals.of(&name), name: name.into() }
        };
        Self { batch: job.batch, partitions: job.batch.source_partitions().iter().map(describe).collect() }
    }

    pub(super) fn origin(&self, row: Row) -> Origin {
        let (partition, place) = self.batch.place(row);
        Origin { source: Arc::clone(&self.partitions[partition].name), sequence: place }
    }

    /// Whether the lists hold a removal that is this record, or comes after it in its source partition.
    pub(super) fn is_replayed(&self, row: Row) -> bool {
        let (partition, place) = self.batch.place(row);
        Some(place) <= self.partitions[partition].last_removal
    }

    pub(super) fn has_replays(&self) -> bool {
        let mut rows = self.batch.areas().flat_map(|(_, _, rows)| rows);
        self.partitions.iter().any(|it| it.last_removal.is_some()) && rows.any(|&row| self.is_replayed(row))
    }
}
