//! The table's committed files. A partition is listed once, and then kept current from the commits.

mod census;
mod flaw;
mod judging;
mod loading;
mod recall;
mod testimony;

use std::collections::{BTreeMap, BTreeSet};

pub use flaw::{Flaw, FlawKind};
use tributary_storage::{CONCURRENT_REQUESTS, Storage};

use crate::config::TableVersion;
use crate::file::{FileKind, FileName};
use crate::metadata::{CommitMetadata, WriteStat};
use crate::slice::{DataFile, Detail, FileSlice, Partition};
use crate::timeline::{Action, Instant, InstantTime, Timeline};
use crate::{Error, Result, inventory};

/// With more unread commits than this, a writer lists its partitions again rather than read them.
const MAX_BACKLOG: usize = 256;
/// How many commits, and how many of their files, a writer remembers for partitions that it may load later.
const MAX_HEARD_COMMITS: usize = 1024;
const MAX_HEARD_FILES: usize = 20_000;

/// A commit's files, each with its partition.
type Written = Vec<(String, DataFile)>;

/// A file group, with where it lies.
#[derive(Clone, Copy, Debug)]
pub struct FileGroup<'a> {
    /// The path of its partition.
    pub partition: &'a str,
    /// The id that all of its files share.
    pub file_id: &'a str,
    /// The files that a snapshot reads of it.
    pub slice: &'a FileSlice,
}

pub struct TableView {
    storage: Storage,
    detail: Detail,
    /// Whether it takes neither the inventory nor the ledger on trust.
    is_audit: bool,
    /// In an audit, where the ledger says that the timeline starts.
    claimed_start: Option<InstantTime>,
    timeline: Timeline,
    /// Where the last listing of the timeline started; `None` for its beginning.
    listed_from: Option<InstantTime>,
    /// Whether the next listing must start at the beginning all the same.
    must_list_all: bool,
    /// They have the files that were committed, also those that the store has lost.
    partitions: BTreeMap<String, Partition>,
    /// Whether `partitions` has every partition of the table.
    is_whole: bool,
    /// Completed commits whose files `partitions` may lack. They are read only when somebody needs the files.
    backlog: Vec<Instant>,
    /// By partition and id, the file groups that a replacecommit hides, with its time.
    replaced: BTreeMap<(String, String), InstantTime>,
    /// By commit, the base files that it wrote to partitions which are not loaded.
    heard: BTreeMap<InstantTime, Written>,
    /// By partition, as of its last listing. Only a view with history looks for them.
    flaws: BTreeMap<String, Vec<Flaw>>,
    /// The partitions whose inventory may be out of date.
    changed: BTreeSet<String>,
    /// The paths of missing files that the archive has confirmed, so that it is not read again for them.
    upheld: BTreeSet<String>,
}

impl TableView {
    /// Knows nothing until it is refreshed.
    pub fn new(storage: Storage, version: TableVersion, detail: Detail) -> Self {
        Self {
            storage,
            detail,
            is_audit: false,
            claimed_start: None,
            timeline: Timeline::empty(version),
            listed_from: None,
            must_list_all: false,
            partitions: BTreeMap::new(),
            is_whole: false,
            backlog: Vec::new(),
            replaced: BTreeMap::new(),
            heard: BTreeMap::new(),
            flaws: BTreeMap::new(),
            changed: BTreeSet::new(),
            upheld: BTreeSet::new(),
        }
    }

    /// Lists the timeline and every partition.
    pub async fn load_whole(storage: Storage, version: TableVersion, detail: Detail) -> Result<Self> {
        Self::new(storage, version, detail).loaded().await
    }

    /// The whole table with all of its flaws, which takes reading the archive too. The ledger says that every
    /// instant before `claimed_start` is archived.
    pub async fn audit(storage: Storage, version: TableVersion, claimed_start: Option<InstantTime>) -> Result<Self> {
        Self { is_audit: true, claimed_start, ..Self::new(storage, version, Detail::History) }.loaded().await
    }

    async fn loaded(mut self) -> Result<Self> {
        self.refresh(None).await?;
        self.load_all().await?;
        Ok(self)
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
        let mut from = from.min(known.map(|instant| instant.time).min()).filter(|_| !self.must_list_all);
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
        (self.listed_from, self.must_list_all) = (from, false);

        if self.is_whole || !self.partitions.is_empty() {
            self.backlog.extend(news.iter().filter(|instant| instant.action.writes_data()));
        }
        if self.detail == Detail::Groups && self.backlog.len() > MAX_BACKLOG {
            self.forget_files();
        }
        Ok(())
    }

    /// Keeps the timeline, and lists each partition again when it is next loaded.
    pub fn forget_files(&mut self) {
        (self.partitions, self.is_whole, self.backlog, self.heard, self.flaws) = Default::default();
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

    /// A partition as of the last load; `None` if it was never loaded, or may as well be empty.
    pub fn partition(&self, path: &str) -> Option<&Partition> {
        self.partitions.get(path)
    }

    pub fn partitions(&self) -> impl Iterator<Item = (&str, &Partition)> {
        self.partitions.iter().map(|(path, partition)| (path.as_str(), partition))
    }

    /// Yields the file groups of the loaded partitions, ordered by partition and id.
    pub fn file_groups(&self) -> impl Iterator<Item = FileGroup<'_>> {
        self.partitions().flat_map(|(partition, files)| {
            files.slices().map(move |(file_id, slice)| FileGroup { partition, file_id, slice })
        })
    }

    /// Each with its partition.
    pub fn flaws(&self) -> impl Iterator<Item = (&str, &Flaw)> {
        self.flaws.iter().flat_map(|(partition, flaws)| flaws.iter().map(move |flaw| (partition.as_str(), flaw)))
    }

    /// Yields the flaws that need a person, each with its partition.
    pub fn damage(&self) -> impl Iterator<Item = (&str, &Flaw)> {
        self.flaws().filter(|(_, flaw)| !flaw.kind.can_be_mended())
    }

    /// Fails if a commit seems to be lost. A plan that left its files out would supersede them.
    pub fn require_no_orphan(&self) -> Result<()> {
        let orphan = self.flaws().find(|(_, flaw)| matches!(flaw.kind, FlawKind::Orphan(_)));
        orphan.map_or(Ok(()), |(_, flaw)| Err(flaw.into()))
    }

    /// Records the files of the whole table, which has every commit that began before `complete_before`.
    pub async fn take_inventory(&mut self, complete_before: InstantTime) -> Result<()> {
        self.load_all().await?;
        let changed = self.changed.iter().filter_map(|path| Some((path.as_str(), self.partitions.get(path)?)));
        inventory::write(&self.storage, changed.collect(), complete_before).await?;
        self.changed.clear();
        Ok(())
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
        self.add_written(instant.time, written(&instant, metadata));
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
            let commits = self.read_commits(&instants).await?;
            self.backlog.drain(..instants.len());
            instants.iter().zip(commits).for_each(|(instant, files)| self.add_written(instant.time, files));
        }
        Ok(())
    }

    async fn read_commits(&mut self, instants: &[Instant]) -> Result<Vec<Written>> {
        let reads =
            instants.iter().map(|instant| CommitMetadata::read(&self.storage, self.timeline.version(), instant));
        let commits = futures::future::try_join_all(reads).await;
        if let Err(Error::Storage(object_store::Error::NotFound { .. })) = &commits {
            self.forget_everything();
        }
        Ok(instants.iter().zip(commits?).map(|(instant, metadata)| written(instant, &metadata)).collect())
    }

    fn add_written(&mut self, time: InstantTime, files: Written) {
        let is_loaded = |(path, _): &(String, DataFile)| self.is_whole || self.partitions.contains_key(path);
        let (loaded, others): (Written, Written) = files.into_iter().partition(is_loaded);
        if !self.is_whole && !self.partitions.is_empty() {
            self.remember(time, others);
        }
        for (path, file) in loaded {
            let replaced = self.replaced_by(&path, &file.name.file_id);
            self.note_change(&path);
            self.partitions.entry(path).or_default().add_unless_replaced(file, replaced, self.detail);
        }
    }

    /// Saves reading the commit again for each partition that is loaded later.
    fn remember(&mut self, time: InstantTime, mut files: Written) {
        files.retain(|(_, file)| file.name.kind == FileKind::Base);
        files.shrink_to_fit();
        self.heard.insert(time, files);
        let mut count: usize = self.heard.values().map(Vec::len).sum();
        while count > MAX_HEARD_FILES || self.heard.len() > MAX_HEARD_COMMITS {
            count -= self.heard.pop_first().map_or(0, |(_, files)| files.len());
        }
    }

    fn note_change(&mut self, path: &str) {
        if self.detail == Detail::History {
            self.changed.insert(path.to_owned());
        }
    }

    fn hide_replaced(&mut self, by: InstantTime, metadata: &CommitMetadata) {
        for (path, ids) in &metadata.partition_to_replace_file_ids {
            self.replaced.extend(ids.iter().map(|id| ((path.clone(), id.clone()), by)));
            self.note_change(path);
            if let Some(partition) = self.partitions.get_mut(path) {
                ids.iter().for_each(|id| partition.replace(id, by, self.detail));
            }
        }
    }
}

fn written(instant: &Instant, metadata: &CommitMetadata) -> Written {
    let visible_since = instant.completed().unwrap_or(instant.time);
    let stats =
        metadata.partition_to_write_stats.iter().flat_map(|(path, stats)| stats.iter().map(move |it| (path, it)));
    let file =
        |stat: &WriteStat| Some(DataFile { name: stat.file_name()?, size: stat.file_size_in_bytes, visible_since });
    stats.filter_map(|(path, stat)| Some((path.clone(), file(stat)?))).collect()
}
