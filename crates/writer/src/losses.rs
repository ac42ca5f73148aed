//! Compares a shard's checkpoint with each partition's log, and never skips in silence.
//!
//! A partition that has lost records, or does not answer, is held back. The others are read all the same.

use std::collections::BTreeMap;

use tributary_commit::{
    Checkpoint, LeaderEpoch, Move, PartitionPosition, Problem, Reason, Result, SourceKind, Stop, StopKind,
    TopicPartition,
};

use crate::WorkerConfig;
use crate::continuity::{Tail, Verdict, judge};
use crate::source::{Source, SourceState};

#[derive(Default)]
pub(crate) struct Findings {
    /// The partitions that cannot be read now.
    pub(crate) held: BTreeMap<TopicPartition, Problem>,
    /// The positions of which there is more to know than the checkpoint says.
    pub(crate) learned: Vec<(TopicPartition, PartitionPosition)>,
    /// What `onDataLoss: Skip` passes over.
    pub(crate) skips: Vec<Move>,
    /// The stop, where a log that it was taken from no longer reaches it.
    pub(crate) shorter_stop: Option<Stop>,
}

/// `partitions` are those that the shard has yet to read. `state` is no older than the checkpoint.
pub(crate) async fn examine(
    config: &WorkerConfig,
    source: &dyn Source,
    state: &SourceState,
    checkpoint: &Checkpoint,
    partitions: &[TopicPartition],
) -> Result<Findings> {
    let mut findings = Findings::default();
    let mut placed = Vec::new();
    for partition in partitions {
        match checkpoint.log().get(partition).filter(|_| state.topics.contains_key(&partition.topic)) {
            Some(position) => placed.push((partition, position)),
            None => _ = findings.held.insert(partition.clone(), absence(state, partition)),
        }
    }
    let verdicts =
        judge(source, state, &placed.iter().map(|(at, position)| Tail::of(at, position)).collect::<Vec<_>>()).await?;
    for ((partition, stored), verdict) in placed.into_iter().zip(verdicts) {
        let mut found = stored;
        match verdict {
            Verdict::PartsAt(end) if state.kind == SourceKind::Files => {
                return Err(Reason::SourceChanged.because(format_args!(
                    "{partition} ends at offset {end}, before the checkpoint's {}; a reset lets it go on",
                    stored.offset
                )));
            }
            Verdict::PartsAt(offset) => found.part_at(offset),
            Verdict::Continues => {
                found.leader_epoch = stored.leader_epoch.or(observed(state, partition, stored.offset))
            }
            Verdict::Undecided(problem) => {
                let stall = truncation(partition, &stored).filter(|_| !config.skip_lost_offsets);
                findings.held.insert(partition.clone(), stall.unwrap_or(problem));
                continue;
            }
        }
        if found != stored {
            findings.learned.push((partition.clone(), found));
        }
        match loss(state, partition, &found) {
            Some((to, _)) if config.skip_lost_offsets => {
                findings.skips.push(Move { partition: partition.clone(), from: Some(found.offset), to });
            }
            Some((_, problem)) => _ = findings.held.insert(partition.clone(), problem),
            None => {}
        }
    }
    let unheld = partitions.iter().filter(|partition| !findings.held.contains_key(partition));
    findings.shorter_stop = checkpoint.stop.as_ref().and_then(|stop| shortened(stop, state, unheld));
    Ok(findings)
}

/// For an offset that is set rather than read to, the epoch of the leader that has it now.
pub(crate) fn observed(state: &SourceState, partition: &TopicPartition, offset: i64) -> Option<LeaderEpoch> {
    #[cfg(feature = "sabotage")]
    if tributary_commit::sabotage::Sabotage::NoObservedEpoch.is_active() {
        return None;
    }
    state.readable(partition).filter(|readable| offset <= readable.end)?;
    Some(LeaderEpoch::observed(state.leader_epoch(partition)?, offset))
}

/// The stall of a partition whose log is known to have parted.
pub(crate) fn truncation(partition: &TopicPartition, position: &PartitionPosition) -> Option<Problem> {
    let parted = position.parted_at?;
    Some(Reason::SourceChanged.because(format_args!(
        "{partition} was truncated: from offset {parted} on, its log is not the one that the checkpoint has read up to \
         {}; reset it to {}, or set onDataLoss to Skip",
        position.offset,
        partition.at(parted)
    )))
}

/// The stop with the ends of those partitions that fall short of it, if it was taken from their logs. It would otherwise
/// wait for records that are gone.
pub(crate) fn shortened<'a>(
    stop: &Stop,
    state: &SourceState,
    partitions: impl Iterator<Item = &'a TopicPartition>,
) -> Option<Stop> {
    if !matches!(stop.kind, StopKind::Latest | StopKind::Timestamp(_)) || state.kind != SourceKind::Kafka {
        return None;
    }
    let mut shorter = stop.clone();
    for partition in partitions {
        if let Some(readable) = state.readable(partition).filter(|readable| readable.end < stop.offset(partition)) {
            shorter.offsets.entry(partition.topic.clone()).or_default().insert(partition.partition, readable.end);
        }
    }
    (shorter != *stop).then_some(shorter)
}

/// The offset from which the partition can go on, and why it cannot from its checkpoint.
fn loss(state: &SourceState, partition: &TopicPartition, position: &PartitionPosition) -> Option<(i64, Problem)> {
    if let Some(parting) = position.parted_at.zip(truncation(partition, position)) {
        return Some(parting);
    }
    let (offset, start) = (position.offset, state.readable(partition)?.start);
    let gone =
        || format!("{partition}: offsets {offset} to {} are gone; reset it, or set onDataLoss to Skip", start - 1);
    (offset < start).then(|| (start, Reason::OffsetsExpired.because(gone())))
}

/// Why a partition has no checkpoint, or is not in the source.
pub(crate) fn absence(state: &SourceState, partition: &TopicPartition) -> Problem {
    state.outage(partition).unwrap_or_else(|| {
        Reason::TopicNotFound.because(format_args!(
            "stopAt has yet to be reached in {partition}, which is no longer among the writer's topics; remove stopAt, \
             and set it again if need be"
        ))
    })
}
