//! Decides where a worker reads from: which partitions are its own, and how its spec moves the checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};
use tributary_commit::{
    Checkpoint, LogPosition, Move, MoveKind, Progress, ROWS_PER_FILE, Reason, Refusal, Result, SourceKind, Stop, Table,
    Tally, TopicPartition, require_sole_streamer_writer,
};

use crate::places::{Placement, Renumbered, Resolver, stop_as_asked};
use crate::source::SourceState;
use crate::{Position, WorkerConfig, losses};

/// The partitions of a shard. Adding partitions to a topic moves none of the others.
///
/// Adding a topic can move them all. Shards of a bounded run start and end at different times, and must agree all the
/// same, so they number the topics as the stop lists them.
pub(crate) fn of_shard(config: &WorkerConfig, source: &SourceState, stop: Option<&Stop>) -> Vec<TopicPartition> {
    let mut places: BTreeMap<&String, u32> = source.topics.keys().zip(0..).collect();
    places.extend(stop.iter().flat_map(|stop| stop.offsets.keys().zip(0..)));
    let listed = stop.into_iter().flat_map(Stop::listed).map(|(partition, _)| partition);
    let all: BTreeSet<TopicPartition> = source.partitions().chain(listed).collect();
    let shard_of = |at: &TopicPartition| (places[&at.topic] + at.partition.unsigned_abs()) % config.shards.max(1);
    all.into_iter().filter(|at| shard_of(at) == config.shard).collect()
}

/// The change that must be committed before reading can begin, if any. The resolver's state is no older than the
/// ledger. Only a worker that `is_first` applies its spec's stop, so an outgoing pod never undoes that of a newer spec.
pub(crate) async fn adjustment(
    config: &WorkerConfig,
    table: &mut Table,
    resolver: &Resolver<'_>,
    is_first: bool,
) -> Result<Option<Progress>> {
    let (ledger, source) = (table.ledger().clone(), resolver.state);
    if config.streamer_topic.is_some() {
        require_sole_streamer_writer(&ledger.checkpoints, &config.writer_id)?;
    }
    let Some(checkpoint) = ledger.checkpoints.get(&config.writer_id) else {
        require_fresh_start(config, table, source, is_first)?;
        let position = config.start_from.as_ref().unwrap_or(&Position::Earliest);
        let moves = unless_refused(config, table, position, resolver.start(position)).await?;
        if let Some(outage) = source.partitions().find_map(|at| source.outage(&at)).filter(|_| moves.is_empty()) {
            return Err(outage);
        }
        let epoch = config.reset.as_ref().map_or(0, |reset| reset.sequence);
        return Ok(Some(Progress { epoch, ..progress(config, None, source, MoveKind::Start, moves) }));
    };
    if checkpoint.owner != config.owner && !config.take_over {
        let (id, owner) = (&config.writer_id, &checkpoint.owner);
        return Err(Reason::WriterIdInUse.because(format_args!("writer id {id} belongs to the StreamWriter {owner}")));
    }
    let planned = |kind, moves| progress(config, Some(checkpoint), source, kind, moves);
    if let Some(reset) = config.reset.as_ref().filter(|reset| reset.sequence > checkpoint.epoch) {
        let placing = resolver.place_reset(reset, checkpoint.log(), ledger.definition.config.is_append());
        let moves = unless_refused(config, table, &reset.to, placing).await?;
        return Ok(Some(Progress { epoch: reset.sequence, ..planned(MoveKind::Reset, moves) }));
    }

    if let Some((Renumbered { read, .. }, path)) =
        resolver.renumbered(checkpoint.log()).zip(checkpoint.last_path.as_ref())
    {
        let row = if read % ROWS_PER_FILE == 0 { ROWS_PER_FILE } else { read % ROWS_PER_FILE };
        return Err(Reason::SourceChanged.because(format_args!(
            "the journal of files was started anew; a reset lets it go on, and the checkpoint was at {path},0:{row}"
        )));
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
    Ok(None)
}

/// A position that the source has yet to reach is refused in the ledger, so that it stays refused when the source gets
/// there.
async fn unless_refused(
    config: &WorkerConfig,
    table: &mut Table,
    position: &Position,
    placing: impl Future<Output = Result<Placement>>,
) -> Result<Vec<Move>> {
    let reset = config.reset.as_ref().map(|reset| (reset.sequence, reset.allow_duplicates));
    let asked = serde_json::to_vec(&(reset, stop_as_asked(position))).map_err(|it| Reason::Internal.because(it))?;
    let asked = format!("{:.16x}", Sha256::digest(asked));
    let why = match table.ledger().refusals.get(&config.writer_id).filter(|refusal| refusal.asked == asked) {
        Some(refusal) => refusal.why.clone(),
        None => match placing.await? {
            Placement::Moves { moves, .. } => return Ok(moves),
            Placement::Premature(why) => {
                table.note_refusal(&config.writer_id, &Refusal { asked, why: why.clone() }).await?;
                why
            }
        },
    };
    Err(Reason::InvalidSpec.because(format_args!("{why}; the position stays refused until it or the reset changes")))
}

/// The moved partitions get the epochs of their current leaders. A commit of records replaces those with its own.
pub(crate) fn progress(
    config: &WorkerConfig,
    checkpoint: Option<&Checkpoint>,
    source: &SourceState,
    kind: MoveKind,
    moves: Vec<Move>,
) -> Progress {
    let epoch = checkpoint.map(|checkpoint| checkpoint.epoch);
    let observed = |step: &Move| Some((step.partition.clone(), losses::observed(source, &step.partition, step.to)?));
    let moved_by = |step: &Move| Some((step.partition.clone(), checkpoint?.log().get(&step.partition)?.instant));
    Progress {
        writer_id: config.writer_id.clone(),
        owner: config.owner.clone(),
        sought_in: epoch,
        epoch: epoch.unwrap_or_default(),
        kind,
        source: source.kind,
        cluster_id: source.cluster_id.clone(),
        topic_ids: source.topics.iter().map(|(name, topic)| (name.clone(), topic.id.clone())).collect(),
        moved_by: moves.iter().filter_map(moved_by).collect(),
        leader_epochs: moves.iter().filter_map(observed).collect(),
        event_clocks: BTreeMap::new(),
        moves,
        stop: None,
        shortens_stop: false,
        is_whole_run: false,
        streamer_topic: config.streamer_topic.clone(),
        last_path: None,
        set_aside: None,
        tally: Tally::default(),
        matched_names: BTreeSet::new(),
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
            return changed(match source.kind {
                SourceKind::Kafka => {
                    format!("topic {name} was recreated: its id changed from {} to {}", known.id, topic.id)
                }
                SourceKind::Files => format!("the journal of the files in {name} was started anew"),
            });
        }
    }
    Ok(())
}

pub(crate) fn added_partitions(committed: &LogPosition, source: &SourceState) -> Vec<Move> {
    let added = source.all_readable().filter(|(partition, _)| committed.get(partition).is_none());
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
                "the table has {other}'s checkpoint for {topic}: set writerId to {other} in a new writer to continue it, or set startFrom"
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
