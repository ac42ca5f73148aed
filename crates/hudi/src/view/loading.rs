//! Lists partitions, and adds the files that the inventory and the commits say they have. So a process that starts on a
//! damaged table knows what one that had run all along would know, and never takes an older file for the current one.

use std::collections::BTreeSet;

use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use tributary_storage::CONCURRENT_REQUESTS;

use super::TableView;
use super::census::{Census, Censuses};
use crate::Result;
use crate::file::FileName;
use crate::inventory::{self, Inventory};
use crate::slice::{DataFile, Detail};
use crate::timeline::{Instant, InstantTime};

impl TableView {
    /// Brings these partitions up to the last refresh.
    pub async fn load(&mut self, paths: &[&str]) -> Result<()> {
        self.read_backlog().await?;
        let unknown = paths.iter().filter(|path| !self.is_whole && !self.partitions.contains_key(**path));
        let unknown: BTreeSet<String> = unknown.map(|path| (*path).to_owned()).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let (mut censuses, (time, inventories)) =
            futures::try_join!(self.list(&unknown), self.read_inventories(Some(&unknown)))?;
        self.add_inventories(&mut censuses, inventories);
        let is_recalled = self.recall_archived_files(&mut censuses, time.is_some()).await?;

        let mut unheard = Vec::new();
        for commit in self.commits_since(time.filter(|_| !is_recalled)) {
            match self.heard.get(&commit.time) {
                Some(files) => add_to_known(&mut censuses, files),
                None => unheard.push(commit),
            }
        }
        for commits in unheard.chunks(CONCURRENT_REQUESTS) {
            for (commit, files) in commits.iter().zip(self.read_commits(commits).await?) {
                add_to_known(&mut censuses, &files);
                self.remember(commit.time, files);
            }
        }
        self.settle(censuses, time).await
    }

    /// Brings every partition up to the last refresh.
    pub async fn load_all(&mut self) -> Result<()> {
        self.read_backlog().await?;
        if self.is_whole {
            return Ok(());
        }
        let (objects, (time, inventories)) =
            futures::try_join!(self.storage.list_data_files().err_into(), self.read_inventories(None))?;
        let mut censuses = Censuses::new();
        self.add_listed(&mut censuses, &objects);
        drop(objects);
        self.add_inventories(&mut censuses, inventories);
        let is_recalled = self.recall_archived_files(&mut censuses, time.is_some()).await?;

        // Whoever deletes or audits hears every commit, and does not rely on the inventory alone.
        let since = time.filter(|_| self.detail != Detail::History && !is_recalled);
        for commits in self.commits_since(since).chunks(CONCURRENT_REQUESTS) {
            for (partition, file) in self.read_commits(commits).await?.into_iter().flatten() {
                censuses.entry(partition).or_default().add_recorded(file);
            }
        }
        censuses.retain(|_, census| !census.committed.is_empty() || !census.uncommitted.is_empty());
        self.settle(censuses, time).await?;
        self.is_whole = true;
        self.heard.clear();
        Ok(())
    }

    /// Lists loaded partitions again, and compares them with the view. Afterwards [`Self::flaws`] has what differs.
    pub async fn inspect(&mut self, paths: &BTreeSet<String>) -> Result<()> {
        self.load_all().await?;
        let mut censuses = self.list(paths).await?;
        let start = self.timeline.commits().next().map(|first| first.time);
        for (path, census) in &mut censuses {
            // The view is what the inventory is taken from.
            census.inventory_time = start;
            let live = self.partitions.get(path).into_iter().flat_map(|partition| partition.live_files());
            live.for_each(|file| census.add_recorded(file.clone()));
        }
        self.settle(censuses, start).await
    }

    async fn list(&self, paths: &BTreeSet<String>) -> Result<Censuses> {
        let listings: Vec<_> = paths.iter().map(|path| self.storage.list_folder(path)).collect();
        let listings: Vec<_> = stream::iter(listings).buffered(CONCURRENT_REQUESTS).try_collect().await?;
        let mut censuses = paths.iter().map(|path| (path.clone(), Census::default())).collect();
        listings.iter().for_each(|listing| self.add_listed(&mut censuses, &listing.objects));
        Ok(censuses)
    }

    fn add_listed(&self, censuses: &mut Censuses, objects: &[ObjectMeta]) {
        for object in objects {
            let path = self.storage.relative(&object.location);
            let (partition, name) = path.rsplit_once('/').unwrap_or(("", path));
            censuses.entry(partition.to_owned()).or_default().add_listed(name, object, &self.timeline);
        }
    }

    /// Those of these partitions or of all, with the time before which they are complete.
    async fn read_inventories(
        &self,
        paths: Option<&BTreeSet<String>>,
    ) -> Result<(Option<InstantTime>, Vec<(String, Inventory)>)> {
        if !self.consults_records() {
            return Ok((None, Vec::new()));
        }
        // The time is written last, so it is read first.
        let time = inventory::read_time(&self.storage).await?;
        let inventories = match paths {
            Some(paths) => inventory::read(&self.storage, paths).await?,
            None => inventory::read(&self.storage, &inventory::partitions(&self.storage).await?).await?,
        };
        Ok((time, inventories))
    }

    fn add_inventories(&self, censuses: &mut Censuses, inventories: Vec<(String, Inventory)>) {
        for (partition, inventory) in inventories {
            let census = censuses.entry(partition).or_default();
            census.inventory_time = Some(inventory.complete_before);
            for (name, size) in inventory.files {
                let Some(name) = FileName::parse(&name) else { continue };
                match self.timeline.visible_since(name.instant) {
                    Some(visible_since) => census.add_recorded(DataFile { name, size, visible_since }),
                    None => census.unexplained.push(name),
                }
            }
        }
    }

    fn commits_since(&self, time: Option<InstantTime>) -> Vec<Instant> {
        let commits = self.timeline.commits().filter(|_| self.consults_records());
        commits.filter(|commit| Some(commit.time) >= time).copied().collect()
    }

    /// A plain snapshot shows what Hudi's readers see, and they trust the listing.
    pub(super) fn consults_records(&self) -> bool {
        self.detail != Detail::Slices
    }
}

fn add_to_known(censuses: &mut Censuses, files: &[(String, DataFile)]) {
    for (partition, file) in files {
        if let Some(census) = censuses.get_mut(partition) {
            census.add_recorded(file.clone());
        }
    }
}
