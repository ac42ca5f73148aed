//! Decides what is true where a listing and the records disagree. On a healthy table they do not, and then the only
//! requests here are for the heartbeats of writes that are under way.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Schema};
use futures::TryStreamExt;
use tributary_storage::Storage;

use super::archive_summary::{ArchiveSummary, PartitionFile};
use super::comparison::{Comparison, Comparisons, ReplacedGroups};
use super::flaw::{Flaw, FlawKind};
use super::gather::Gatherer;
use crate::file::{FileKind, FileName, PARTITION_METADATA, ParquetFile, join};
use crate::schema::META_COLUMNS;
use crate::timeline::{Action, InstantTime, Timeline};
use crate::{Error, Result, inventory, markers};

/// The parts of a view that decide which files count. The view's own fields describe them.
pub(super) struct Reconciler<'a> {
    pub(super) gatherer: Gatherer<'a>,
    pub(super) claimed_start: Option<InstantTime>,
    pub(super) replaced: &'a ReplacedGroups,
    pub(super) confirmed_missing: &'a mut BTreeSet<String>,
    pub(super) must_list_all: &'a mut bool,
}

/// A file that a snapshot would read, and that the listing and the records do not both vouch for.
struct Discrepancy {
    file: PartitionFile,
    is_stored: bool,
}

impl Reconciler<'_> {
    /// Sets aside the files that do not count, and assembles each comparison's partition. The records name every
    /// live file that began before `complete_before`.
    pub(super) async fn run(
        mut self,
        comparisons: &mut Comparisons,
        complete_before: Option<InstantTime>,
    ) -> Result<()> {
        if complete_before.is_some_and(|time| self.gatherer.timeline.has_archived(time)) {
            for comparison in comparisons.values_mut() {
                comparison.is_outdated = true;
            }
        }
        if self.gatherer.consults_records() {
            let without_commit = self.find_files_without_commit(comparisons).await?;
            self.require_none_archived(&without_commit).await?;
            for PartitionFile { partition, name } in without_commit {
                comparisons.entry(partition).or_default().set_aside.push((FlawKind::NoCommit(name.instant), name));
            }
        }
        // Without a dismissed file an older one is live again, and that one may be a discrepancy too.
        loop {
            for (path, comparison) in comparisons.iter_mut() {
                comparison.assemble(path, self.replaced, self.gatherer.detail);
            }
            let discrepancies = self.discrepancies(comparisons, complete_before);
            if !self.dismiss(discrepancies, comparisons).await? {
                return Ok(());
            }
        }
    }

    /// Finds the files of ours that belong neither to a commit nor to a write that is under way or being rolled back.
    async fn find_files_without_commit(&mut self, comparisons: &mut Comparisons) -> Result<Vec<PartitionFile>> {
        let Gatherer { storage, timeline, is_audit, .. } = self.gatherer;
        // What began after the newest commit is nearly always under way, and the ledger notices if it is not.
        let newest = timeline.commits().next_back().map(|commit| commit.time);
        let mut times = BTreeSet::new();
        for comparison in comparisons.values() {
            for name in comparison.uncommitted.iter().filter(|name| name.is_ours()) {
                if Some(name.instant) < newest || is_audit || comparison.unexplained.contains(name) {
                    times.insert(name.instant);
                }
            }
        }
        let mut unowned = BTreeSet::new();
        for time in times {
            if !may_be_of_another_action(timeline, time) && !markers::has_traces(storage, time).await? {
                unowned.insert(time);
            }
        }
        if unowned.is_empty() {
            return Ok(Vec::new());
        }
        // A write's traces go only after it is published or noted as abandoned, so these are read afterwards.
        let latest = Timeline::load(storage, timeline.version()).await?;
        let abandoned = inventory::abandoned_writes(storage).await?;
        let mut files = Vec::new();
        for (partition, comparison) in comparisons {
            for name in comparison.uncommitted.iter().filter(|name| unowned.contains(&name.instant)) {
                if abandoned.contains(&name.instant) {
                    comparison.set_aside.push((FlawKind::Stray, name.clone()));
                } else if latest.visible_since(name.instant).is_some() {
                    // A commit that was put back is in a part of the timeline that is not listed again otherwise.
                    *self.must_list_all |= timeline.get(name.instant).is_none();
                } else if !may_be_of_another_action(&latest, name.instant)
                    && storage.head_if_present(&join(partition, name)).await?.is_some()
                {
                    files.push(PartitionFile { partition: partition.clone(), name: name.clone() });
                }
            }
        }
        Ok(files)
    }

    /// Fails if any of these files is of an archived commit. An archived commit whose file comes back moves the
    /// timeline's start back, and the commits that were archived after it then look lost. Their files are sound, and
    /// must not be named for deletion.
    async fn require_none_archived(&self, files: &[PartitionFile]) -> Result<()> {
        let Gatherer { storage, timeline, .. } = self.gatherer;
        if files.is_empty() {
            return Ok(());
        }
        let Some(first) = timeline.commits().next() else { return Ok(()) };
        let summary = ArchiveSummary::gather(storage, timeline.version(), &Vec::from_iter(files)).await?;
        let is_archived = |name: &FileName| summary.has_commit_of(name) || Some(name.instant) < self.claimed_start;
        if !files.iter().any(|file| is_archived(&file.name)) {
            return Ok(());
        }
        let is_active = |time: &InstantTime| Some(*time) > summary.last && Some(*time) >= self.claimed_start;
        let Some(start) = timeline.commits().map(|commit| commit.time).find(is_active) else { return Ok(()) };
        let why = format_args!(
            "it was archived, and has come back. If the keeper does not remove it within a minute, delete the files \
             beside it whose names start with a time before {start}"
        );
        Err(Error::damaged(first.path(timeline.version()), why))
    }

    /// Finds the live files that are not stored, and the archived ones of partitions whose records are in doubt.
    fn discrepancies(&self, comparisons: &Comparisons, complete_before: Option<InstantTime>) -> Vec<Discrepancy> {
        let is_archived = |name: &FileName| self.gatherer.timeline.has_archived(name.instant);
        let mut discrepancies = Vec::new();
        for (path, comparison) in comparisons {
            let live = || comparison.committed.iter().filter(|(name, _)| comparison.partition.is_live(name));
            // Records that lack one archived file may be an earlier copy, and then also keep files that are replaced.
            let is_suspect = comparison.is_outdated
                || (complete_before.is_some() && live().any(|(name, it)| it.recorded.is_none() && is_archived(name)));
            for (name, entry) in live() {
                let is_stored = entry.stored.is_some();
                if !is_stored || (is_suspect && is_archived(name)) {
                    let file = PartitionFile { partition: path.clone(), name: name.clone() };
                    discrepancies.push(Discrepancy { file, is_stored });
                }
            }
        }
        discrepancies
    }

    /// Drops the files that are no part of the table, or that nothing accounts for. It returns whether there were any.
    async fn dismiss(&mut self, discrepancies: Vec<Discrepancy>, comparisons: &mut Comparisons) -> Result<bool> {
        if discrepancies.is_empty() {
            return Ok(false);
        }
        let Gatherer { storage, timeline, .. } = self.gatherer;
        let (written_off, abandoned) =
            futures::try_join!(inventory::written_off(storage), inventory::abandoned_writes(storage))?;
        let mut strays = Vec::new();
        let mut archived = Vec::new();
        for discrepancy in discrepancies {
            let Discrepancy { file, is_stored } = &discrepancy;
            let is_missing_in = |paths: &BTreeSet<String>| !is_stored && paths.contains(&file.path());
            if abandoned.contains(&file.name.instant) || is_missing_in(&written_off) {
                strays.push(discrepancy);
            } else if timeline.has_archived(file.name.instant) && !is_missing_in(self.confirmed_missing) {
                archived.push(discrepancy);
            }
        }

        // An inventory is out of date if another engine or release has archived since, or if it is an earlier copy.
        let mut unaccounted = Vec::new();
        if !archived.is_empty() {
            let files: Vec<&PartitionFile> = archived.iter().map(|discrepancy| &discrepancy.file).collect();
            let summary = ArchiveSummary::gather(storage, timeline.version(), &files).await?;
            for discrepancy in archived {
                let Discrepancy { file, is_stored } = &discrepancy;
                // A stored file is never deleted just because the archive is silent about it.
                if summary.has_replaced(file) || (!is_stored && summary.has_passed_over(&file.name)) {
                    strays.push(discrepancy);
                } else if !is_stored {
                    self.confirmed_missing.insert(file.path());
                } else if comparisons[&file.partition].rules_out_group_of(&file.name)
                    // A file that was written off is welcome back.
                    && !written_off.contains(&file.path())
                {
                    unaccounted.push(discrepancy);
                }
            }
        }
        let has_dropped_any = !strays.is_empty() || !unaccounted.is_empty();
        set_aside(comparisons, strays, FlawKind::Stray);
        set_aside(comparisons, unaccounted, FlawKind::Unaccounted);
        Ok(has_dropped_any)
    }
}

/// Takes the files out of their partitions. Each that is stored is then a flaw of this kind.
fn set_aside(comparisons: &mut Comparisons, discrepancies: Vec<Discrepancy>, kind: FlawKind) {
    for Discrepancy { file, is_stored } in discrepancies {
        let comparison = comparisons.entry(file.partition).or_default();
        comparison.committed.remove(&file.name);
        if is_stored {
            comparison.set_aside.push((kind, file.name));
        }
    }
}

/// Returns whether files of this time are a compaction's, which has no heartbeat, or may be what a restore has left.
fn may_be_of_another_action(timeline: &Timeline, time: InstantTime) -> bool {
    let mut later = timeline.instants().rev().take_while(|instant| instant.time > time);
    timeline.get(time).is_some_and(|instant| instant.action == Action::Compaction)
        || later.any(|instant| matches!(instant.action, Action::Restore | Action::Rollback))
}

/// Finds the live files that are missing or have another size. A file that is whole all the same keeps its new
/// size.
pub(super) async fn find_flaws(storage: &Storage, path: &str, comparison: &mut Comparison) -> Result<Vec<Flaw>> {
    let flaw = |name: &FileName, kind| Flaw { path: join(path, name), kind };
    let mut flaws = Vec::new();
    let mut resized = Vec::new();
    let mut has_files = false;
    for file in comparison.partition.live_files() {
        let stored = comparison.committed.get(&file.name).and_then(|entry| entry.stored);
        has_files |= stored.is_some();
        match stored {
            None => flaws.push(flaw(&file.name, FlawKind::Missing)),
            Some(stored) if stored == file.size => {}
            Some(stored) if is_whole_file(storage, path, &file.name, stored).await? => {
                resized.push((file.name.file_id.clone(), stored));
            }
            Some(stored) => flaws.push(flaw(&file.name, FlawKind::WrongSize { stored, committed: file.size })),
        }
    }
    for (file_id, size) in resized {
        comparison.partition.resize_base(&file_id, size);
    }
    if has_files && comparison.metadata_file_millis.is_none() {
        flaws.push(Flaw { path: join(path, PARTITION_METADATA), kind: FlawKind::NoMetadataFile });
    }
    Ok(flaws)
}

/// Returns whether a base file of an unexpected size was written under this very name, and is whole. A keeper of
/// the first release stores a compaction's file unconditionally, so when it thaws it replaces ours with the same
/// rows.
async fn is_whole_file(storage: &Storage, partition: &str, name: &FileName, size: u64) -> Result<bool> {
    if name.kind != FileKind::Base {
        return Ok(false);
    }
    let names_itself = async {
        let column = Arc::new(Schema::new(vec![Field::new(META_COLUMNS[4], DataType::Utf8, true)]));
        let file = ParquetFile::open(storage, &join(partition, name), 0..size).await?;
        let Some(batch) = file.read(column)?.try_next().await? else { return Ok(false) };
        Ok(batch.column(0).as_string::<i32>().iter().next().flatten() == Some(name.to_string().as_str()))
    };
    match names_itself.await {
        Err(Error::Damaged { .. }) => Ok(false),
        outcome => outcome,
    }
}
