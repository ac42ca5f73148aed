//! Builds the requests by which a worker moves its checkpoint.

use tributary_base::Result;
use tributary_decode::EventClock;
use tributary_ledger::{
    Advance, Checkpoint, Feature, Ledger, Move, MoveKind, Notes, Offset, Partition, Progress, Stop, StopChange,
};
use tributary_source::{LogNotes, SourceState, end_of_unbroken_log};

use crate::config::WorkerConfig;

/// What a request rests on.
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
            let mut notes = self.source.notes_at(&partition, to)?;
            EventClock::write(self.clock_after_jump(&partition, from, to)?, &mut notes)?;
            // A partition of a stream that was made anew has no position to move from.
            let seen = from.and_then(|_| self.checkpoint?.position.get(&partition)).cloned();
            progress.advances.push(Advance { partition, seen, to, notes: storable(notes, self.ledger) });
        }
        Ok(progress)
    }

    fn clock_after_jump(self, partition: &Partition, from: Option<Offset>, to: Offset) -> Result<Option<EventClock>> {
        let Some(stream) = self.checkpoint.and_then(|it| it.position.streams.get(&partition.stream)) else {
            return Ok(None);
        };
        if let Some(position) = stream.partitions.get(&partition.number).filter(|_| from.is_some()) {
            let (clock, end) = (EventClock::read(&position.notes)?, end_of_unbroken_log(position)?);
            return Ok(clock.map(|clock| if to < end { clock.rewound_from(end) } else { clock }));
        }
        // A partition that is new to its stream takes over keys from the others.
        let mut clocks = Vec::new();
        for position in stream.partitions.values() {
            clocks.extend(EventClock::read(&position.notes)?);
        }
        Ok(EventClock::succeeding(&clocks))
    }
}

/// Leaves out the notes whose features the table does not have yet.
pub(super) fn storable(mut notes: Notes, ledger: &Ledger) -> Notes {
    if !ledger.has(Feature::LeaderEpochs) {
        LogNotes::remove_from(&mut notes);
    }
    if !ledger.has(Feature::EventClocks) {
        EventClock::remove_from(&mut notes);
    }
    notes
}
