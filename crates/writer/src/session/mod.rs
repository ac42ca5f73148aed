//! One run of reading and committing, from the checkpoint as it was found until the first doubt.

mod clocks;
mod context;
mod start;
mod storing;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_commit::{
    Checkpoint, Definition, Feature, Problem, Proposal, Reason, Result, SourceKind, Table, TopicPartition,
};

pub(crate) use self::context::{Context, SURVEY_INTERVAL, Surveys};
use self::storing::Uncommitted;
use crate::continuity::{CheckedReader, Tail};
use crate::dead_letters::{self, Budget, Mailbox};
use crate::fill::{Cursor, End, Filler, Sealed};
use crate::intake::Intake;
use crate::pack::Packing;
use crate::patience::{Patience, RETRY_INTERVAL};
use crate::records::Ownership;
use crate::source::SourceState;
use crate::status::summary;
use crate::write::BatchWriter;
use crate::{Activity, WorkerStatus, losses, positions};

pub(crate) enum Outcome {
    /// Shut down or caught up, with everything committed.
    Finished,
    /// The source or the schema has grown, and everything read is committed.
    Again,
}

pub(crate) struct Session<'a> {
    context: &'a Arc<Context>,
    table: &'a mut Table,
    /// As found at the start.
    source: SourceState,
    /// As this session last left it.
    checkpoint: Checkpoint,
    /// The partitions that it reads.
    assigned: Vec<TopicPartition>,
    /// The shard's other partitions that have not reached the stop, each with the reason that it cannot be read.
    held: BTreeMap<TopicPartition, Problem>,
    /// Whether the table could store leader epochs at the start.
    stores_epochs: bool,
    /// The one that the records are decoded under. The commit fails if the table has another by then.
    definition: Definition,
    ownership: Ownership,
    uncommitted: Option<Uncommitted>,
    mailbox: Option<Mailbox<'a>>,
    patience: Patience,
    pub(crate) commits: u64,
}

impl Session<'_> {
    /// Those of its partitions that have not reached the stop, each with its committed offset and its end at the start.
    fn owned(&self) -> Vec<(TopicPartition, i64, i64)> {
        let with_offsets =
            |at: &TopicPartition| Some((at.clone(), self.checkpoint.log().offset(at)?, self.source.readable(at)?.end));
        let owned = self.assigned.iter().filter_map(with_offsets);
        owned.filter(|(at, offset, _)| self.stop_of(at).is_none_or(|stop| *offset < stop)).collect()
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
        let Context { config, reporter, .. } = &**self.context;
        reporter.update(|status| {
            status.activity = if self.has_backlog() { Activity::Committing } else { Activity::Idle };
            status.partitions.values_mut().for_each(|partition| partition.held.clear());
            self.show_checkpoint(status, false);
        });
        if config.is_atomic {
            self.require_none_held()?;
        }
        surveys.mark_unchanged();
        let mut is_idle = !self.has_backlog();
        let stop = shutdown.child_token();
        let (sender, mut batches) = mpsc::channel(1);
        let filling = self.start_filling(sender, writer, stop.clone())?;
        loop {
            tokio::select! {
                biased;
                Ok(()) = surveys.changed(), if !stop.is_cancelled() => {
                    match self.review(surveys).await {
                        Ok(true) => stop.cancel(),
                        Ok(false) => {
                            self.patience.note_success();
                            // With nothing to commit, only time shows that the last session's problem is gone.
                            if std::mem::take(&mut is_idle) {
                                reporter.problem(None);
                            }
                        }
                        Err(problem) => self.patience.bear(problem)?,
                    }
                }
                sealed = batches.recv() => match sealed {
                    Some(sealed) => self.take(writer, sealed, shutdown).await?,
                    None => break,
                },
            }
        }

        let end = filling.await.map_err(|error| Reason::Internal.because(error))?;
        let is_whole = matches!(end, End::CaughtUp);
        #[cfg(feature = "sabotage")]
        let is_whole = is_whole || tributary_commit::sabotage::Sabotage::NoAtomicity.is_active();
        if is_whole {
            self.commit_run(writer, shutdown).await?;
        } else if self.uncommitted.take().is_some() {
            self.table.abort(|_, pending| pending.author == self.context.author).await?;
        }
        if matches!(end, End::BadRecord { .. }) {
            // By the next try the table may have the row that one of them lacked.
            writer.orphans.clear();
        }
        match end {
            End::Evolve(grown) => self.evolve(Arc::unwrap_or_clone(grown)).await.map(|()| Outcome::Again),
            End::Stopped if !shutdown.is_cancelled() => Ok(Outcome::Again),
            End::Stopped => self.settle_for_streamer().await.map(|()| Outcome::Finished),
            End::CaughtUp => {
                self.settle_for_streamer().await?;
                self.require_none_held().map(|()| Outcome::Finished)
            }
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
                shutdown.run_until_cancelled(self.stay_at(&partition, offset, surveys)).await;
                Err(problem)
            }
        }
    }

    fn require_none_held(&self) -> Result<()> {
        summary(&self.held).map_or(Ok(()), Err)
    }

    /// The records are the checkpoint's topic's only if it is still the same topic after they were read.
    async fn confirm_source(&mut self, shutdown: &CancellationToken) -> Result<()> {
        loop {
            match self.context.survey().await {
                Ok(source) => return positions::require_same_source(self.checkpoint.log(), &source),
                Err(problem) if shutdown.is_cancelled() => return Err(problem),
                Err(problem) => self.patience.bear(problem)?,
            }
            shutdown.run_until_cancelled(sleep(RETRY_INTERVAL)).await;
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

    fn start_filling(
        &self,
        batches: mpsc::Sender<Sealed>,
        writer: &BatchWriter,
        stop: CancellationToken,
    ) -> Result<AbortOnDropHandle<End>> {
        let Context { config, reporter, .. } = &**self.context;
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
        let (mut tails, mut cursors) = (Vec::new(), Vec::new());
        for (partition, next, end) in &owned {
            let epoch = self.checkpoint.log().get(partition).and_then(|position| position.leader_epoch);
            let tail = Tail { partition: partition.clone(), next: *next, epoch };
            cursors.push(Cursor::new(tail.clone(), *end, self.stop_of(partition)));
            tails.push(tail);
        }
        let partitions = owned.iter().map(|(partition, ..)| partition.clone()).collect();
        let mut intake = Intake::new(&self.definition, &self.ownership, &config.records, partitions)?;
        let recent = self.checkpoint.dead_letters.as_ref().and_then(|letters| letters.recent.get(&config.shard));
        intake.budget =
            config.dead_letters.as_ref().map(|it| Budget::new(it.max_percent, recent.copied().unwrap_or(0)));
        intake.orphans = writer.orphans.clone();
        intake.recall_matched_names(&self.checkpoint.matched_names);
        for (clock, (partition, ..)) in intake.clocks().iter_mut().zip(&owned) {
            *clock = self.checkpoint.log().get(partition).and_then(|position| position.event_clock).unwrap_or_default();
        }
        intake.keys.refuse_nested(writer.nested_partitions());
        intake.keep_within(config.memory);
        let table = &self.definition.config;
        let limit = config.memory.for_batches(table, config.max_batch_bytes);
        let packing = table.is_append().then(|| Packing::new(&self.definition, config.files)).transpose()?;
        if let Some(packing) = packing.as_ref().filter(|_| !table.partition_by.is_empty()) {
            intake.step_rows = packing.groups_within(limit.opening_bytes());
        }
        let filler = Filler {
            intake,
            reader: Box::new(CheckedReader::new(Arc::clone(self.context), &self.source, tails)),
            cursors,
            interval: (!config.is_atomic).then_some(config.commit_interval),
            limit,
            packing,
            until_caught_up: config.until_caught_up && !config.is_atomic,
            patience: config.is_atomic.then(|| (Patience::new(config), stop.clone())),
            reporter: reporter.clone(),
            last_path: None,
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(filler.run(batches, stop))))
    }

    /// Looks at the latest survey and the ledger. Returns whether a new session would read something else.
    async fn review(&mut self, surveys: &mut Surveys) -> Result<bool> {
        let Some(source) = surveys.borrow_and_update().clone().transpose()? else { return Ok(false) };
        positions::require_same_source(self.checkpoint.log(), &source)?;
        self.table.sync().await?;
        self.require_current()?;
        // An outgoing pod may have died between its commit and publishing.
        dead_letters::publish_committed(&self.context.config, self.table).await?;

        let owned = self.owned();
        let mut owned = owned.iter().map(|(partition, ..)| partition);
        // A survey that shows the same leader may be older than the stop.
        let reelected = owned.clone().filter(|at| source.leader_epoch(at) > self.source.leader_epoch(at));
        let stop = self.checkpoint.stop.as_ref();
        if stop.is_some_and(|stop| losses::shortened(stop, &source, reelected).is_some()) {
            return Ok(true);
        }
        if self.context.config.is_atomic {
            let deleted = owned.find(|at| !source.topics.contains_key(&at.topic));
            return deleted.map_or(Ok(false), |at| Err(losses::absence(&source, at)));
        }
        let has_fallen_silent = owned.any(|at| source.readable(at).is_none());
        let is_back = |(at, problem): (_, &Problem)| {
            !matches!(problem.reason, Reason::SourceChanged | Reason::OffsetsExpired) && source.readable(at).is_some()
        };
        let has_grown = !positions::added_partitions(self.checkpoint.log(), &source).is_empty()
            || source.topics.keys().ne(self.source.topics.keys());
        let was_upgraded = !self.stores_epochs && self.table.ledger().has(Feature::LeaderEpochs);
        Ok(was_upgraded || has_fallen_silent || self.held.iter().any(is_back) || (stop.is_none() && has_grown))
    }

    /// Fails early where the commit would: if anybody else has moved this shard's offsets or changed the schema.
    fn require_current(&self) -> Result<()> {
        let ledger = self.table.ledger();
        // A stall that another process has lifted, as one with `onDataLoss: Skip` does, is over here too.
        let is_still_held = |stored: &Checkpoint, at| stored.log().offset(at) == self.checkpoint.log().offset(at);
        let is_ours = |stored: &Checkpoint| {
            (stored.epoch, &stored.stop) == (self.checkpoint.epoch, &self.checkpoint.stop)
                && self.owned().iter().all(|(partition, offset, _)| stored.log().offset(partition) == Some(*offset))
                && self.held.keys().all(|at| is_still_held(stored, at))
        };
        if ledger.definition.revision != self.definition.revision {
            Err(Reason::Superseded.because("the table's schema or column groups changed"))
        } else if !ledger.checkpoints.get(&self.context.config.writer_id).is_some_and(is_ours) {
            Err(Reason::Superseded.because("another process moved the checkpoint"))
        } else {
            Ok(())
        }
    }

    /// Stays stopped at a bad record until something could change the outcome: a reset, a schema, or its loss.
    async fn stay_at(&mut self, partition: &TopicPartition, offset: i64, surveys: &mut Surveys) {
        while surveys.changed().await.is_ok() {
            // Another leader may not have the record.
            let may_be_gone = |source: &SourceState| {
                source.outage(partition).is_none()
                    && (source.readable(partition).is_none_or(|readable| readable.start > offset)
                        || source.leader_epoch(partition) != self.source.leader_epoch(partition))
            };
            let expired = matches!(&*surveys.borrow(), Some(Ok(source)) if may_be_gone(source));
            let review = self.review(surveys).await;
            if expired
                || review.is_err_and(|problem| matches!(problem.reason, Reason::Superseded | Reason::SourceChanged))
            {
                return;
            }
        }
    }
}
