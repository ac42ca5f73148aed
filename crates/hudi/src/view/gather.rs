//! Gathers what the listing, the inventory and the archive say of a partition's files. So a process that starts on a
//! damaged table knows what one that had run all along would know, and never takes an older file for the current one.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use tributary_storage::{CONCURRENT_REQUESTS, Storage};

use super::comparison::{CommittedFile, Comparison, Comparisons};
use crate::file::FileName;
use crate::inventory::{self, Inventory};
use crate::metadata::CommitMetadata;
use crate::slice::{DataFile, Detail, Partition};
use crate::timeline::{Action, Instant, InstantTime, State, Timeline};
use crate::{Error, Result, archive};

/// A commit's files, each with its partition.
pub(super) type CommitFiles = Vec<(String, DataFile)>;

/// Reads the listing and the records for a view, whose own fields describe these.
#[derive(Clone, Copy)]
pub(super) struct Gatherer<'a> {
    pub(super) storage: &'a Storage,
    pub(super) timeline: &'a Timeline,
    pub(super) detail: Detail,
    pub(super) is_audit: bool,
}

/// The inventories of some partitions.
#[derive(Default)]
pub(super) struct Inventories {
    /// They reflect every commit that began before this time. It is `None` if the table has no inventories.
    pub(super) complete_before: Option<InstantTime>,
    by_partition: Vec<(String, Inventory)>,
}

impl Gatherer<'_> {
    /// Tells whether the records are read at all. A plain snapshot shows what Hudi's readers see, and they trust the
    /// listing.
    pub(super) fn consults_records(&self) -> bool {
        self.detail != Detail::Slices
    }

    /// Starts a comparison for each of these partitions, from a listing of its folder.
    pub(super) async fn list(&self, paths: &BTreeSet<String>) -> Result<Comparisons> {
        let listings: Vec<_> = paths.iter().map(|path| self.storage.list_folder(path)).collect();
        let listings: Vec<_> = stream::iter(listings).buffered(CONCURRENT_REQUESTS).try_collect().await?;
        let mut comparisons = paths.iter().map(|path| (path.clone(), Comparison::default())).collect();
        for listing in &listings {
            self.add_listed(&mut comparisons, &listing.objects);
        }
        Ok(comparisons)
    }

    /// Starts a comparison for each partition that a listing of the whole table shows.
    pub(super) async fn list_all(&self) -> Result<Comparisons> {
        let objects = self.storage.list_data_files().await?;
        let mut comparisons = Comparisons::new();
        self.add_listed(&mut comparisons, &objects);
        Ok(comparisons)
    }

    fn add_listed(&self, comparisons: &mut Comparisons, objects: &[ObjectMeta]) {
        for object in objects {
            let path = self.storage.relative(&object.location);
            let (partition, name) = path.rsplit_once('/').unwrap_or(("", path));
            comparisons.entry(partition.to_owned()).or_default().add_listed(name, object, self.timeline);
        }
    }

    /// Reads the inventories of these partitions, or of all.
    pub(super) async fn read_inventories(&self, paths: Option<&BTreeSet<String>>) -> Result<Inventories> {
        if !self.consults_records() {
            return Ok(Inventories::default());
        }
        // The time is written last, so it is read first.
        let complete_before = inventory::read_time(self.storage).await?;
        let by_partition = match paths {
            Some(paths) => inventory::read(self.storage, paths).await?,
            None => inventory::read(self.storage, &inventory::partitions(self.storage).await?).await?,
        };
        Ok(Inventories { complete_before, by_partition })
    }

    /// Adds the files of the inventories, and of the archive where those cannot tell. It returns the time from which
    /// the timeline's commits must be added too, or `None` if all must.
    pub(super) async fn add_records(
        &self,
        comparisons: &mut Comparisons,
        Inventories { complete_before, by_partition }: Inventories,
    ) -> Result<Option<InstantTime>> {
        for (partition, inventory) in by_partition {
            self.add_inventory(comparisons.entry(partition).or_default(), inventory);
        }
        let needed_archive = self.add_archived_files(comparisons, complete_before.is_some()).await?;
        Ok(if needed_archive { None } else { complete_before })
    }

    /// Returns the commits whose files count as records, from `time` on.
    pub(super) fn commits_since(&self, time: Option<InstantTime>) -> Vec<Instant> {
        if !self.consults_records() {
            return Vec::new();
        }
        self.timeline.commits().filter(|commit| Some(commit.time) >= time).copied().collect()
    }

    fn add_inventory(&self, comparison: &mut Comparison, inventory: Inventory) {
        comparison.inventory_time = Some(inventory.complete_before);
        for (name, size) in inventory.files {
            let Some(name) = FileName::parse(&name) else { continue };
            match self.timeline.visible_since(name.instant) {
                Some(visible_since) => comparison.add_recorded(DataFile { name, size, visible_since }),
                None => comparison.unexplained.push(name),
            }
        }
    }

    /// Adds the archived files to the records of the partitions that need them, or in an audit to those of all. It
    /// returns whether any needed them. Their records then lack the commits that are still on the timeline.
    async fn add_archived_files(&self, comparisons: &mut Comparisons, has_inventories: bool) -> Result<bool> {
        let lacking = comparisons.iter().filter(|(_, comparison)| self.lacks_records(comparison, has_inventories));
        let lacking: BTreeSet<String> = lacking.map(|(path, _)| path.clone()).collect();
        if !self.consults_records() || (lacking.is_empty() && !self.is_audit) {
            return Ok(false);
        }
        let archived = match self.replay_archive(|path| self.is_audit || lacking.contains(path)).await {
            // An audit names the archive's own damage, and goes on.
            Err(Error::Damaged { .. }) if lacking.is_empty() => return Ok(false),
            outcome => outcome?,
        };
        for (path, partition) in archived {
            let comparison = comparisons.entry(path).or_default();
            // Another engine's files may have been removed on purpose, before the table was adopted.
            for file in partition.live_files().filter(|file| file.name.is_ours()) {
                // A history that was begun anew may hold a file's commit, and lack the one that replaced the file.
                let lacks_record =
                    |entry: &CommittedFile| entry.recorded.is_none() && !comparison.rules_out_group_of(&file.name);
                if comparison.committed.get(&file.name).is_none_or(lacks_record) {
                    comparison.add_recorded(file.clone());
                }
            }
        }
        Ok(!lacking.is_empty())
    }

    /// Tells whether a partition may have archived files that no inventory names.
    fn lacks_records(&self, comparison: &Comparison, has_inventories: bool) -> bool {
        if comparison.inventory_time.is_some() {
            // The file of a commit that is gone has displaced others from the inventory, and those count again.
            return comparison.unexplained.iter().any(|name| !comparison.uncommitted.contains(name));
        }
        // A partition gets its inventory before any of its commits is archived.
        let first = self.timeline.commits().next().and_then(|first| self.timeline.published_millis(first.time));
        let is_older_than_timeline = comparison.metadata_file_millis.is_some_and(|created| Some(created) < first);
        // An earlier release archived without inventories. Another engine's archive tells nothing of our files.
        let has_our_archive = has_inventories || self.timeline.archived_before().is_some();
        (has_our_archive && is_older_than_timeline)
            || comparison.committed.keys().any(|name| name.is_ours() && self.timeline.has_archived(name.instant))
    }

    /// Returns the wanted partitions as the archived commits left them. Where the archive is out of order they keep
    /// some replaced files, which are dismissed like any other discrepancy.
    async fn replay_archive(&self, is_wanted: impl Fn(&str) -> bool + Sync) -> Result<BTreeMap<String, Partition>> {
        let mut partitions: BTreeMap<String, Partition> = BTreeMap::new();
        let mut replay = |time: InstantTime, metadata: CommitMetadata| {
            // The archive may have grown since the timeline was listed.
            if !self.timeline.has_archived(time) {
                return;
            }
            let commit = Instant { time, action: Action::Commit, state: State::Completed(time) };
            for (path, file) in files_of_commit(&commit, &metadata).into_iter().filter(|(path, _)| is_wanted(path)) {
                partitions.entry(path).or_default().add(file, Detail::Slices);
            }
            for (path, ids) in &metadata.partition_to_replace_file_ids {
                if let Some(partition) = partitions.get_mut(path) {
                    for id in ids {
                        partition.replace(id, time, Detail::Slices);
                    }
                }
            }
        };
        archive::visit_commits(self.storage, self.timeline.version(), &mut replay).await?;
        Ok(partitions)
    }
}

/// Returns the data files that a commit wrote.
pub(super) fn files_of_commit(instant: &Instant, metadata: &CommitMetadata) -> CommitFiles {
    let visible_since = instant.completed().unwrap_or(instant.time);
    let mut files = Vec::new();
    for (partition, stats) in &metadata.partition_to_write_stats {
        for stat in stats {
            let Some(name) = stat.file_name() else { continue };
            files.push((partition.clone(), DataFile { name, size: stat.file_size_in_bytes, visible_since }));
        }
    }
    files
}
