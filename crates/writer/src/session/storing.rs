//! A session's batches: their files, their dead letters and their commits.

use std::collections::{BTreeMap, BTreeSet};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tributary_commit::{
    EventClock, LeaderEpoch, Move, MoveKind, Progress, Proposal, RecordCounts, Result, SetAside, Tally, TopicPartition,
};

use super::{Context, Session};
use crate::fill::Sealed;
use crate::write::{BatchWriter, Draft};
use crate::{Activity, Counters, PartitionStatus, dead_letters, positions};

/// The batches whose files are stored: one, or in an atomic run all so far.
pub(super) struct Uncommitted {
    /// When the first was sealed.
    began: Instant,
    draft: Draft,
    contents: Contents,
}

#[derive(Default)]
struct Contents {
    moves: BTreeMap<TopicPartition, Move>,
    leader_epochs: BTreeMap<TopicPartition, LeaderEpoch>,
    event_clocks: BTreeMap<TopicPartition, EventClock>,
    matched_names: BTreeSet<String>,
    /// A partition once for each batch that has messages of it.
    held: Vec<TopicPartition>,
    tally: Tally,
    message_bytes: u64,
    last_path: Option<String>,
    /// Files of dead letters.
    staged: Vec<String>,
    recent_bad: u32,
}

impl Session<'_> {
    /// Stores a batch's files, and commits them unless the run is atomic. The next batch is sealed only afterwards.
    pub(super) async fn take(
        &mut self,
        writer: &mut BatchWriter,
        mut sealed: Sealed,
        shutdown: &CancellationToken,
    ) -> Result<()> {
        let (Context { config, author, .. }, began) = (&**self.context, Instant::now());
        if !config.is_atomic {
            self.confirm_source(shutdown).await?;
        }
        self.require_current()?;

        let mut batch = std::mem::take(&mut sealed.batch);
        writer.admit(self.table, &batch).await?;
        let Uncommitted { draft, contents, .. } = match &mut self.uncommitted {
            Some(uncommitted) => uncommitted,
            none => {
                let draft = match config.is_atomic {
                    true => BatchWriter::begin_atomic(self.table, author).await?,
                    false => BatchWriter::begin(self.table, author, &batch).await?,
                };
                none.insert(Uncommitted { began, draft, contents: Contents::default() })
            }
        };
        let source = self.checkpoint.log();
        let added = writer.add(self.table, draft, &mut batch, &self.definition, &self.ownership, source).await;
        let applied = self.table.unless_aborted(draft.time(), added).await?;
        if let Some(mailbox) = self.mailbox.as_ref().filter(|_| !batch.letters.is_empty()) {
            contents.staged.push(mailbox.stage(draft.time(), contents.staged.len(), &batch.letters).await?);
        }
        contents.tally.add(&batch.tally(applied));
        contents.message_bytes += batch.message_bytes as u64;
        drop(batch);
        contents.last_path = sealed.last_path.take().or(contents.last_path.take());
        contents.recent_bad = sealed.recent_bad;
        contents.held.append(&mut sealed.held);
        contents.leader_epochs.extend(sealed.leader_epochs.drain(..));
        contents.event_clocks.extend(sealed.event_clocks.drain(..));
        contents.matched_names.append(&mut sealed.matched_names);
        for step in sealed.moves.drain(..) {
            contents.moves.entry(step.partition.clone()).and_modify(|earlier| earlier.to = step.to).or_insert(step);
        }
        if config.is_atomic {
            self.context.reporter.update(|status| self.show_checkpoint(status, true));
            return Ok(());
        }
        self.commit(writer).await
    }

    /// Commits an atomic run that has reached its stop. A topic's id never comes back, so one look covers all of it.
    pub(super) async fn commit_run(&mut self, writer: &BatchWriter, shutdown: &CancellationToken) -> Result<()> {
        if self.uncommitted.is_some() {
            self.confirm_source(shutdown).await?;
        }
        self.commit(writer).await
    }

    async fn commit(&mut self, writer: &BatchWriter) -> Result<()> {
        let config = &self.context.config;
        let Some(Uncommitted { began, draft, contents }) = self.uncommitted.take() else { return Ok(()) };
        let Contents {
            moves,
            leader_epochs,
            event_clocks,
            matched_names,
            held,
            tally,
            message_bytes,
            last_path,
            staged,
            recent_bad,
        } = contents;
        let unknown_fields = tally.unknown_fields.values().sum();
        let counters = Counters { commits: 1, records: tally.records, bytes: message_bytes, unknown_fields };
        let (write, stored) = draft.finish().await?;
        let (instant, files, moves) = (write.time(), stored.stats.len(), moves.into_values().collect());
        let progress = positions::progress(config, Some(&self.checkpoint), &self.source, MoveKind::Read, moves);
        let set_aside = self.mailbox.as_ref().map(|mailbox| SetAside {
            count: counters.records.dead_lettered,
            staged,
            location: mailbox.location(self.table.ledger()),
            shard: config.shard,
            recent: recent_bad,
        });
        let is_whole_run = config.is_atomic;
        #[cfg(feature = "sabotage")]
        let is_whole_run = is_whole_run && !tributary_commit::sabotage::Sabotage::NoAtomicity.is_active();
        let proposal = Proposal {
            revision: self.definition.revision,
            progress: Some(Progress {
                leader_epochs: leader_epochs.clone(),
                event_clocks: event_clocks.clone(),
                last_path,
                set_aside,
                tally,
                matched_names,
                is_whole_run,
                ..progress
            }),
            ..stored
        };
        self.table.commit(write, &proposal).await?;

        for step in proposal.progress.iter().flat_map(|progress| &progress.moves) {
            let (epoch, clock) = (leader_epochs.get(&step.partition), event_clocks.get(&step.partition));
            self.checkpoint.advance(&step.partition, step.to, instant, epoch.copied(), clock.copied());
        }
        self.context.recalled().logs.extend(self.checkpoint.log().partitions());
        self.commits += 1;
        writer.orphans.forget_before(&self.checkpoint);
        let RecordCounts { applied: rows, outdated, filtered, dead_lettered } = counters.records;
        let [outdated, filtered, dead_letters] = [outdated, filtered, dead_lettered].map(|it| (it > 0).then_some(it));
        self.context.on_commit.get().inspect(|observe| observe(began.elapsed()));
        let (shard, millis) = (config.shard, began.elapsed().as_millis() as u64);
        tracing::info!(writer = config.writer_id, shard, %instant, rows, files, outdated, filtered, dead_letters, millis, "committed");
        self.report_commit(&held, counters);
        dead_letters::publish_committed(config, self.table).await
    }

    fn report_commit(&self, held: &[TopicPartition], counters: Counters) {
        self.context.reporter.problem(None);
        self.context.reporter.update(|status| {
            for partition in held {
                status.partitions.get_mut(partition).and_then(|partition| partition.held.pop_front());
            }
            let is_done = |(at, partition): (_, &PartitionStatus)| {
                let has_read_all = self.checkpoint.log().offset(at) >= partition.end_offset;
                partition.held.is_empty() && (has_read_all || self.held.contains_key(at))
            };
            status.activity = if status.partitions.iter().all(is_done) { Activity::Idle } else { Activity::Committing };
            status.counters += counters;
            self.show_checkpoint(status, true);
        });
    }
}
