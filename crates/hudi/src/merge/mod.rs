//! Merges a file slice's logs over its base file, within a memory budget.
//!
//! The first pass reads only keys and ordering values, and marks the rows that win. If the keys would not fit, it is
//! repeated for one share of their hashes at a time. The second pass streams out the marked rows.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, BooleanBufferBuilder, RecordBatch, StringArray};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use foldhash::HashMap;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tributary_base::compute;
use tributary_storage::Storage;

use crate::file::{ParquetFile, join, record_keys};
use crate::log::{Block, BlockKind, Delete, read_blocks};
use crate::ordering::{OrderingColumns, OrderingValue};
use crate::schema::{DELETE_MARKER, META_COLUMNS, TableSchema};
use crate::slice::{DataFile, FileSlice};
use crate::timeline::Timeline;
use crate::{Error, Result};

/// What a key costs in the map beyond its text, with the map's slack and growth.
const ENTRY_BYTES: usize = 200;

#[derive(Clone)]
pub struct Merger {
    storage: Storage,
    schema: TableSchema,
    ordering_fields: Vec<String>,
    /// Bytes that the keys of one pass may take.
    memory_budget: usize,
    /// Tells which blocks are committed, where a log's name does not: on version 6.
    timeline: Option<Arc<Timeline>>,
    /// The columns that stand in for the record key, on a table that leaves its meta columns empty.
    key_fields: Vec<String>,
}

enum Input {
    Base { path: String, size: u64 },
    Block(Block),
}

/// The logged change that wins for a key.
struct Winner {
    ordering: OrderingValue,
    /// The input and the row in it; `None` for a delete.
    row: Option<(usize, usize)>,
    /// An unconditional delete came before it, so the base file's row is gone whatever its ordering value.
    clears_base: bool,
    /// It replaces a row of the base file.
    is_update: bool,
}

/// The winners among the keys whose hash falls in one share.
struct Pass {
    share: u64,
    shares: u64,
    winners: HashMap<Box<str>, Winner>,
    bytes: usize,
    /// Those of the finished passes, and of this one so far.
    counts: Counts,
}

/// What the logs did to the base file's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub kept: u64,
    pub updates: u64,
    pub inserts: u64,
    pub deletes: u64,
}

/// A slice whose winning rows are known, and not yet read.
pub struct Merged {
    merger: Merger,
    /// Each with the marks of its winners; none where all of its rows win.
    inputs: Vec<(Input, Option<BooleanArray>)>,
    /// All zero for a slice without logs.
    pub counts: Counts,
}

impl Merged {
    /// The slice's current rows, with meta columns.
    pub fn rows(self) -> BoxStream<'static, Result<RecordBatch>> {
        let Self { merger, mut inputs, .. } = self;
        inputs.retain(|(_, marks)| marks.as_ref().is_none_or(BooleanArray::has_true));
        let parts =
            stream::iter(inputs).then(move |(input, marks)| {
                let merger = merger.clone();
                async move {
                    merger.read(&input, merger.schema.arrow_with_meta()).await.map(|rows| keep_marked(rows, marks))
                }
            });
        parts.try_flatten().boxed()
    }
}

impl Merger {
    pub fn new(storage: Storage, schema: TableSchema, ordering_fields: Vec<String>, memory_budget: usize) -> Self {
        Self { storage, schema, ordering_fields, memory_budget, timeline: None, key_fields: Vec::new() }
    }

    pub(crate) fn of_another_engine(self, timeline: Arc<Timeline>, key_fields: Vec<String>) -> Self {
        Self {
            timeline: Some(timeline).filter(|timeline| timeline.version().names_logs_by_slice()),
            key_fields,
            ..self
        }
    }

    pub async fn merge(&self, partition: &str, slice: &FileSlice) -> Result<Merged> {
        let inputs = self.inputs(partition, slice).await?;
        let (mut marks, mut counts) = (vec![None; inputs.len()], Counts::default());
        if !slice.logs.is_empty() {
            marks = self.mark_winners(&inputs, &mut counts).await?.into_iter().map(Some).collect();
        }
        Ok(Merged { merger: self.clone(), inputs: inputs.into_iter().zip(marks).collect(), counts })
    }

    /// The deletes in one log: those of its delete blocks, and its rows that are marked as deleted.
    pub async fn deletes_in(&self, partition: &str, log: &DataFile) -> Result<Vec<Delete>> {
        let mut deletes = Vec::new();
        let columns = deciding_columns(&self.schema, &self.ordering_fields);
        for input in self.inputs(partition, &FileSlice { base: None, logs: vec![log.clone()] }).await? {
            if let Input::Block(block @ Block { kind: BlockKind::Delete, .. }) = &input {
                deletes.extend(block.deletes(&self.storage).await?);
            } else if columns.column_with_name(DELETE_MARKER).is_some() {
                let mut batches = self.read(&input, Arc::clone(&columns)).await?;
                while let Some(batch) = batches.try_next().await? {
                    let (keys, ordering) = (self.keys(&batch)?, OrderingColumns::of(&batch, &self.ordering_fields)?);
                    let marker = batch.column_by_name(DELETE_MARKER).and_then(|column| column.as_boolean_opt());
                    let marked = marker.into_iter().flatten().enumerate().filter(|(_, mark)| *mark == Some(true));
                    let delete = |(row, _)| Delete { key: keys.value(row).to_owned(), ordering: ordering.value(row) };
                    deletes.extend(marked.map(delete));
                }
            }
        }
        Ok(deletes)
    }

    /// The blocks in the order of replay, then the base file.
    async fn inputs(&self, partition: &str, slice: &FileSlice) -> Result<Vec<Input>> {
        let mut blocks: Vec<Block> = Vec::new();
        for log in &slice.logs {
            for block in read_blocks(&self.storage, &join(partition, &log.name), log.size).await? {
                // Each log of ours is written whole, by the commit that it is named for.
                if log.name.is_ours() && self.timeline.is_none() && block.instant != log.name.instant {
                    return Err(Error::damaged(block.path, format_args!("it holds a log of commit {}", block.instant)));
                }
                match block.kind {
                    BlockKind::Rollback => blocks.retain(|earlier| Some(earlier.instant) != block.target),
                    _ if self.timeline.as_ref().is_some_and(|it| it.visible_since(block.instant).is_none()) => {}
                    _ => blocks.push(block),
                }
            }
        }
        let base = slice.base.iter().map(|base| Input::Base { path: join(partition, &base.name), size: base.size });
        Ok(blocks.into_iter().map(Input::Block).chain(base).collect())
    }

    async fn read(&self, input: &Input, schema: SchemaRef) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        match input {
            Input::Base { path, size } => ParquetFile::open_base(&self.storage, path, *size).await?.read(schema),
            Input::Block(block) => block.rows(&self.storage, schema).await,
        }
    }

    async fn mark_winners(&self, inputs: &[Input], counts: &mut Counts) -> Result<Vec<BooleanArray>> {
        let mut marks: Vec<_> = inputs.iter().map(|_| BooleanBufferBuilder::new(0)).collect();
        let mut shares = vec![(0, 1)];
        while let Some((share, of)) = shares.pop() {
            let mut pass = Pass { share, shares: of, winners: HashMap::default(), bytes: 0, counts: *counts };
            if self.run_pass(&mut pass, inputs, &mut marks).await? {
                *counts = pass.counts;
                for (winner, (input, row)) in pass.winners.values().filter_map(|winner| Some((winner, winner.row?))) {
                    marks[input].set_bit(row, true);
                    *(if winner.is_update { &mut counts.updates } else { &mut counts.inserts }) += 1;
                }
            } else {
                shares.extend([(share, of * 2), (share + of, of * 2)]);
            }
        }
        Ok(marks.iter_mut().map(|marks| BooleanArray::new(marks.finish(), None)).collect())
    }

    fn keys(&self, batch: &RecordBatch) -> Result<StringArray> {
        match self.key_fields.as_slice() {
            [] => record_keys(batch).cloned(),
            [field] => Ok(cast(batch.column(batch.schema().index_of(field)?), &DataType::Utf8)?.as_string().clone()),
            _ => Err(Error::invalid("logs cannot be merged by a composite key that is not stored with the rows")),
        }
    }

    /// Marks the base file's winners, and leaves the logs' in `pass`. False if the keys outgrew the budget.
    async fn run_pass(&self, pass: &mut Pass, inputs: &[Input], marks: &mut [BooleanBufferBuilder]) -> Result<bool> {
        let key_columns = deciding_columns(&self.schema, &[&self.ordering_fields[..], &self.key_fields].concat());
        for (index, (input, marks)) in inputs.iter().zip(marks).enumerate() {
            if let Input::Block(block @ Block { kind: BlockKind::Delete, .. }) = input {
                for delete in block.deletes(&self.storage).await? {
                    let ordering = if self.ordering_fields.is_empty() { OrderingValue::Null } else { delete.ordering };
                    let clears_base = ordering == OrderingValue::Null;
                    pass.offer(&delete.key, Winner { ordering, row: None, clears_base, is_update: false });
                }
                if pass.has_outgrown(self.memory_budget) {
                    return Ok(false);
                }
                continue;
            }
            let mut batches = self.read(input, Arc::clone(&key_columns)).await?;
            let mut first_row = 0;
            while let Some(batch) = batches.try_next().await? {
                marks.resize(marks.len().max(first_row + batch.num_rows()));
                let ordering = OrderingColumns::of(&batch, &self.ordering_fields)?.with_null_ints_as_zero();
                let keys = self.keys(&batch)?;
                let marker = batch.column_by_name(DELETE_MARKER).and_then(|column| column.as_boolean_opt());
                let keys = keys.iter().map(Option::unwrap_or_default).enumerate();
                compute(|| match input {
                    Input::Base { .. } => keys
                        .filter(|(row, key)| pass.base_row_wins(key, || ordering.value(*row)))
                        .for_each(|(row, _)| marks.set_bit(first_row + row, true)),
                    Input::Block(_) => keys.for_each(|(row, key)| {
                        let is_deleted = marker.is_some_and(|marker| marker.is_valid(row) && marker.value(row));
                        let place = (!is_deleted).then_some((index, first_row + row));
                        pass.offer(
                            key,
                            Winner { ordering: ordering.value(row), row: place, clears_base: false, is_update: false },
                        );
                    }),
                });
                if pass.has_outgrown(self.memory_budget) {
                    return Ok(false);
                }
                first_row += batch.num_rows();
            }
        }
        Ok(true)
    }
}

/// The columns that decide between a key's rows.
pub fn deciding_columns(schema: &TableSchema, ordering_fields: &[String]) -> SchemaRef {
    let all = schema.arrow_with_meta();
    let decides = |name: &String| name == META_COLUMNS[2] || name == DELETE_MARKER || ordering_fields.contains(name);
    Arc::new(Schema::new(all.fields().iter().filter(|field| decides(field.name())).cloned().collect::<Vec<_>>()))
}

/// What an ordering value holds beside itself.
fn heap_bytes(value: &OrderingValue) -> usize {
    match value {
        OrderingValue::Text(text) => text.len(),
        OrderingValue::Several(values) => size_of_val(&**values) + values.iter().map(heap_bytes).sum::<usize>(),
        _ => 0,
    }
}

impl Pass {
    fn has_outgrown(&self, budget: usize) -> bool {
        self.bytes > budget && self.winners.len() > 1
    }

    fn owns(&self, key: &str) -> bool {
        self.shares == 1 || foldhash::quality::FixedState::default().hash_one(key) % self.shares == self.share
    }

    fn offer(&mut self, key: &str, change: Winner) {
        if !self.owns(key) {
            return;
        }
        match self.winners.get_mut(key) {
            None => {
                self.bytes += key.len() + heap_bytes(&change.ordering) + ENTRY_BYTES;
                self.winners.insert(key.into(), change);
            }
            Some(earlier) if change.clears_base || change.ordering.supersedes(&earlier.ordering) => {
                self.bytes = self.bytes + heap_bytes(&change.ordering) - heap_bytes(&earlier.ordering);
                *earlier = Winner { clears_base: change.clears_base || earlier.clears_base, ..change };
            }
            Some(_) => {}
        }
    }

    fn base_row_wins(&mut self, key: &str, ordering: impl FnOnce() -> OrderingValue) -> bool {
        if !self.owns(key) {
            return false;
        }
        if let Some(logged) = self.winners.get_mut(key) {
            if logged.clears_base || logged.ordering.supersedes(&ordering()) {
                logged.is_update = true;
                self.counts.deletes += u64::from(logged.row.is_none());
                return false;
            }
            logged.row = None;
        }
        self.counts.kept += 1;
        true
    }
}

fn keep_marked(
    batches: BoxStream<'static, Result<RecordBatch>>,
    marks: Option<BooleanArray>,
) -> BoxStream<'static, Result<RecordBatch>> {
    let Some(marks) = marks else { return batches };
    let mut first_row = 0;
    let keep = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        let rows = batch.num_rows().min(marks.len() - first_row);
        let kept = filter_record_batch(&batch.slice(0, rows), &marks.slice(first_row, rows))?;
        first_row += rows;
        Ok(kept)
    };
    batches.map(keep).boxed()
}
