//! Sorts more rows than fit in memory, with no disk: it reads them again and again, and each time keeps the lowest
//! that are left and that fit.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, interleave_record_batch};
use arrow::row::{OwnedRow, Row, RowConverter, Rows, SortField};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tributary_base::compute;
use tributary_hudi::file::{BATCH_BYTES, BATCH_ROWS};
use tributary_hudi::schema::TableSchema;
use tributary_hudi::sizes::{RowSizes, steps_of};
use tributary_hudi::{Error, Result};

/// Beside its values, a row that is held takes its position, its key's offset, and its entry in the order.
const ROW_OVERHEAD_BYTES: usize = 8 + 8 + size_of::<Entry>();

type Batches<'a> = BoxStream<'a, Result<RecordBatch>>;
/// Gives the same rows in the same order each time.
type Read<'a> = &'a (dyn Fn() -> Batches<'static> + Sync);

/// Fails unless every field is a column that can be sorted by.
pub(super) fn check(schema: &TableSchema, fields: &[String]) -> Result<()> {
    let is_plain =
        |field: &&String| schema.arrow().field_with_name(field).is_ok_and(|field| !field.data_type().is_nested());
    match fields.iter().find(|field| !is_plain(field)) {
        Some(field) => Err(Error::Invalid(format!("sortBy names {field}, which is not a plain column of the schema"))),
        None => Ok(()),
    }
}

/// Yields the rows in ascending order with nulls first, and holds about `budget` bytes at most. Equal rows keep their
/// order.
pub(super) fn sorted<'a>(read: Read<'a>, fields: &'a [String], budget: usize) -> Batches<'a> {
    let first = Pass { fields, budget, converter: None, after: None, up_to: None, parts: Vec::new(), bytes: 0 };
    let passes = stream::try_unfold(Some(first), move |pass| async move {
        let Some(mut pass) = pass else { return Ok::<_, Error>(None) };
        let mut batches = read();
        let mut position = 0;
        while let Some(batch) = batches.try_next().await? {
            compute(|| pass.offer(&batch, position))?;
            position += batch.num_rows();
        }
        Ok(Some(compute(|| pass.finish())))
    });
    passes.try_flatten().boxed()
}

/// A row's sort key, and its position among all rows, which settles a tie.
type Rank = (OwnedRow, usize);

/// One reading of all rows.
struct Pass<'a> {
    fields: &'a [String],
    budget: usize,
    converter: Option<RowConverter>,
    /// The last row of the pass before.
    after: Option<Rank>,
    /// The last row that fits the budget, once one has been turned away.
    up_to: Option<Rank>,
    parts: Vec<Part>,
    bytes: usize,
}

struct Part {
    rows: RecordBatch,
    keys: Rows,
    positions: Vec<usize>,
}

/// A row that is held.
#[derive(Clone, Copy)]
struct Entry {
    part: u32,
    row: u32,
    bytes: usize,
}

impl<'a> Pass<'a> {
    /// `first` is the position of the batch's first row.
    fn offer(&mut self, batch: &RecordBatch, first: usize) -> Result<()> {
        let columns: Vec<_> = self.fields.iter().filter_map(|field| batch.column_by_name(field).cloned()).collect();
        let converter = match &mut self.converter {
            Some(converter) => converter,
            none => none.insert(RowConverter::new(
                columns.iter().map(|column| SortField::new(column.data_type().clone())).collect(),
            )?),
        };
        let keys = converter.convert_columns(&columns)?;
        self.keep_wanted(Part { rows: batch.clone(), keys, positions: (first..first + batch.num_rows()).collect() })?;
        if self.bytes > self.budget { self.defer_highest() } else { Ok(()) }
    }

    fn keep_wanted(&mut self, part: Part) -> Result<()> {
        let is_wanted = |rank: (Row<'_>, usize)| {
            self.after.as_ref().is_none_or(|(key, position)| rank > (key.row(), *position))
                && self.up_to.as_ref().is_none_or(|(key, position)| rank <= (key.row(), *position))
        };
        let wanted: BooleanArray = (0..part.positions.len()).map(|row| Some(is_wanted(part.rank(row)))).collect();
        if !wanted.has_true() {
            return Ok(());
        }
        let Some(converter) = &self.converter else { return Ok(()) };
        let kept = || wanted.values().set_indices();
        let mut keys = converter.empty_rows(kept().count(), kept().map(|row| part.keys.row(row).data().len()).sum());
        for row in kept() {
            keys.push(part.keys.row(row));
        }
        let positions: Vec<usize> = kept().map(|row| part.positions[row]).collect();
        let rows = filter_record_batch(&part.rows, &wanted)?;
        self.bytes += rows.get_array_memory_size() + keys.size() + positions.len() * ROW_OVERHEAD_BYTES;
        self.parts.push(Part { rows, keys, positions });
        Ok(())
    }

    /// Leaves the highest quarter of what is held to a later pass. One row always stays, so each pass gets on.
    fn defer_highest(&mut self) -> Result<()> {
        let order = self.order();
        let bytes: usize = order.iter().map(|entry| entry.bytes).sum();
        let lowest = steps_of(&order, bytes / 4 * 3, |entry| entry.bytes).next().unwrap_or_default();
        if lowest.is_empty() || lowest.len() == order.len() {
            return Ok(());
        }
        let (key, position) = self.rank(lowest[lowest.len() - 1]);
        self.up_to = Some((key.owned(), position));
        self.bytes = 0;
        for part in std::mem::take(&mut self.parts) {
            self.keep_wanted(part)?;
        }
        Ok(())
    }

    fn rank(&self, entry: Entry) -> (Row<'_>, usize) {
        self.parts[entry.part as usize].rank(entry.row as usize)
    }

    fn order(&self) -> Vec<Entry> {
        let mut order = Vec::with_capacity(self.parts.iter().map(|part| part.positions.len()).sum());
        for (Part { rows, .. }, part) in self.parts.iter().zip(0..) {
            let sizes = RowSizes::of_batch(rows);
            order.extend((0..rows.num_rows()).map(|row| Entry { part, row: row as u32, bytes: sizes.row(row) }));
        }
        order.sort_unstable_by_key(|entry| self.rank(*entry));
        order
    }

    /// Returns the rows that it has kept, in order, and the next pass if any were left to one.
    fn finish(mut self) -> (Batches<'static>, Option<Self>) {
        let order = self.order();
        let parts: Vec<RecordBatch> = self.parts.drain(..).map(|part| part.rows).collect();
        let steps = steps_of(&order, BATCH_BYTES, |entry| entry.bytes.max(BATCH_BYTES / BATCH_ROWS));
        let indices = |step: &[Entry]| step.iter().map(|entry| (entry.part as usize, entry.row as usize)).collect();
        let steps: Vec<Vec<_>> = steps.map(indices).collect();
        let batches = stream::iter(steps)
            .map(move |indices| Ok(compute(|| interleave_record_batch(&parts.iter().collect::<Vec<_>>(), &indices))?));
        let next = self.up_to.take().map(|last| Self { after: Some(last), bytes: 0, ..self });
        (batches.boxed(), next)
    }
}

impl Part {
    fn rank(&self, row: usize) -> (Row<'_>, usize) {
        (self.keys.row(row), self.positions[row])
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{AsArray, Int32Array};
    use arrow::datatypes::Int32Type;

    use super::*;

    #[tokio::test]
    async fn any_budget_gives_the_same_stable_order() {
        let rows: Vec<(Option<i32>, i32)> = (0..100).map(|row| ((row % 9 > 0).then_some(row * 7 % 10), row)).collect();
        let batch = |rows: &[(Option<i32>, i32)]| {
            let keys = Int32Array::from_iter(rows.iter().map(|row| row.0));
            let values = Int32Array::from_iter_values(rows.iter().map(|row| row.1));
            RecordBatch::try_from_iter_with_nullable([
                ("key", Arc::new(keys) as _, true),
                ("row", Arc::new(values) as _, false),
            ])
            .unwrap()
        };
        let batches: Vec<RecordBatch> = rows.chunks(30).map(batch).collect();
        let read = || stream::iter(batches.clone()).map(Ok).boxed();
        let mut expected = rows.clone();
        expected.sort();
        for budget in [1, 500, 3000, usize::MAX] {
            let output: Vec<RecordBatch> = sorted(&read, &["key".into()], budget).try_collect().await.unwrap();
            // A batch never spans two passes, so its size shows what a pass has held.
            assert!(output.iter().all(|batch| batch.num_rows() <= (budget / ROW_OVERHEAD_BYTES).max(30)));
            let values = output.iter().flat_map(|batch| batch.column(1).as_primitive::<Int32Type>().values().to_vec());
            assert!(values.eq(expected.iter().map(|row| row.1)), "budget {budget}");
        }
    }
}
