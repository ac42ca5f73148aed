//! The table services. They work from a view of the whole table that is listed once and then follows the commits.

mod archival;
mod cleaning;
mod clustering;
mod compaction;
mod delete_lists;
mod sorting;
mod unlisted_deletes;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use tributary_base::{FileMemory, Host, Reason, Reservation, Result, compute};
use tributary_hudi::file::{FileName, ParquetEncoder, Stamp, Upload};
use tributary_hudi::slice::Partition;
use tributary_hudi::timeline::{Action, InstantTime};
use tributary_ledger::{Amendment, Author, Conflict, Interruption, Outcome, Policy, Service, Writes};
use tributary_storage::Storage;
use tributary_table::{Lock, ProcessLock, Table, require_ledger};

/// Whether a service waits until it is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    WhenDue,
    Now,
}

pub struct Services {
    table: Table,
    policy: Policy,
    author: Author,
    on_progress: Box<dyn Fn(usize, usize) + Send + Sync>,
    /// The last archival that this process saw off the timeline.
    archived_round: Option<u64>,
    /// The ledger's time when the compaction that is now waiting fell due.
    compaction_due_since: Option<InstantTime>,
    /// The last partition that a survey listed, unless the next survey starts at the first.
    patrolled: Option<String>,
}

impl Services {
    pub(crate) async fn open(
        storage: Storage,
        owner: &str,
        policy: Policy,
        lock: Arc<dyn Lock>,
        host: Host,
    ) -> Result<Self> {
        let author = Author { writer_id: None, shard: 0, pod: host.pod.clone(), incarnation: host.unique_id() };
        let mut table = tributary_table::open(storage, owner, lock, host).await?;
        table.keep_history();
        table.load_all().await?;
        let on_progress = Box::new(|_, _| {});
        let mut services = Self {
            table,
            policy,
            author,
            on_progress,
            archived_round: None,
            compaction_due_since: None,
            patrolled: None,
        };
        services.tend().await?;
        Ok(services)
    }

    /// For running a service by hand, beside the table's keeper and under the policy that it recorded.
    pub async fn by_hand(storage: Storage, host: Host) -> Result<Self> {
        let ledger = require_ledger(&storage).await?;
        Self::open(storage, &ledger.owner, ledger.maintenance.policy, Arc::new(ProcessLock::default()), host).await
    }

    /// `report` is told how many of how many units of work are done.
    pub fn on_progress(&mut self, report: impl Fn(usize, usize) + Send + Sync + 'static) {
        self.on_progress = Box::new(report);
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub(crate) async fn catch_up(&mut self) -> Result<()> {
        self.table.load_all().await
    }

    /// Returns how much it did: file groups compacted, files clustered or cleaned, or instants archived. While it is
    /// not due, it makes no request.
    pub async fn run(&mut self, service: Service, trigger: Trigger) -> Result<Outcome<usize>> {
        let mut cleans = self.latest_cleans();
        let mut attempt = match service {
            Service::Compaction => self.compact(trigger).await,
            Service::Clustering => self.cluster(trigger).await,
            Service::Cleaning => self.clean(trigger).await,
            Service::Archival => self.archive(trigger).await.map_err(Interruption::from),
        };
        // Damage that no service has met yet is reported as cleaning's, since that runs on every table.
        if service == Service::Cleaning && attempt.is_ok() {
            cleans = self.latest_cleans();
            if let Err(problem) = self.require_no_damage().await {
                attempt = Err(problem.into());
            }
        }
        match &attempt {
            Ok(0) => {}
            Ok(count) => tracing::info!(%service, count, "ran a table service"),
            Err(_) => _ = self.give_up().await,
        }
        // A file that went missing while we stood still may have been superseded and cleaned by another keeper.
        let outcome = Outcome::of(attempt);
        if outcome.as_ref().is_err_and(|problem| problem.reason == Reason::TableDamaged) {
            tributary_table::require_current_ledger(&mut self.table).await?;
            if self.latest_cleans() != cleans {
                return Ok(Outcome::Conflicted(Conflict::OtherService("the table was cleaned meanwhile".into())));
            }
        }
        outcome
    }

    /// Logs to compact, small files to cluster, superseded files to clean or instants to archive, due or not.
    pub(crate) fn backlog(&self, service: Service) -> usize {
        let partitions = self.table.view().partitions().map(|(_, files)| files);
        match service {
            Service::Compaction => partitions.flat_map(Partition::slices).map(|(_, slice)| slice.logs.len()).sum(),
            Service::Clustering if self.table.ledger().definition.config.is_append() => partitions
                .flat_map(|files| clustering::bins(files, self.policy.files.target_size))
                .map(|bin| bin.len())
                .sum(),
            Service::Clustering => 0,
            Service::Cleaning => partitions.flat_map(Partition::retired).count(),
            Service::Archival => {
                self.table.view().timeline().instants().count().saturating_sub(self.policy.keep_commits)
            }
        }
    }

    /// The last that completed, the one that is planned, and the last on the timeline.
    fn latest_cleans(&self) -> [Option<InstantTime>; 3] {
        let planned = self.table.ledger().maintenance.planned.iter().rfind(|(_, action)| **action == Action::Clean);
        // An earlier copy of the ledger may lack a clean that the timeline has.
        let listed = self.table.view().timeline().instants().rfind(|instant| instant.action == Action::Clean);
        [self.last_completed(Service::Cleaning), planned.map(|(time, _)| *time), listed.map(|instant| instant.time)]
    }

    /// Aborts our unfinished clustering, which would otherwise hold up the next until its heartbeat expires.
    pub(crate) async fn give_up(&mut self) -> Result<()> {
        self.table.amend(Amendment::Abort(Writes::By(&self.author))).await
    }

    /// Whether a service may start something new.
    fn may_start(&self, service: Service, trigger: Trigger, is_due: impl FnOnce() -> bool) -> bool {
        trigger == Trigger::Now || (!self.policy.suspended.contains(&service) && is_due())
    }

    fn is_older_than(&self, time: InstantTime, age: Duration) -> bool {
        self.table.age_of(time) >= age
    }

    fn last_completed(&self, service: Service) -> Option<InstantTime> {
        self.table.ledger().maintenance.last_completed.get(&service).copied()
    }

    /// What the budget leaves for keys or sorting, beside the buffers of one file.
    fn working_memory(&self) -> usize {
        self.policy.memory_budget.saturating_sub(FileMemory::ONE_FILE_BYTES).max(self.policy.memory_budget / 4)
    }

    /// Waits until the process has the budget free, for the work on one file.
    async fn reserve_memory(&self) -> Reservation {
        self.table.host().file_memory.reserve(self.policy.memory_budget).await
    }

    /// Encodes stored rows as a base file, which is not visible until the upload completes. Also counts them.
    async fn copy_rows(
        &self,
        mut rows: BoxStream<'_, tributary_hudi::Result<RecordBatch>>,
        shape: &Shape,
        partition: &str,
        name: &FileName,
        mut upload: Upload,
    ) -> Result<(Upload, u64)> {
        let mut stamp = Stamp::new(&shape.schema, partition, name, 0);
        let mut encoder = ParquetEncoder::new(&shape.schema, shape.compression)?;
        while let Some(batch) = rows.try_next().await? {
            compute(|| encoder.write(&stamp.copied_rows(&batch)?))?;
            upload.append(encoder.drain()).await?;
        }
        let end = compute(|| encoder.finish())?;
        upload.append(end.bytes).await?;
        Ok((upload, end.rows))
    }
}

/// All that decides a file's bytes, beside its rows.
#[derive(serde::Serialize, serde::Deserialize)]
struct Shape {
    schema: tributary_hudi::schema::TableSchema,
    compression: tributary_hudi::config::Compression,
}
