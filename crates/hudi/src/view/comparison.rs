//! What the store's listing and the records each say of one partition's files. The records are the commits, the
//! inventory and the archive.

use std::collections::{BTreeMap, BTreeSet};

use object_store::ObjectMeta;

use super::flaw::FlawKind;
use crate::file::{FileKind, FileName, PARTITION_METADATA};
use crate::slice::{DataFile, Detail, Partition};
use crate::timeline::{InstantTime, Timeline};

/// By partition and id, the file groups that a replacecommit hides, with its time.
pub(super) type ReplacedGroups = BTreeMap<(String, String), InstantTime>;

/// Returns the time of the replacecommit that hides a file group, if any does.
pub(super) fn replaced_by(replaced: &ReplacedGroups, partition: &str, file_id: &str) -> Option<InstantTime> {
    if replaced.is_empty() { None } else { replaced.get(&(partition.into(), file_id.into())).copied() }
}

/// The files of one partition, as the listing and the records have them.
#[derive(Default)]
pub(super) struct Comparison {
    /// The files whose instant has completed, whether they are listed, recorded or both.
    pub(super) committed: BTreeMap<FileName, CommittedFile>,
    /// Stored files whose instant has not completed.
    pub(super) uncommitted: Vec<FileName>,
    /// Stored files that the partition is assembled without, each with the reason.
    pub(super) set_aside: Vec<(FlawKind, FileName)>,
    /// When the partition's metadata file was stored, by the store's clock.
    pub(super) metadata_file_millis: Option<i64>,
    /// Its inventory reflects every commit that began before this time. `None` if it has none.
    pub(super) inventory_time: Option<InstantTime>,
    /// It is true if commits have been archived since the inventories were last taken.
    pub(super) is_outdated: bool,
    /// The inventory's files whose commits are not on the timeline: undone, lost, or later than the last refresh.
    pub(super) unexplained: Vec<FileName>,
    /// The ids of the file groups that the records name.
    recorded_groups: BTreeSet<String>,
    /// What [`Self::assemble`] last made of the committed files.
    pub(super) partition: Partition,
}

/// What is known of one committed file.
pub(super) struct CommittedFile {
    /// Its size in the listing, if it is listed.
    pub(super) stored: Option<u64>,
    /// Its size in its commit or the inventory, if one of those names it.
    pub(super) recorded: Option<u64>,
    visible_since: InstantTime,
}

/// The comparisons of several partitions, by path.
pub(super) type Comparisons = BTreeMap<String, Comparison>;

impl Comparison {
    /// Adds an object that the partition's folder holds under this name.
    pub(super) fn add_listed(&mut self, name: &str, object: &ObjectMeta, timeline: &Timeline) {
        if name.starts_with(PARTITION_METADATA) && object.size > 0 {
            self.metadata_file_millis = Some(object.last_modified.timestamp_millis());
        }
        let Some(name) = FileName::parse(name) else { return };
        let is_named_for_slice = name.kind != FileKind::Base && timeline.version().names_logs_by_slice();
        let visible_since = if is_named_for_slice { Some(name.instant) } else { timeline.visible_since(name.instant) };
        match visible_since {
            Some(visible_since) => self.entry(name, visible_since).stored = Some(object.size),
            None => self.uncommitted.push(name),
        }
    }

    /// Adds a file that a commit, the inventory or the archive names.
    pub(super) fn add_recorded(&mut self, DataFile { name, size, visible_since }: DataFile) {
        self.recorded_groups.insert(name.file_id.clone());
        let entry = self.entry(name, visible_since);
        entry.recorded = Some(size);
        entry.visible_since = visible_since;
    }

    /// Returns whether a current inventory would name the file's group if that were live, and does not.
    pub(super) fn rules_out_group_of(&self, name: &FileName) -> bool {
        let is_current = !self.is_outdated && self.unexplained.is_empty();
        // Another engine may leave files that its commits do not name.
        let is_covered = name.is_ours() && Some(name.instant) < self.inventory_time;
        is_current && is_covered && !self.recorded_groups.contains(&name.file_id)
    }

    fn entry(&mut self, name: FileName, visible_since: InstantTime) -> &mut CommittedFile {
        self.committed.entry(name).or_insert(CommittedFile { stored: None, recorded: None, visible_since })
    }

    /// Builds the partition at `path` as it should be, with the files that are missing. Superseded files that are gone
    /// are dropped, from `committed` too.
    pub(super) fn assemble(&mut self, path: &str, replaced: &ReplacedGroups, detail: Detail) {
        let file = |(name, entry): (&FileName, &CommittedFile)| DataFile {
            name: name.clone(),
            size: entry.size(name),
            visible_since: entry.visible_since,
        };
        let mut files: Vec<DataFile> = self.committed.iter().map(file).collect();
        // In this order each file is retired by the very commit that superseded it.
        files.sort_by_key(|file| match file.name.kind {
            FileKind::Base => (file.name.instant, false),
            FileKind::Log { .. } => (file.visible_since, true),
        });
        let mut partition = Partition::default();
        for file in files {
            let replaced_by = replaced_by(replaced, path, &file.name.file_id);
            partition.add_unless_replaced(file, replaced_by, detail);
        }
        self.committed.retain(|name, entry| {
            let is_kept = entry.stored.is_some() || partition.is_live(name);
            if !is_kept {
                partition.forget_retired(name);
            }
            is_kept
        });
        self.partition = partition;
    }
}

impl CommittedFile {
    /// Returns the size that the file is read with. Hudi may append to a log, and its commits' sizes are not always
    /// exact.
    fn size(&self, name: &FileName) -> u64 {
        match (self.stored, self.recorded) {
            (_, Some(recorded)) if name.is_ours() && name.kind == FileKind::Base && recorded > 0 => recorded,
            (stored, recorded) => stored.max(recorded).unwrap_or_default(),
        }
    }
}
