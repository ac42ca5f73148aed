//! What a rewrite must know of the stored values of other writers, where column groups share a row.

use arrow::array::RecordBatch;
use foldhash::HashSet;
use tributary_base::{Result, sabotaged};
use tributary_hudi::merge::deciding_columns;
use tributary_hudi::ordering::{OrderingColumns, OrderingValue};

use super::lookup::Match;
use super::stored::StoredFile;
use crate::write::job::Job;

/// Returns those of the rows at `positions` that no other writer has filled, if this is a column group's writer. It
/// removes and moves those as it would within one batch, so that it makes no difference where a batch ends.
pub(super) async fn unshared_rows(
    job: &Job<'_>,
    stored: StoredFile<'_>,
    positions: &[usize],
) -> Result<HashSet<usize>> {
    let Job { definition, ownership, .. } = job;
    // Without ordering fields, the table's own writer may have brought a row with nothing but its key.
    if ownership.group.is_none() || definition.config.ordering_fields.is_empty() || positions.is_empty() {
        return Ok(HashSet::default());
    }
    let mut others_columns = Vec::new();
    for (column, field) in definition.schema.fields().iter().enumerate() {
        if !ownership.columns[column] && !definition.config.identity_fields().any(|name| name == field.name) {
            others_columns.push(column);
        }
    }
    let mut unshared = HashSet::default();
    let mut first = 0;
    let note = |rows: RecordBatch| {
        for row in 0..rows.num_rows() {
            if others_columns.iter().all(|column| rows.column(*column).is_null(row)) {
                unshared.insert(positions[first + row]);
            }
        }
        first += rows.num_rows();
        Ok(())
    };
    stored.visit_rows_at(job.storage(), definition.schema.arrow(), positions, note).await?;
    Ok(unshared)
}

/// A column group's ordering value in a row that is deleted.
pub(super) struct TakenValue<'a> {
    pub(super) group: &'a str,
    pub(super) key: &'a str,
    pub(super) ordering: OrderingValue,
}

/// Returns the groups' values in the `deleted` rows, whose positions rise. They are remembered as deleted too, or a
/// replay of a group's stream would bring them back.
pub(super) async fn taken_values<'a>(
    job: &Job<'a>,
    stored: StoredFile<'_>,
    deleted: &[&Match<'a>],
) -> Result<Vec<TakenValue<'a>>> {
    let groups = job.definition.column_groups.iter().filter(|group| !group.ordering_fields.is_empty());
    let fields: Vec<String> = groups.clone().flat_map(|group| group.ordering_fields.clone()).collect();
    if fields.is_empty() || deleted.is_empty() || sabotaged!(ForgetsGroupValues) {
        return Ok(Vec::new());
    }
    let positions: Vec<usize> = deleted.iter().map(|found| found.position).collect();
    let mut taken = Vec::new();
    let mut first = 0;
    let note = |rows: RecordBatch| {
        for group in groups.clone() {
            let values = OrderingColumns::of(&rows, &group.ordering_fields)?;
            for row in (0..rows.num_rows()).filter(|row| !values.lacks_value(*row)) {
                let key = deleted[first + row].key;
                taken.push(TakenValue { group: &group.name, key, ordering: values.stored_value(row) });
            }
        }
        first += rows.num_rows();
        Ok(())
    };
    stored.visit_rows_at(job.storage(), deciding_columns(&job.definition.schema, &fields), &positions, note).await?;
    Ok(taken)
}
