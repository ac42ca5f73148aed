//! Writes one planned base file: the previous file's rows with their edits, then the new keys.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder, RecordBatch, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{filter_record_batch, interleave, is_not_null, nullif, take};
use futures::TryStreamExt;
use tributary_base::{compute, sabotaged};
use tributary_hudi::file::{ParquetFile, ROW_GROUP_BYTES, Stamp};
use tributary_hudi::metadata::WriteStat;
use tributary_hudi::schema::META_COLUMNS;
use tributary_hudi::sizes::steps_of;
use tributary_ledger::Attempt;

use super::super::files::BaseFile;
use super::super::{Job, META_BYTES};
use super::moves::MOVED_BYTES;
use super::plan::{Edit, FilePlan, Plan};
use crate::batch::Row;

pub(super) async fn write_file(
    job: &Job<'_>,
    plan: &Plan<'_>,
    planned: &FilePlan<'_>,
    task: usize,
) -> Attempt<WriteStat> {
    let FilePlan { target, previous, edits, inserts } = planned;
    let previous = match previous {
        Some(stored) => Some(stored.open(job.draft.write.storage()).await?),
        None => None,
    };
    let _memory = job.file_memory.reserve(memory_for(job, plan, planned, previous.as_ref())).await;
    let rows = previous.as_ref().map_or(0, ParquetFile::rows) as usize + inserts.len();
    let mut file = BaseFile::new(job, target, task, rows)?;

    if let Some(previous) = previous {
        let mut batches = previous.read(job.definition.schema.arrow_with_meta())?;
        let (mut first, mut edits) = (0, edits.as_slice());
        while let Some(stored) = batches.try_next().await? {
            let (here, later) = edits.split_at(edits.partition_point(|(at, _)| *at < first + stored.num_rows()));
            for rows in compute(|| apply(job, plan, &mut file.stamp, &stored, first, here))? {
                file.push(&rows).await?;
            }
            (first, edits) = (first + stored.num_rows(), later);
        }
    }
    if plan.moves.is_empty() && plan.fills.is_empty() {
        file.push_new(job, inserts).await?;
    } else {
        for rows in steps_of(inserts, MOVED_BYTES, |row| bytes_of(job, plan, *row)) {
            let (moved, places) = plan.moves.rows_of(job, rows).await?;
            let is_in_place = BooleanArray::from(vec![false; rows.len()]);
            let columns = compute(|| over_stored(job, plan, rows, moved.columns(), &places, &is_in_place))?;
            let rows = file.stamp.new_rows(columns.keys, columns.columns)?;
            file.push(&rows).await?;
        }
    }

    let num_deletes = edits.iter().filter(|(_, edit)| *edit == Edit::Remove).count() as u64;
    let (num_inserts, num_update_writes) = (inserts.len() as u64, edits.len() as u64 - num_deletes);
    Ok(WriteStat { num_inserts, num_update_writes, num_deletes, ..file.finish().await? })
}

/// A rewrite holds a row group as it is fetched, encoded and sent, and a batch of rows in several forms.
fn memory_for(job: &Job<'_>, plan: &Plan<'_>, planned: &FilePlan<'_>, previous: Option<&ParquetFile>) -> usize {
    const COPIES: usize = 4;
    let updates = planned.edits.iter().filter_map(|(_, edit)| match edit {
        Edit::Update(row) | Edit::Blank(row) | Edit::Renew(row) => Some(row),
        Edit::Remove => None,
    });
    let new_bytes: usize = updates.chain(&planned.inserts).map(|row| bytes_of(job, plan, *row)).sum();
    let stored_bytes = previous.map_or(0, |file| file.fetched_bytes() + file.batch_bytes());
    COPIES * (stored_bytes + new_bytes.min(ROW_GROUP_BYTES))
}

/// What a record takes as a stored row: its own columns, the meta columns, and the row that it moves.
fn bytes_of(job: &Job<'_>, plan: &Plan<'_>, record: Row) -> usize {
    job.batch.row_bytes(record) + META_BYTES + plan.moves.bytes_of(record)
}

/// The untouched rows of `stored`, which starts at position `first`; then its updated rows.
fn apply(
    job: &Job<'_>,
    plan: &Plan<'_>,
    stamp: &mut Stamp,
    stored: &RecordBatch,
    first: usize,
    edits: &[(usize, Edit)],
) -> tributary_hudi::Result<Vec<RecordBatch>> {
    let mut untouched = BooleanBufferBuilder::new(stored.num_rows());
    untouched.append_n(stored.num_rows(), true);
    untouched.set_bit(0, !sabotaged!(MergeDropsRows));
    let (mut rows, mut places, mut blanks) = (Vec::new(), Vec::new(), Vec::new());
    for &(position, edit) in edits {
        untouched.set_bit(position - first, false);
        if let Edit::Update(row) | Edit::Blank(row) | Edit::Renew(row) = edit {
            rows.push(row);
            places.push((edit != Edit::Renew(row)).then_some((position - first) as u32));
            blanks.push(edit == Edit::Blank(row));
        }
    }
    let mut output =
        vec![stamp.copied_rows(&filter_record_batch(stored, &BooleanArray::new(untouched.finish(), None))?)?];

    if !rows.is_empty() {
        let (places, columns) = (UInt32Array::from(places), &stored.columns()[META_COLUMNS.len()..]);
        let mut updated = over_stored(job, plan, &rows, columns, &places, &is_not_null(&places)?)?;
        if blanks.contains(&true) {
            let blanks = BooleanArray::from(blanks);
            for (column, _) in updated.columns.iter_mut().zip(&job.ownership.columns).filter(|(_, owned)| **owned) {
                *column = nullif(column, &blanks)?;
            }
        }
        output.push(stamp.new_rows(updated.keys, updated.columns)?);
    }
    Ok(output)
}

/// The batch's `rows`, with the columns that are not this writer's taken from `stored` at `places`; null where there
/// is no place. Only a row that is updated in place keeps the stored key and partition columns.
fn over_stored(
    job: &Job<'_>,
    plan: &Plan<'_>,
    rows: &[Row],
    stored: &[ArrayRef],
    places: &UInt32Array,
    is_in_place: &BooleanArray,
) -> tributary_hudi::Result<crate::batch::Gathered> {
    let mut gathered = job.batch.gather(rows)?;
    for (place, field) in job.definition.schema.fields().iter().enumerate() {
        if !job.ownership.columns[place] {
            let (kept, brought) = (take(&stored[place], places, None)?, &gathered.columns[place]);
            let identifies = job.definition.config.identity_fields().any(|name| name == field.name);
            gathered.columns[place] = if identifies { zip(is_in_place, &kept, brought)? } else { kept };
        }
    }

    // By column, where each row's value is: in what was gathered, in `stored`, or in a part of the batch.
    let mut sources: BTreeMap<usize, Vec<(usize, usize)>> = BTreeMap::new();
    for (at, row) in rows.iter().enumerate().filter(|_| !plan.fills.is_empty()) {
        for &(column, lender) in plan.fills.get(row).into_iter().flatten() {
            let source = lender.map_or((1, places.value(at) as usize), |(part, row)| (2 + part as usize, row as usize));
            sources.entry(column).or_insert_with(|| (0..rows.len()).map(|at| (0, at)).collect())[at] = source;
        }
    }
    for (column, sources) in sources {
        let parts = job.batch.parts.iter().map(|part| part.columns.column(column));
        let arrays = [&gathered.columns[column], &stored[column]].into_iter().chain(parts);
        gathered.columns[column] = interleave(&arrays.map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &sources)?;
    }
    Ok(gathered)
}
