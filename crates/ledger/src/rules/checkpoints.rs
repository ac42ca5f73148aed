//! How a checkpoint changes. A commit moves it only from exactly where its writer saw it, so no record is committed
//! twice, and none is passed over.

use std::collections::{BTreeMap, BTreeSet};

use tributary_base::{Reason, Result, sabotaged};
use tributary_hudi::timeline::InstantTime;

use crate::change::PartitionNotes;
use crate::checkpoint::Checkpoint;
use crate::conflict::{Attempt, Conflict};
use crate::dead_letters::DeadLetters;
use crate::feature::Feature;
use crate::other_engines::require_sole_streamer_writer;
use crate::position::{PartitionPosition, Position};
use crate::progress::{Advance, MoveKind, Progress, RecordsRead};
use crate::state::{Ledger, RefusedPosition};
use crate::tally::Tally;

/// Moves a checkpoint in the commit that began at `time`, and completes `now`.
pub(super) fn advance(ledger: &mut Ledger, now: InstantTime, time: InstantTime, progress: &Progress) -> Attempt {
    let committed = ledger.checkpoints.remove(&progress.writer_id);
    if let Some(committed) = &committed
        && progress.kind == MoveKind::Read
    {
        ledger.other_engines.require_not_overtaken(committed)?;
    }
    if progress.streamer_topic.is_some() {
        require_sole_streamer_writer(&ledger.checkpoints, &progress.writer_id)?;
        ledger.other_engines.is_streamer_behind = true;
    }
    if committed.as_ref().map(|checkpoint| checkpoint.epoch) != progress.seen_epoch {
        return Err(Conflict::CheckpointReset.into());
    }
    if committed.is_none() || progress.kind == MoveKind::Reset {
        ledger.refused_positions.remove(&progress.writer_id);
    }

    let mut checkpoint = next_batch(committed, now, time, progress);
    for (partition, seen) in &progress.derived_from {
        if !is_as_seen(checkpoint.position.get(partition), Some(seen)) {
            return Err(Conflict::PartitionChanged(partition.clone()).into());
        }
    }
    follow_source(&mut checkpoint, progress)?;
    change_stop(&mut checkpoint, progress)?;
    for advance in &progress.advances {
        move_partition(&mut checkpoint.position, time, advance, progress)?;
    }
    if progress.kind == MoveKind::Reset {
        checkpoint.reset_at = Some(now);
        if let Some(dead_letters) = &mut checkpoint.dead_letters {
            dead_letters.recent.clear();
        }
    }
    if let Some(records) = &progress.records {
        require_within_stop(&checkpoint, progress, records)?;
        count_records(&mut checkpoint, records, ledger.has(Feature::Tallies));
    }
    ledger.checkpoints.insert(progress.writer_id.clone(), checkpoint);
    Ok(())
}

/// Returns the checkpoint with this commit's number, times and owner, and with its position not moved yet.
fn next_batch(committed: Option<Checkpoint>, now: InstantTime, time: InstantTime, progress: &Progress) -> Checkpoint {
    let first = Checkpoint {
        owner: progress.owner.clone(),
        batch: 0,
        instant: time,
        completed: now,
        epoch: progress.epoch,
        streamer_topic: progress.streamer_topic.clone(),
        reset_at: None,
        position: Position::default(),
        stop: None,
        last_segment: None,
        dead_letters: None,
        tally: Tally::default(),
        matched_names: BTreeSet::new(),
    };
    let Some(committed) = committed else { return first };
    let Checkpoint { batch, reset_at, position, stop, last_segment, dead_letters, tally, matched_names, .. } =
        committed;
    Checkpoint { batch: batch + 1, reset_at, position, stop, last_segment, dead_letters, tally, matched_names, ..first }
}

/// Offsets mean something only in the stream that they were read from. Only a reset may leave such a stream behind.
fn follow_source(checkpoint: &mut Checkpoint, progress: &Progress) -> Result<()> {
    let (source, position) = (&progress.source, &mut checkpoint.position);
    let mut kept = BTreeMap::new();
    for (name, stream) in std::mem::take(&mut position.streams) {
        let is_same = position.source_id == source.id && source.stream_ids.get(&name).is_none_or(|id| stream.is_of(id));
        if is_same {
            kept.insert(name, stream);
        } else if progress.kind == MoveKind::Reset {
            checkpoint.stop = None;
        } else {
            return Err(Reason::SourceChanged.because(format_args!("the checkpoint is of another stream named {name}")));
        }
    }
    *position = Position { kind: source.kind.clone(), source_id: source.id.clone(), streams: kept };
    Ok(())
}

fn change_stop(checkpoint: &mut Checkpoint, progress: &Progress) -> Result<(), Conflict> {
    let Some(change) = &progress.stop else { return Ok(()) };
    if checkpoint.stop != change.seen {
        return Err(Conflict::StopChanged);
    }
    checkpoint.stop.clone_from(&change.to);
    Ok(())
}

fn move_partition(
    position: &mut Position,
    time: InstantTime,
    advance: &Advance,
    progress: &Progress,
) -> Result<(), Conflict> {
    let Advance { partition, seen, to, notes } = advance;
    let current = position.get(partition);
    if !is_as_seen(current, seen.as_ref()) && !sabotaged!(NoOffsetCheck) {
        return Err(Conflict::PartitionChanged(partition.clone()));
    }
    // Readers replay logs in the order in which their commits began, so that must be the source's order.
    if current.is_some_and(|current| current.instant >= time) {
        return Err(Conflict::OutOfOrder(partition.clone()));
    }
    let origin = current.map_or(*to, |current| current.origin);
    let stream = position.streams.entry(partition.stream.clone()).or_default();
    stream.id = progress.source.stream_ids.get(&partition.stream).cloned().unwrap_or_default();
    let moved = PartitionPosition { offset: *to, instant: time, origin, notes: notes.clone() };
    stream.partitions.insert(partition.number, moved);
    Ok(())
}

/// The offset alone does not tell. A skip goes backwards in a truncated log, so a partition can come to one offset
/// twice. And a note that the writer has not seen may say that its records were lost.
fn is_as_seen(current: Option<&PartitionPosition>, seen: Option<&PartitionPosition>) -> bool {
    match (current, seen) {
        (Some(current), Some(seen)) => current.is_of_same_commit(seen) && seen.notes.include(&current.notes),
        (None, None) => true,
        _ => false,
    }
}

fn require_within_stop(checkpoint: &Checkpoint, progress: &Progress, records: &RecordsRead) -> Result<(), Conflict> {
    if let Some(stop) = &checkpoint.stop
        && progress.advances.iter().any(|advance| advance.to > stop.offset(&advance.partition))
        && !sabotaged!(NoStopCheck)
    {
        return Err(Conflict::PastStop);
    }
    // A skip in a truncated log can take back a partition that the run found at its stop.
    if records.is_whole_run && !checkpoint.has_stopped() {
        return Err(Conflict::ShortOfStop);
    }
    Ok(())
}

fn count_records(checkpoint: &mut Checkpoint, records: &RecordsRead, stores_tallies: bool) {
    if records.last_segment.is_some() {
        checkpoint.last_segment.clone_from(&records.last_segment);
    }
    if stores_tallies {
        checkpoint.tally.add(&records.tally);
        checkpoint.matched_names.clone_from(&records.matched_names);
    }
    let now = checkpoint.completed;
    if let Some(new) = &records.dead_letters
        && (new.count > 0 || checkpoint.dead_letters.is_some())
    {
        checkpoint.dead_letters.get_or_insert_with(|| DeadLetters::none_yet(now)).add(new, now);
    }
}

/// Notes move no offset, so they need no commit. They are dropped for a partition that has changed meanwhile.
pub(super) fn note(ledger: &mut Ledger, writer_id: &str, findings: &[PartitionNotes]) {
    let Some(checkpoint) = ledger.checkpoints.get_mut(writer_id) else { return };
    for PartitionNotes { partition, seen, notes } in findings {
        if let Some(position) = checkpoint.position.get_mut(partition)
            && position == seen
        {
            position.notes.clone_from(notes);
        }
    }
}

pub(super) fn refuse_position(ledger: &mut Ledger, writer_id: &str, refused: &RefusedPosition) {
    if ledger.has(Feature::RefusedPositions) {
        ledger.refused_positions.insert(writer_id.to_owned(), refused.clone());
    }
}

pub(super) fn forget_letters(ledger: &mut Ledger, writer_id: &str, names: &[String]) {
    if let Some(checkpoint) = ledger.checkpoints.get_mut(writer_id)
        && let Some(dead_letters) = &mut checkpoint.dead_letters
    {
        dead_letters.staged.retain(|name| !names.contains(name));
        dead_letters.locations.retain(|name, _| !names.contains(name));
    }
}
