//! Decides where a worker reads from: compares its checkpoint with the source, and never skips in silence.

use std::ops::Range;

use tributary_commit::{
    Checkpoint, LogPosition, Move, MoveKind, Progress, Reason, Result, SourceKind, Table, TopicPartition,
    require_sole_streamer_writer,
};

use crate::places::{Resolver, stop_as_asked};
use crate::source::SourceState;
use crate::{Position, WorkerConfig};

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

/// The change that must be committed before reading can begin, if any. The resolver's state is no older than the
/// ledger. Only a worker that `is_first` applies its spec's stop, so an outgoing pod never undoes that of a newer spec.
pub(crate) async fn adjustment(
    config: &WorkerConfig,
    table: &Table,
    resolver: &Resolver<'_>,
    is_first: bool,
) -> Result<Option<Progress>> {
    let (ledger, source) = (table.ledger(), resolver.state);
    if config.streamer_topic.is_some() {
        require_sole_streamer_writer(&ledger.checkpoints, &config.writer_id)?;
    }
    let Some(checkpoint) = ledger.checkpoints.get(&config.writer_id) else {
        require_fresh_start(config, table, source, is_first)?;
        let moves = resolver.start(config.start_from.as_ref().unwrap_or(&Position::Earliest)).await?;
        let epoch = config.reset.as_ref().map_or(0, |reset| reset.sequence);
        return Ok(Some(Progress { epoch, ..progress(config, None, source, MoveKind::Start, moves) }));
    };
    if checkpoint.owner != config.owner && !config.take_over {
        let (id, owner) = (&config.writer_id, &checkpoint.owner);
        return Err(Reason::WriterIdInUse.because(format_args!("writer id {id} belongs to the StreamWriter {owner}")));
    }
    let planned = |kind, moves| progress(config, Some(checkpoint), source, kind, moves);
    if let Some(reset) = config.reset.as_ref().filter(|reset| reset.sequence > checkpoint.epoch) {
        let moves = resolver.reset(reset, checkpoint.log(), ledger.definition.config.is_append()).await?;
        return Ok(Some(Progress { epoch: reset.sequence, ..planned(MoveKind::Reset, moves) }));
    }

    require_same_source(checkpoint.log(), source)?;
    let added = added_partitions(checkpoint.log(), source);
    if !added.is_empty() {
        return Ok(Some(planned(MoveKind::Start, added)));
    }
    table.outside().require_not_overtaken(checkpoint)?;
    match (&config.stop_at, &checkpoint.stop) {
        _ if !is_first => {}
        (Some(wanted), stored) if stored.as_ref().is_none_or(|stored| !stored.is_asked_as(&stop_as_asked(wanted))) => {
            return Ok(Some(Progress {
                stop: Some(resolver.stop(wanted).await?),
                ..planned(MoveKind::Bound, Vec::new())
            }));
        }
        (None, Some(_)) => return Ok(Some(planned(MoveKind::Bound, Vec::new()))),
        _ if config.streamer_topic != checkpoint.streamer_topic => {
            return Ok(Some(planned(MoveKind::Declare, Vec::new())));
        }
        _ => {}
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
        source: source.kind,
        cluster_id: source.cluster_id.clone(),
        topic_ids: source.topics.iter().map(|(name, topic)| (name.clone(), topic.id.clone())).collect(),
        moves,
        stop: None,
        streamer_topic: config.streamer_topic.clone(),
        last_path: None,
        set_aside: None,
    }
}

/// A recreated topic's offsets start again, and may well be valid; only the ids tell.
pub(crate) fn require_same_source(committed: &LogPosition, source: &SourceState) -> Result<()> {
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

pub(crate) fn added_partitions(committed: &LogPosition, source: &SourceState) -> Vec<Move> {
    let added = of_shard(source, 0, 1).into_iter().filter(|(partition, _)| committed.get(partition).is_none());
    added.map(|(partition, offsets)| Move { partition, from: None, to: offsets.start }).collect()
}

/// Fails where starting at the beginning would ingest again what the table has.
fn require_fresh_start(config: &WorkerConfig, table: &Table, source: &SourceState, is_first: bool) -> Result<()> {
    let refuse = |why: String| Err(Reason::StartPositionRequired.because(why));
    if !is_first {
        return refuse(
            "its checkpoint was forgotten while it ran: delete the writer, or restart it to begin anew".into(),
        );
    }
    if config.start_from.is_some() {
        return Ok(());
    }
    for (other, checkpoint) in &table.ledger().checkpoints {
        // Each writer numbers a folder's files in a list of its own, so only the name is shared.
        let has_read = |topic: &&String| match source.kind {
            SourceKind::Kafka => is_of_topic(checkpoint.log(), source, topic),
            SourceKind::Files => checkpoint.log().topics.contains_key(*topic),
        };
        if let Some(topic) = source.topics.keys().find(has_read) {
            return refuse(format!(
                "the table has {other}'s checkpoint for {topic}: set writerId to {other} to continue it, or set startFrom"
            ));
        }
    }
    match table.outside().streamer_offsets().filter(|theirs| source.topics.contains_key(&theirs.topic)) {
        Some(theirs) => refuse(format!(
            "the table has Hudi Streamer's checkpoint for {}: set startFrom, to type HudiStreamer to continue it",
            theirs.topic
        )),
        None => Ok(()),
    }
}

/// Whether `committed` has offsets of this very topic, and not just of one with its name.
pub(crate) fn is_of_topic(committed: &LogPosition, source: &SourceState, name: &str) -> bool {
    let topics = committed.topics.get(name).zip(source.topics.get(name));
    committed.cluster_id == source.cluster_id && topics.is_some_and(|(known, topic)| known.is(&topic.id))
}

fn lost_offsets(config: &WorkerConfig, checkpoint: &Checkpoint, source: &SourceState) -> Result<Vec<Move>> {
    let mut lost = Vec::new();
    for (partition, Range { start, end }) in of_shard(source, config.shard, config.shards) {
        let Some(offset) = checkpoint.log().offset(&partition) else { continue };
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
