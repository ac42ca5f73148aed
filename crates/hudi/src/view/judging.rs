//! Decides what is true where a listing and the records disagree. On a healthy table they do not, and then the only
//! requests here are for the heartbeats of writes that are under way.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Schema};
use futures::TryStreamExt;

use super::census::{Census, Censuses};
use super::testimony::Testimony;
use super::{Flaw, FlawKind, TableView};
use crate::file::{FileKind, FileName, PARTITION_METADATA, ParquetFile, join};
use crate::schema::META_COLUMNS;
use crate::slice::{Detail, Partition};
use crate::timeline::{Action, InstantTime, Timeline};
use crate::{Error, Result, inventory, markers};

/// A file that a snapshot would read, and that the listing and the records do not both vouch for.
struct Doubt {
    partition: String,
    name: FileName,
    is_stored: bool,
}

impl TableView {
    /// Takes the partitions into the view. The records name every live file that began before `complete_before`.
    pub(super) async fn settle(&mut self, mut censuses: Censuses, complete_before: Option<InstantTime>) -> Result<()> {
        if complete_before.is_some_and(|time| self.timeline.has_archived(time)) {
            censuses.values_mut().for_each(|census| census.is_outdated = true);
        }
        if self.consults_records() {
            let orphans = self.find_orphans(&mut censuses).await?;
            self.require_none_archived(&orphans).await?;
            for (partition, name) in orphans {
                censuses.entry(partition).or_default().set_aside.push((FlawKind::Orphan(name.instant), name));
            }
        }
        let mut partitions = self.assemble(&mut censuses);
        while self.dismiss(self.doubts(&censuses, &partitions, complete_before), &mut censuses).await? {
            partitions = self.assemble(&mut censuses);
        }
        for ((path, census), partition) in censuses.iter().zip(&mut partitions) {
            let flaw = |(kind, name): &(FlawKind, FileName)| Flaw { path: join(path, name), kind: *kind };
            let mut flaws: Vec<Flaw> = census.set_aside.iter().map(flaw).collect();
            if self.detail == Detail::History {
                flaws.extend(self.find_flaws(path, census, partition).await?);
                self.flaws.insert(path.clone(), flaws);
                self.changed.insert(path.clone());
            } else if let Some(flaw) = flaws.iter().find(|flaw| !flaw.kind.can_be_mended()) {
                // A writer that went on would supersede rows that may belong to the table.
                return Err(flaw.into());
            }
        }
        self.flaws.retain(|_, flaws| !flaws.is_empty());
        self.partitions.extend(censuses.into_keys().zip(partitions));
        Ok(())
    }

    /// An archived commit whose file comes back moves the timeline's start back, and the commits that were archived
    /// after it then look lost. Their files are sound, and must not be named for deletion.
    async fn require_none_archived(&self, orphans: &[(String, FileName)]) -> Result<()> {
        let Some(first) = self.timeline.commits().next().filter(|_| !orphans.is_empty()) else { return Ok(()) };
        let testimony = Testimony::gather(&self.storage, self.timeline.version(), orphans).await?;
        let is_archived = |name: &FileName| testimony.has_commit_of(name) || Some(name.instant) < self.claimed_start;
        if !orphans.iter().any(|(_, name)| is_archived(name)) {
            return Ok(());
        }
        let is_active = |time: &InstantTime| Some(*time) > testimony.last() && Some(*time) >= self.claimed_start;
        let Some(start) = self.timeline.commits().map(|commit| commit.time).find(is_active) else { return Ok(()) };
        let why = format_args!(
            "it was archived, and has come back. If the keeper does not remove it within a minute, delete the files \
             beside it whose names start with a time before {start}"
        );
        Err(Error::damaged(first.path(self.timeline.version()), why))
    }

    fn assemble(&self, censuses: &mut Censuses) -> Vec<Partition> {
        let assemble =
            |(path, census): (&String, &mut Census)| census.assemble(self.detail, |id| self.replaced_by(path, id));
        censuses.iter_mut().map(assemble).collect()
    }

    fn doubts(
        &self,
        censuses: &Censuses,
        partitions: &[Partition],
        complete_before: Option<InstantTime>,
    ) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        for ((path, census), partition) in censuses.iter().zip(partitions) {
            let live = || census.committed.iter().filter(|(name, _)| partition.is_live(name));
            let is_archived = |name: &FileName| self.timeline.has_archived(name.instant);
            // Records that lack one archived file may be an earlier copy, and then also keep files that are replaced.
            let is_suspect = census.is_outdated
                || (complete_before.is_some() && live().any(|(name, it)| it.recorded.is_none() && is_archived(name)));
            for (name, entry) in live() {
                if entry.stored.is_none() || (is_suspect && is_archived(name)) {
                    doubts.push(Doubt {
                        partition: path.clone(),
                        name: name.clone(),
                        is_stored: entry.stored.is_some(),
                    });
                }
            }
        }
        doubts
    }

    /// Drops the doubted files that are no part of the table, or that nothing accounts for. Returns whether there
    /// were any.
    async fn dismiss(&mut self, mut doubts: Vec<Doubt>, censuses: &mut Censuses) -> Result<bool> {
        if doubts.is_empty() {
            return Ok(false);
        }
        let (written_off, abandoned) =
            futures::try_join!(inventory::written_off(&self.storage), inventory::abandoned_writes(&self.storage))?;
        let is_given_up = |doubt: &mut Doubt| {
            abandoned.contains(&doubt.name.instant) || (!doubt.is_stored && written_off.contains(&doubt.path()))
        };
        let mut dismissed: Vec<Doubt> = doubts.extract_if(.., is_given_up).collect();
        let mut unaccounted = Vec::new();

        // An inventory is out of date if another engine or release has archived since, or if it is an earlier copy.
        let is_upheld = |doubt: &Doubt| !doubt.is_stored && self.upheld.contains(&doubt.path());
        doubts.retain(|doubt| self.timeline.has_archived(doubt.name.instant) && !is_upheld(doubt));
        if !doubts.is_empty() {
            let files: Vec<_> = doubts.iter().map(|doubt| (doubt.partition.clone(), doubt.name.clone())).collect();
            let testimony = Testimony::gather(&self.storage, self.timeline.version(), &files).await?;
            // A stored file is never deleted just because the archive is silent about it.
            let is_refuted = |doubt: &mut Doubt| {
                testimony.has_replaced(&doubt.partition, &doubt.name)
                    || (!doubt.is_stored && testimony.has_passed_over(&doubt.name))
            };
            dismissed.extend(doubts.extract_if(.., is_refuted));
            // A file that was written off is welcome back.
            let is_unaccounted = |doubt: &mut Doubt| {
                doubt.is_stored
                    && censuses[&doubt.partition].rules_out_group_of(&doubt.name)
                    && !written_off.contains(&doubt.path())
            };
            unaccounted.extend(doubts.extract_if(.., is_unaccounted));
            self.upheld.extend(doubts.iter().filter(|doubt| !doubt.is_stored).map(Doubt::path));
        }
        let has_dropped_any = !dismissed.is_empty() || !unaccounted.is_empty();
        for (kind, doubts) in [(FlawKind::Stray, dismissed), (FlawKind::Unaccounted, unaccounted)] {
            for Doubt { partition, name, is_stored } in doubts {
                let census = censuses.entry(partition).or_default();
                census.committed.remove(&name);
                census.set_aside.extend(is_stored.then_some((kind, name)));
            }
        }
        Ok(has_dropped_any)
    }

    /// The files of ours that belong neither to a commit nor to a write that is under way or being rolled back.
    async fn find_orphans(&mut self, censuses: &mut Censuses) -> Result<Vec<(String, FileName)>> {
        // What began after the newest commit is nearly always under way, and the ledger notices if it is not.
        let newest = self.timeline.commits().next_back().map(|commit| commit.time);
        let mut times = BTreeSet::new();
        for census in censuses.values() {
            let is_suspect =
                |name: &&FileName| Some(name.instant) < newest || self.is_audit || census.unexplained.contains(name);
            times.extend(
                census.uncommitted.iter().filter(|name| name.is_ours()).filter(is_suspect).map(|it| it.instant),
            );
        }
        let mut unclaimed = BTreeSet::new();
        for time in times {
            if !is_another_actions(&self.timeline, time) && !markers::has_traces(&self.storage, time).await? {
                unclaimed.insert(time);
            }
        }
        if unclaimed.is_empty() {
            return Ok(Vec::new());
        }
        // A write's traces go only after it is published or noted as abandoned, so these are read afterwards.
        let timeline = Timeline::load(&self.storage, self.timeline.version()).await?;
        let abandoned = inventory::abandoned_writes(&self.storage).await?;
        let mut orphans = Vec::new();
        for (partition, census) in censuses {
            for name in census.uncommitted.iter().filter(|name| unclaimed.contains(&name.instant)) {
                if abandoned.contains(&name.instant) {
                    census.set_aside.push((FlawKind::Stray, name.clone()));
                } else if timeline.visible_since(name.instant).is_some() {
                    // A commit that was put back is in a part of the timeline that is not listed again otherwise.
                    self.must_list_all |= self.timeline.get(name.instant).is_none();
                } else if !is_another_actions(&timeline, name.instant)
                    && self.storage.head_if_present(&join(partition, name)).await?.is_some()
                {
                    orphans.push((partition.clone(), name.clone()));
                }
            }
        }
        Ok(orphans)
    }

    async fn find_flaws(&self, path: &str, census: &Census, partition: &mut Partition) -> Result<Vec<Flaw>> {
        let flaw = |name: &FileName, kind| Flaw { path: join(path, name), kind };
        let (mut flaws, mut resized, mut has_files) = (Vec::new(), Vec::new(), false);
        for file in partition.live_files() {
            let stored = census.committed.get(&file.name).and_then(|entry| entry.stored);
            has_files |= stored.is_some();
            match stored {
                None => flaws.push(flaw(&file.name, FlawKind::Missing)),
                Some(stored) if stored == file.size => {}
                Some(stored) if self.is_whole_file(path, &file.name, stored).await? => {
                    resized.push((file.name.file_id.clone(), stored));
                }
                Some(stored) => flaws.push(flaw(&file.name, FlawKind::WrongSize { stored, committed: file.size })),
            }
        }
        resized.into_iter().for_each(|(file_id, size)| partition.resize_base(&file_id, size));
        if has_files && census.described_millis.is_none() {
            flaws.push(Flaw { path: join(path, PARTITION_METADATA), kind: FlawKind::Undescribed });
        }
        Ok(flaws)
    }

    /// Whether a base file of an unexpected size was written under this very name, and is whole. A keeper of the first
    /// release stores a compaction's file unconditionally, so when it thaws it replaces ours with the same rows.
    async fn is_whole_file(&self, partition: &str, name: &FileName, size: u64) -> Result<bool> {
        if name.kind != FileKind::Base {
            return Ok(false);
        }
        let names_itself = async {
            let column = Arc::new(Schema::new(vec![Field::new(META_COLUMNS[4], DataType::Utf8, true)]));
            let file = ParquetFile::open(&self.storage, &join(partition, name), 0..size).await?;
            let Some(batch) = file.read(column)?.try_next().await? else { return Ok(false) };
            Ok(batch.column(0).as_string::<i32>().iter().next().flatten() == Some(name.to_string().as_str()))
        };
        match names_itself.await {
            Err(Error::Damaged { .. }) => Ok(false),
            outcome => outcome,
        }
    }
}

/// Whether files of this time are a compaction's, which has no heartbeat, or may be what a restore has left.
fn is_another_actions(timeline: &Timeline, time: InstantTime) -> bool {
    let mut later = timeline.instants().rev().take_while(|instant| instant.time > time);
    timeline.get(time).is_some_and(|instant| instant.action == Action::Compaction)
        || later.any(|instant| matches!(instant.action, Action::Restore | Action::Rollback))
}

impl Doubt {
    fn path(&self) -> String {
        join(&self.partition, &self.name)
    }
}
