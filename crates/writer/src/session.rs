//! One run of reading and committing, from the checkpoint as it was found until the first doubt.

use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_commit::{Author, Checkpoint, Claims, MoveKind, Proposal, Reason, Result, Table, TopicPartition};

use crate::fill::{Cursor, End, Filler, Sealed};
use crate::intake::{Intake, Ownership};
use crate::source::{Source, SourceState};
use crate::status::Reporter;
use crate::write::BatchWriter;
use crate::{Activity, WorkerConfig, positions};

/// How often the source is asked for its partitions and their ends.
pub(crate) const SURVEY_INTERVAL: Duration = Duration::from_secs(5);

/// The source's latest answer.
pub(crate) type Surveys = watch::Receiver<Option<Result<SourceState>>>;

/// What all of a worker's sessions share.
pub(crate) struct Context {
    pub(crate) config: WorkerConfig,
    pub(crate) source: std::sync::Arc<dyn Source>,
    pub(crate) author: Author,
    pub(crate) reporter: Reporter,
}

pub(crate) enum Outcome {
    /// Shut down or caught up, with everything committed.
    Finished,
    /// The source has grown, and everything read is committed.
    Again,
}

pub(crate) struct Session<'a> {
    context: &'a Context,
    table: &'a mut Table,
    /// As found at the start.
    source: SourceState,
    /// As this session last left it.
    checkpoint: Checkpoint,
    revision: u64,
    ownership: Ownership,
    pub(crate) commits: u64,
}

impl Context {
    /// Asks the source what it holds, and shows the shard's end offsets in status.
    pub(crate) async fn survey(&self) -> Result<SourceState> {
        let state = self.source.describe().await;
        self.reporter.update(|status| {
            status.partitions.values_mut().for_each(|partition| partition.end_offset = None);
            let owned =
                state.iter().flat_map(|state| positions::of_shard(state, self.config.shard, self.config.shards));
            for (partition, offsets) in owned {
                status.partitions.entry(partition).or_default().end_offset = Some(offsets.end);
            }
        });
        state
    }
}

impl<'a> Session<'a> {
    /// Settles the checkpoint: starts, resets or extends it as need be.
    pub(crate) async fn start(context: &'a Context, table: &'a mut Table) -> Result<Self> {
        let config = &context.config;
        loop {
            table.check_outsiders().await?;
            let ledger = std::sync::Arc::clone(table.ledger());
            let definition = &ledger.definition;
            if config.table.extend(definition)?.is_some() {
                return Err(Reason::TableNotReady.because("the keeper has yet to add the new columns or column groups"));
            }
            let ownership = Ownership::new(definition, config.column_group.as_deref())?;
            let source = context.survey().await?;
            let revision = definition.revision;
            let progress = positions::adjustment(config, &ledger.checkpoints, &source, definition.config.is_append())?;
            if let (None, Some(checkpoint)) = (&progress, ledger.checkpoints.get(&config.writer_id).cloned()) {
                return Ok(Self { context, table, source, checkpoint, revision, ownership, commits: 0 });
            }
            if let Some(skip) = progress.as_ref().filter(|progress| progress.kind == MoveKind::Skip) {
                tracing::warn!(writer = config.writer_id, gaps = ?skip.moves, "skipping offsets that the source lost");
            }
            let write = table.begin(&context.author, Claims::Nothing).await?;
            table.commit(write, &Proposal { revision, progress, ..Proposal::default() }).await?;
        }
    }

    /// The shard's partitions, each with its committed offset and its end at the start.
    fn owned(&self) -> Vec<(TopicPartition, i64, i64)> {
        let WorkerConfig { shard, shards, .. } = self.context.config;
        let owned = positions::of_shard(&self.source, shard, shards).into_iter();
        owned
            .filter_map(|(at, offsets)| self.checkpoint.kafka().offset(&at).map(|offset| (at, offset, offsets.end)))
            .collect()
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
        });
        surveys.mark_unchanged();
        let stop = shutdown.child_token();
        let (sender, mut batches) = mpsc::channel(1);
        let filling = self.start_filling(sender, stop.clone()).await?;
        loop {
            tokio::select! {
                biased;
                Ok(()) = surveys.changed(), if !stop.is_cancelled() => {
                    if self.review(surveys).await? {
                        stop.cancel();
                    }
                }
                sealed = batches.recv() => match sealed {
                    Some(sealed) => self.commit(writer, sealed).await?,
                    None => break,
                },
            }
        }

        match filling.await.map_err(|error| Reason::Internal.because(error))? {
            End::Stopped if !shutdown.is_cancelled() => Ok(Outcome::Again),
            End::Stopped | End::CaughtUp => Ok(Outcome::Finished),
            // The next start compares the checkpoint with the source, and names the gap or skips it.
            End::Failed(problem) if problem.reason == Reason::OffsetsExpired => {
                Err(Reason::Superseded.because(problem.message))
            }
            End::Failed(problem) => Err(problem),
            End::BadRecord { problem, .. } if config.until_caught_up => Err(problem),
            End::BadRecord { partition, offset, problem } => {
                reporter.problem(Some(problem.clone()));
                shutdown.run_until_cancelled(self.stay_at(&partition, offset, surveys)).await.ok_or(problem)?;
                Ok(Outcome::Again)
            }
        }
    }

    async fn start_filling(
        &self,
        batches: mpsc::Sender<Sealed>,
        stop: CancellationToken,
    ) -> Result<AbortOnDropHandle<End>> {
        let Context { config, source, reporter, .. } = self.context;
        let owned = self.owned();
        if owned.is_empty() {
            // More shards than partitions. This one waits for the topic to grow.
            let until_caught_up = config.until_caught_up;
            return Ok(AbortOnDropHandle::new(tokio::spawn(async move {
                let _open = batches;
                if until_caught_up {
                    return End::CaughtUp;
                }
                stop.cancelled().await;
                End::Stopped
            })));
        }
        let positions: Vec<_> = owned.iter().map(|(partition, offset, _)| (partition.clone(), *offset)).collect();
        let filler = Filler {
            intake: Intake::new(&self.table.ledger().definition, &self.ownership)?,
            reader: source.open(&positions).await?,
            cursors: owned.into_iter().map(|(partition, offset, end)| Cursor::new(partition, offset, end)).collect(),
            interval: config.commit_interval,
            max_bytes: config.max_batch_bytes,
            until_caught_up: config.until_caught_up,
            reporter: reporter.clone(),
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(filler.run(batches, stop))))
    }

    async fn commit(&mut self, writer: &mut BatchWriter, mut sealed: Sealed) -> Result<()> {
        let Context { config, author, reporter, .. } = self.context;
        // The records are the checkpoint's topic's only if it is still the same topic after they were read.
        positions::require_same_source(self.checkpoint.kafka(), &self.context.survey().await?)?;
        self.require_current()?;

        let (write, stats) = writer.prepare(self.table, author, &sealed.batch, &self.ownership).await?;
        let (instant, rows, files) = (write.time(), std::mem::take(&mut sealed.batch).rows, stats.len());
        let moves = std::mem::take(&mut sealed.moves);
        let progress = positions::progress(config, Some(&self.checkpoint), &self.source, MoveKind::Read, moves);
        let proposal = Proposal { revision: self.revision, stats, progress: Some(progress), ..Proposal::default() };
        self.table.commit(write, &proposal).await?;

        for step in proposal.progress.iter().flat_map(|progress| &progress.moves) {
            self.checkpoint.advance(&step.partition, step.to, instant);
        }
        self.commits += 1;
        tracing::info!(writer = config.writer_id, shard = config.shard, %instant, rows, files, "committed");
        reporter.update(|status| {
            for partition in &sealed.held {
                status.partitions.get_mut(partition).and_then(|partition| partition.held.pop_front());
            }
            let is_done = |(at, partition): (_, &crate::PartitionStatus)| {
                partition.held.is_empty() && self.checkpoint.kafka().offset(at) >= partition.end_offset
            };
            status.activity = if status.partitions.iter().all(is_done) { Activity::Idle } else { Activity::Committing };
            status.problem = None;
        });
        Ok(())
    }

    /// Looks at the latest survey and the ledger. Returns whether the source has partitions that we do not read.
    async fn review(&mut self, surveys: &mut Surveys) -> Result<bool> {
        let Some(source) = surveys.borrow_and_update().clone().transpose()? else { return Ok(false) };
        positions::require_same_source(self.checkpoint.kafka(), &source)?;
        self.table.sync().await?;
        self.require_current()?;
        Ok(!positions::added_partitions(self.checkpoint.kafka(), &source).is_empty())
    }

    /// Fails early where the commit would: if anybody else has moved this shard's offsets or changed the schema.
    fn require_current(&self) -> Result<()> {
        let ledger = self.table.ledger();
        let is_ours = |stored: &Checkpoint| {
            stored.epoch == self.checkpoint.epoch
                && self.owned().iter().all(|(partition, offset, _)| stored.kafka().offset(partition) == Some(*offset))
        };
        if ledger.definition.revision != self.revision {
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
            let is_gone = |source: &SourceState| {
                let readable =
                    source.topics.get(&partition.topic).and_then(|topic| topic.partitions.get(&partition.partition));
                readable.is_none_or(|readable| readable.start > offset)
            };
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
