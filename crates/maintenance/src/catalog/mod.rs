//! Registers the table in the catalogs that query engines read. It only adds and updates, and never drops.
//!
//! It runs beside the keeper and takes no lock, so a catalog that fails or hangs delays nothing but itself.

mod collisions;
mod entry;
mod glue;
mod hive;
mod thrift;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;
use tributary_base::{Host, Problem, Reason, Result};
use tributary_ledger::{Definition, Ledger};
use tributary_storage::Storage;
use tributary_table::{ProcessLock, Table, read_ledger};

pub use self::entry::{Column, Entry, Found, Partition};
pub use self::glue::Glue;
pub use self::hive::HiveMetastore;
use crate::keeper::{ROUND_INTERVAL, SURVEY_INTERVAL};
use crate::{Keeper, KeeperStatus};

/// How often a catalog is read again, which mends what somebody has dropped or changed there.
const AUDIT_INTERVAL: Duration = Duration::from_hours(1);
const LONGEST_RETRY: Duration = Duration::from_mins(1);
/// The most that Glue takes in one request.
const PARTITIONS_AT_ONCE: usize = 100;

/// Creating what exists is no error, since two keepers may overlap.
#[async_trait]
pub trait Catalog: Send + Sync {
    async fn find(&self, entry: &Entry) -> Result<Option<Found>>;

    /// Also creates the database, if need be.
    async fn create(&self, entry: &Entry) -> Result<()>;

    /// Sets the columns, those of every partition if they are new, and our properties. The rest stays as it is.
    async fn update(&self, entry: &Entry, has_new_columns: bool) -> Result<()>;

    /// Each partition's values.
    async fn partitions(&self, entry: &Entry) -> Result<BTreeSet<Vec<String>>>;

    /// By its values, the location of each of the `wanted` partitions that exists.
    async fn locations(&self, entry: &Entry, wanted: &BTreeSet<Vec<String>>) -> Result<BTreeMap<Vec<String>, String>>;

    async fn add_partitions(&self, entry: &Entry, partitions: &[Partition]) -> Result<()>;

    /// Points the partition with these values, which exists, at this folder.
    async fn move_partition(&self, entry: &Entry, partition: &Partition) -> Result<()>;
}

/// One of a table's `catalogs`.
pub struct Target {
    pub name: String,
    /// A client that cannot be made is this catalog's problem, not the keeper's.
    pub catalog: Result<Box<dyn Catalog>>,
    pub database: String,
    pub table: String,
    /// The table's, as the catalog is to have it.
    pub location: String,
    pub properties: BTreeMap<String, String>,
}

/// By name, the catalogs that have been tried, each with why its last sync failed.
pub type CatalogStatus = BTreeMap<String, Option<Problem>>;

/// All that a catalog shows of a table.
#[derive(PartialEq)]
struct Snapshot {
    definition: Definition,
    partitions: BTreeSet<String>,
}

pub struct CatalogSync {
    storage: Storage,
    host: Host,
    targets: Vec<Target>,
    status: watch::Sender<CatalogStatus>,
}

impl CatalogSync {
    pub fn new(storage: Storage, targets: Vec<Target>, host: Host) -> Self {
        Self { storage, host, targets, status: watch::Sender::default() }
    }

    pub fn status(&self) -> watch::Receiver<CatalogStatus> {
        self.status.subscribe()
    }

    /// Syncs every catalog now. Returns how many partitions were added to each.
    pub async fn once(&self) -> Result<Vec<(&str, Result<usize>)>> {
        if self.targets.is_empty() {
            return Ok(Vec::new());
        }
        let ledger = read_ledger(&self.storage).await?;
        let ledger = ledger.ok_or_else(|| Reason::TableNotReady.because("the table has not been created"))?;
        let snapshot = &self.look(&mut None, &ledger).await?;
        let syncs =
            self.targets.iter().map(|target| async move { (&*target.name, sync(target, snapshot, None).await) });
        Ok(join_all(syncs).await)
    }

    /// Runs the keeper, and for as long keeps the catalogs in step with its table.
    pub async fn run_beside(&self, keeper: Keeper, shutdown: CancellationToken) {
        let (status, snapshots) = (keeper.status(), watch::Sender::default());
        let feeds = join_all(self.targets.iter().map(|target| self.feed(target, snapshots.subscribe())));
        tokio::select! {
            () = keeper.run(shutdown) => {}
            _ = async { tokio::join!(self.follow(status, &snapshots), feeds) }, if !self.targets.is_empty() => {}
        }
    }

    async fn follow(
        &self,
        keeper: watch::Receiver<KeeperStatus>,
        snapshots: &watch::Sender<Option<Result<Arc<Snapshot>>>>,
    ) {
        let (mut table, mut next_survey) = (None::<Table>, Instant::now());
        loop {
            let latest = keeper.borrow().ledger.clone();
            // Other engines' commits do not show in the ledger.
            let is_due = |latest: &Arc<Ledger>| {
                Instant::now() >= next_survey
                    || table.as_ref().is_none_or(|it| it.ledger().last_commit != latest.last_commit)
            };
            if let Some(latest) = latest.filter(is_due) {
                let seen = Some(self.look(&mut table, &latest).await.map(Arc::new));
                snapshots.send_if_modified(|known| std::mem::replace(known, seen) != *known);
                next_survey = Instant::now() + SURVEY_INTERVAL;
            }
            sleep(ROUND_INTERVAL).await;
        }
    }

    /// After a failure `kept` is empty, and the table is opened anew.
    async fn look(&self, kept: &mut Option<Table>, ledger: &Ledger) -> Result<Snapshot> {
        let mut table = match kept.take() {
            Some(table) => table,
            None => {
                let never_taken = Arc::new(ProcessLock::default());
                tributary_table::open(self.storage.clone(), &ledger.owner, never_taken, self.host.clone()).await?
            }
        };
        table.load_all().await?;
        let filled = table.view().partitions().filter(|(_, files)| files.slices().next().is_some());
        let partitions = filled.map(|(path, _)| path.to_owned()).collect();
        Ok(Snapshot { definition: kept.insert(table).ledger().definition.clone(), partitions })
    }

    async fn feed(&self, target: &Target, mut snapshots: watch::Receiver<Option<Result<Arc<Snapshot>>>>) {
        let (mut synced, mut failures, mut next_audit) = (None::<Arc<Snapshot>>, 0, Instant::now() + AUDIT_INTERVAL);
        loop {
            if timeout_at(next_audit, snapshots.changed()).await.is_err() {
                (synced, next_audit) = (None, Instant::now() + AUDIT_INTERVAL);
            }
            let Some(latest) = snapshots.borrow_and_update().clone() else { continue };
            let outcome = async {
                let latest = latest?;
                sync(target, &latest, synced.as_deref()).await.map(|_| latest)
            };
            let outcome = outcome.await;
            self.report(target, outcome.as_ref().err().cloned());
            synced = outcome.ok();
            if synced.is_some() {
                failures = 0;
            } else {
                sleep(self.host.backoff(failures, ROUND_INTERVAL, LONGEST_RETRY)).await;
                failures += 1;
                snapshots.mark_changed();
            }
        }
    }

    fn report(&self, target: &Target, problem: Option<Problem>) {
        self.status.send_if_modified(|status| {
            let is_news = status.insert(target.name.clone(), problem.clone()).as_ref() != Some(&problem);
            if let Some(problem) = problem.filter(|_| is_news) {
                tracing::warn!(catalog = target.name, %problem, "a catalog sync failed");
            }
            is_news
        });
    }
}

/// `synced` is what the catalog was last brought up to. Without it, the catalog is asked what it has.
async fn sync(target: &Target, snapshot: &Snapshot, synced: Option<&Snapshot>) -> Result<usize> {
    let (catalog, mut added) = (target.catalog.as_ref().map_err(Problem::clone)?, 0);
    let unseen = snapshot.partitions.iter().filter(|path| synced.is_none_or(|it| !it.partitions.contains(*path)));
    let config = &snapshot.definition.config;
    let (contested, partitions): (Vec<_>, Vec<_>) =
        unseen.filter_map(|path| Partition::of(path, config)).partition(|it| collisions::can_collide(it, config));
    // If one of the names is somebody else's, none is written.
    let mut entries = Vec::new();
    for mut entry in Entry::all(target, &snapshot.definition) {
        let found = catalog.find(&entry).await?;
        found.as_ref().map(|found| entry.take_place_of(found)).transpose()?;
        entries.push((entry, found));
    }
    for (entry, found) in entries {
        let mut lacking = partitions.clone();
        match found {
            None if synced.is_some() => return Box::pin(sync(target, snapshot, None)).await,
            None => catalog.create(&entry).await?,
            Some(found) => {
                let has_new_columns = found.columns != entry.columns;
                if has_new_columns
                    || entry.properties.iter().any(|(key, value)| found.properties.get(key) != Some(value))
                {
                    catalog.update(&entry, has_new_columns).await?;
                }
                if synced.is_none() && !lacking.is_empty() {
                    let known = catalog.partitions(&entry).await?;
                    lacking.retain(|partition| !known.contains(&partition.values));
                }
            }
        }
        for some in lacking.chunks(PARTITIONS_AT_ONCE) {
            catalog.add_partitions(&entry, some).await?;
        }
        added = added.max(lacking.len() + collisions::register(&**catalog, &entry, &contested).await?);
    }
    Ok(added)
}
