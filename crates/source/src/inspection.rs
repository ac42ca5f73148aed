//! Compares a shard's checkpoint with each partition's log, and never skips in silence.
//!
//! A partition that has lost records, or does not answer, is held back. The others are read all the same.

use std::collections::BTreeMap;

use tributary_base::{Problem, Reason, Result};
use tributary_ledger::{Checkpoint, Move, Offset, Partition, PartitionPosition, Position, Stop};

use crate::log_notes::LogNotes;
use crate::seek::{Seek, spell_for_reset};
use crate::source::Source;
use crate::state::SourceState;
use crate::truncation::{Tail, Verdict, judge_checkpoint};

/// What stands in the way of reading on from a checkpoint.
#[derive(Default)]
pub struct Findings {
    /// The partitions that cannot be read now, each with the reason.
    pub held: BTreeMap<Partition, Problem>,
    /// The moves by which `onDataLoss: Skip` passes over lost records.
    pub skips: Vec<Move>,
    /// The stop that the checkpoint should have, if a log that its stop was taken from no longer reaches it.
    pub shorter_stop: Option<Stop>,
}

/// Records that a partition has lost.
struct Loss {
    /// The offset from which the partition can go on.
    resume_at: Offset,
    problem: Problem,
}

/// Inspects the `partitions` that a shard has yet to read, and adds what it learns of their logs to the checkpoint's
/// notes. `state` must be no older than the checkpoint.
pub async fn inspect(
    source: &dyn Source,
    state: &SourceState,
    checkpoint: &mut Checkpoint,
    partitions: &[Partition],
    skips_losses: bool,
) -> Result<Findings> {
    let mut findings = Findings::default();
    let mut tails = Vec::new();
    for partition in partitions {
        match checkpoint.position.get(partition) {
            Some(position) if state.streams.contains_key(&partition.stream) => {
                tails.push(Tail::of(partition, position)?)
            }
            _ => _ = findings.held.insert(partition.clone(), absence(state, partition)),
        }
    }
    let verdicts = judge_checkpoint(source, state, tails.clone()).await?;
    for (Tail { partition, .. }, verdict) in tails.into_iter().zip(verdicts) {
        let Some(position) = checkpoint.position.get_mut(&partition) else { continue };
        if let Verdict::Undecided(problem) = verdict {
            let why = match truncation(&partition, position)? {
                Some(loss) if !skips_losses => loss.problem,
                _ => problem,
            };
            findings.held.insert(partition, why);
            continue;
        }
        note_verdict(state, &partition, position, &verdict)?;
        let Some(loss) = truncation(&partition, position)?.or_else(|| expiry(state, &partition, position)) else {
            continue;
        };
        if skips_losses {
            findings.skips.push(Move { partition, from: Some(position.offset), to: loss.resume_at });
        } else {
            findings.held.insert(partition, loss.problem);
        }
    }
    if let Some(stop) = &checkpoint.stop {
        let readable = partitions.iter().filter(|partition| !findings.held.contains_key(partition));
        findings.shorter_stop = shortened_stop(stop, state, readable);
    }
    Ok(findings)
}

fn note_verdict(
    state: &SourceState,
    partition: &Partition,
    position: &mut PartitionPosition,
    verdict: &Verdict,
) -> Result<()> {
    let mut log = LogNotes::read(&position.notes)?;
    match *verdict {
        Verdict::DivergesAt(end) if !state.kind.can_be_truncated() => {
            let (end, reached) = (state.kind.spell(end), state.kind.spell(position.offset));
            return Err(Reason::SourceChanged.because(format_args!(
                "{partition} ends at {end}, before the checkpoint's {reached}; a reset lets it go on"
            )));
        }
        Verdict::DivergesAt(offset) => log.diverge_at(offset),
        _ => log.leader_epoch = log.leader_epoch.or(state.observed_epoch(partition, position.offset)),
    }
    log.write(&mut position.notes)
}

/// Returns the stall of each partition whose log is already known to have been truncated. It needs no source.
pub fn known_truncations(committed: &Position) -> Result<BTreeMap<Partition, Problem>> {
    let mut stalls = BTreeMap::new();
    for (partition, position) in committed.partitions() {
        if let Some(loss) = truncation(&partition, position)? {
            stalls.insert(partition, loss.problem);
        }
    }
    Ok(stalls)
}

fn truncation(partition: &Partition, position: &PartitionPosition) -> Result<Option<Loss>> {
    let Some(parted) = LogNotes::read(&position.notes)?.diverged_at else { return Ok(None) };
    let problem = Reason::SourceChanged.because(format_args!(
        "{partition} was truncated: from offset {parted} on, its log is not the one that the checkpoint has read up to \
         {}; reset it to {}, or set onDataLoss to Skip",
        position.offset,
        spell_for_reset(partition, parted)
    ));
    Ok(Some(Loss { resume_at: parted, problem }))
}

fn expiry(state: &SourceState, partition: &Partition, position: &PartitionPosition) -> Option<Loss> {
    let start = state.readable(partition)?.start;
    if position.offset >= start {
        return None;
    }
    let (first, last) = (position.offset, start.index - 1);
    let why = format!("{partition}: offsets {first} to {last} are gone; reset it, or set onDataLoss to Skip");
    Some(Loss { resume_at: start, problem: Reason::OffsetsExpired.because(why) })
}

/// Returns the stop with the ends of those `partitions` that fall short of it, if it was taken from their logs. The run
/// would otherwise wait for records that are gone.
pub fn shortened_stop<'a>(
    stop: &Stop,
    state: &SourceState,
    partitions: impl Iterator<Item = &'a Partition>,
) -> Option<Stop> {
    let is_from_logs = matches!(Seek::of_stop(stop), Some(Seek::Latest | Seek::Timestamp(_)));
    if !is_from_logs || !state.kind.can_be_truncated() {
        return None;
    }
    let mut shorter = stop.clone();
    for partition in partitions {
        if let Some(readable) = state.readable(partition).filter(|readable| readable.end < stop.offset(partition)) {
            shorter.set(partition.clone(), readable.end);
        }
    }
    (shorter != *stop).then_some(shorter)
}

/// Says why a partition has no checkpoint, or is not in the source.
pub fn absence(state: &SourceState, partition: &Partition) -> Problem {
    state.outage(partition).unwrap_or_else(|| {
        Reason::TopicNotFound.because(format_args!(
            "stopAt has yet to be reached in {partition}, which is no longer among the writer's topics; remove stopAt, \
             and set it again if need be"
        ))
    })
}
