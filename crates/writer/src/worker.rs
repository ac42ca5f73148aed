//! Runs sessions until shutdown, and reports why one could not go on.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_commit::{
    Author, Host, Lock, Pending, Problem, Reason, Result, Table, catch_panic, ensure_ledger, read_ledger,
};
use tributary_hudi::Storage;

use crate::mirror::Mirror;
use crate::session::{Context, Outcome, SURVEY_INTERVAL, Session, Surveys};
use crate::source::Source;
use crate::write::BatchWriter;
use crate::{WorkerConfig, WorkerStatus, preview};

const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// Finding that there are too many new partitions takes a request for each, and only a new spec changes the outcome.
const PARTITIONS_RETRY: Duration = Duration::from_hours(1);
/// Losing a race now and then is normal, and is reported only when it keeps happening.
const QUIET_RACES: u32 = 4;

/// One shard of one writer.
pub struct Worker {
    context: Arc<Context>,
    storage: Storage,
    lock: Arc<dyn Lock>,
    host: Host,
    table: Option<Table>,
    writer: BatchWriter,
    /// The id of the table on which a session has started.
    started_on: Option<String>,
    /// Sessions that have failed since the last commit.
    failures: u32,
    /// The reason of the reported problem if it arose after a session's start, so that a clean start does not show it
    /// to be gone.
    failed_writing: Option<Reason>,
}

impl Worker {
    pub fn new(
        config: WorkerConfig,
        source: Arc<dyn Source>,
        storage: Storage,
        lock: Arc<dyn Lock>,
        host: Host,
    ) -> Self {
        let (writer_id, pod) = (Some(config.writer_id.clone()), host.pod.clone());
        let author = Author { writer_id, shard: config.shard, pod, incarnation: host.unique_id() };
        let writer = BatchWriter::new(&config);
        let (clock, (reporter, on_commit, recalled)) = (Arc::clone(&host.clock), Default::default());
        let reader_surveys = watch::Sender::default();
        let context =
            Arc::new(Context { config, source, author, reporter, clock, on_commit, recalled, reader_surveys });
        Self { context, storage, lock, host, table: None, writer, started_on: None, failures: 0, failed_writing: None }
    }

    pub fn status(&self) -> watch::Receiver<WorkerStatus> {
        self.context.reporter.subscribe()
    }

    /// `observe` is told how long each batch took, from being sealed until it was published. Only one is kept.
    pub fn on_commit(&self, observe: impl Fn(Duration) + Send + Sync + 'static) {
        _ = self.context.on_commit.set(Box::new(observe));
    }

    /// Retries every problem until `shutdown` or `stop_at`, and then commits what it holds. With `until_caught_up` it
    /// also ends when it has caught up, or with a problem that needs a person.
    pub async fn run(mut self, shutdown: CancellationToken) -> Result<()> {
        let mirror = Mirror::start(Arc::clone(&self.context));
        let outcome = self.run_sessions(shutdown).await;
        mirror.finish().await;
        outcome
    }

    async fn run_sessions(&mut self, shutdown: CancellationToken) -> Result<()> {
        let (mut surveys, _surveying) = survey_regularly(Arc::clone(&self.context));
        while !shutdown.is_cancelled() {
            let problem = match self.run_session(&mut surveys, &shutdown).await {
                Ok(Outcome::Finished) => break,
                Ok(Outcome::Again) => continue,
                Err(problem) => problem,
            };
            self.report(&problem);
            self.give_up_writes(&problem).await;
            if self.context.config.until_caught_up && problem.reason.stalls() {
                return Err(problem);
            }
            let pause = match problem.reason {
                Reason::TooManyPartitions => PARTITIONS_RETRY,
                _ => self.host.backoff(self.failures, FIRST_RETRY, LONGEST_RETRY),
            };
            shutdown.run_until_cancelled(sleep(pause)).await;
            self.failures += 1;
        }
        Ok(())
    }

    async fn run_session(&mut self, surveys: &mut Surveys, shutdown: &CancellationToken) -> Result<Outcome> {
        let context = &self.context;
        let table = match &mut self.table {
            Some(table) => table,
            empty => empty.insert(open_table(context, &self.storage, &self.lock, &self.host).await?),
        };
        table.abort(|_, pending| pending.author == context.author).await?;
        let table_id = Some(table.ledger().table_id.clone());
        let mut session = Session::start(context, table, self.started_on != table_id).await?;
        self.started_on = table_id;
        if self.failed_writing.is_none_or(|reason| !reason.stalls() && !session.has_backlog()) {
            context.reporter.problem(None);
        }

        let outcome = session.run(&mut self.writer, surveys, shutdown).await;
        if session.commits > 0 {
            self.failures = 0;
        }
        self.failed_writing = outcome.as_ref().err().map(|problem| problem.reason);
        self.failed_writing.take_if(|reason| *reason == Reason::SourceUnreachable);
        outcome
    }

    fn report(&self, problem: &Problem) {
        if problem.reason == Reason::Superseded && self.failures < QUIET_RACES {
            tracing::info!(writer = self.context.config.writer_id, %problem, "reading again from the checkpoint");
        } else {
            self.context.reporter.problem(Some(problem.clone()));
        }
    }

    /// Frees our claims at once. If that fails too, the next session or the keeper does it.
    async fn give_up_writes(&mut self, problem: &Problem) {
        if let Some(table) = &mut self.table {
            _ = table.abort(|_, pending| pending.author == self.context.author).await;
        }
        if problem.reason == Reason::TableNotReady {
            self.table = None;
        }
    }
}

async fn open_table(context: &Context, storage: &Storage, lock: &Arc<dyn Lock>, host: &Host) -> Result<Table> {
    let Context { config, author, reporter, source, .. } = context;
    let is_ours_to_make =
        config.table.schema.is_none() && config.table.adoption.is_none() && config.records.brings_schema();
    if is_ours_to_make && read_ledger(storage).await?.is_none() {
        ensure_ledger(storage, &preview::completed_spec(config, &**source).await?, host).await?;
    }
    let mut table = Table::open(storage.clone(), &config.table.owner, Arc::clone(lock), host.clone()).await?;
    let reporter = reporter.clone();
    table.on_wait(move |wait| reporter.waiting(wait));

    // What this shard's last pod left pending need not wait for its heartbeat to expire.
    let checkpoint = table.ledger().checkpoints.get(&config.writer_id);
    if config.take_over || checkpoint.is_some_and(|checkpoint| checkpoint.owner == config.owner) {
        let is_this_shard = |other: &Author| other.writer_id == author.writer_id && other.shard == author.shard;
        table.abort(|_, Pending { author, .. }| is_this_shard(author)).await?;
    }
    Ok(table)
}

/// Keeps end offsets fresh whatever the session is doing, so that lag shows while a writer is stalled or slow.
fn survey_regularly(context: Arc<Context>) -> (Surveys, AbortOnDropHandle<()>) {
    let (sender, surveys) = watch::channel(None);
    let task = tokio::spawn(async move {
        loop {
            sleep(SURVEY_INTERVAL).await;
            let survey = Some(catch_panic(context.survey()).await);
            context.reader_surveys.send_replace(survey.clone());
            sender.send_replace(survey);
        }
    });
    (surveys, AbortOnDropHandle::new(task))
}
