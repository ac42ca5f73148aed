//! The table's committed files. A partition is listed once, and then kept current from the commits.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;

use crate::config::TableVersion;
use crate::file::FileName;
use crate::metadata::CommitMetadata;
use crate::slice::{DataFile, Partition};
use crate::timeline::{Action, Instant, InstantTime, Timeline};
use crate::{CONCURRENT_REQUESTS, Result, Storage};

/// With more unread commits than this, listing again is cheaper than reading them.
const MAX_BACKLOG: usize = 256;

pub struct TableView {
    storage: Storage,
    timeline: Timeline,
    partitions: BTreeMap<String, Partition>,
    /// Whether `partitions` has every partition of the table.
    is_whole: bool,
    /// Completed commits whose files `partitions` may lack. They are read only when somebody needs the files.
    backlog: Vec<Instant>,
    /// The partitions and ids of the file groups that a replacecommit hides.
    replaced: BTreeSet<(String, String)>,
}

impl TableView {
    /// Knows nothing until it is refreshed.
    pub fn new(storage: Storage, version: TableVersion) -> Self {
        Self {
            storage,
            timeline: Timeline::empty(version),
            partitions: BTreeMap::new(),
            is_whole: false,
            backlog: Vec::new(),
            replaced: BTreeSet::new(),
        }
    }

    /// Catches up with the timeline. `from` promises that nothing which began earlier has changed since the last
    /// refresh, except what was pending then. A failure leaves the view as it was.
    pub async fn refresh(&mut self, from: Option<InstantTime>) -> Result<()> {
        let first_pending = self.timeline.pending().next().map(|instant| instant.time);
        let from = from.map(|from| first_pending.map_or(from, |pending| pending.min(from)));
        let listing = self.timeline.list(&self.storage, from).await?;
        let news: Vec<Instant> = self.timeline.newly_completed(&listing).collect();

        let replacements = news.iter().filter(|instant| instant.action == Action::ReplaceCommit);
        for metadata in self.read_commits(replacements.copied().collect()).await? {
            for (partition, ids) in metadata.partition_to_replace_file_ids {
                self.replaced.extend(ids.into_iter().map(|id| (partition.clone(), id)));
            }
            self.hide_replaced();
        }
        self.timeline.update(listing);

        self.backlog.extend(news.iter().filter(|instant| instant.action.writes_data()));
        let undoes_commits = news.iter().any(|instant| matches!(instant.action, Action::Restore | Action::Rollback));
        if undoes_commits || self.backlog.len() > MAX_BACKLOG {
            (self.partitions, self.is_whole) = (BTreeMap::new(), false);
        }
        if self.partitions.is_empty() && !self.is_whole {
            self.backlog.clear();
        }
        Ok(())
    }

    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// Brings these partitions up to the last refresh.
    pub async fn load(&mut self, paths: &[&str]) -> Result<()> {
        self.read_backlog().await?;
        let unknown = paths.iter().filter(|path| !self.is_whole && !self.partitions.contains_key(**path));
        let unknown: BTreeSet<String> = unknown.map(|path| (*path).to_owned()).collect();
        let listings: Vec<_> = unknown.iter().map(|path| self.storage.list_folder(path)).collect();
        let listings: Vec<_> = stream::iter(listings).buffered(CONCURRENT_REQUESTS).try_collect().await?;
        self.partitions.extend(unknown.into_iter().map(|path| (path, Partition::default())));
        self.add_listed(listings.iter().flat_map(|listing| &listing.objects));
        Ok(())
    }

    /// Brings every partition up to the last refresh.
    pub async fn load_all(&mut self) -> Result<()> {
        self.read_backlog().await?;
        if !self.is_whole {
            let objects = self.storage.list_data_files().await?;
            self.add_listed(objects.iter());
            self.is_whole = true;
        }
        Ok(())
    }

    /// A partition as of the last load; `None` if it was never loaded, or may as well be empty.
    pub fn partition(&self, path: &str) -> Option<&Partition> {
        self.partitions.get(path)
    }

    pub fn partitions(&self) -> impl Iterator<Item = (&str, &Partition)> {
        self.partitions.iter().map(|(path, partition)| (path.as_str(), partition))
    }

    /// Whether readers ignore this file group, so that anything written to it would vanish.
    pub fn is_replaced(&self, partition: &str, file_id: &str) -> bool {
        !self.replaced.is_empty() && self.replaced.contains(&(partition.to_owned(), file_id.to_owned()))
    }

    /// Takes in a commit that the caller made, which saves reading it back.
    pub fn record(&mut self, instant: Instant, metadata: &CommitMetadata) {
        self.add_written(instant, metadata);
        self.timeline.insert(instant);
    }

    async fn read_backlog(&mut self) -> Result<()> {
        let commits = self.read_commits(self.backlog.clone()).await?;
        for (instant, metadata) in std::mem::take(&mut self.backlog).into_iter().zip(commits) {
            self.add_written(instant, &metadata);
        }
        Ok(())
    }

    async fn read_commits(&self, instants: Vec<Instant>) -> Result<Vec<CommitMetadata>> {
        let version = self.timeline.version();
        let reads: Vec<_> =
            instants.iter().map(|instant| CommitMetadata::read(&self.storage, version, instant)).collect();
        stream::iter(reads).buffered(CONCURRENT_REQUESTS).try_collect().await
    }

    fn add_written(&mut self, instant: Instant, metadata: &CommitMetadata) {
        let visible_since = instant.completed().unwrap_or(instant.time);
        for (partition, stats) in &metadata.partition_to_write_stats {
            if self.is_whole || self.partitions.contains_key(partition) {
                for (name, size) in stats.iter().filter_map(|stat| Some((stat.file_name()?, stat.file_size_in_bytes))) {
                    self.add(partition, DataFile { name, size, visible_since });
                }
            }
        }
    }

    fn add_listed<'a>(&mut self, objects: impl Iterator<Item = &'a ObjectMeta>) {
        for object in objects {
            let path = self.storage.relative(&object.location);
            let (partition, name) = path.rsplit_once('/').unwrap_or(("", path));
            if let Some(name) = FileName::parse(name)
                && let Some(visible_since) = self.timeline.visible_since(name.instant)
            {
                self.add(partition, DataFile { name, size: object.size, visible_since });
            }
        }
    }

    fn add(&mut self, partition: &str, file: DataFile) {
        if !self.is_replaced(partition, &file.name.file_id) {
            self.partitions.entry(partition.to_owned()).or_default().add(file);
        }
    }

    fn hide_replaced(&mut self) {
        for (path, id) in &self.replaced {
            if let Some(partition) = self.partitions.get_mut(path) {
                partition.remove(id);
            }
        }
    }
}
