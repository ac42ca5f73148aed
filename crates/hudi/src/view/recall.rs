//! Works out from the archive which files a partition should have, where its inventory cannot tell.

use std::collections::{BTreeMap, BTreeSet};

use super::census::{Census, Censuses, Entry};
use super::{TableView, written};
use crate::metadata::CommitMetadata;
use crate::slice::{Detail, Partition};
use crate::timeline::{Action, Instant, InstantTime, State};
use crate::{Error, Result, archive};

impl TableView {
    /// Adds the archived files to the records of the partitions that need them, or in an audit to those of all.
    /// Returns whether any needed them. Their records then lack the commits that are still on the timeline.
    pub(super) async fn recall_archived_files(&self, censuses: &mut Censuses, has_inventories: bool) -> Result<bool> {
        let needy = censuses.iter().filter(|(_, census)| self.lacks_records(census, has_inventories));
        let needy: BTreeSet<String> = needy.map(|(path, _)| path.clone()).collect();
        if !self.consults_records() || (needy.is_empty() && !self.is_audit) {
            return Ok(false);
        }
        let archived = match self.replay_archive(|path| self.is_audit || needy.contains(path)).await {
            // An audit names the archive's own damage, and goes on.
            Err(Error::Damaged { .. }) if needy.is_empty() => return Ok(false),
            outcome => outcome?,
        };
        for (path, partition) in archived {
            let census = censuses.entry(path).or_default();
            // Another engine's files may have been removed on purpose, before the table was adopted.
            for file in partition.live_files().filter(|file| file.name.is_ours()) {
                // A history that was begun anew may hold a file's commit, and lack the one that replaced the file.
                let lacks_record = |entry: &Entry| entry.recorded.is_none() && !census.rules_out_group_of(&file.name);
                if census.committed.get(&file.name).is_none_or(lacks_record) {
                    census.add_recorded(file.clone());
                }
            }
        }
        Ok(!needy.is_empty())
    }

    fn lacks_records(&self, census: &Census, has_inventories: bool) -> bool {
        if census.inventory_time.is_some() {
            // The file of a commit that is gone has displaced others from the inventory, and those count again.
            return census.unexplained.iter().any(|name| !census.uncommitted.contains(name));
        }
        // A partition gets its inventory before any of its commits is archived.
        let first = self.timeline.commits().next().and_then(|first| self.timeline.published_millis(first.time));
        let is_older_than_timeline = census.described_millis.is_some_and(|described| Some(described) < first);
        // An earlier release archived without inventories. Another engine's archive tells nothing of our files.
        let has_our_archive = has_inventories || self.timeline.archived_before().is_some();
        (has_our_archive && is_older_than_timeline)
            || census.committed.keys().any(|name| name.is_ours() && self.timeline.has_archived(name.instant))
    }

    /// The wanted partitions as the archived commits left them. Where the archive is out of order they keep some
    /// replaced files, which are dismissed like any other that is in doubt.
    async fn replay_archive(&self, is_wanted: impl Fn(&str) -> bool + Sync) -> Result<BTreeMap<String, Partition>> {
        let mut partitions: BTreeMap<String, Partition> = BTreeMap::new();
        let mut replay = |time: InstantTime, metadata: CommitMetadata| {
            // The archive may have grown since the timeline was listed.
            if !self.timeline.has_archived(time) {
                return;
            }
            let commit = Instant { time, action: Action::Commit, state: State::Completed(time) };
            for (path, file) in written(&commit, &metadata).into_iter().filter(|(path, _)| is_wanted(path)) {
                partitions.entry(path).or_default().add(file, Detail::Slices);
            }
            for (path, ids) in &metadata.partition_to_replace_file_ids {
                if let Some(partition) = partitions.get_mut(path) {
                    ids.iter().for_each(|id| partition.replace(id, time, Detail::Slices));
                }
            }
        };
        archive::visit_commits(&self.storage, self.timeline.version(), &mut replay).await?;
        Ok(partitions)
    }
}
