//! Finds the change to the checkpoint that a writer's spec or a grown source calls for.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use tributary_base::{Reason, Result};
use tributary_ledger::{
    Amendment, Checkpoint, Move, MoveKind, Progress, RefusedPosition, require_sole_streamer_writer, to_json,
};
use tributary_source::{Placement, Resolver, Seek, SourceState};
use tributary_table::Table;

use super::moves::Mover;
use crate::config::WorkerConfig;

/// Returns the change that must be committed before reading can begin, if any. The resolver's state must be no older
/// than the ledger. Only a worker's first session applies the spec's stop, and its choice about Hudi Streamer.
pub(super) async fn next_change(
    config: &WorkerConfig,
    table: &mut Table,
    resolver: &Resolver<'_>,
    is_first: bool,
) -> Result<Option<Progress>> {
    let ledger = Arc::clone(table.ledger());
    if config.streamer_topic.is_some() {
        require_sole_streamer_writer(&ledger.checkpoints, &config.writer_id)?;
    }
    let checkpoint = ledger.checkpoints.get(&config.writer_id);
    let mover = Mover { config, ledger: &ledger, source: resolver.state, checkpoint };
    let Some(checkpoint) = checkpoint else {
        require_fresh_start(config, table, resolver.state, is_first)?;
        return first_start(mover, table, resolver).await.map(Some);
    };
    if checkpoint.owner != config.owner && !config.take_over {
        let (id, owner) = (&config.writer_id, &checkpoint.owner);
        return Err(Reason::WriterIdInUse.because(format_args!("writer id {id} belongs to the StreamWriter {owner}")));
    }
    if let Some(reset) = config.due_reset(checkpoint) {
        let placing = resolver.reset(reset, &checkpoint.position, ledger.definition.config.kind().layout);
        let moves = unless_refused(config, table, &reset.to, placing).await?;
        return Ok(Some(Progress { epoch: reset.sequence, ..mover.jump(MoveKind::Reset, moves)? }));
    }

    resolver.require_same_source(checkpoint)?;
    let added = resolver.state.added_partitions(&checkpoint.position);
    if !added.is_empty() {
        return mover.jump(MoveKind::Start, added).map(Some);
    }
    table.other_engines().require_not_overtaken(checkpoint)?;
    if is_first { changed_setting(mover, checkpoint, resolver).await } else { Ok(None) }
}

async fn first_start(mover: Mover<'_>, table: &mut Table, resolver: &Resolver<'_>) -> Result<Progress> {
    let Mover { config, source, .. } = mover;
    let seek = config.start_from.as_ref().unwrap_or(&Seek::Earliest);
    let moves = unless_refused(config, table, seek, resolver.start(seek)).await?;
    if moves.is_empty()
        && let Some(outage) = source.partitions().find_map(|partition| source.outage(&partition))
    {
        return Err(outage);
    }
    // A reset that the spec has from the beginning counts as done.
    let epoch = config.reset.as_ref().map_or(0, |reset| reset.sequence);
    Ok(Progress { epoch, ..mover.jump(MoveKind::Start, moves)? })
}

async fn changed_setting(
    mover: Mover<'_>,
    checkpoint: &Checkpoint,
    resolver: &Resolver<'_>,
) -> Result<Option<Progress>> {
    let config = mover.config;
    if config.stop_at != checkpoint.stop.as_ref().and_then(Seek::of_stop) {
        let stop = match &config.stop_at {
            Some(seek) => Some(resolver.stop(seek).await?),
            None => None,
        };
        return Ok(Some(mover.bound(stop)));
    }
    Ok((config.streamer_topic != checkpoint.streamer_topic).then(|| mover.progress(MoveKind::Declare)))
}

/// A position that the source has yet to reach is refused in the ledger, so that it stays refused when the source gets
/// there.
async fn unless_refused(
    config: &WorkerConfig,
    table: &mut Table,
    seek: &Seek,
    placing: impl Future<Output = Result<Placement>>,
) -> Result<Vec<Move>> {
    let reset = config.reset.as_ref().map(|reset| (reset.sequence, reset.allow_duplicates));
    let asked = format!("{:.16x}", Sha256::digest(to_json(&(reset, seek.unresolved_stop()?))?));
    let why = match table.ledger().refused_positions.get(&config.writer_id) {
        Some(refused) if refused.asked == asked => refused.why.clone(),
        _ => match placing.await? {
            Placement::Moves(moves) => return Ok(moves),
            Placement::Premature(why) => {
                let refused = RefusedPosition { asked, why };
                table.amend(Amendment::RefusePosition { writer_id: &config.writer_id, refused: &refused }).await?;
                refused.why
            }
        },
    };
    Err(Reason::InvalidSpec.because(format_args!("{why}; the position stays refused until it or the reset changes")))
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
        if let Some(stream) = source.stream_read_by(&checkpoint.position) {
            return refuse(format!(
                "the table has {other}'s checkpoint for {stream}: set writerId to {other} in a new writer to continue it, or set startFrom"
            ));
        }
    }
    match table.other_engines().streamer_offsets() {
        Some(theirs) if source.streams.contains_key(&theirs.topic) => refuse(format!(
            "the table has Hudi Streamer's checkpoint for {}: set startFrom, to type HudiStreamer to continue it",
            theirs.topic
        )),
        _ => Ok(()),
    }
}
