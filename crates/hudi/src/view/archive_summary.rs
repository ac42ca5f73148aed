//! What the archive says about a few files on which the listing and the records disagree.

use std::collections::{BTreeMap, BTreeSet};

use tributary_storage::Storage;

use crate::config::TableVersion;
use crate::file::{FileName, join};
use crate::metadata::CommitMetadata;
use crate::timeline::InstantTime;
use crate::{Result, archive};

/// A data file's name, with its partition.
pub(super) struct Located {
    pub(super) partition: String,
    pub(super) name: FileName,
}

impl Located {
    pub(super) fn path(&self) -> String {
        join(&self.partition, &self.name)
    }
}

#[derive(Default)]
pub(super) struct ArchiveSummary {
    first: Option<InstantTime>,
    last: Option<InstantTime>,
    /// Those of the files' commits that the archive holds.
    commits: BTreeSet<InstantTime>,
    /// By partition and file id, the last commit that replaced the group.
    replaced: BTreeMap<(String, String), InstantTime>,
}

impl ArchiveSummary {
    /// Reads the whole archive.
    pub(super) async fn gather(storage: &Storage, version: TableVersion, files: &[&Located]) -> Result<Self> {
        let instants: BTreeSet<InstantTime> = files.iter().map(|file| file.name.instant).collect();
        let groups: BTreeSet<(String, String)> =
            files.iter().map(|file| (file.partition.clone(), file.name.file_id.clone())).collect();
        let mut summary = Self::default();
        let mut note = |time: InstantTime, metadata: CommitMetadata| {
            summary.first = Some(summary.first.map_or(time, |first| first.min(time)));
            summary.last = summary.last.max(Some(time));
            if instants.contains(&time) {
                summary.commits.insert(time);
            }
            for (partition, ids) in metadata.partition_to_replace_file_ids {
                for group in ids.into_iter().map(|id| (partition.clone(), id)).filter(|group| groups.contains(group)) {
                    let by = summary.replaced.entry(group).or_insert(time);
                    *by = time.max(*by);
                }
            }
        };
        archive::visit_commits(storage, version, &mut note).await?;
        Ok(summary)
    }

    /// Returns the time of the archive's last commit.
    pub(super) fn last(&self) -> Option<InstantTime> {
        self.last
    }

    pub(super) fn has_commit_of(&self, name: &FileName) -> bool {
        self.commits.contains(&name.instant)
    }

    /// Returns whether the archive goes on past the file's time without its commit, which was therefore undone.
    pub(super) fn has_passed_over(&self, name: &FileName) -> bool {
        let time = Some(name.instant);
        self.first < time && time < self.last && !self.has_commit_of(name)
    }

    /// Returns whether a later commit replaced the file's group.
    pub(super) fn has_replaced(&self, Located { partition, name }: &Located) -> bool {
        self.replaced.get(&(partition.clone(), name.file_id.clone())).is_some_and(|by| *by > name.instant)
    }
}
