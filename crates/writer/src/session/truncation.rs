//! Applies a truncation: records it in the ledger, and then deletes the older rows of its source.
//!
//! The checkpoint stays before the truncation's message meanwhile. So after a crash the message is read again, and
//! whichever step is missing is taken then.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::Schema;
use futures::TryStreamExt;
use tributary_base::{Problem, Reason, Result};
use tributary_decode::changes::{TIME_COLUMN, TOPIC_COLUMN};
use tributary_hudi::keygen::KeyGenerator;
use tributary_hudi::ordering::OrderingColumns;
use tributary_hudi::scan_columns;
use tributary_ledger::{Attempt, Definition, Ledger, Proposal, ProposedDeletes, Truncation, TruncationStep};
use tributary_table::{commit, commit_empty, unless_aborted};

use super::Session;
use super::assignment::Assignment;
use crate::batch::Batch;
use crate::batch_limit::BatchLimit;
use crate::batcher::TruncationEvent;
use crate::rows::{RowNotes, RowOrigin};
use crate::strategy::Strategy;
use crate::write::{BatchWriter, Draft};

impl Session<'_> {
    /// Takes the next step. A new session then reads the message again.
    pub(super) async fn truncate(&mut self, event: TruncationEvent) -> Attempt {
        let writer_id = &self.context.config.writer_id;
        self.table.sync().await?;
        let ledger = Arc::clone(self.table.ledger());
        self.assignment.require_current(&ledger, writer_id)?;
        let stream = &event.partition.stream;
        match ledger.deletes.truncation(writer_id, stream).filter(|recorded| recorded.ordering >= event.ordering) {
            Some(recorded) if recorded.swept.is_some() => return Ok(()),
            Some(recorded) => self.sweep(recorded, &event).await?,
            None => self.record(&event).await?,
        }
        self.committer.has_committed = true;
        Ok(())
    }

    async fn record(&mut self, event: &TruncationEvent) -> Attempt {
        let stream = event.partition.stream.clone();
        let own_source = &self.assignment.checkpoint.position.source_id;
        let mut positions = self.table.ledger().checkpoints.values().map(|checkpoint| &checkpoint.position);
        if positions.any(|position| position.source_id != *own_source && position.streams.contains_key(&stream)) {
            return Err(refusal(event, "another writer reads a topic of that name in another Kafka cluster").into());
        }
        let truncation = Truncation {
            writer_id: self.context.config.writer_id.clone(),
            stream,
            table: event.source_table.clone(),
            ordering: event.ordering.clone(),
            swept: None,
        };
        let deletes = ProposedDeletes { truncation: Some(TruncationStep::Record(truncation)), ..Default::default() };
        commit_empty(self.table, &self.context.author, Proposal { deletes, ..Proposal::default() })
            .await?
            .done()
            .map_err(Into::into)
    }

    /// Deletes the rows in one commit, however many batches they take.
    async fn sweep(&mut self, truncation: &Truncation, event: &TruncationEvent) -> Attempt {
        let mut draft = BatchWriter::begin_atomic(self.table, &self.context.author).await?;
        let deleted = self.delete_older_rows(&mut draft, truncation, event).await;
        let rows = unless_aborted(self.table, draft.time(), deleted).await?;
        let (write, mut proposal) = draft.finish().await?;
        proposal.revision = self.assignment.definition.revision;
        proposal.deletes.truncation = Some(TruncationStep::Sweep(truncation.clone()));
        commit(self.table, write, &proposal).await?.done()?;
        tracing::info!(writer = truncation.writer_id, topic = truncation.stream, rows, "applied a truncation");
        Ok(())
    }

    /// Returns how many rows it has deleted. Each delete has its row's own ordering value, so it spares a newer row.
    async fn delete_older_rows(
        &mut self,
        draft: &mut Draft,
        truncation: &Truncation,
        event: &TruncationEvent,
    ) -> Attempt<usize> {
        let config = &self.context.config;
        let Assignment { definition, ownership, checkpoint, .. } = &self.assignment;
        let limit = BatchLimit::of(config, Strategy::of(&definition.config));
        let keys = KeyGenerator::new(&definition.config, &definition.schema).map_err(Problem::from)?;
        let is_only_source = has_one_stream(self.table.ledger());
        let columns: Vec<&str> = locating_columns(definition).chain([TOPIC_COLUMN, TIME_COLUMN]).collect();
        let storage = self.table.storage().clone();
        let mut stored =
            scan_columns(&storage, &columns, config.memory.key_cache_bytes()).await.map_err(Problem::from)?;

        let (mut batch, mut deleted) = (Batch::default(), 0);
        loop {
            let rows = stored.try_next().await.map_err(Problem::from)?;
            if let Some(rows) = &rows {
                let older = older_rows(rows, definition, truncation, is_only_source, event)?;
                add_deletes(&mut batch, &keys, as_deletes(&older, definition).map_err(Problem::from)?, event)?;
                limit.charge(&mut batch);
            }
            if rows.is_none() || limit.is_reached(&batch) {
                let writer = &mut *self.committer.writer;
                writer.admit(self.table, &batch).await?;
                deleted +=
                    writer.add(self.table, draft, &mut batch, definition, ownership, &checkpoint.position).await?;
                batch = Batch::default();
            }
            if rows.is_none() {
                return Ok(deleted);
            }
        }
    }
}

fn refusal(event: &TruncationEvent, why: &str) -> Problem {
    Reason::BadRecord.because(format_args!(
        "{} offset {}: it is a truncation, and the rows of its source cannot be told from others, since {why}. \
         Filter it out to pass over it",
        event.partition, event.message.offset
    ))
}

fn has_one_stream(ledger: &Ledger) -> bool {
    let mut streams = ledger.checkpoints.values().flat_map(|checkpoint| checkpoint.position.streams.keys());
    let first = streams.next();
    streams.all(|stream| Some(stream) == first)
}

/// Lists the columns that a delete needs.
fn locating_columns(Definition { config, .. }: &Definition) -> impl Iterator<Item = &str> {
    config.identity_fields().chain(config.ordering_fields.iter().map(String::as_str))
}

/// Selects the rows that the truncation deletes. Those from before the table noted each row's topic do not name one.
fn older_rows(
    rows: &RecordBatch,
    definition: &Definition,
    truncation: &Truncation,
    is_only_source: bool,
    event: &TruncationEvent,
) -> Result<RecordBatch> {
    let ordering = OrderingColumns::of(rows, &definition.config.ordering_fields)?;
    let topics = rows.column_by_name(TOPIC_COLUMN).and_then(|column| column.as_string_opt::<i32>());
    let is_of_event = |row| rows.column_by_name(TIME_COLUMN).is_some_and(|times| times.is_valid(row));
    let mut is_deleted = vec![false; rows.num_rows()];
    for row in (0..rows.num_rows()).filter(|row| ordering.value(*row) < truncation.ordering) {
        is_deleted[row] = match topics.filter(|topics| topics.is_valid(row)) {
            Some(topics) => topics.value(row) == truncation.stream,
            None if !is_only_source && is_of_event(row) => {
                return Err(refusal(event, &format!("some are from before the table had {TOPIC_COLUMN}")));
            }
            None => is_only_source,
        };
    }
    Ok(filter_record_batch(rows, &BooleanArray::from(is_deleted)).map_err(tributary_hudi::Error::from)?)
}

/// Gives the rows all of the table's columns, with nulls in those that a delete does not need.
fn as_deletes(rows: &RecordBatch, definition: &Definition) -> tributary_hudi::Result<RecordBatch> {
    let fields: Vec<_> = definition.schema.fields().iter().map(|field| field.arrow().with_nullable(true)).collect();
    let columns = fields.iter().map(|field| match rows.column_by_name(field.name()) {
        Some(column) => Arc::clone(column),
        None => new_null_array(field.data_type(), rows.num_rows()),
    });
    let columns = columns.collect();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}

fn add_deletes(batch: &mut Batch, keys: &KeyGenerator, rows: RecordBatch, event: &TruncationEvent) -> Result<()> {
    let count = rows.num_rows();
    let keyed = keys.generate(rows);
    if let Some(refused) = &keyed.refused {
        return Err(refusal(event, &format!("a stored row's {} is not valid: {}", refused.field, refused.why)));
    }
    let origin = RowOrigin::of(&tributary_decode::Message { partition: 0, ..event.message.clone() });
    let notes = RowNotes {
        is_delete: BooleanBuffer::new_set(count),
        missing_columns: BTreeMap::new(),
        source_partitions: [event.partition.clone()].into(),
        origins: vec![origin; count],
    };
    Ok(batch.add(keyed, notes, 0)?)
}
