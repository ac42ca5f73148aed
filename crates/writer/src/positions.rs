//! Decides where a worker reads from: compares its checkpoint with the source, and never skips in silence.

use std::ops::Range;

use tributary_commit::{
    Checkpoint, Checkpoints, KafkaPosition, Move, MoveKind, Progress, Reason, Result, Stop, StopKind, TopicPartition,
};

use crate::source::SourceState;
use crate::{Position, Reset, WorkerConfig};

/// A partition, and its readable offsets.
type Readable = (TopicPartition, Range<i64>);

/// The partitions of a shard. Adding partitions to a topic moves none of the others.
pub(crate) fn of_shard(source: &SourceState, shard: u32, shards: u32) -> Vec<Readable> {
    let mut owned = Vec::new();
    for (place, (topic, state)) in source.topics.iter().enumerate() {
        for (&partition, offsets) in &state.partitions {
            if (place as u32 + partition.unsigned_abs()) % shards.max(1) == shard {
                owned.push((TopicPartition { topic: topic.clone(), partition }, offsets.clone()));
            }
        }
    }
    owned
}

/// The change that must be committed before reading can begin, if any. `source` is no older than `checkpoints`.
/// Only a worker that has just started `may_bound`, so an outgoing pod never undoes the stop of a newer spec.
pub(crate) fn adjustment(
    config: &WorkerConfig,
    checkpoints: &Checkpoints,
    source: &SourceState,
    is_append: bool,
    may_bound: bool,
) -> Result<Option<Progress>> {
    let Some(checkpoint) = checkpoints.get(&config.writer_id) else {
        let moves = start(config, checkpoints, source)?;
        let epoch = config.reset.as_ref().map_or(0, |reset| reset.sequence);
        return Ok(Some(Progress { epoch, ..progress(config, None, source, MoveKind::Start, moves) }));
    };
    if checkpoint.owner != config.owner && !config.take_over {
        let (id, owner) = (&config.writer_id, &checkpoint.owner);
        return Err(Reason::WriterIdInUse.because(format_args!("writer id {id} belongs to the StreamWriter {owner}")));
    }
    let planned = |kind, moves| progress(config, Some(checkpoint), source, kind, moves);
    if let Some(reset) = config.reset.as_ref().filter(|reset| reset.sequence > checkpoint.epoch) {
        let moves = reset_moves(reset, checkpoint.kafka(), source, is_append)?;
        return Ok(Some(Progress { epoch: reset.sequence, ..planned(MoveKind::Reset, moves) }));
    }

    require_same_source(checkpoint.kafka(), source)?;
    let added = added_partitions(checkpoint.kafka(), source);
    if !added.is_empty() {
        return Ok(Some(planned(MoveKind::Start, added)));
    }
    if may_bound && let Some(bound) = bound(config, checkpoint, source)? {
        return Ok(Some(bound));
    }
    let lost = lost_offsets(config, checkpoint, source)?;
    Ok((!lost.is_empty()).then(|| planned(MoveKind::Skip, lost)))
}

pub(crate) fn progress(
    config: &WorkerConfig,
    checkpoint: Option<&Checkpoint>,
    source: &SourceState,
    kind: MoveKind,
    moves: Vec<Move>,
) -> Progress {
    let epoch = checkpoint.map(|checkpoint| checkpoint.epoch);
    Progress {
        writer_id: config.writer_id.clone(),
        owner: config.owner.clone(),
        sought_in: epoch,
        epoch: epoch.unwrap_or_default(),
        kind,
        cluster_id: source.cluster_id.clone(),
        topic_ids: source.topics.iter().map(|(name, topic)| (name.clone(), topic.id.clone())).collect(),
        moves,
        stop: None,
    }
}

/// The change that makes the checkpoint's stop the spec's, if they differ.
fn bound(config: &WorkerConfig, checkpoint: &Checkpoint, source: &SourceState) -> Result<Option<Progress>> {
    let stop = config.stop_at.as_ref().map(|position| resolve_stop(position, source)).transpose()?;
    let is_current = match (&checkpoint.stop, &stop) {
        (Some(stored), Some(wanted)) => stored.is_asked_as(wanted),
        (stored, wanted) => stored == wanted,
    };
    Ok((!is_current)
        .then(|| Progress { stop, ..progress(config, Some(checkpoint), source, MoveKind::Bound, Vec::new()) }))
}

fn resolve_stop(position: &Position, source: &SourceState) -> Result<Stop> {
    let readable = of_shard(source, 0, 1).into_iter();
    let (kind, ends): (_, Vec<(TopicPartition, i64)>) = match position {
        Position::Earliest => (StopKind::Earliest, Vec::new()),
        Position::Latest => (StopKind::Latest, readable.map(|(partition, offsets)| (partition, offsets.end)).collect()),
        Position::Offsets(listed) => (StopKind::Offsets, listed.clone().into_iter().collect()),
    };
    let mut stop = Stop { kind, offsets: Default::default() };
    for (at, offset) in ends {
        if !source.topics.get(&at.topic).is_some_and(|topic| topic.partitions.contains_key(&at.partition)) {
            return Err(Reason::InvalidSpec.because(format_args!("stopAt names {at}, which the writer does not read")));
        }
        stop.offsets.entry(at.topic).or_default().insert(at.partition, offset);
    }
    Ok(stop)
}

/// A recreated topic's offsets start again, and may well be valid; only the ids tell.
pub(crate) fn require_same_source(committed: &KafkaPosition, source: &SourceState) -> Result<()> {
    let changed = |what: String| Err(Reason::SourceChanged.because(format_args!("{what}; a reset lets it go on")));
    if committed.cluster_id != source.cluster_id {
        return changed(format!("the checkpoint is of cluster {}, not {}", committed.cluster_id, source.cluster_id));
    }
    for (name, topic) in &source.topics {
        if let Some(known) = committed.topics.get(name).filter(|known| !known.is(&topic.id)) {
            return changed(format!("topic {name} was recreated: its id changed from {} to {}", known.id, topic.id));
        }
    }
    Ok(())
}

pub(crate) fn added_partitions(committed: &KafkaPosition, source: &SourceState) -> Vec<Move> {
    let added = of_shard(source, 0, 1).into_iter().filter(|(partition, _)| committed.get(partition).is_none());
    added.map(|(partition, offsets)| Move { partition, from: None, to: offsets.start }).collect()
}

fn start(config: &WorkerConfig, checkpoints: &Checkpoints, source: &SourceState) -> Result<Vec<Move>> {
    if config.start_from.is_none() {
        // A renamed writer would otherwise ingest everything again.
        for (other, checkpoint) in checkpoints {
            if let Some(topic) = source.topics.keys().find(|topic| is_of_topic(checkpoint.kafka(), source, topic)) {
                return Err(Reason::StartPositionRequired.because(format_args!(
                    "the table has {other}'s checkpoint for {topic}: set writerId to {other} to continue it, or set startFrom"
                )));
            }
        }
    }
    place(config.start_from.as_ref().unwrap_or(&Position::Earliest), source, |_| None)
}

fn reset_moves(reset: &Reset, committed: &KafkaPosition, source: &SourceState, is_append: bool) -> Result<Vec<Move>> {
    let current = |at: &TopicPartition| committed.offset(at).filter(|_| is_of_topic(committed, source, &at.topic));
    let moves = place(&reset.to, source, current)?;
    match moves.iter().find(|step| step.from > Some(step.to)) {
        Some(Move { partition, .. }) if is_append && !reset.allow_duplicates => {
            Err(Reason::InvalidSpec.because(format_args!(
                "the reset moves {partition} backwards, which doubles rows of an append table: set allowDuplicates"
            )))
        }
        _ => Ok(moves),
    }
}

/// Whether `committed` has offsets of this very topic, and not just of one with its name.
fn is_of_topic(committed: &KafkaPosition, source: &SourceState, name: &str) -> bool {
    let topics = committed.topics.get(name).zip(source.topics.get(name));
    committed.cluster_id == source.cluster_id && topics.is_some_and(|(known, topic)| known.is(&topic.id))
}

fn place(to: &Position, source: &SourceState, current: impl Fn(&TopicPartition) -> Option<i64>) -> Result<Vec<Move>> {
    let partitions = of_shard(source, 0, 1);
    if let Position::Offsets(listed) = to {
        for (partition, offset) in listed {
            let readable = partitions.iter().find(|(known, _)| known == partition).map(|(_, offsets)| offsets);
            let why = match readable {
                None => "is not a partition of the writer's topics".to_owned(),
                Some(Range { start, end }) if offset < start || offset > end => {
                    format!("cannot be read from offset {offset}, only from {start} to {end}")
                }
                Some(_) => continue,
            };
            return Err(Reason::InvalidSpec.because(format_args!("{partition} {why}")));
        }
    }
    let target = |(partition, offsets): Readable| {
        let from = current(&partition);
        let to = match to {
            Position::Earliest => offsets.start,
            Position::Latest => offsets.end,
            Position::Offsets(listed) => listed.get(&partition).copied().or(from).unwrap_or(offsets.start),
        };
        Move { partition, from, to }
    };
    Ok(partitions.into_iter().map(target).collect())
}

fn lost_offsets(config: &WorkerConfig, checkpoint: &Checkpoint, source: &SourceState) -> Result<Vec<Move>> {
    let mut lost = Vec::new();
    for (partition, Range { start, end }) in of_shard(source, config.shard, config.shards) {
        let Some(offset) = checkpoint.kafka().offset(&partition) else { continue };
        if checkpoint.stop.as_ref().is_some_and(|stop| offset >= stop.offset(&partition)) {
            continue;
        } else if offset > end {
            return Err(Reason::SourceChanged.because(format_args!(
                "{partition} ends at offset {end}, before the checkpoint's {offset}; a reset lets it go on"
            )));
        } else if offset < start && !config.skip_lost_offsets {
            return Err(Reason::OffsetsExpired.because(format_args!(
                "{partition}: offsets {offset} to {} are gone; reset it, or set onDataLoss to Skip",
                start - 1
            )));
        } else if offset < start {
            lost.push(Move { partition, from: Some(offset), to: start });
        }
    }
    Ok(lost)
}
