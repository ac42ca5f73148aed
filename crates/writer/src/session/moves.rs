//! Builds the requests by which a worker moves its checkpoint.

use std::collections::BTreeMap;

use tributary_base::Result;
use tributary_decode::EventClock;
use tributary_ledger::{
    Advance, Checkpoint, Feature, Ledger, Move, MoveKind, Notes, Offset, Partition, PartitionPosition, Progress, Stop,
    StopChange,
};
use tributary_source::{LogNotes, SourceState, end_of_unbroken_log};

use crate::config::WorkerConfig;
use crate::source_tables;

/// Builds the requests that move a checkpoint, from the state that they must be checked against.
#[derive(Clone, Copy)]
pub(super) struct Mover<'a> {
    pub(super) config: &'a WorkerConfig,
    pub(super) ledger: &'a Ledger,
    pub(super) source: &'a SourceState,
    /// The checkpoint as the worker knows it, or `None` if there is none yet.
    pub(super) checkpoint: Option<&'a Checkpoint>,
}

impl Mover<'_> {
    /// Returns a request that moves no partition.
    pub(super) fn progress(self, kind: MoveKind) -> Progress {
        let epoch = self.checkpoint.map(|checkpoint| checkpoint.epoch);
        Progress {
            writer_id: self.config.writer_id.clone(),
            owner: self.config.owner.clone(),
            seen_epoch: epoch,
            epoch: epoch.unwrap_or_default(),
            kind,
            source: self.source.identity(),
            advances: Vec::new(),
            derived_from: BTreeMap::new(),
            stop: None,
            streamer_topic: self.config.streamer_topic.clone(),
            records: None,
        }
    }

    /// Returns a request that sets or lifts the stop.
    pub(super) fn bound(self, stop: Option<Stop>) -> Progress {
        let seen = self.checkpoint.and_then(|checkpoint| checkpoint.stop.clone());
        Progress { stop: Some(StopChange { seen, to: stop }), ..self.progress(MoveKind::Bound) }
    }

    /// Returns a request that moves partitions without reading them, as a start, a reset or a skip does.
    pub(super) fn jump(self, kind: MoveKind, moves: Vec<Move>) -> Result<Progress> {
        let mut progress = self.progress(kind);
        for Move { partition, from, to } in moves {
            // A partition of a stream that was made anew has no position to move from.
            let seen = match self.checkpoint {
                Some(checkpoint) if from.is_some() => checkpoint.position.get(&partition).cloned(),
                _ => None,
            };
            let clock = match &seen {
                Some(position) => clock_after_jump(position, to)?,
                None => self.clock_of_new_partition(&partition, &mut progress)?,
            };
            let mut notes = self.source.notes_at(&partition, to)?;
            EventClock::write(clock, &mut notes)?;
            progress.advances.push(Advance { partition, seen, to, notes: storable(notes, self.ledger) });
        }
        Ok(progress)
    }

    /// A partition that is new to its stream takes over keys from the others, so its clock starts above theirs. The
    /// request holds only while those clocks stand still.
    fn clock_of_new_partition(self, new: &Partition, progress: &mut Progress) -> Result<Option<EventClock>> {
        let Some(stream) = self.checkpoint.and_then(|it| it.position.streams.get(&new.stream)) else { return Ok(None) };
        let mut clocks = Vec::new();
        for (number, position) in &stream.partitions {
            if let Some(clock) = EventClock::read(&position.notes)? {
                clocks.push(clock);
                progress.derived_from.entry(Partition::new(&new.stream, *number)).or_insert_with(|| position.clone());
            }
        }
        Ok(EventClock::succeeding(&clocks))
    }
}

/// A jump backwards reads events again, and they must get the values that they got the first time.
fn clock_after_jump(position: &PartitionPosition, to: Offset) -> Result<Option<EventClock>> {
    let (clock, end) = (EventClock::read(&position.notes)?, end_of_unbroken_log(position)?);
    Ok(clock.map(|clock| if to < end { clock.rewound_from(end) } else { clock }))
}

/// Leaves out the notes whose features the table does not have yet.
pub(super) fn storable(mut notes: Notes, ledger: &Ledger) -> Notes {
    if !ledger.has(Feature::LeaderEpochs) {
        LogNotes::remove_from(&mut notes);
    }
    if !ledger.has(Feature::EventClocks) {
        EventClock::remove_from(&mut notes);
    }
    if !ledger.has(Feature::SourceTables) {
        source_tables::remove_note(&mut notes);
    }
    notes
}
