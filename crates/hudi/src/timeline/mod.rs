//! The active timeline: which actions have begun, and which have completed.

mod instant;
mod time;
mod zone;

use std::collections::BTreeMap;

pub use instant::{Action, Instant, State};
use object_store::ObjectMeta;
pub use time::InstantTime;
use tributary_storage::Storage;
pub use zone::Zone;

use crate::Result;
use crate::config::TableVersion;

/// Returns the folder of the active timeline.
pub fn folder(version: TableVersion) -> &'static str {
    match version {
        TableVersion::V6 => ".hoodie",
        TableVersion::V8 | TableVersion::V9 => ".hoodie/timeline",
    }
}

/// One file in the timeline's folder.
pub(crate) struct TimelineFile {
    pub(crate) instant: Instant,
    pub(crate) path: String,
    pub(crate) size: u64,
    modified_millis: i64,
}

/// Lists the files of the instants that began at `from` or later, or of all.
pub(crate) async fn list_files(
    storage: &Storage,
    version: TableVersion,
    from: Option<InstantTime>,
) -> Result<Vec<TimelineFile>> {
    let folder = folder(version);
    let objects = match from {
        // Instants' names start with a digit, so the archive's folder, which grows for ever, sorts after them all.
        Some(from) => storage.list_between(folder, &from.to_string(), ":").await?,
        None => storage.list_folder(folder).await?.objects,
    };
    let file = |object: &ObjectMeta| {
        let path = storage.relative(&object.location);
        let mut instant = Instant::parse(path.strip_prefix(folder)?.strip_prefix('/')?)?;
        let modified_millis = object.last_modified.timestamp_millis();
        if let (TableVersion::V6, State::Completed(completed)) = (version, &mut instant.state) {
            *completed = InstantTime::from_millis(modified_millis).max(*completed);
        }
        Some(TimelineFile { instant, path: path.to_owned(), size: object.size, modified_millis })
    };
    Ok(objects.iter().filter_map(file).collect())
}

/// The furthest state of every instant.
#[derive(Clone, Debug)]
pub struct Timeline {
    version: TableVersion,
    instants: BTreeMap<Key, Instant>,
    /// When each completed instant's file appeared. After a crash, that is long after its completion time.
    published_millis: BTreeMap<InstantTime, i64>,
    /// Earlier instants count as archived, even while their files are still there.
    archived_before: Option<InstantTime>,
}

/// The place of an instant on the timeline. A savepoint shares its commit's time, and sorts after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    time: InstantTime,
    is_savepoint: bool,
}

impl Key {
    fn at(time: InstantTime) -> Self {
        Self { time, is_savepoint: false }
    }
}

/// What a timeline holds from some time on.
pub(crate) struct Listing {
    from: Option<InstantTime>,
    listed: Timeline,
}

impl Timeline {
    /// Makes a timeline without instants.
    pub(crate) fn empty(version: TableVersion) -> Self {
        Self { version, instants: BTreeMap::new(), published_millis: BTreeMap::new(), archived_before: None }
    }

    /// Lists the whole active timeline.
    pub async fn load(storage: &Storage, version: TableVersion) -> Result<Self> {
        Ok(Self::empty(version).list(storage, None).await?.listed)
    }

    /// Lists the instants that began at `from` or later, or all. The timeline changes only at [`Self::update`].
    pub(crate) async fn list(&self, storage: &Storage, from: Option<InstantTime>) -> Result<Listing> {
        let mut listed = Self::empty(self.version);
        let files = list_files(storage, self.version, from).await?;
        for file in files.into_iter().filter(|file| Some(file.instant.time) >= self.archived_before) {
            listed.insert(file.instant);
            if file.instant.action.writes_data() && file.instant.completed().is_some() {
                listed.published_millis.insert(file.instant.time, file.modified_millis);
            }
        }
        Ok(Listing { from, listed })
    }

    /// Returns whether a commit that the listing should show again is gone.
    pub(crate) fn has_lost_commits(&self, listing: &Listing) -> bool {
        let mut relisted = self.commits().rev().take_while(|commit| Some(commit.time) >= listing.from);
        relisted.any(|commit| listing.listed.get(commit.time).and_then(Instant::completed).is_none())
    }

    /// Forgets every instant, but not where the archive ends.
    pub(crate) fn clear(&mut self) {
        self.instants.clear();
        self.published_millis.clear();
    }

    /// Drops the instants that began before this time, and ignores them in later listings.
    pub(crate) fn archive(&mut self, before: InstantTime) {
        self.instants = self.instants.split_off(&Key::at(before));
        self.published_millis = self.published_millis.split_off(&before);
        self.archived_before = Some(before);
    }

    /// Returns the time that was last given to [`Self::archive`].
    pub(crate) fn archived_before(&self) -> Option<InstantTime> {
        self.archived_before
    }

    /// Yields the listing's completed instants that this timeline does not know to have completed.
    pub(crate) fn newly_completed(&self, listing: &Listing) -> impl Iterator<Item = Instant> {
        let is_known = |key| self.instants.get(key).and_then(Instant::completed).is_some();
        let completed = listing.listed.instants.iter().filter(|(_, instant)| instant.completed().is_some());
        completed.filter(move |(key, _)| !is_known(*key)).map(|(_, instant)| *instant)
    }

    /// Replaces the part of the timeline that the listing covers.
    pub(crate) fn update(&mut self, listing: Listing) {
        match listing.from {
            Some(from) => drop(self.instants.split_off(&Key::at(from))),
            None => self.clear(),
        }
        self.published_millis.extend(listing.listed.published_millis);
        self.instants.extend(listing.listed.instants);
    }

    /// Adds an instant, unless a further state of it is known.
    pub(crate) fn insert(&mut self, instant: Instant) {
        let key = Key { time: instant.time, is_savepoint: instant.action == Action::Savepoint };
        let furthest = self.instants.entry(key).or_insert(instant);
        if instant.state > furthest.state {
            *furthest = instant;
        }
    }

    /// Returns the table's version.
    pub fn version(&self) -> TableVersion {
        self.version
    }

    /// Yields every instant, ordered by start time.
    pub fn instants(&self) -> impl DoubleEndedIterator<Item = &Instant> {
        self.instants.values()
    }

    /// Returns the instant that began at `time`. It is never a savepoint.
    pub fn get(&self, time: InstantTime) -> Option<&Instant> {
        self.instants.get(&Key::at(time))
    }

    /// Returns when a commit's file appeared, by the store's clock. It is `None` until a listing has shown the commit.
    pub fn published_millis(&self, time: InstantTime) -> Option<i64> {
        self.published_millis.get(&time).copied()
    }

    /// Yields the instants that have not completed, ordered by start time.
    pub fn pending(&self) -> impl Iterator<Item = &Instant> {
        self.instants().filter(|instant| instant.completed().is_none())
    }

    /// Yields the times of the commits that have a savepoint, oldest first.
    pub fn savepoints(&self) -> impl Iterator<Item = InstantTime> {
        self.instants().filter(|instant| instant.action == Action::Savepoint).map(|instant| instant.time)
    }

    /// Yields the completed instants that hold commit metadata, ordered by start time.
    pub fn commits(&self) -> impl DoubleEndedIterator<Item = &Instant> {
        self.instants().filter(|instant| instant.action.writes_data() && instant.completed().is_some())
    }

    /// Returns whether `time` is before the timeline's start, where Hudi's readers take everything as committed.
    pub fn has_archived(&self, time: InstantTime) -> bool {
        self.instants().find(|first| first.action.writes_data()).is_some_and(|first| time < first.time)
    }

    /// Returns when the files written at `time` became visible, if they have. Like Hudi's readers, it takes whatever is
    /// older than the active timeline as committed.
    pub fn visible_since(&self, time: InstantTime) -> Option<InstantTime> {
        match self.get(time) {
            Some(instant) => instant.completed(),
            None => self.has_archived(time).then_some(time),
        }
    }
}
