//! The keeper's rounds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinError;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_base::{Host, Problem, Reason, Result, catch_panic};
use tributary_ledger::{
    Amendment, Attempt, Author, Claims, Definition, Ledger, Outcome, Policy, Proposal, Service, TableSpec, Writes,
};
use tributary_storage::Storage;
use tributary_table::{Lock, Table, ensure_ledger};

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
        let outcome = catch_panic(async { Outcome::of(self.round(table).await) }).await;
        if let Some(table) = table.as_mut().filter(|_| outcome != Ok(Outcome::Done(()))) {
            _ = table.amend(Amendment::Abort(Writes::By(&self.author))).await;
        }
        // Losing a race with another keeper is no problem, since the next round settles it.
        let problem = outcome.err();
        let ledger = table.as_ref().map(|table| Arc::clone(table.ledger()));
        if problem.as_ref().is_some_and(|problem| matches!(problem.reason, Reason::TableNotReady | Reason::Internal)) {
            *table = None;
        }
        let is_healthy = problem.is_none();
        self.status.send_modify(|status| (status.problem, status.ledger) = (problem, ledger.or(status.ledger.take())));
        is_healthy
    }

    async fn round(&mut self, table: &mut Option<Table>) -> Attempt {
        let table = match table {
            Some(table) => table,
            None => {
                ensure_ledger(&self.storage, &self.spec, &self.host).await?;
                let (storage, lock, host) = (self.storage.clone(), Arc::clone(&self.lock), self.host.clone());
                let mut opened = tributary_table::open(storage, &self.spec.owner, lock, host).await?;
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
        if table.ledger().other_engines.is_streamer_behind && table.ledger().pending.is_empty() {
            self.commit_definition(table, None).await?;
        }
        if self.policy.is_table_suspended {
            // Other engines are meant to be at work, and a restore must be seen before they archive it.
            return match tributary_table::require_no_other_writer(table).await {
                Err(problem) if problem.reason != Reason::ExternalWriter => Err(problem.into()),
                _ => Ok(()),
            };
        }
        if Instant::now() >= self.next_survey {
            clear_leftovers(table).await?;
            self.follow_other_engines(table).await?;
            self.next_survey = Instant::now() + SURVEY_INTERVAL;
        }
        self.apply_spec(table).await
    }

    async fn upgrade_if_permitted(&self, table: &mut Table) -> Result<()> {
        let is_permitted = *self.upgrade_permit.borrow();
        if is_permitted && table.ledger().needs_upgrade() {
            table.amend(Amendment::Upgrade).await?;
            tracing::info!(format = table.ledger().format_version, "upgraded the ledger");
            self.record_policy(table).await?;
        }
        Ok(())
    }

    async fn record_policy(&self, table: &mut Table) -> Result<()> {
        table.amend(Amendment::SetPolicy(&self.policy)).await
    }

    /// Takes in the columns that another engine has added, and undoes its changes to the table's settings.
    async fn follow_other_engines(&mut self, table: &mut Table) -> Attempt {
        tributary_table::require_no_other_writer(table).await?;
        tributary_table::restrain_other_engines(
            table,
            self.spec.adoption.as_ref().is_some_and(|it| it.disables_metadata_table),
        )
        .await?;
        let Err(problem) = tributary_table::require_committable(table).await else { return Ok(()) };
        match tributary_table::schema_of_other_engine(table)
            .await?
            .map(|theirs| table.ledger().definition.absorbing(&theirs))
        {
            Some(Ok(Some(widened))) => self.commit_definition(table, Some(widened)).await,
            _ => Err(problem.into()),
        }
    }

    async fn abort_dead_writes(&mut self, table: &mut Table) -> Result<()> {
        let dead = self.liveness.dead_writes(table).await?;
        if !dead.is_empty() {
            tracing::warn!(instants = ?dead, "aborting writes that are dead or past their deadline");
            table.amend(Amendment::Abort(Writes::At(&dead))).await?;
        }
        Ok(())
    }

    /// Commits the columns and groups that the spec adds. Readers take the schema from the commit that began last, so
    /// if that is another, an empty commit follows.
    async fn apply_spec(&mut self, table: &mut Table) -> Attempt {
        if let Some(definition) = self.spec.extend(&table.ledger().definition)? {
            self.commit_definition(table, Some(definition)).await?;
        }
        if table.ledger().newest_commit.revision < table.ledger().definition.revision {
            self.commit_definition(table, None).await?;
        }
        Ok(())
    }

    async fn commit_definition(&mut self, table: &mut Table, definition: Option<Definition>) -> Attempt {
        let proposal = Proposal { revision: table.ledger().definition.revision, definition, ..Proposal::default() };
        let author = self.author.clone();
        tributary_table::require_no_other_writer(table).await?;
        table.amend(Amendment::Abort(Writes::By(&author))).await?;
        let write = tributary_table::begin(table, &author, Claims::Nothing).await?.done()?;
        // On version 6 the commit waits for all earlier writes, and only we would abort a dead one.
        while table.ledger().is_queued(write.time()) {
            sleep(ROUND_INTERVAL / 8).await;
            table.sync().await?;
            self.abort_dead_writes(table).await?;
        }
        Ok(tributary_table::commit(table, write, &proposal).await?.done()?)
    }
}

fn resume_panic(ended: Result<(), JoinError>) {
    if let Some(panic) = ended.err().and_then(|error| error.try_into_panic().ok()) {
        std::panic::resume_unwind(panic);
    }
}
