//! The table's committed files. A partition is listed once, and then kept current from the commits.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;

use crate::config::TableVersion;
use crate::file::{FileKind, FileName};
use crate::metadata::CommitMetadata;
use crate::slice::{DataFile, Detail, Partition};
use crate::timeline::{Action, Instant, InstantTime, Timeline};
use crate::{CONCURRENT_REQUESTS, Error, Result, Storage};

/// With more unread commits than this, a writer lists its partitions again rather than read them.
const MAX_BACKLOG: usize = 256;

pub struct TableView {
    storage: Storage,
    detail: Detail,
    timeline: Timeline,
    /// Where the last listing of the timeline started; `None` for its beginning.
    listed_from: Option<InstantTime>,
    partitions: BTreeMap<String, Partition>,
    /// Whether `partitions` has every partition of the table.
    is_whole: bool,
    /// Completed commits whose files `partitions` may lack. They are read only when somebody needs the files.
    backlog: Vec<Instant>,
    /// By partition and id, the file groups that a replacecommit hides, with its time.
    replaced: BTreeMap<(String, String), InstantTime>,
}

impl TableView {
    /// Knows nothing until it is refreshed.
    pub fn new(storage: Storage, version: TableVersion, detail: Detail) -> Self {
        let (listed_from, partitions, is_whole, backlog, replaced) = Default::default();
        let timeline = Timeline::empty(version);
        Self { storage, detail, timeline, listed_from, partitions, is_whole, backlog, replaced }
    }

    /// Notes that every instant which began before `time` is committed, and is leaving the timeline.
    pub fn archived_before(&mut self, time: InstantTime) {
        if self.timeline.archived_before() >= Some(time) {
            return;
        }
        // Instants may have left before the last listing reached them, or before the next one can.
        if self.listed_from < Some(time) {
            self.forget_everything();
        } else if self.backlog.iter().any(|instant| instant.time < time) {
            self.forget_files();
        }
        self.timeline.archive(time);
        self.replaced.retain(|_, by| *by >= time);
    }

    /// Catches up with the timeline. `from` promises that nothing which began earlier has changed since the last
    /// refresh, except what was pending then.
    pub async fn refresh(&mut self, from: Option<InstantTime>) -> Result<()> {
        // The listing includes a commit that we know, so that its absence shows another engine's archival or restore.
        let known = self.timeline.commits().next_back().into_iter().chain(self.timeline.pending().next());
        let mut from = from.min(known.map(|instant| instant.time).min());
        let mut listing = self.timeline.list(&self.storage, from).await?;
        if self.timeline.has_lost_commits(&listing) {
            self.forget_everything();
            from = None;
            listing = self.timeline.list(&self.storage, from).await?;
        }
        let news: Vec<Instant> = self.timeline.newly_completed(&listing).collect();
        for instant in news.iter().filter(|instant| instant.action == Action::ReplaceCommit) {
            let metadata = CommitMetadata::read(&self.storage, self.timeline.version(), instant).await?;
            self.hide_replaced(instant.time, &metadata);
        }
        self.timeline.update(listing);
        self.listed_from = from;

        if self.is_whole || !self.partitions.is_empty() {
            self.backlog.extend(news.iter().filter(|instant| instant.action.writes_data()));
        }
        if self.detail == Detail::Groups && self.backlog.len() > MAX_BACKLOG {
            self.forget_files();
        }
        Ok(())
    }

    fn forget_files(&mut self) {
        (self.partitions, self.is_whole, self.backlog) = Default::default();
    }

    /// Knows nothing until it is refreshed again.
    pub fn forget_everything(&mut self) {
        self.forget_files();
        self.timeline.clear();
        self.replaced.clear();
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
            // A listing cannot show that a file has gone missing. Whoever deletes must also hear the commits.
            if self.detail == Detail::History {
                self.backlog = self.timeline.commits().copied().collect();
                self.read_backlog().await?;
            }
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
        self.replaced_by(partition, file_id).is_some()
    }

    fn replaced_by(&self, partition: &str, file_id: &str) -> Option<InstantTime> {
        if self.replaced.is_empty() { None } else { self.replaced.get(&(partition.into(), file_id.into())).copied() }
    }

    /// Takes in a commit that the caller made, which saves reading it back.
    pub fn record(&mut self, instant: Instant, metadata: &CommitMetadata) {
        self.hide_replaced(instant.time, metadata);
        self.add_written(instant, metadata);
        self.timeline.insert(instant);
    }

    /// Notes that a retired file is no longer in the store.
    pub fn forget_retired(&mut self, partition: &str, name: &FileName) {
        if let Some(partition) = self.partitions.get_mut(partition) {
            partition.forget_retired(name);
        }
    }

    async fn read_backlog(&mut self) -> Result<()> {
        while !self.backlog.is_empty() {
            let instants = self.backlog[..self.backlog.len().min(CONCURRENT_REQUESTS)].to_vec();
            let reads =
                instants.iter().map(|instant| CommitMetadata::read(&self.storage, self.timeline.version(), instant));
            let commits = match futures::future::try_join_all(reads).await {
                Err(error @ Error::Storage(object_store::Error::NotFound { .. })) => {
                    self.forget_everything();
                    return Err(error);
                }
                other => other?,
            };
            self.backlog.drain(..instants.len());
            instants.into_iter().zip(commits).for_each(|(instant, metadata)| self.add_written(instant, &metadata));
        }
        Ok(())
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
        let committed = |object: &'a ObjectMeta| {
            let path = self.storage.relative(&object.location);
            let (partition, name) = path.rsplit_once('/').unwrap_or(("", path));
            let name = FileName::parse(name)?;
            let is_of_slice = name.kind != FileKind::Base && self.timeline.version().names_logs_by_slice();
            let visible_since = if is_of_slice { name.instant } else { self.timeline.visible_since(name.instant)? };
            Some((partition, DataFile { name, size: object.size, visible_since }))
        };
        let mut files: Vec<(&str, DataFile)> = objects.filter_map(committed).collect();
        // In this order each file is retired by the very commit that superseded it.
        files.sort_by_key(|(_, file)| match file.name.kind {
            FileKind::Base => (file.name.instant, false),
            FileKind::Log { .. } => (file.visible_since, true),
        });
        files.into_iter().for_each(|(partition, file)| self.add(partition, file));
    }

    fn add(&mut self, path: &str, file: DataFile) {
        let replaced = self.replaced_by(path, &file.name.file_id).map(|by| (file.name.file_id.clone(), by));
        let partition = self.partitions.entry(path.to_owned()).or_default();
        partition.add(file, self.detail);
        if let Some((file_id, by)) = replaced {
            partition.replace(&file_id, by, self.detail);
        }
    }

    fn hide_replaced(&mut self, by: InstantTime, metadata: &CommitMetadata) {
        for (path, ids) in &metadata.partition_to_replace_file_ids {
            self.replaced.extend(ids.iter().map(|id| ((path.clone(), id.clone()), by)));
            if let Some(partition) = self.partitions.get_mut(path) {
                ids.iter().for_each(|id| partition.replace(id, by, self.detail));
            }
        }
    }
}
