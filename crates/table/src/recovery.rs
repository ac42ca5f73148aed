//! Mends a table whose ledger and timeline disagree. Each tells when the other has lost something.

use std::collections::BTreeSet;
use std::future::ready;

use async_trait::async_trait;
use futures::TryStreamExt;
use tributary_base::{Reason, Result, sabotaged};
use tributary_hudi::file::FileName;
use tributary_hudi::markers;
use tributary_hudi::timeline::{self, Action, Instant, InstantTime, State};
use tributary_ledger::{Amendment, Attempt, Change, Feature, Outcome, Restore};
use tributary_storage::RequestConditions;

use crate::consistency::{is_being_undone, lost_commit, overtaking_commit, unaccounted_commits};
use crate::own_commits::latest_commit;
use crate::step::{self, Step};
use crate::table::{FileSearch, Table};
use crate::{publish, surviving};

/// Refreshes the table. If its ledger is an earlier copy, this rebuilds it, and fails with `TableNotReady`.
pub async fn require_current_ledger(table: &mut Table) -> Result<()> {
    table.refresh().await?;
    require_no_commit_ahead(table).await
}

/// The timeline may be newer than our copy of the ledger, so a commit counts only against a ledger that is read later.
pub(crate) async fn require_no_commit_ahead(table: &mut Table) -> Result<()> {
    if sabotaged!(NoLedgerMending) {
        return Ok(());
    }
    let Table { storage, ledger, snapshot, examined, .. } = table;
    let timeline = snapshot.view.timeline();
    let suspects: BTreeSet<InstantTime> = unaccounted_commits(ledger.current(), timeline).map(|it| it.time).collect();
    examined.harmless_commits.retain(|time| suspects.contains(time));
    if suspects.is_subset(&examined.harmless_commits) {
        return Ok(());
    }
    let stored = ledger.read_stored().await?;
    match overtaking_commit(storage, timeline, &stored.ledger, &mut examined.harmless_commits).await? {
        Some(_) => ledger.replace_earlier_copy(stored).await,
        None => Ok(()),
    }
}

/// Finds a commit that the ledger knows of, and that readers do not see although it is not archived.
pub(crate) async fn find_lost_commit(table: &Table) -> Result<Option<InstantTime>> {
    if sabotaged!(NoRollForward) {
        return Ok(None);
    }
    lost_commit(&table.storage, table.view().timeline(), table.ledger()).await
}

/// Tells whether an unfinished instant that the ledger does not know is a commit of ours that has lost its completed
/// file. A ledger that was rebuilt since has never heard of it, so only its data files tell.
pub(crate) async fn has_left_our_files(table: &mut Table, instant: Instant) -> Result<bool> {
    if is_being_undone(table.view().timeline()) {
        return Ok(false);
    }
    if let Some(search) = table.examined.last_search.filter(|search| search.instant == instant.time) {
        return Ok(search.found_our_files);
    }
    if instant.state != State::Inflight || markers::has_traces(&table.storage, instant.time).await? {
        return Ok(false);
    }
    let is_its_own = |name: FileName| name.is_ours() && name.instant == instant.time;
    let names = table.storage.stream_all().map_ok(|object| FileName::of_path(object.location.as_ref()));
    let found_our_files = names.try_any(|name| ready(name.is_some_and(is_its_own))).await?;
    table.examined.last_search = Some(FileSearch { instant: instant.time, found_our_files });
    Ok(found_our_files)
}

/// Publishes a lost commit again if its bytes are known. It fails if the commit is still lost after that.
pub(crate) async fn publish_again(table: &mut Table, lost: InstantTime) -> Result<()> {
    let version = table.view().timeline().version();
    publish::roll_forward(table.ledger(), &table.storage, &table.host).await?;
    if let Some(file) = table.ledger.file_of_commit(lost) {
        RequestConditions::prompt(&table.host).apply(publish::publish_if_due(file, &table.storage, version)).await?;
    }
    table.snapshot.start_over().await?;
    let sequence = table.ledger().sequence;
    table.sync().await?;
    if table.ledger().sequence != sequence || table.view().timeline().visible_since(lost).is_some() {
        return Ok(());
    }
    let folder = timeline::folder(version);
    Err(Reason::TableDamaged.because(format_args!("commit {lost} is gone: its completed file is not in {folder}")))
}

/// Finds one of the ledger's latest commits that has left no trace on the timeline, as after a restore.
pub(crate) fn undone_commit(table: &Table) -> Option<InstantTime> {
    let (ledger, timeline) = (table.ledger(), table.view().timeline());
    let latest = [ledger.newest_commit.instant, ledger.last_commit.instant];
    latest.into_iter().find(|time| timeline.get(*time).is_none() && !timeline.has_archived(*time))
}

/// Takes the ledger back to what another engine's restore has left. It does nothing if another change comes first.
pub(crate) async fn follow_restore(table: &mut Table, undone: InstantTime) -> Result<()> {
    let sequence = table.ledger().sequence;
    table.snapshot.start_over().await?;
    let restore = what_survives(table, undone).await?;
    let attempt = step::run(table, &mut FollowRestore { restore: &restore, sequence }).await;
    if Outcome::of(attempt)? == Outcome::Done(()) && table.ledger().last_commit.instant == restore.last_commit.time {
        tracing::warn!(%undone, "another engine removed commits, so the checkpoints have gone back with them");
    }
    Ok(())
}

async fn what_survives(table: &Table, undone: InstantTime) -> Result<Restore> {
    let (ledger, timeline) = (table.ledger(), table.view().timeline());
    // Without a restore, the commit's files are still there, and reading its records again would double them.
    let removes_it = |it: &Instant| matches!(it.action, Action::Restore | Action::Rollback) && it.time > undone;
    let was_removed = timeline.instants().any(removes_it);
    let last_commit = if was_removed { timeline.commits().rfind(|commit| commit.time < undone) } else { None };
    let Some(&last_commit) = last_commit else {
        return Err(Reason::TableDamaged.because(format_args!(
            "commit {undone} is gone, and no restore removed it. Put it back, or delete its data files and the ledger"
        )));
    };
    let checkpoints = surviving::checkpoints(&table.storage, timeline, ledger.checkpoints.clone()).await?;
    let carried = latest_commit(&table.storage, timeline).await?.map(|latest| latest.carried);
    let streamer = table.other_engines().streamer;
    Ok(Restore {
        last_commit,
        checkpoints,
        has_listed_deletes: carried.as_ref().is_some_and(|it| it.features.contains(&Feature::RememberedDeletes)),
        deletes: surviving::deletes(timeline, carried.map(|carried| carried.deletes).unwrap_or_default()),
        plans: ledger.maintenance.planned.keys().copied().filter(|time| timeline.get(*time).is_some()).collect(),
        keeps_streamer_checkpoint: streamer.is_some_and(|it| timeline.visible_since(it.instant).is_some()),
    })
}

struct FollowRestore<'a> {
    restore: &'a Restore,
    /// The sequence of the ledger that the restore was worked out from.
    sequence: u64,
}

#[async_trait]
impl<'a> Step<'a> for FollowRestore<'a> {
    async fn prepare(&mut self, table: &mut Table) -> Attempt<Option<Change<'a>>> {
        let is_current = table.ledger().sequence == self.sequence;
        Ok(is_current.then_some(Change::Amend(Amendment::Restore(self.restore))))
    }
}
