//! Rows that lack a value which their update left unchanged, and where each finds it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tributary_decode::DecodeError;
use tributary_hudi::ordering::OrderingValue;
use tributary_ledger::{Checkpoint, Offset, Partition};

use super::changes::Change;
use crate::batch::{Batch, Row};

pub(crate) struct Patch {
    pub(crate) columns: Vec<usize>,
}

/// What a change must borrow.
#[derive(Default)]
pub(super) struct Debts {
    /// By column, the latest earlier row of the batch that has a value, with that row's ordering value.
    pub(super) lenders: BTreeMap<usize, Option<(Row, OrderingValue)>>,
    /// The rows that it won over since the last whole one.
    overtaken: Vec<Row>,
}

impl Debts {
    pub(super) fn of(batch: &Batch, row: Row) -> Option<Box<Self>> {
        let lenders = batch.patch(row)?.columns.iter().map(|column| (*column, None)).collect();
        Some(Box::new(Self { lenders, overtaken: Vec::new() }))
    }

    pub(super) fn borrow_from(&mut self, earlier: &mut Change) {
        if earlier.is_delete {
            return;
        }
        let Self { mut lenders, overtaken } = *earlier.debts.take().unwrap_or_default();
        for (column, lender) in &mut self.lenders {
            *lender = lenders.remove(column).unwrap_or_else(|| Some((earlier.row, earlier.ordering.clone())));
        }
        if self.lenders.values().any(Option::is_none) {
            self.overtaken = overtaken;
            self.overtaken.push(earlier.row);
        }
    }

    /// For each column the row of the batch that fills it, or `None` for the stored row, whose ordering value is
    /// given if there is one. Fails with a column that nothing can fill.
    pub(super) fn settle(&self, stored: Option<&OrderingValue>) -> Result<Vec<(usize, Option<Row>)>, usize> {
        let fill = |(&column, lender): (&usize, &Option<(Row, OrderingValue)>)| match (lender, stored) {
            (Some((row, ordering)), _) if stored.is_none_or(|stored| ordering.supersedes(stored)) => {
                Ok((column, Some(*row)))
            }
            (_, Some(_)) => Ok((column, None)),
            (_, None) => Err(column),
        };
        self.lenders.iter().map(fill).collect()
    }
}

/// The records whose missing value turned out to be nowhere, each with its field. Only writing shows that, so the batch
/// is read again, and then they are bad records.
#[derive(Clone, Default)]
pub(crate) struct Orphans(Arc<Mutex<BTreeMap<(Partition, i64), String>>>);

impl Orphans {
    pub(super) fn add(&self, batch: &Batch, row: Row, debts: &Debts, field: &str) {
        let rows = debts.overtaken.iter().copied().chain([row]).filter(|row| batch.patch(*row).is_some());
        let origins = rows.map(|row| batch.origin(row));
        self.lock().extend(origins.map(|(partition, offset)| ((partition.clone(), offset), field.to_owned())));
    }

    pub(crate) fn fault_of(&self, partition: &Partition, offset: i64) -> Option<DecodeError> {
        let why = "PostgreSQL left its unchanged value out, and the table has no earlier row to take it from";
        self.lock().get(&(partition.clone(), offset)).map(|field| DecodeError::new(why).under(field))
    }

    /// Keeps those that are still to be read.
    pub(crate) fn forget_before(&self, checkpoint: &Checkpoint) {
        self.lock().retain(|(partition, offset), _| {
            checkpoint.position.offset(partition).map(Offset::packed) <= Some(*offset)
        });
    }

    pub(crate) fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<(Partition, i64), String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
