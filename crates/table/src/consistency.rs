//! Compares a ledger with a timeline, to find what one of them has lost. Nothing here writes.

use std::collections::BTreeSet;

use tributary_base::Result;
use tributary_hudi::config::TableVersion;
use tributary_hudi::metadata::{CleanPlan, CommitMetadata, CompactionPlan};
use tributary_hudi::timeline::{Action, Instant, InstantTime, Timeline};
use tributary_hudi::{Error, markers};
use tributary_ledger::{CarriedState, Ledger};
use tributary_storage::Storage;

use crate::own_commits::latest_archived_commit;

/// Lists the commits that the ledger does not show to have completed. On a healthy table they are other engines'.
pub(crate) fn unaccounted_commits<'a>(ledger: &'a Ledger, timeline: &'a Timeline) -> impl Iterator<Item = &'a Instant> {
    let known_until = Some(ledger.last_commit.completed).max(ledger.other_engines.restored_at);
    timeline.commits().filter(move |commit| {
        let is_later = if timeline.version().completes_in_order() {
            commit.time > ledger.newest_commit.instant
        } else {
            commit.completed() > known_until
        };
        is_later || ledger.lists_unfinished(commit.time)
    })
}

/// Finds a commit of ours that shows `ledger` to be an earlier copy. The ledger must have been read after the timeline.
///
/// `harmless` keeps the commits that have been read and show nothing, so that a later call need not read them again.
pub async fn overtaking_commit(
    storage: &Storage,
    timeline: &Timeline,
    ledger: &Ledger,
    harmless: &mut BTreeSet<InstantTime>,
) -> Result<Option<InstantTime>> {
    let version = timeline.version();
    let mut suspects: Vec<Instant> = unaccounted_commits(ledger, timeline).copied().collect();
    suspects.retain(|commit| !harmless.contains(&commit.time));
    suspects.sort_by_key(|commit| ledger.aborted.contains_key(&commit.time));
    for commit in &suspects {
        let Some(sequence) = sequence_of(storage, version, commit).await? else { continue };
        require_not_rolled_back(storage, ledger, commit).await?;
        let known = match timeline.get(ledger.last_commit.instant) {
            Some(last) if last.completed().is_some() => sequence_of(storage, version, last).await?,
            _ => None,
        };
        if Some(sequence) > known || ledger.aborted.contains_key(&commit.time) {
            return Ok(Some(commit.time));
        }
    }
    // Our archival keeps the last commit. So another engine's has taken it, and perhaps later ones of ours.
    if !suspects.is_empty()
        && harmless.is_empty()
        && timeline.has_archived(ledger.last_commit.instant)
        && let Some(latest) = latest_archived_commit(storage, version).await?
        && latest.carried.last_completion() > Some(ledger.last_commit.completed)
    {
        return Ok(Some(latest.instant.time));
    }
    harmless.extend(suspects.iter().map(|commit| commit.time));
    Ok(None)
}

/// Reads the sequence of the ledger that decided a commit. Another engine's commit gives `None`.
async fn sequence_of(storage: &Storage, version: TableVersion, commit: &Instant) -> Result<Option<u64>> {
    let metadata = CommitMetadata::read(storage, version, commit).await?;
    Ok(CarriedState::of(&commit.path(version), &metadata)?.map(|carried| carried.sequence))
}

/// A commit that was decided in a ledger which is gone may be published after its records were read again.
async fn require_not_rolled_back(storage: &Storage, ledger: &Ledger, commit: &Instant) -> Result<()> {
    let Some(aborted) = ledger.aborted.get(&commit.time) else { return Ok(()) };
    let version = ledger.definition.config.version;
    let [requested, _] = Instant::pending_paths(commit.time, aborted.action, version);
    if ledger.last_commit.completed > aborted.at || storage.head_if_present(&requested).await?.is_none() {
        let why = "it appeared after its write was rolled back. Delete it, since its records are read again";
        return Err(Error::damaged(commit.path(version), why).into());
    }
    Ok(())
}

/// Finds a commit that `ledger` knows of, and that readers do not see. The timeline must have been read after the ledger.
pub async fn lost_commit(storage: &Storage, timeline: &Timeline, ledger: &Ledger) -> Result<Option<InstantTime>> {
    if is_being_undone(timeline) {
        return Ok(None);
    }
    if let Some(lost) = commits_named_by(ledger).find(|time| timeline.visible_since(*time).is_none()) {
        return Ok(Some(lost));
    }
    let unlisted: Vec<Instant> = timeline.pending().filter(|it| !ledger.lists_unfinished(it.time)).copied().collect();
    for instant in &unlisted {
        if had_completed(storage, timeline, ledger, instant).await? && !was_archived(timeline, ledger, instant) {
            return Ok(Some(instant.time));
        }
    }
    Ok(None)
}

fn commits_named_by(ledger: &Ledger) -> impl Iterator<Item = InstantTime> {
    let streams = ledger.checkpoints.values().flat_map(|checkpoint| checkpoint.position.streams.values());
    let moved_partitions = streams.flat_map(|stream| stream.partitions.values()).map(|position| position.instant);
    moved_partitions.chain([ledger.last_commit.instant, ledger.newest_commit.instant])
}

/// Tells whether an instant that looks unfinished, and that the ledger does not list, must once have completed.
async fn had_completed(storage: &Storage, timeline: &Timeline, ledger: &Ledger, instant: &Instant) -> Result<bool> {
    if instant.action == Action::Compaction {
        return Ok(ledger.has_compacted_since(instant.time) && has_our_plan(storage, timeline, instant).await?);
    }
    // Without a shared lock, we never commit past another engine's unfinished write.
    Ok(instant.action.writes_data()
        && !ledger.maintenance.policy.shares_storage_lock
        && instant.time < ledger.last_commit.instant
        && !markers::has_traces(storage, instant.time).await?)
}

/// A process that thaws may put an archived instant's plan back. Our archival always stops at a commit.
fn was_archived(timeline: &Timeline, ledger: &Ledger, instant: &Instant) -> bool {
    if timeline.commits().next().is_none_or(|first| instant.time > first.time) {
        return false;
    }
    match ledger.maintenance.archived_before {
        Some(start) => start != instant.time,
        None => instant.action == Action::Compaction,
    }
}

/// Returns the latest time that the timeline records of an instant. One whose writes complete in order records no
/// completion times.
pub(crate) fn last_recorded_time(version: TableVersion, instant: &Instant) -> InstantTime {
    if version.completes_in_order() { instant.time } else { instant.completed().unwrap_or(instant.time) }
}

/// Another engine's rollback first makes a commit pending again.
pub(crate) fn is_being_undone(timeline: &Timeline) -> bool {
    timeline.pending().any(|instant| matches!(instant.action, Action::Restore | Action::Rollback))
}

/// Tells whether an instant is a compaction or a clean whose plan we have made.
pub async fn has_our_plan(storage: &Storage, timeline: &Timeline, instant: &Instant) -> Result<bool> {
    let is_ours = match instant.action {
        Action::Compaction => CompactionPlan::is_ours,
        Action::Clean => CleanPlan::is_ours,
        _ => return Ok(false),
    };
    let [requested, _] = Instant::pending_paths(instant.time, instant.action, timeline.version());
    Ok(storage.get_if_present(&requested).await?.is_some_and(|plan| is_ours(&plan)))
}
