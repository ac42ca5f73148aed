//! The active timeline: which actions have begun, and which have completed.

mod instant;
mod time;

use std::collections::BTreeMap;

pub use instant::{Action, Instant, State};
pub use time::InstantTime;

use crate::config::TableVersion;
use crate::{Result, Storage};

pub fn folder(version: TableVersion) -> &'static str {
    match version {
        TableVersion::V6 => ".hoodie",
        TableVersion::V8 | TableVersion::V9 => ".hoodie/timeline",
    }
}

/// The furthest state of every instant.
#[derive(Clone, Debug)]
pub struct Timeline {
    version: TableVersion,
    /// A savepoint shares its commit's time, so the key tells the two apart.
    instants: BTreeMap<(InstantTime, bool), Instant>,
}

/// What a timeline holds from some time on.
pub(crate) struct Listing {
    from: Option<InstantTime>,
    listed: Timeline,
}

impl Timeline {
    pub fn empty(version: TableVersion) -> Self {
        Self { version, instants: BTreeMap::new() }
    }

    pub async fn load(storage: &Storage, version: TableVersion) -> Result<Self> {
        let mut timeline = Self::empty(version);
        timeline.update(timeline.list(storage, None).await?);
        Ok(timeline)
    }

    /// Lists the instants that began at `from` or later, or all of them.
    pub(crate) async fn list(&self, storage: &Storage, from: Option<InstantTime>) -> Result<Listing> {
        let folder = folder(self.version);
        let objects = match from {
            Some(from) => storage.list_after(folder, &from.to_string()).await?,
            None => storage.list_folder(folder).await?.objects,
        };
        let names = objects.iter().filter_map(|object| storage.relative(&object.location).strip_prefix(folder));
        let mut listed = Self::empty(self.version);
        names.filter_map(|name| Instant::parse(name.strip_prefix('/')?)).for_each(|instant| listed.insert(instant));
        Ok(Listing { from, listed })
    }

    pub(crate) fn newly_completed(&self, listing: &Listing) -> impl Iterator<Item = Instant> {
        let is_known = |key| self.instants.get(key).and_then(Instant::completed).is_some();
        let completed = listing.listed.instants.iter().filter(|(_, instant)| instant.completed().is_some());
        completed.filter(move |(key, _)| !is_known(*key)).map(|(_, instant)| *instant)
    }

    pub(crate) fn update(&mut self, listing: Listing) {
        match listing.from {
            Some(from) => _ = self.instants.split_off(&(from, false)),
            None => self.instants.clear(),
        }
        self.instants.extend(listing.listed.instants);
    }

    pub(crate) fn insert(&mut self, instant: Instant) {
        let furthest = self.instants.entry((instant.time, instant.action == Action::Savepoint)).or_insert(instant);
        if instant.state > furthest.state {
            *furthest = instant;
        }
    }

    pub fn version(&self) -> TableVersion {
        self.version
    }

    /// By start time.
    pub fn instants(&self) -> impl DoubleEndedIterator<Item = &Instant> {
        self.instants.values()
    }

    pub fn get(&self, time: InstantTime) -> Option<&Instant> {
        self.instants.get(&(time, false))
    }

    pub fn pending(&self) -> impl Iterator<Item = &Instant> {
        self.instants().filter(|instant| instant.completed().is_none())
    }

    /// The completed instants that hold commit metadata, by start time.
    pub fn commits(&self) -> impl DoubleEndedIterator<Item = &Instant> {
        self.instants().filter(|instant| instant.action.writes_data() && instant.completed().is_some())
    }

    /// When the files written at `time` became visible, if they have. Like Hudi's readers, it takes whatever is older
    /// than the active timeline as committed.
    pub fn visible_since(&self, time: InstantTime) -> Option<InstantTime> {
        match self.get(time) {
            Some(instant) => instant.completed(),
            None => self.instants().find(|first| first.action.writes_data()).and_then(|first| {
                let is_archived = time < first.time;
                is_archived.then_some(time)
            }),
        }
    }
}
