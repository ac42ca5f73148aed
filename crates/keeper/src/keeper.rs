//! The keeper's rounds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinError;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_commit::{
    Author, Claims, Definition, Host, Ledger, Lock, Policy, Problem, Proposal, Reason, Result, Service, Table,
    TableSpec, catch_panic, ensure_ledger,
};
use tributary_hudi::Storage;

use crate::liveness::Liveness;
use crate::maintainer::Maintainer;
use crate::rollback::{Rollbacks, clear_leftovers};

/// An idle round is one read of the ledger.
pub(crate) const ROUND_INTERVAL: Duration = Duration::from_secs(2);
/// Between the rounds that also list folders.
pub(crate) const SURVEY_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct KeeperStatus {
    pub problem: Option<Problem>,
    /// The last ledger seen whose change is published. A problem leaves it in place.
    pub ledger: Option<Arc<Ledger>>,
    /// The services that failed when they last ran. Ingestion goes on without them.
    pub failing: BTreeMap<Service, Problem>,
    /// What each service has yet to get to: files, or for archival instants.
    pub backlog: BTreeMap<Service, usize>,
}

pub struct Keeper {
    spec: TableSpec,
    policy: Policy,
    storage: Storage,
    lock: Arc<dyn Lock>,
    host: Host,
    author: Author,
    status: watch::Sender<KeeperStatus>,
    liveness: Liveness,
    rollbacks: Rollbacks,
    next_survey: Instant,
    /// Whether the ledger may be upgraded.
    upgrade_permit: watch::Receiver<bool>,
}

impl Keeper {
    pub fn new(spec: TableSpec, storage: Storage, lock: Arc<dyn Lock>, host: Host) -> Self {
        let author = Author { writer_id: None, shard: 0, pod: host.pod.clone(), incarnation: host.unique_id() };
        let (policy, status, liveness, rollbacks) = Default::default();
        let (next_survey, upgrade_permit) = (Instant::now(), watch::channel(true).1);
        Self { spec, policy, storage, lock, host, author, status, liveness, rollbacks, next_survey, upgrade_permit }
    }

    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Leaves the ledger in the format that it has for as long as `upgrade_permit` is false.
    pub fn with_upgrade_permit(self, upgrade_permit: watch::Receiver<bool>) -> Self {
        Self { upgrade_permit, ..self }
    }

    pub fn status(&self) -> watch::Receiver<KeeperStatus> {
        self.status.subscribe()
    }

    /// Ends only on `shutdown`, after a last round that removes what the workers gave up on their way out.
    pub async fn run(mut self, shutdown: CancellationToken) {
        let maintainer = Maintainer {
            storage: self.storage.clone(),
            policy: self.policy.clone(),
            lock: Arc::clone(&self.lock),
            host: self.host.clone(),
            status: self.status.clone(),
        };
        let mut maintaining = AbortOnDropHandle::new(tokio::spawn(maintainer.run(shutdown.clone())));
        let mut table = None;
        let is_healthy = loop {
            let is_healthy = self.reported_round(&mut table).await;
            // Examining a table that is refused lists all of it.
            let is_refused = self.status.borrow().problem.as_ref().is_some_and(|it| it.reason == Reason::ForeignTable);
            let pause = if is_refused && self.spec.adoption.is_some() { SURVEY_INTERVAL } else { ROUND_INTERVAL };
            tokio::select! {
                biased;
                () = shutdown.cancelled() => break is_healthy,
                // Each service reports its own panics. Any other ends the keeper, and is reported by whoever runs it.
                ended = &mut maintaining => return resume_panic(ended),
                () = sleep(pause) => {}
            }
        };
        if is_healthy {
            resume_panic(maintaining.await);
            self.reported_round(&mut table).await;
        }
    }

    /// Returns whether it went well.
    async fn reported_round(&mut self, table: &mut Option<Table>) -> bool {
        let problem = catch_panic(self.round(table)).await.err();
        if let Some(table) = table.as_mut().filter(|_| problem.is_some()) {
            _ = table.abort(|_, pending| pending.author == self.author).await;
        }
        let ledger = table.as_ref().map(|table| Arc::clone(table.ledger()));
        if problem.as_ref().is_some_and(|problem| matches!(problem.reason, Reason::TableNotReady | Reason::Internal)) {
            *table = None;
        }
        // Losing a race with another keeper is settled by the next round.
        let problem = problem.filter(|problem| problem.reason != Reason::Superseded);
        let is_healthy = problem.is_none();
        self.status.send_modify(|status| (status.problem, status.ledger) = (problem, ledger.or(status.ledger.take())));
        is_healthy
    }

    async fn round(&mut self, table: &mut Option<Table>) -> Result<()> {
        let table = match table {
            Some(table) => table,
            None => {
                ensure_ledger(&self.storage, &self.spec, &self.host).await?;
                let (storage, lock, host) = (self.storage.clone(), Arc::clone(&self.lock), self.host.clone());
                let mut opened = Table::open(storage, &self.spec.owner, lock, host).await?;
                self.upgrade_if_permitted(&mut opened).await?;
                self.record_policy(&mut opened).await?;
                self.next_survey = Instant::now();
                table.insert(opened)
            }
        };
        table.sync().await?;
        self.upgrade_if_permitted(table).await?;
        self.abort_dead_writes(table).await?;
        self.rollbacks.advance(table, &self.policy).await?;
        if table.ledger().outside.is_streamer_behind && table.ledger().pending.is_empty() {
            self.commit_definition(table, None).await?;
        }
        if self.policy.is_table_suspended {
            // Other engines are meant to be at work, and a restore must be seen before they archive it.
            return match table.require_no_stranger().await {
                Err(problem) if problem.reason != Reason::ExternalWriter => Err(problem),
                _ => Ok(()),
            };
        }
        if Instant::now() >= self.next_survey {
            clear_leftovers(table).await?;
            self.follow_outsiders(table).await?;
            self.next_survey = Instant::now() + SURVEY_INTERVAL;
        }
        self.apply_spec(table).await
    }

    async fn upgrade_if_permitted(&self, table: &mut Table) -> Result<()> {
        let is_permitted = *self.upgrade_permit.borrow();
        if is_permitted && table.ledger().needs_upgrade() {
            table.upgrade().await?;
            tracing::info!(format = table.ledger().format_version, "upgraded the ledger");
            self.record_policy(table).await?;
        }
        Ok(())
    }

    async fn record_policy(&self, table: &mut Table) -> Result<()> {
        let policy = self.policy.storable_in(table.ledger());
        table.update_maintenance(|maintenance, _| maintenance.policy.clone_from(&policy)).await
    }

    /// Takes in the columns that another engine has added, and undoes its changes to the table's settings.
    async fn follow_outsiders(&mut self, table: &mut Table) -> Result<()> {
        table.require_no_stranger().await?;
        table.restrain_others(self.spec.adoption.as_ref().is_some_and(|it| it.disables_metadata_table)).await?;
        let Err(problem) = table.check_outsiders().await else { return Ok(()) };
        match table.outside_schema().await?.map(|theirs| table.ledger().definition.absorbing(&theirs)) {
            Some(Ok(Some(widened))) => self.commit_definition(table, Some(widened)).await,
            _ => Err(problem),
        }
    }

    async fn abort_dead_writes(&mut self, table: &mut Table) -> Result<()> {
        let dead = self.liveness.dead_writes(table).await?;
        if !dead.is_empty() {
            tracing::warn!(instants = ?dead, "aborting writes that are dead or past their deadline");
            table.abort(|time, _| dead.contains(&time)).await?;
        }
        Ok(())
    }

    /// Commits the columns and groups that the spec adds. Readers take the schema from the commit that began last, so
    /// if that is another, an empty commit follows.
    async fn apply_spec(&mut self, table: &mut Table) -> Result<()> {
        if let Some(definition) = self.spec.extend(&table.ledger().definition)? {
            self.commit_definition(table, Some(definition)).await?;
        }
        if table.ledger().newest_commit.revision < table.ledger().definition.revision {
            self.commit_definition(table, None).await?;
        }
        Ok(())
    }

    async fn commit_definition(&mut self, table: &mut Table, definition: Option<Definition>) -> Result<()> {
        let proposal = Proposal { revision: table.ledger().definition.revision, definition, ..Proposal::default() };
        let author = self.author.clone();
        table.require_no_stranger().await?;
        table.abort(|_, pending| pending.author == author).await?;
        let write = table.begin(&author, Claims::Nothing).await?;
        // On version 6 the commit waits for all earlier writes, and only we would abort a dead one.
        while table.ledger().is_queued(write.time()) {
            sleep(ROUND_INTERVAL / 8).await;
            table.sync().await?;
            self.abort_dead_writes(table).await?;
        }
        table.commit(write, &proposal).await
    }
}

fn resume_panic(ended: Result<(), JoinError>) {
    if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
        std::panic::resume_unwind(panic);
    }
}
