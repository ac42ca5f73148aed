//! What one session reads, and under which schema.

use std::collections::BTreeMap;

use tributary_base::{Problem, Reason, Result};
use tributary_decode::Ownership;
use tributary_ledger::{
    Checkpoint, Conflict, Definition, Feature, Ledger, Offset, Partition, PartitionPosition, Truncation,
};
use tributary_source::{SourceState, absence, shortened_stop};

use crate::source_tables::noted;
use crate::status::summary;

pub(super) struct Assignment {
    /// The source as it was found at the start.
    pub(super) source: SourceState,
    /// The checkpoint as this session last left it, with all the notes that the session knows.
    pub(super) checkpoint: Checkpoint,
    /// The partitions that the session reads.
    pub(super) partitions: Vec<Partition>,
    /// The shard's other partitions that have not reached the stop, each with the reason that it cannot be read.
    pub(super) held: BTreeMap<Partition, Problem>,
    /// It is true if the table could store the source's notes at the start.
    pub(super) stores_log_notes: bool,
    /// The definition that the records are decoded under. A commit fails if the table has another by then.
    pub(super) definition: Definition,
    pub(super) ownership: Ownership,
    /// The writer's truncations. A new one comes with a new revision of the definition.
    pub(super) truncations: Vec<Truncation>,
}

/// A partition that the session reads, and that has not reached the stop.
pub(super) struct Unfinished<'a> {
    pub(super) partition: &'a Partition,
    pub(super) committed: &'a PartitionPosition,
    /// Where the partition ended when the session began.
    pub(super) end: Offset,
    /// The first offset not to read.
    pub(super) stop: Offset,
}

impl Assignment {
    pub(super) fn unfinished(&self) -> impl Iterator<Item = Unfinished<'_>> {
        self.partitions.iter().filter_map(|partition| {
            let committed = self.checkpoint.position.get(partition)?;
            let end = self.source.readable(partition)?.end;
            let stop = self.checkpoint.stop.as_ref().map_or(Offset::MAX, |stop| stop.offset(partition));
            (committed.offset < stop).then_some(Unfinished { partition, committed, end, stop })
        })
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.unfinished().any(|it| it.committed.offset < it.end)
    }

    pub(super) fn require_none_held(&self) -> Result<()> {
        summary(&self.held).map_or(Ok(()), Err)
    }

    /// Finds early what the commit would find: that somebody has moved this shard's offsets, or changed the schema.
    pub(super) fn require_current(&self, ledger: &Ledger, writer_id: &str) -> Result<(), Conflict> {
        if ledger.definition.revision != self.definition.revision {
            return Err(Conflict::DefinitionChanged);
        }
        let stored = ledger.checkpoints.get(writer_id).filter(|stored| stored.epoch == self.checkpoint.epoch);
        let stored = stored.ok_or(Conflict::CheckpointReset)?;
        if stored.stop != self.checkpoint.stop {
            return Err(Conflict::StopChanged);
        }
        // A stall that another process has lifted, as one with `onDataLoss: Skip` does, is over here too.
        for partition in self.unfinished().map(|it| it.partition).chain(self.held.keys()) {
            if stored.position.offset(partition) != self.checkpoint.position.offset(partition) {
                return Err(Conflict::PartitionChanged(partition.clone()));
            }
        }
        Ok(())
    }

    /// Tells whether a session that started now would read something else. An atomic run gives up only if it must.
    pub(super) fn is_outdated(&self, source: &SourceState, ledger: &Ledger, is_atomic: bool) -> Result<bool> {
        if self.is_stop_out_of_reach(source) {
            return Ok(true);
        }
        if is_atomic {
            return match self.unfinished().find(|it| !source.streams.contains_key(&it.partition.stream)) {
                Some(deleted) => Err(absence(source, deleted.partition)),
                None => Ok(false),
            };
        }
        let was_upgraded = !self.stores_log_notes && ledger.has(Feature::LeaderEpochs);
        let has_fallen_silent = self.unfinished().any(|it| source.readable(it.partition).is_none());
        Ok(was_upgraded || has_fallen_silent || self.is_held_partition_back(source) || self.has_grown(source))
    }

    /// Tells whether another shard has met a source table that this session has not heard of.
    pub(super) fn has_missed_a_source_table(&self, ledger: &Ledger, writer_id: &str) -> Result<bool> {
        let Some(stored) = ledger.checkpoints.get(writer_id) else { return Ok(false) };
        Ok(!noted(&stored.position)?.is_subset(&noted(&self.checkpoint.position)?))
    }

    fn is_stop_out_of_reach(&self, source: &SourceState) -> bool {
        let Some(stop) = &self.checkpoint.stop else { return false };
        // A poll may be older than the stop, so a short log counts only where it can have been truncated.
        let partitions = self.unfinished().map(|it| it.partition);
        let suspects = partitions.filter(|partition| source.may_be_truncated_since(&self.source, partition));
        shortened_stop(stop, source, suspects).is_some()
    }

    fn is_held_partition_back(&self, source: &SourceState) -> bool {
        self.held.iter().any(|(partition, problem)| {
            let has_lost_records = matches!(problem.reason, Reason::SourceChanged | Reason::OffsetsExpired);
            !has_lost_records && source.readable(partition).is_some()
        })
    }

    /// A bounded run reads only what its stop lists.
    fn has_grown(&self, source: &SourceState) -> bool {
        let has_other_streams = source.streams.keys().ne(self.source.streams.keys());
        self.checkpoint.stop.is_none()
            && (has_other_streams || !source.added_partitions(&self.checkpoint.position).is_empty())
    }
}
