//! What the archive says about a few files that are in doubt.

use std::collections::{BTreeMap, BTreeSet};

use tributary_storage::Storage;

use crate::config::TableVersion;
use crate::file::FileName;
use crate::metadata::CommitMetadata;
use crate::timeline::InstantTime;
use crate::{Result, archive};

#[derive(Default)]
pub(super) struct Testimony {
    first: Option<InstantTime>,
    last: Option<InstantTime>,
    /// Those of the files' commits that the archive holds.
    commits: BTreeSet<InstantTime>,
    /// By partition and file id, the last commit that replaced the group.
    replaced: BTreeMap<(String, String), InstantTime>,
}

impl Testimony {
    /// Reads the whole archive. Each of the `files` comes with its partition.
    pub(super) async fn gather(storage: &Storage, version: TableVersion, files: &[(String, FileName)]) -> Result<Self> {
        let instants: BTreeSet<InstantTime> = files.iter().map(|(_, name)| name.instant).collect();
        let groups: BTreeSet<(String, String)> =
            files.iter().map(|(partition, name)| (partition.clone(), name.file_id.clone())).collect();
        let mut testimony = Self::default();
        let mut note = |time: InstantTime, metadata: CommitMetadata| {
            testimony.first = Some(testimony.first.map_or(time, |first| first.min(time)));
            testimony.last = testimony.last.max(Some(time));
            testimony.commits.extend(instants.get(&time));
            for (partition, ids) in metadata.partition_to_replace_file_ids {
                for group in ids.into_iter().map(|id| (partition.clone(), id)).filter(|group| groups.contains(group)) {
                    let by = testimony.replaced.entry(group).or_insert(time);
                    *by = time.max(*by);
                }
            }
        };
        archive::visit_commits(storage, version, &mut note).await?;
        Ok(testimony)
    }

    /// The archive's last commit.
    pub(super) fn last(&self) -> Option<InstantTime> {
        self.last
    }

    pub(super) fn has_commit_of(&self, name: &FileName) -> bool {
        self.commits.contains(&name.instant)
    }

    /// Whether the archive goes on past the file's time without its commit, which was therefore undone.
    pub(super) fn has_passed_over(&self, name: &FileName) -> bool {
        let time = Some(name.instant);
        self.first < time && time < self.last && !self.has_commit_of(name)
    }

    /// Whether a later commit replaced the file's group.
    pub(super) fn has_replaced(&self, partition: &str, name: &FileName) -> bool {
        self.replaced.get(&(partition.to_owned(), name.file_id.clone())).is_some_and(|by| *by > name.instant)
    }
}
