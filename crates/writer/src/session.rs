//! One run of reading and committing, from the checkpoint as it was found until the first doubt.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_commit::{
    Author, Checkpoint, Claims, Definition, Move, MoveKind, Progress, Proposal, Reason, Result, SourceKind, Table,
    TopicPartition,
};

use crate::fill::{Cursor, End, Filler, Sealed};
use crate::intake::{Intake, Ownership};
use crate::source::{Source, SourceState};
use crate::status::Reporter;
use crate::write::{BatchWriter, Draft};
use crate::{Activity, Resolver, WorkerConfig, positions};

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
    /// The one that the records are decoded under. The commit fails if the table has another by then.
    definition: Definition,
    ownership: Ownership,
    uncommitted: Option<Uncommitted>,
    pub(crate) commits: u64,
}

/// The batches whose files are stored: one, or in an atomic run all so far.
struct Uncommitted {
    draft: Draft,
    moves: BTreeMap<TopicPartition, Move>,
    /// A partition once for each batch that has messages of it.
    held: Vec<TopicPartition>,
    rows: usize,
    last_path: Option<String>,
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
    pub(crate) async fn start(context: &'a Context, table: &'a mut Table, is_first: bool) -> Result<Self> {
        let config = &context.config;
        loop {
            table.check_outsiders().await?;
            let ledger = Arc::clone(table.ledger());
            let definition = &ledger.definition;
            if config.table.extend(definition)?.is_some() {
                return Err(Reason::TableNotReady.because("the keeper has yet to add the new columns or column groups"));
            }
            let ownership = Ownership::new(definition, config.column_group.as_deref())?;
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
                    Some(sealed) => self.take(writer, sealed).await?,
                    None => break,
                },
            }
        }

        let end = filling.await.map_err(|error| Reason::Internal.because(error))?;
        if matches!(end, End::CaughtUp) {
            self.commit().await?;
        } else if self.uncommitted.take().is_some() {
            self.table.abort(|_, pending| pending.author == self.context.author).await?;
        }
        match end {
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
        let filler = Filler {
            intake: Intake::new(&self.definition, &self.ownership)?,
            reader: source.open(&positions).await?,
            cursors: owned.into_iter().map(cursor).collect(),
            interval: (!config.is_atomic).then_some(config.commit_interval),
            max_bytes: config.max_batch_bytes,
            until_caught_up: config.until_caught_up && !config.is_atomic,
            reporter: reporter.clone(),
            last_path: None,
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(filler.run(batches, stop))))
    }

    /// Stores a batch's files, and commits them unless the run is atomic. The next batch is sealed only afterwards.
    async fn take(&mut self, writer: &mut BatchWriter, mut sealed: Sealed) -> Result<()> {
        let Context { config, author, .. } = self.context;
        // The records are the checkpoint's topic's only if it is still the same topic after they were read.
        positions::require_same_source(self.checkpoint.log(), &self.context.survey().await?)?;
        self.require_current()?;

        let batch = std::mem::take(&mut sealed.batch);
        let uncommitted = match &mut self.uncommitted {
            Some(uncommitted) => uncommitted,
            none => {
                let draft = match config.is_atomic {
                    true => BatchWriter::begin_atomic(self.table, author).await?,
                    false => BatchWriter::begin(self.table, author, &batch).await?,
                };
                none.insert(Uncommitted { draft, moves: BTreeMap::new(), held: Vec::new(), rows: 0, last_path: None })
            }
        };
        writer.add(self.table, &mut uncommitted.draft, &batch, &self.definition, &self.ownership).await?;
        uncommitted.last_path = sealed.last_path.take().or(uncommitted.last_path.take());
        uncommitted.rows += batch.rows;
        drop(batch);
        uncommitted.held.append(&mut sealed.held);
        for step in sealed.moves.drain(..) {
            uncommitted.moves.entry(step.partition.clone()).and_modify(|earlier| earlier.to = step.to).or_insert(step);
        }
        if config.is_atomic { Ok(()) } else { self.commit().await }
    }

    async fn commit(&mut self) -> Result<()> {
        let Context { config, reporter, .. } = self.context;
        let Some(Uncommitted { draft, moves, held, rows, last_path }) = self.uncommitted.take() else { return Ok(()) };
        let (write, stats) = draft.finish().await?;
        let (instant, files, moves) = (write.time(), stats.len(), moves.into_values().collect());
        let progress = positions::progress(config, Some(&self.checkpoint), &self.source, MoveKind::Read, moves);
        let proposal = Proposal {
            revision: self.definition.revision,
            stats,
            progress: Some(Progress { last_path, ..progress }),
            ..Proposal::default()
        };
        self.table.commit(write, &proposal).await?;

        for step in proposal.progress.iter().flat_map(|progress| &progress.moves) {
            self.checkpoint.advance(&step.partition, step.to, instant);
        }
        self.commits += 1;
        tracing::info!(writer = config.writer_id, shard = config.shard, %instant, rows, files, "committed");
        reporter.update(|status| {
            for partition in &held {
                status.partitions.get_mut(partition).and_then(|partition| partition.held.pop_front());
            }
            let is_done = |(at, partition): (_, &crate::PartitionStatus)| {
                partition.held.is_empty() && self.checkpoint.log().offset(at) >= partition.end_offset
            };
            status.activity = if status.partitions.iter().all(is_done) { Activity::Idle } else { Activity::Committing };
            status.problem = None;
        });
        Ok(())
    }

    /// Looks at the latest survey and the ledger. Returns whether the source has partitions that we do not read.
    async fn review(&mut self, surveys: &mut Surveys) -> Result<bool> {
        let Some(source) = surveys.borrow_and_update().clone().transpose()? else { return Ok(false) };
        positions::require_same_source(self.checkpoint.log(), &source)?;
        self.table.sync().await?;
        self.require_current()?;
        Ok(self.checkpoint.stop.is_none() && !positions::added_partitions(self.checkpoint.log(), &source).is_empty())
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
