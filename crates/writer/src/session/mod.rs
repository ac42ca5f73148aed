//! One run of reading and committing, from the checkpoint as it was found until the first doubt.

mod storing;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_commit::{
    Author, Checkpoint, Claims, Clock, Definition, MoveKind, Proposal, Reason, Result, SourceKind, Table,
    TopicPartition,
};

use self::storing::Uncommitted;
use crate::dead_letters::{self, Budget, Mailbox};
use crate::fill::{Cursor, End, Filler, Sealed};
use crate::intake::Intake;
use crate::pack::Packing;
use crate::records::{Ownership, with_assigned_columns};
use crate::source::{Source, SourceState};
use crate::status::Reporter;
use crate::write::{BatchWriter, Orphans};
use crate::{Activity, Resolver, WorkerConfig, WorkerStatus, positions};

/// How often the source is asked for its partitions and their ends.
pub(crate) const SURVEY_INTERVAL: Duration = Duration::from_secs(5);

/// The source's latest answer.
pub(crate) type Surveys = watch::Receiver<Option<Result<SourceState>>>;

/// What all of a worker's sessions share.
pub(crate) struct Context {
    pub(crate) config: WorkerConfig,
    pub(crate) source: Arc<dyn Source>,
    pub(crate) author: Author,
    pub(crate) reporter: Reporter,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) on_commit: OnceLock<Box<dyn Fn(Duration) + Send + Sync>>,
}

pub(crate) enum Outcome {
    /// Shut down or caught up, with everything committed.
    Finished,
    /// The source or the schema has grown, and everything read is committed.
    Again,
}

pub(crate) struct Session<'a> {
    context: &'a Context,
    table: &'a mut Table,
    /// As found at the start.
    source: SourceState,
    /// As this session last left it.
    checkpoint: Checkpoint,
    /// The one that the records are decoded under. The commit fails if the table has another by then.
    definition: Definition,
    ownership: Ownership,
    uncommitted: Option<Uncommitted>,
    mailbox: Option<Mailbox<'a>>,
    pub(crate) commits: u64,
}

impl Context {
    /// Asks the source what it holds, and shows the shard's end offsets in status.
    pub(crate) async fn survey(&self) -> Result<SourceState> {
        let state = self.source.describe().await;
        self.reporter.update(|status| {
            status.partitions.values_mut().for_each(|partition| partition.end_offset = None);
            status.partitions.retain(|at, _| state.iter().all(|state| state.topics.contains_key(&at.topic)));
            let owned =
                state.iter().flat_map(|state| positions::of_shard(state, self.config.shard, self.config.shards));
            for (partition, offsets) in owned {
                status.partitions.entry(partition).or_default().end_offset = Some(offsets.end);
            }
            status.note_waiting(self.clock.now_millis(), false);
        });
        state
    }
}

impl<'a> Session<'a> {
    /// Settles the checkpoint: starts, resets or extends it as need be.
    pub(crate) async fn start(context: &'a Context, table: &'a mut Table, is_first: bool) -> Result<Self> {
        let config = &context.config;
        let mailbox =
            config.dead_letters.as_ref().map(|it| Mailbox::new(&it.folder, table.storage(), &config.writer_id));
        if let Some(mailbox) = &mailbox {
            mailbox.sweep(table).await?;
        }
        loop {
            table.check_outsiders().await?;
            dead_letters::publish_committed(config, table).await?;
            let ledger = Arc::clone(table.ledger());
            let definition = &ledger.definition;
            if config.table.extend(definition)?.is_some() {
                return Err(Reason::TableNotReady.because("the keeper has yet to add the new columns or column groups"));
            }
            let ownership = Ownership::new(definition, config.column_group.as_deref())?;
            if let Some(grown) = with_assigned_columns(definition, &config.records)? {
                table
                    .commit_empty(&context.author, Proposal { definition: Some(grown), ..Proposal::default() })
                    .await?;
                continue;
            }
            // A spec that the table cannot honour must not start a checkpoint.
            Intake::new(definition, &ownership, &config.records, Vec::new())?;
            let source = context.survey().await?;
            let revision = definition.revision;
            let now_millis = table.host().clock.now_millis();
            let resolver = Resolver { source: &*context.source, state: &source, table: table.storage(), now_millis };
            let progress = positions::adjustment(config, table, &resolver, is_first).await?;
            if let (None, Some(checkpoint)) = (&progress, ledger.checkpoints.get(&config.writer_id).cloned()) {
                return Ok(Self {
                    context,
                    table,
                    source,
                    checkpoint,
                    definition: definition.clone(),
                    ownership,
                    uncommitted: None,
                    mailbox,
                    commits: 0,
                });
            }
            if let Some(skip) = progress.as_ref().filter(|progress| progress.kind == MoveKind::Skip) {
                tracing::warn!(writer = config.writer_id, gaps = ?skip.moves, "skipping offsets that the source lost");
            }
            let write = table.begin(&context.author, Claims::Nothing).await?;
            table.commit(write, &Proposal { revision, progress, ..Proposal::default() }).await?;
        }
    }

    /// The shard's partitions that have not reached the stop, each with its committed offset and its end at the start.
    fn owned(&self) -> Vec<(TopicPartition, i64, i64)> {
        let WorkerConfig { shard, shards, .. } = self.context.config;
        let owned = positions::of_shard(&self.source, shard, shards).into_iter();
        owned
            .filter_map(|(at, offsets)| self.checkpoint.log().offset(&at).map(|offset| (at, offset, offsets.end)))
            .filter(|(at, offset, _)| self.stop_of(at).is_none_or(|stop| *offset < stop))
            .collect()
    }

    fn stop_of(&self, partition: &TopicPartition) -> Option<i64> {
        self.checkpoint.stop.as_ref().map(|stop| stop.offset(partition))
    }

    fn show_checkpoint(&self, status: &mut WorkerStatus, has_progressed: bool) {
        for (at, partition) in &mut status.partitions {
            (partition.committed, partition.stop) = (self.checkpoint.log().offset(at), self.stop_of(at));
        }
        status.note_waiting(self.context.clock.now_millis(), has_progressed);
    }

    pub(crate) fn has_backlog(&self) -> bool {
        self.owned().iter().any(|(_, committed, end)| committed < end)
    }

    pub(crate) async fn run(
        &mut self,
        writer: &mut BatchWriter,
        surveys: &mut Surveys,
        shutdown: &CancellationToken,
    ) -> Result<Outcome> {
        let Context { config, reporter, .. } = self.context;
        reporter.update(|status| {
            status.activity = if self.has_backlog() { Activity::Committing } else { Activity::Idle };
            status.partitions.values_mut().for_each(|partition| partition.held.clear());
            self.show_checkpoint(status, false);
        });
        surveys.mark_unchanged();
        let stop = shutdown.child_token();
        let (sender, mut batches) = mpsc::channel(1);
        let filling = self.start_filling(sender, writer.orphans.clone(), stop.clone()).await?;
        loop {
            tokio::select! {
                biased;
                Ok(()) = surveys.changed(), if !stop.is_cancelled() => {
                    if self.review(surveys).await? {
                        stop.cancel();
                    }
                }
                sealed = batches.recv() => match sealed {
                    Some(sealed) => self.take(writer, sealed).await?,
                    None => break,
                },
            }
        }

        let end = filling.await.map_err(|error| Reason::Internal.because(error))?;
        let is_whole = matches!(end, End::CaughtUp);
        #[cfg(feature = "sabotage")]
        let is_whole = is_whole || tributary_commit::sabotage::Sabotage::NoAtomicity.is_active();
        if is_whole {
            self.commit(writer).await?;
        } else if self.uncommitted.take().is_some() {
            self.table.abort(|_, pending| pending.author == self.context.author).await?;
        }
        if matches!(end, End::BadRecord { .. }) {
            // By the next try the table may have the row that one of them lacked.
            writer.orphans.clear();
        }
        match end {
            End::Evolve(grown) => self.evolve(*grown).await.map(|()| Outcome::Again),
            End::Stopped if !shutdown.is_cancelled() => Ok(Outcome::Again),
            End::Stopped | End::CaughtUp => self.settle_for_streamer().await.map(|()| Outcome::Finished),
            // The next start compares the checkpoint with the source, and names the gap or skips it.
            End::Failed(problem) if problem.reason == Reason::OffsetsExpired => {
                Err(Reason::Superseded.because(problem.message))
            }
            End::Failed(problem) => Err(problem),
            // A file can be corrected, so it is tried again.
            End::BadRecord { problem, .. } if config.until_caught_up || self.source.kind == SourceKind::Files => {
                Err(problem)
            }
            End::BadRecord { partition, offset, problem } => {
                reporter.problem(Some(problem.clone()));
                shutdown.run_until_cancelled(self.stay_at(&partition, offset, surveys)).await.ok_or(problem)?;
                Ok(Outcome::Again)
            }
        }
    }

    /// If another writer has been first, the next session adds to that writer's schema.
    async fn evolve(&mut self, grown: Definition) -> Result<()> {
        self.require_current()?;
        let proposal = Proposal { definition: Some(grown), ..Proposal::default() };
        self.table.commit_empty(&self.context.author, proposal).await?;
        self.commits += 1;
        tracing::info!(writer = self.context.config.writer_id, "added to the table's schema");
        Ok(())
    }

    /// Makes the commit that Hudi Streamer reads carry the final offsets.
    async fn settle_for_streamer(&mut self) -> Result<()> {
        if self.context.config.streamer_topic.is_some() && self.table.ledger().outside.is_streamer_behind {
            self.table.commit_empty(&self.context.author, Proposal::default()).await?;
        }
        Ok(())
    }

    async fn start_filling(
        &self,
        batches: mpsc::Sender<Sealed>,
        orphans: Orphans,
        stop: CancellationToken,
    ) -> Result<AbortOnDropHandle<End>> {
        let Context { config, source, reporter, .. } = self.context;
        let owned = self.owned();
        if owned.is_empty() {
            // With more shards than partitions, this one waits for the topic to grow.
            let is_done = config.until_caught_up || self.checkpoint.stop.is_some();
            return Ok(AbortOnDropHandle::new(tokio::spawn(async move {
                let _open = batches;
                if is_done {
                    return End::CaughtUp;
                }
                stop.cancelled().await;
                End::Stopped
            })));
        }
        let positions: Vec<_> = owned.iter().map(|(partition, offset, _)| (partition.clone(), *offset)).collect();
        let cursor = |(partition, offset, end): (TopicPartition, _, _)| {
            Cursor::new(partition.clone(), offset, end, self.stop_of(&partition))
        };
        let partitions = owned.iter().map(|(partition, ..)| partition.clone()).collect();
        let mut intake = Intake::new(&self.definition, &self.ownership, &config.records, partitions)?;
        let recent = self.checkpoint.dead_letters.as_ref().and_then(|letters| letters.recent.get(&config.shard));
        intake.budget =
            config.dead_letters.as_ref().map(|it| Budget::new(it.max_percent, recent.copied().unwrap_or(0)));
        intake.orphans = orphans;
        intake.keep_within(config.memory);
        let table = &self.definition.config;
        let limit = config.memory.for_batches(table, config.max_batch_bytes);
        let packing = table.is_append().then(|| Packing::new(&self.definition, config.files)).transpose()?;
        if let Some(packing) = packing.as_ref().filter(|_| !table.partition_by.is_empty()) {
            intake.step_rows = packing.groups_within(limit.opening_bytes());
        }
        let filler = Filler {
            intake,
            reader: source.open(&positions).await?,
            cursors: owned.into_iter().map(cursor).collect(),
            interval: (!config.is_atomic).then_some(config.commit_interval),
            limit,
            packing,
            until_caught_up: config.until_caught_up && !config.is_atomic,
            reporter: reporter.clone(),
            last_path: None,
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(filler.run(batches, stop))))
    }

    /// Looks at the latest survey and the ledger. Returns whether the source's topics or partitions have changed.
    async fn review(&mut self, surveys: &mut Surveys) -> Result<bool> {
        let Some(source) = surveys.borrow_and_update().clone().transpose()? else { return Ok(false) };
        positions::require_same_source(self.checkpoint.log(), &source)?;
        self.table.sync().await?;
        self.require_current()?;
        // An outgoing pod may have died between its commit and publishing.
        dead_letters::publish_committed(&self.context.config, self.table).await?;
        let has_grown = !positions::added_partitions(self.checkpoint.log(), &source).is_empty();
        Ok(self.checkpoint.stop.is_none() && (has_grown || source.topics.keys().ne(self.source.topics.keys())))
    }

    /// Fails early where the commit would: if anybody else has moved this shard's offsets or changed the schema.
    fn require_current(&self) -> Result<()> {
        let ledger = self.table.ledger();
        let is_ours = |stored: &Checkpoint| {
            (stored.epoch, &stored.stop) == (self.checkpoint.epoch, &self.checkpoint.stop)
                && self.owned().iter().all(|(partition, offset, _)| stored.log().offset(partition) == Some(*offset))
        };
        if ledger.definition.revision != self.definition.revision {
            Err(Reason::Superseded.because("the table's schema or column groups changed"))
        } else if !ledger.checkpoints.get(&self.context.config.writer_id).is_some_and(is_ours) {
            Err(Reason::Superseded.because("another process moved the checkpoint"))
        } else {
            Ok(())
        }
    }

    /// Stays stopped at a bad record until something could change the outcome: a reset, a schema, or its expiry.
    async fn stay_at(&mut self, partition: &TopicPartition, offset: i64, surveys: &mut Surveys) {
        while surveys.changed().await.is_ok() {
            let is_gone =
                |source: &SourceState| source.readable(partition).is_none_or(|readable| readable.start > offset);
            let expired = matches!(&*surveys.borrow(), Some(Ok(source)) if is_gone(source));
            let review = self.review(surveys).await;
            if expired
                || review.is_err_and(|problem| matches!(problem.reason, Reason::Superseded | Reason::SourceChanged))
            {
                return;
            }
        }
    }
}
