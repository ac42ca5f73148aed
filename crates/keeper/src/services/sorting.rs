//! Sorts more rows than fit in memory: ranks them by their sort keys, then reads them again for each range of ranks.

use std::ops::Range;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, interleave_record_batch};
use arrow::row::{RowConverter, Rows, SortField};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tributary_hudi::file::BATCH_ROWS;
use tributary_hudi::schema::TableSchema;
use tributary_hudi::{Error, Result, compute};

type Batches<'a> = BoxStream<'a, Result<RecordBatch>>;
/// Gives the same rows in the same order each time.
type Read<'a> = &'a (dyn Fn() -> Batches<'static> + Sync);

pub(super) fn check(schema: &TableSchema, fields: &[String]) -> Result<()> {
    let is_plain =
        |field: &&String| schema.arrow().field_with_name(field).is_ok_and(|field| !field.data_type().is_nested());
    match fields.iter().find(|field| !is_plain(field)) {
        Some(field) => Err(Error::Invalid(format!("sortBy names {field}, which is not a plain column of the schema"))),
        None => Ok(()),
    }
}

/// Ascending, nulls first; equal rows keep their order. Only the sort keys of all rows are ever held at once.
pub(super) async fn sorted<'a>(read: Read<'a>, fields: &[String], budget: usize) -> Result<Batches<'a>> {
    let (ranks, bytes) = rank(read(), fields).await?;
    let passes = bytes.div_ceil(budget.max(1)).max(1);
    let (rows, share) = (ranks.len(), ranks.len().div_ceil(passes).max(1));
    let ranges = (0..rows).step_by(share).map(move |start| start..rows.min(start + share));
    let ranks = std::sync::Arc::new(ranks);
    let parts = stream::iter(ranges).then(move |range| {
        let ranks = std::sync::Arc::clone(&ranks);
        async move { in_order(read(), &ranks, range).await }
    });
    Ok(parts.try_flatten().boxed())
}

/// Each row's place in the sorted order, and the size of all rows in memory.
async fn rank(mut batches: Batches<'_>, fields: &[String]) -> Result<(Vec<u32>, usize)> {
    let (mut keys, mut bytes): (Option<(RowConverter, Rows)>, usize) = (None, 0);
    while let Some(batch) = batches.try_next().await? {
        let columns: Vec<_> = fields.iter().filter_map(|field| batch.column_by_name(field).cloned()).collect();
        let (converter, rows) = match &mut keys {
            Some(keys) => keys,
            None => {
                let converter =
                    RowConverter::new(columns.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
                let rows = converter.empty_rows(0, 0);
                keys.insert((converter, rows))
            }
        };
        compute(|| converter.append(rows, &columns))?;
        bytes += batch.get_array_memory_size();
    }
    let Some((_, keys)) = keys else { return Ok((Vec::new(), 0)) };
    let mut order: Vec<u32> = (0..keys.num_rows() as u32).collect();
    compute(|| order.sort_by_key(|row| keys.row(*row as usize)));
    let mut ranks = vec![0; order.len()];
    order.into_iter().zip(0..).for_each(|(row, rank)| ranks[row as usize] = rank);
    Ok((ranks, bytes))
}

async fn in_order(mut batches: Batches<'_>, ranks: &[u32], range: Range<usize>) -> Result<Batches<'static>> {
    let (mut kept, mut places, mut ranks) = (Vec::new(), vec![(0, 0); range.len()], ranks);
    while let Some(batch) = batches.try_next().await? {
        let own =
            ranks.split_off(..batch.num_rows()).ok_or_else(|| Error::encoding("the rows changed while sorted"))?;
        let is_wanted = |rank: &&u32| range.contains(&(**rank as usize));
        for (row, rank) in own.iter().filter(is_wanted).enumerate() {
            places[*rank as usize - range.start] = (kept.len(), row);
        }
        let wanted: BooleanArray = own.iter().map(|rank| Some(is_wanted(&rank))).collect();
        kept.push(compute(|| filter_record_batch(&batch, &wanted))?);
    }
    let steps = (0..places.len()).step_by(BATCH_ROWS).map(move |start| {
        let places = &places[start..places.len().min(start + BATCH_ROWS)];
        Ok(compute(|| interleave_record_batch(&kept.iter().collect::<Vec<_>>(), places))?)
    });
    Ok(stream::iter(steps).boxed())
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
        for budget in [1, 500, usize::MAX] {
            let output: Vec<RecordBatch> =
                sorted(&read, &["key".into()], budget).await.unwrap().try_collect().await.unwrap();
            let values = output.iter().flat_map(|batch| batch.column(1).as_primitive::<Int32Type>().values().to_vec());
            assert!(values.eq(expected.iter().map(|row| row.1)), "budget {budget}");
        }
    }
}
