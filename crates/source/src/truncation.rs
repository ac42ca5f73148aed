//! Tells whether a partition's log still continues what was read of it.
//!
//! A leader that takes over without all the records cuts the log short, and then gives the same offsets to other
//! records. Only leader epochs tell the two logs apart: the new one has left the epoch that we know before our offset.

use std::ops::Range;
use std::time::Duration;

use tokio::time::timeout;
use tributary_base::{Problem, Reason, Result, sabotaged};
use tributary_decode::Message;
use tributary_ledger::{Notes, Offset, Partition, PartitionPosition};

use crate::log_notes::{LeaderEpoch, LogNotes};
use crate::source::{EpochEnd, Source};
use crate::state::SourceState;

const READ_LIMIT: Duration = Duration::from_secs(10);

/// How far a partition has been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tail {
    /// The partition that is being read.
    pub partition: Partition,
    /// The next offset to read.
    pub next: Offset,
    pub(crate) epoch: Option<LeaderEpoch>,
}

impl Tail {
    /// Returns the tail at a checkpoint's position.
    pub fn of(partition: &Partition, position: &PartitionPosition) -> Result<Self> {
        let epoch = LogNotes::read(&position.notes)?.leader_epoch;
        Ok(Self { partition: partition.clone(), next: position.offset, epoch })
    }

    /// Moves past a message of this partition.
    pub fn pass(&mut self, message: &Message) {
        self.next = message.offset.next();
        if let Some(number) = message.leader_epoch {
            let from = self.epoch.filter(|known| known.number == number).map_or(message.offset, |known| known.from);
            self.epoch = Some(LeaderEpoch { number, from, to: self.next });
        }
    }

    /// Returns the notes to commit together with the offset.
    pub fn notes(&self) -> Result<Notes> {
        let mut notes = Notes::default();
        LogNotes { leader_epoch: self.epoch, diverged_at: None }.write(&mut notes)?;
        Ok(notes)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Continues,
    /// From this offset on, the log is another.
    DivergesAt(Offset),
    /// The partition cannot say now.
    Undecided(Problem),
}

/// Gives one verdict for each of a checkpoint's positions. `state` was asked for after the checkpoint was read.
pub(crate) async fn judge_checkpoint(
    source: &dyn Source,
    state: &SourceState,
    mut tails: Vec<Tail>,
) -> Result<Vec<Verdict>> {
    if sabotaged!(NoEpochCheckAtStart) {
        for tail in &mut tails {
            tail.epoch = None;
        }
    }
    judge(source, state, &tails).await
}

/// Gives one verdict for each tail. `state` was asked for after the tails were read.
pub(crate) async fn judge(source: &dyn Source, state: &SourceState, tails: &[Tail]) -> Result<Vec<Verdict>> {
    let mut questions = Vec::new();
    for tail in tails {
        if let Some(known) = epoch_in_doubt(state, tail) {
            questions.push((tail.partition.clone(), known.number));
        }
    }
    let mut answers = if questions.is_empty() { Vec::new() } else { source.epoch_ends(&questions).await? }.into_iter();

    let mut verdicts = Vec::new();
    for tail in tails {
        let answer = epoch_in_doubt(state, tail).map(|_| answers.next().unwrap_or(EpochEnd::NoAnswer));
        verdicts.push(match find_parting(source, state, tail, answer).await {
            Ok(None) => Verdict::Continues,
            Ok(Some(offset)) => Verdict::DivergesAt(offset),
            Err(problem) => Verdict::Undecided(problem),
        });
    }
    Ok(verdicts)
}

/// A leader never cuts its own log, so there is nothing to ask the one whose epoch we know.
fn epoch_in_doubt(state: &SourceState, tail: &Tail) -> Option<LeaderEpoch> {
    let (readable, current) = (state.readable(&tail.partition)?, state.leader_epoch(&tail.partition)?);
    tail.epoch.filter(|known| known.number != current || readable.end < tail.next)
}

/// `answer` is where the tail's epoch ends in the leader's log, if that was in doubt.
async fn find_parting(
    source: &dyn Source,
    state: &SourceState,
    tail: &Tail,
    answer: Option<EpochEnd>,
) -> Result<Option<Offset>> {
    let (partition, next) = (&tail.partition, tail.next);
    let undecided = |why: &str| Reason::SourceUnreachable.because(format_args!("partition {partition} {why}"));
    let Some(&Range { start, end }) = state.readable(partition) else {
        return Err(state.outage(partition).unwrap_or_else(|| undecided("is missing")));
    };
    let (known, epoch, epoch_end) = match tail.epoch.zip(answer) {
        Some((known, EpochEnd::At { epoch, offset })) => (known, epoch, offset),
        Some((_, EpochEnd::NoAnswer)) => return Err(undecided("does not say where its leader epochs end")),
        Some((known, EpochEnd::Unknown)) if state.leader_epoch(partition) < Some(known.number) => {
            return Err(undecided(
                "has a leader that is older than its checkpoint; if the cluster was restored, reset the writer",
            ));
        }
        Some((_, EpochEnd::Unknown)) | None => return Ok((end < next).then_some(end)),
    };

    // The log lacks the epoch of records that we read. That is harmless only if compaction has removed them all.
    let replaced = known.from.max(start)..epoch_end.min(known.to).min(end);
    if epoch < known.number && has_record(source, partition, replaced).await? {
        return Ok(Some(known.from));
    }
    if epoch_end < known.to {
        return Ok(Some(epoch_end));
    }
    // The offsets that showed us no record, such as transaction markers, may rightly be of a later epoch.
    if epoch_end < next && (end < next || has_record(source, partition, epoch_end.max(start)..next).await?) {
        return Ok(Some(epoch_end));
    }
    if end < next { Err(undecided("has a leader that has yet to reach its checkpoint")) } else { Ok(None) }
}

/// Tells whether any of these readable offsets shows a record.
async fn has_record(source: &dyn Source, partition: &Partition, offsets: Range<Offset>) -> Result<bool> {
    if offsets.is_empty() {
        return Ok(false);
    }
    let found = timeout(READ_LIMIT, read_for_record(source, partition, offsets)).await;
    let found = found.unwrap_or_else(|_| Err(Reason::SourceUnreachable.because("no answer in time")));
    found.map_err(|problem| {
        // The log has changed again since it was described, and the next look will tell how.
        let reason = if problem.reason == Reason::OffsetsExpired { Reason::SourceUnreachable } else { problem.reason };
        reason.because(format_args!("partition {partition} cannot be checked: {}", problem.message))
    })
}

async fn read_for_record(source: &dyn Source, partition: &Partition, offsets: Range<Offset>) -> Result<bool> {
    let mut reader = source.open(&[(partition.clone(), offsets.start)]).await?;
    loop {
        let chunk = reader.next().await?;
        if let Some(first) = chunk.messages.first() {
            return Ok(first.offset < offsets.end);
        }
        if chunk.ends.iter().any(|end| end.offset >= offsets.end) {
            return Ok(false);
        }
    }
}
