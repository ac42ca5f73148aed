//! Settles the checkpoint before a session reads: starts, resets or extends it, and compares it with the source.

use std::collections::BTreeMap;
use std::sync::Arc;

use tributary_commit::{
    Checkpoint, Claims, Feature, Move, MoveKind, Progress, Proposal, Reason, Result, Table, TopicPartition,
};

use super::clocks::start_clocks;
use super::{Context, Session};
use crate::dead_letters::{self, Mailbox};
use crate::intake::Intake;
use crate::losses::{self, Findings};
use crate::patience::Patience;
use crate::records::{Ownership, with_assigned_columns};
use crate::source::SourceState;
use crate::{Resolver, WorkerConfig, positions};

impl<'a> Session<'a> {
    pub(crate) async fn start(context: &'a Arc<Context>, table: &'a mut Table, is_first: bool) -> Result<Self> {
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
            let stored = ledger.checkpoints.get(&config.writer_id);
            context.recalled().stop = stored.and_then(|checkpoint| checkpoint.stop.clone());
            let source = context.survey().await.inspect_err(|_| show_known_truncations(context, table))?;
            let (storage, now_millis) = (table.storage().clone(), table.host().clock.now_millis());
            let resolver = Resolver { source: &*context.source, state: &source, table: &storage, now_millis };
            let mut progress = positions::adjustment(config, table, &resolver, is_first).await?;
            if let (None, Some(mut checkpoint)) = (&progress, stored.cloned()) {
                let mut assigned = unfinished_partitions(config, &source, &checkpoint);
                let findings = examine(context, table, &source, &ownership, &mut checkpoint, &assigned).await?;
                progress = mending(config, &source, &checkpoint, &findings);
                if progress.is_none() {
                    assigned.retain(|partition| !findings.held.contains_key(partition));
                    context.reporter.held_partitions(&findings.held);
                    return Ok(Self {
                        context,
                        table,
                        source,
                        checkpoint,
                        assigned,
                        held: findings.held,
                        stores_epochs: ledger.has(Feature::LeaderEpochs),
                        definition: definition.clone(),
                        ownership,
                        uncommitted: None,
                        mailbox,
                        patience: Patience::new(config),
                        commits: 0,
                    });
                }
            }
            let write = table.begin(&context.author, Claims::Nothing).await?;
            table.commit(write, &Proposal { revision: definition.revision, progress, ..Proposal::default() }).await?;
        }
    }
}

/// These stalls stand also while the source cannot be reached, and in a new pod.
fn show_known_truncations(context: &Context, table: &Table) {
    let config = &context.config;
    let Some(checkpoint) = table.ledger().checkpoints.get(&config.writer_id) else { return };
    if !config.skip_lost_offsets && config.reset.as_ref().is_none_or(|reset| reset.sequence <= checkpoint.epoch) {
        let stall = |(partition, position)| losses::truncation(&partition, &position).map(|stall| (partition, stall));
        context.reporter.held_partitions(&checkpoint.log().partitions().filter_map(stall).collect::<BTreeMap<_, _>>());
    }
}

/// The shard's partitions that have not reached the stop.
fn unfinished_partitions(config: &WorkerConfig, source: &SourceState, checkpoint: &Checkpoint) -> Vec<TopicPartition> {
    let mut partitions = positions::of_shard(config, source, checkpoint.stop.as_ref());
    if let Some(stop) = &checkpoint.stop {
        // A partition that the stop lists needs a checkpoint even if there is nothing to read.
        let is_listed =
            |at: &TopicPartition| stop.offsets.get(&at.topic).is_some_and(|it| it.contains_key(&at.partition));
        partitions.retain(|at| is_listed(at) && checkpoint.log().offset(at) < Some(stop.offset(at)));
    }
    partitions
}

/// Compares the checkpoint with the logs, and keeps what that shows: in `checkpoint`, and for later sessions.
async fn examine(
    context: &Context,
    table: &mut Table,
    source: &SourceState,
    ownership: &Ownership,
    checkpoint: &mut Checkpoint,
    partitions: &[TopicPartition],
) -> Result<Findings> {
    let stored = checkpoint.log().clone();
    context.recalled().complete(checkpoint);
    start_clocks(&context.config, table, ownership, checkpoint, partitions).await?;
    let findings = losses::examine(&context.config, &*context.source, source, checkpoint, partitions).await?;
    for (partition, found) in &findings.learned {
        checkpoint.position_mut(partition).into_iter().for_each(|position| *position = *found);
    }
    let news: Vec<_> = checkpoint.log().partitions().filter(|(at, known)| stored.get(at) != Some(*known)).collect();
    #[cfg(feature = "sabotage")]
    let news = match tributary_commit::sabotage::Sabotage::NoLastingStall.is_active() {
        true => news.into_iter().filter(|(_, known)| known.parted_at.is_none()).collect(),
        false => news,
    };
    // Until the ledger has it, a log that grows meanwhile must not undo the finding.
    context.recalled().logs.extend(news.iter().cloned());
    if !news.is_empty() && table.ledger().has(Feature::LeaderEpochs) {
        table.note_logs(&context.config.writer_id, &news).await?;
    }
    Ok(findings)
}

/// The commit that the findings call for, if any.
fn mending(
    config: &WorkerConfig,
    source: &SourceState,
    checkpoint: &Checkpoint,
    findings: &Findings,
) -> Option<Progress> {
    let planned = |kind, moves| positions::progress(config, Some(checkpoint), source, kind, moves);
    if !findings.skips.is_empty() {
        for Move { partition, from, to } in &findings.skips {
            tracing::warn!(writer = config.writer_id, %partition, from, to, "skipping offsets that the source lost");
        }
        return Some(planned(MoveKind::Skip, findings.skips.clone()));
    }
    let stop = findings.shorter_stop.clone()?;
    tracing::warn!(writer = config.writer_id, offsets = ?stop.offsets, "a log was truncated, and stopAt goes back with it");
    Some(Progress { stop: Some(stop), shortens_stop: true, ..planned(MoveKind::Bound, Vec::new()) })
}
