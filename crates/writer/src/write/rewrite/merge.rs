//! Writes one planned base file: the previous file's rows with their edits, and then the new keys.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, BooleanArray, BooleanBufferBuilder, RecordBatch, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{filter_record_batch, interleave, is_not_null, nullif, take};
use futures::TryStreamExt;
use tributary_base::{Result, compute, sabotaged};
use tributary_hudi::file::{ParquetFile, ROW_GROUP_BYTES};
use tributary_hudi::metadata::WriteStat;
use tributary_hudi::schema::META_COLUMNS;
use tributary_hudi::sizes::steps_of;
use tributary_ledger::Attempt;

use super::moves::{MOVED_BYTES, MovedRows};
use super::plan::{Edit, FilePlan, Plan, RowEdit};
use crate::rows::{Gathered, Row};
use crate::write::files::BaseFile;
use crate::write::job::{Job, META_BYTES};
use crate::write::missing_values::{Fill, FillSource};

/// The stored rows that some records are laid over.
struct StoredRows<'a> {
    /// The data columns of the stored rows.
    columns: &'a [ArrayRef],
    /// Each record's index into them. It is null where nothing is kept of a stored row.
    indices: UInt32Array,
    /// Only a row that is updated in place keeps the stored key and partition columns.
    is_in_place: BooleanArray,
}

pub(super) async fn write_file(
    job: &Job<'_>,
    plan: &Plan<'_>,
    planned: &FilePlan<'_>,
    task: usize,
) -> Attempt<WriteStat> {
    let FilePlan { target, previous, edits, inserts } = planned;
    let previous = match previous {
        Some(stored) => Some(stored.open(job.storage()).await?),
        None => None,
    };
    let _memory = job.file_memory.reserve(memory_for(job, plan, planned, previous.as_ref())).await;
    let rows = previous.as_ref().map_or(0, ParquetFile::rows) as usize + inserts.len();
    let mut file = BaseFile::new(job, target, task, rows)?;
    if let Some(previous) = previous {
        copy_with_edits(job, plan, &mut file, previous, edits).await?;
    }
    insert(job, plan, &mut file, inserts).await?;

    let num_deletes = edits.iter().filter(|it| it.edit == Edit::Remove).count() as u64;
    let num_update_writes = edits.len() as u64 - num_deletes;
    Ok(WriteStat { num_inserts: inserts.len() as u64, num_update_writes, num_deletes, ..file.finish().await? })
}

/// A rewrite holds a row group as it is fetched, encoded and sent, and a batch of rows in several forms.
fn memory_for(job: &Job<'_>, plan: &Plan<'_>, planned: &FilePlan<'_>, previous: Option<&ParquetFile>) -> usize {
    const COPIES: usize = 4;
    let records = planned.edits.iter().filter_map(|it| it.edit.record()).chain(planned.inserts.iter().copied());
    let new_bytes: usize = records.map(|record| bytes_of(job, plan, record)).sum();
    let stored_bytes = previous.map_or(0, |file| file.fetched_bytes() + file.batch_bytes());
    COPIES * (stored_bytes + new_bytes.min(ROW_GROUP_BYTES))
}

/// Returns what a record takes as a stored row: its own columns, the meta columns, and the row that it moves.
fn bytes_of(job: &Job<'_>, plan: &Plan<'_>, record: Row) -> usize {
    job.rows.row_bytes(record) + META_BYTES + plan.moves.bytes_of(record)
}

/// Of each batch of the previous file, it writes first the untouched rows and then the updated ones.
async fn copy_with_edits(
    job: &Job<'_>,
    plan: &Plan<'_>,
    file: &mut BaseFile<'_>,
    previous: ParquetFile,
    mut edits: &[RowEdit],
) -> Result<()> {
    let mut batches = previous.read(job.definition.schema.arrow_with_meta())?;
    let mut first = 0;
    while let Some(stored) = batches.try_next().await? {
        let end = first + stored.num_rows();
        let (here, later) = edits.split_at(edits.partition_point(|edit| edit.position < end));
        let stamped = compute(|| -> tributary_hudi::Result<Vec<RecordBatch>> {
            let mut stamped = vec![file.stamp.copied_rows(&untouched_rows(&stored, first, here)?)?];
            if let Some(Gathered { keys, columns }) = updated_rows(job, plan, &stored, first, here)? {
                stamped.push(file.stamp.new_rows(keys, columns)?);
            }
            Ok(stamped)
        })?;
        for rows in stamped {
            file.push(&rows).await?;
        }
        first = end;
        edits = later;
    }
    Ok(())
}

async fn insert(job: &Job<'_>, plan: &Plan<'_>, file: &mut BaseFile<'_>, inserts: &[Row]) -> Result<()> {
    if plan.moves.is_empty() && plan.fills.is_empty() {
        return file.push_new(inserts).await;
    }
    for records in steps_of(inserts, MOVED_BYTES, |record| bytes_of(job, plan, *record)) {
        let MovedRows { rows, indices } = plan.moves.rows_of(job, records).await?;
        let stored_rows =
            StoredRows { columns: rows.columns(), indices, is_in_place: vec![false; records.len()].into() };
        let Gathered { keys, columns } = compute(|| lay_over(job, plan, records, &stored_rows))?;
        let rows = file.stamp.new_rows(keys, columns)?;
        file.push(&rows).await?;
    }
    Ok(())
}

/// `stored` starts at the position `first` of its file.
fn untouched_rows(stored: &RecordBatch, first: usize, edits: &[RowEdit]) -> tributary_hudi::Result<RecordBatch> {
    let mut untouched = BooleanBufferBuilder::new(stored.num_rows());
    untouched.append_n(stored.num_rows(), true);
    untouched.set_bit(0, !sabotaged!(MergeDropsRows));
    for edit in edits {
        untouched.set_bit(edit.position - first, false);
    }
    Ok(filter_record_batch(stored, &BooleanArray::new(untouched.finish(), None))?)
}

/// Returns the new values of the edited rows that are not removed, if there are any.
fn updated_rows(
    job: &Job<'_>,
    plan: &Plan<'_>,
    stored: &RecordBatch,
    first: usize,
    edits: &[RowEdit],
) -> tributary_hudi::Result<Option<Gathered>> {
    let mut records = Vec::new();
    let mut indices = Vec::new();
    let mut is_blank = Vec::new();
    for &RowEdit { position, edit } in edits {
        let Some(record) = edit.record() else { continue };
        records.push(record);
        indices.push(if matches!(edit, Edit::Recreate(_)) { None } else { Some((position - first) as u32) });
        is_blank.push(matches!(edit, Edit::Blank(_)));
    }
    if records.is_empty() {
        return Ok(None);
    }

    let indices = UInt32Array::from(indices);
    let columns = &stored.columns()[META_COLUMNS.len()..];
    let mut updated =
        lay_over(job, plan, &records, &StoredRows { columns, is_in_place: is_not_null(&indices)?, indices })?;
    if is_blank.contains(&true) {
        let is_blank = BooleanArray::from(is_blank);
        for (column, &is_owned) in updated.columns.iter_mut().zip(&job.ownership.columns) {
            if is_owned {
                *column = nullif(column, &is_blank)?;
            }
        }
    }
    Ok(Some(updated))
}

/// Returns the records as whole rows. The columns that are not this writer's come from the stored rows.
fn lay_over(job: &Job<'_>, plan: &Plan<'_>, records: &[Row], stored: &StoredRows) -> tributary_hudi::Result<Gathered> {
    let mut gathered = job.rows.gather(records)?;
    for (column, field) in job.definition.schema.fields().iter().enumerate() {
        if job.ownership.columns[column] {
            continue;
        }
        let mut values = take(&stored.columns[column], &stored.indices, None)?;
        if job.definition.config.identity_fields().any(|name| name == field.name) {
            values = zip(&stored.is_in_place, &values, &gathered.columns[column])?;
        }
        gathered.columns[column] = values;
    }
    if !plan.fills.is_empty() {
        fill_missing_values(job, plan, records, stored, &mut gathered.columns)?;
    }
    Ok(gathered)
}

fn fill_missing_values(
    job: &Job<'_>,
    plan: &Plan<'_>,
    records: &[Row],
    stored: &StoredRows,
    columns: &mut [ArrayRef],
) -> tributary_hudi::Result<()> {
    // A column is interleaved from these arrays: itself, the stored column, and that column of each part.
    const ITSELF: usize = 0;
    const STORED: usize = 1;
    const FIRST_PART: usize = 2;

    let unfilled = || (0..records.len()).map(|index| (ITSELF, index)).collect();
    let mut picks_by_column: BTreeMap<usize, Vec<(usize, usize)>> = BTreeMap::new();
    for (index, record) in records.iter().enumerate() {
        let Some(fills) = plan.fills.get(record) else { continue };
        for &Fill { column, source } in fills {
            picks_by_column.entry(column).or_insert_with(unfilled)[index] = match source {
                FillSource::StoredRow => (STORED, stored.indices.value(index) as usize),
                FillSource::Batch(row) => (FIRST_PART + row.part as usize, row.index as usize),
            };
        }
    }
    for (column, picks) in picks_by_column {
        let parts = job.rows.parts().iter().map(|part| part.columns.column(column));
        let arrays = [&columns[column], &stored.columns[column]].into_iter().chain(parts);
        columns[column] = interleave(&arrays.map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &picks)?;
    }
    Ok(())
}
