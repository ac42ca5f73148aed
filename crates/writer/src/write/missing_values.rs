//! Finds the values that an update has left out because they are unchanged, as PostgreSQL does with large values.
//!
//! Each comes from the newest earlier version of the key that has it: a record of the same batch, or the stored row.

use std::collections::BTreeMap;

use tributary_hudi::ordering::OrderingValue;

use crate::rows::Row;

/// The values that a key's winning update lacks.
#[derive(Default)]
pub(super) struct MissingValues {
    /// For each missing column, the latest earlier record of the batch that has a value.
    by_column: BTreeMap<usize, Option<EarlierRecord>>,
    /// While a value is not in the batch, these are the earlier updates that the winner has replaced. They cannot
    /// be filled if it cannot.
    pub(super) replaced: Vec<Row>,
}

struct EarlierRecord {
    row: Row,
    ordering: OrderingValue,
}

/// Where one missing value is.
#[derive(Clone, Copy)]
pub(super) struct Fill {
    pub(super) column: usize,
    pub(super) source: FillSource,
}

#[derive(Clone, Copy)]
pub(super) enum FillSource {
    Batch(Row),
    StoredRow,
}

/// A column whose value is neither in the batch nor in the table.
pub(super) struct UnfillableColumn(pub(super) usize);

impl MissingValues {
    /// Few records lack values, so the result is boxed.
    pub(super) fn of_columns(columns: &[usize]) -> Box<Self> {
        Box::new(Self { by_column: columns.iter().map(|column| (*column, None)).collect(), replaced: Vec::new() })
    }

    /// Takes the values from the record that this update replaces, or from where that record would have taken them.
    pub(super) fn inherit(&mut self, row: Row, ordering: &OrderingValue, mut its_missing: Self) {
        for (column, source) in &mut self.by_column {
            *source = match its_missing.by_column.remove(column) {
                Some(its_source) => its_source,
                None => Some(EarlierRecord { row, ordering: ordering.clone() }),
            };
        }
        if self.by_column.values().any(Option::is_none) {
            self.replaced = its_missing.replaced;
            self.replaced.push(row);
        }
    }

    /// Says where each value is. `stored` is the ordering value of the stored row, if there is one to take from.
    pub(super) fn resolve(&self, stored: Option<&OrderingValue>) -> Result<Vec<Fill>, UnfillableColumn> {
        let mut fills = Vec::with_capacity(self.by_column.len());
        for (&column, earlier) in &self.by_column {
            let source = match earlier {
                Some(earlier) if stored.is_none_or(|stored| earlier.ordering.supersedes(stored)) => {
                    FillSource::Batch(earlier.row)
                }
                _ if stored.is_some() => FillSource::StoredRow,
                _ => return Err(UnfillableColumn(column)),
            };
            fills.push(Fill { column, source });
        }
        Ok(fills)
    }
}
