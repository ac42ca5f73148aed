//! What a source holds at one moment, and how that compares with a checkpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tributary_base::{Problem, Reason, Result, sabotaged};
use tributary_ledger::{Move, Notes, Offset, Partition, Position, SourceIdentity, Stop};

use crate::kind::Kind;
use crate::log_notes::{LeaderEpoch, LogNotes};

/// A source's answer to the question what it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceState {
    /// The kind of source.
    pub kind: Kind,
    /// The id of the whole source, such as a cluster's. It is empty if there is none.
    pub id: String,
    /// Every stream that the writer names.
    pub streams: BTreeMap<String, StreamState>,
}

/// What one stream holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StreamState {
    /// It changes when the stream is made anew. It is empty if the source has no such ids.
    pub id: String,
    /// The readable offsets of each partition that has answered. The end stops short of any open transaction.
    pub partitions: BTreeMap<i32, Range<Offset>>,
    /// The epoch of each of those partitions' current leader, if the source has leaders.
    pub leader_epochs: BTreeMap<i32, i32>,
    /// The other partitions, each with the reason that it gave no offsets.
    pub unavailable: BTreeMap<i32, String>,
}

impl SourceState {
    /// Returns what a checkpoint stores to recognise this source again.
    pub fn identity(&self) -> SourceIdentity {
        let stream_ids = self.streams.iter().map(|(name, stream)| (name.clone(), stream.id.clone())).collect();
        SourceIdentity { kind: self.kind.name().to_owned(), id: self.id.clone(), stream_ids }
    }

    /// Lists every partition in order, whether or not it has answered.
    pub fn partitions(&self) -> impl Iterator<Item = Partition> {
        self.streams.iter().flat_map(|(name, stream)| {
            let numbers: BTreeSet<i32> = stream.partitions.keys().chain(stream.unavailable.keys()).copied().collect();
            numbers.into_iter().map(move |number| Partition::new(name, number))
        })
    }

    /// Returns a partition's readable offsets, if it has answered.
    pub fn readable(&self, partition: &Partition) -> Option<&Range<Offset>> {
        self.streams.get(&partition.stream)?.partitions.get(&partition.number)
    }

    /// Lists the partitions that have answered, with their readable offsets.
    pub fn all_readable(&self) -> impl Iterator<Item = (Partition, Range<Offset>)> {
        self.partitions().filter_map(|partition| {
            let offsets = self.readable(&partition)?.clone();
            Some((partition, offsets))
        })
    }

    /// Returns the problem of a partition that exists and has not answered.
    pub fn outage(&self, partition: &Partition) -> Option<Problem> {
        let why = self.streams.get(&partition.stream)?.unavailable.get(&partition.number)?;
        Some(Reason::SourceUnreachable.because(format_args!("partition {partition} is unavailable: {why}")))
    }

    /// Returns the partitions that one of several shards reads. Adding partitions to a stream moves none of the others.
    ///
    /// Adding a stream can move them all. Shards of a bounded run start and end at different times, and must agree all
    /// the same, so they number the streams as the stop lists them.
    pub fn partitions_of_shard(&self, shard: u32, shards: u32, stop: Option<&Stop>) -> Vec<Partition> {
        let mut stream_numbers: BTreeMap<&String, u32> = self.streams.keys().zip(0..).collect();
        let mut all: BTreeSet<Partition> = self.partitions().collect();
        if let Some(stop) = stop {
            stream_numbers.extend(stop.offsets.keys().zip(0..));
            all.extend(stop.partitions().map(|(partition, _)| partition));
        }
        let shard_of = |it: &Partition| (stream_numbers[&it.stream] + it.number.unsigned_abs()) % shards.max(1);
        all.into_iter().filter(|partition| shard_of(partition) == shard).collect()
    }

    /// Fails if `committed` is of another source. A stream that was made anew starts its offsets again, and they may
    /// well be valid, so only the ids tell.
    pub fn require_source_of(&self, committed: &Position) -> Result<()> {
        let changed = |what: String| Err(Reason::SourceChanged.because(format_args!("{what}; a reset lets it go on")));
        if committed.source_id != self.id {
            return changed(format!("the checkpoint is of cluster {}, not {}", committed.source_id, self.id));
        }
        for (name, stream) in &self.streams {
            if let Some(known) = committed.streams.get(name).filter(|known| !known.is_of(&stream.id)) {
                return changed(match self.kind {
                    Kind::Kafka => {
                        format!("topic {name} was recreated: its id changed from {} to {}", known.id, stream.id)
                    }
                    Kind::Files => format!("the journal of the files in {name} was started anew"),
                });
            }
        }
        Ok(())
    }

    /// Returns a move to its start for each partition that `committed` lacks.
    pub fn added_partitions(&self, committed: &Position) -> Vec<Move> {
        let added = self.all_readable().filter(|(partition, _)| committed.get(partition).is_none());
        added.map(|(partition, offsets)| Move { partition, from: None, to: offsets.start }).collect()
    }

    /// Names a stream of this source whose records another writer, which is at `other`, has read too.
    pub fn stream_read_by(&self, other: &Position) -> Option<&str> {
        let is_read = |name: &&str| match self.kind {
            Kind::Kafka => self.is_stream_of(other, name),
            // Each writer numbers a folder's files in a journal of its own, so only the name is shared.
            Kind::Files => other.streams.contains_key(*name),
        };
        self.streams.keys().map(String::as_str).find(is_read)
    }

    /// Tells whether a partition's log may have been truncated since the `earlier` state.
    pub fn may_be_truncated_since(&self, earlier: &Self, partition: &Partition) -> bool {
        self.leader_epoch(partition) > earlier.leader_epoch(partition)
    }

    /// Tells whether the record at `offset`, which the source had in the `earlier` state, may be gone.
    pub fn may_have_lost(&self, earlier: &Self, partition: &Partition, offset: Offset) -> bool {
        let has_expired = self.readable(partition).is_none_or(|readable| readable.start > offset);
        let has_other_leader = self.leader_epoch(partition) != earlier.leader_epoch(partition);
        self.outage(partition).is_none() && (has_expired || has_other_leader)
    }

    /// Returns the notes for an offset that is set, and not reached by reading.
    pub fn notes_at(&self, partition: &Partition, offset: Offset) -> Result<Notes> {
        let mut notes = Notes::default();
        LogNotes { leader_epoch: self.observed_epoch(partition, offset), diverged_at: None }.write(&mut notes)?;
        Ok(notes)
    }

    /// Returns the epoch of the leader that has this offset now.
    pub(crate) fn observed_epoch(&self, partition: &Partition, offset: Offset) -> Option<LeaderEpoch> {
        if offset > self.readable(partition)?.end || sabotaged!(NoObservedEpoch) {
            return None;
        }
        Some(LeaderEpoch { number: self.leader_epoch(partition)?, from: offset, to: offset })
    }

    pub(crate) fn leader_epoch(&self, partition: &Partition) -> Option<i32> {
        self.streams.get(&partition.stream)?.leader_epochs.get(&partition.number).copied()
    }

    /// Tells whether `committed` has offsets of this very stream, and not just of one with its name.
    pub(crate) fn is_stream_of(&self, committed: &Position, name: &str) -> bool {
        let (Some(known), Some(stream)) = (committed.streams.get(name), self.streams.get(name)) else { return false };
        committed.source_id == self.id && known.is_of(&stream.id)
    }
}
