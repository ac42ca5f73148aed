//! Follows a table, and tells each of its catalogs of every change.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tributary_base::{Host, Problem, Reason, Rescans, Result};
use tributary_ledger::{CopyFormat, Ledger};
use tributary_storage::Storage;
use tributary_table::{Access, Table, read_ledger};

use super::register::{Snapshot, register};
use super::target::Target;

/// How often the keeper's progress is looked at, which takes no request.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How often a catalog is read again, which mends what somebody has dropped or changed there.
const AUDIT_INTERVAL: Duration = Duration::from_hours(1);
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_mins(1);

/// The catalogs that have been tried, by name, each with why its last sync failed.
pub type CatalogStatus = BTreeMap<String, Option<Problem>>;

/// The outcome of the last read of the table. It is `None` before the first.
type Latest = Option<Result<Arc<Snapshot>>>;

/// What a table's keeper has last seen.
pub struct Progress {
    /// The newest ledger.
    pub ledger: Arc<Ledger>,
    /// The number of the Iceberg copy's latest version.
    pub iceberg_version: Option<u64>,
}

/// Keeps a table's catalogs in step with it.
pub struct CatalogSync {
    storage: Storage,
    host: Host,
    targets: Vec<Target>,
    status: watch::Sender<CatalogStatus>,
}

impl CatalogSync {
    /// Makes a sync for the table in `storage`. It makes no request until it is run.
    pub fn new(storage: Storage, targets: Vec<Target>, host: Host) -> Self {
        Self { storage, host, targets, status: watch::Sender::default() }
    }

    /// Returns a channel on which [`Self::follow`] reports.
    pub fn status(&self) -> watch::Receiver<CatalogStatus> {
        self.status.subscribe()
    }

    /// Syncs every catalog now. It returns each one's name, with how many partitions were added to it.
    pub async fn once(&self) -> Result<Vec<(&str, Result<usize>)>> {
        if self.targets.is_empty() {
            return Ok(Vec::new());
        }
        let ledger = read_ledger(&self.storage).await?;
        let ledger = ledger.ok_or_else(|| Reason::TableNotReady.because("the table has not been created"))?;
        let snapshot =
            &self.read_snapshot(&mut None, &Progress { ledger: ledger.into(), iceberg_version: None }).await?;
        let syncs = self
            .targets
            .iter()
            .map(|target| async move { (&*target.name, register(target, &self.storage, snapshot, None).await) });
        Ok(join_all(syncs).await)
    }

    /// Syncs the catalogs after each commit, until the future is dropped. `progress` returns what the caller has
    /// seen, so that a table without commits costs few requests.
    pub async fn follow(&self, progress: impl Fn() -> Option<Progress>) -> Infallible {
        if self.targets.is_empty() {
            return std::future::pending().await;
        }
        let snapshots = watch::Sender::default();
        let catalogs = join_all(self.targets.iter().map(|target| self.keep_in_step(target, snapshots.subscribe())));
        tokio::join!(self.watch_table(progress, &snapshots), catalogs).0
    }

    async fn watch_table(
        &self,
        progress: impl Fn() -> Option<Progress>,
        snapshots: &watch::Sender<Latest>,
    ) -> Infallible {
        let mut table: Option<Table> = None;
        // The table is read even without a new commit, since other engines' commits do not show in the ledger.
        let (mut rescans, mut iceberg_version) = (Rescans::of(&self.host), None);
        loop {
            if let Some(progress) = progress() {
                let lacks_commit = |known: &Ledger| {
                    known.sequence < progress.ledger.sequence && known.last_commit != progress.ledger.last_commit
                };
                let is_behind = table.as_ref().is_none_or(|table| lacks_commit(table.ledger()));
                if is_behind || progress.iceberg_version != iceberg_version || rescans.is_due(progress.ledger.sequence)
                {
                    iceberg_version = progress.iceberg_version;
                    let latest = Some(self.read_snapshot(&mut table, &progress).await.map(Arc::new));
                    snapshots.send_if_modified(|known| std::mem::replace(known, latest) != *known);
                    rescans.note(progress.ledger.sequence);
                }
            }
            sleep(if table.is_some() { POLL_INTERVAL } else { FIRST_RETRY }).await;
        }
    }

    /// After a failure `kept` is empty, so that the table is opened anew.
    async fn read_snapshot(&self, kept: &mut Option<Table>, progress: &Progress) -> Result<Snapshot> {
        let mut table = match kept.take() {
            Some(table) => table,
            None => {
                let access = Access::with_own_lock(self.storage.clone(), self.host.clone());
                tributary_table::open(&access, &progress.ledger.owner).await?
            }
        };
        table.load_all().await?;
        let filled = table.view().partitions().filter(|(_, files)| files.slices().next().is_some());
        let partitions = filled.map(|(path, _)| path.to_owned()).collect();
        let definition = table.ledger().definition.clone();
        let has_iceberg = table.ledger().maintenance.policy.copies.has(CopyFormat::Iceberg);
        *kept = Some(table);
        Ok(Snapshot { definition, partitions, has_iceberg, iceberg_version: progress.iceberg_version })
    }

    async fn keep_in_step(&self, target: &Target, mut snapshots: watch::Receiver<Latest>) {
        let mut synced: Option<Arc<Snapshot>> = None;
        let mut failures = 0;
        let mut next_audit = Instant::now() + AUDIT_INTERVAL;
        loop {
            if timeout_at(next_audit, snapshots.changed()).await.is_err() {
                synced = None;
                next_audit = Instant::now() + AUDIT_INTERVAL;
            }
            let Some(latest) = snapshots.borrow_and_update().clone() else { continue };
            let outcome = match latest {
                Ok(latest) => register(target, &self.storage, &latest, synced.as_deref()).await.map(|_| latest),
                Err(problem) => Err(problem),
            };
            self.report(target, outcome.as_ref().err().cloned());
            synced = outcome.ok();
            if synced.is_some() {
                failures = 0;
            } else {
                sleep(self.host.backoff(failures, FIRST_RETRY, LONGEST_RETRY)).await;
                failures += 1;
                snapshots.mark_changed();
            }
        }
    }

    fn report(&self, target: &Target, problem: Option<Problem>) {
        self.status.send_if_modified(|status| {
            if status.get(&target.name) == Some(&problem) {
                return false;
            }
            if let Some(problem) = &problem {
                tracing::warn!(catalog = target.name, %problem, "a catalog sync failed");
            }
            status.insert(target.name.clone(), problem);
            true
        });
    }
}
