//! Evaluates a plan's stages, and keeps track of the record that each row is from.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullArray, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::{FilterBuilder, take};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit, UInt32Type};
use datafusion_common::{DataFusionError, Result, plan_err};
use datafusion_physical_expr::PhysicalExpr;
use tributary_hudi::sizes::RowSizes;

use super::conversions::cast;

/// One step of a query. A column that no later stage needs is carried as nulls, which take no memory.
pub(super) enum Stage {
    /// It computes each column that is needed.
    Project(Vec<Option<Arc<dyn PhysicalExpr>>>),
    /// It keeps the rows in which the condition holds, with these columns.
    Filter(Arc<dyn PhysicalExpr>, BTreeSet<usize>),
    /// It makes a row of each element of the `lists`, and pads the shorter ones with nulls.
    Unnest { lists: BTreeSet<usize>, kept: BTreeSet<usize> },
}

/// Rows on their way through the stages.
#[derive(Clone)]
pub(super) struct Rows {
    pub(super) columns: Vec<ArrayRef>,
    /// The index of each row's record.
    pub(super) records: UInt32Array,
}

/// Why rows did not get through.
pub(super) enum Failure {
    /// An expression failed on one of them. The index is that of its column, if the stage was the last projection.
    Error(DataFusionError, Option<usize>),
    TooLarge,
}

/// The memory that the rows of a batch may still take.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub(super) bytes: usize,
    /// What each row takes in the table's columns, even if they are all null.
    pub(super) row_bytes: usize,
}

impl<Cause: Into<DataFusionError>> From<Cause> for Failure {
    fn from(error: Cause) -> Self {
        Self::Error(error.into(), None)
    }
}

impl Rows {
    pub(super) fn len(&self) -> usize {
        self.records.len()
    }

    pub(super) fn slice(&self, start: usize, length: usize) -> Self {
        let columns = self.columns.iter().map(|column| column.slice(start, length)).collect();
        Self { columns, records: self.records.slice(start, length) }
    }

    /// Runs the stages, and takes what `unnest` adds out of the `allowance`.
    pub(super) fn through(mut self, stages: &[Stage], allowance: &mut Allowance) -> Result<Self, Failure> {
        let mut spent = 0;
        for (index, stage) in stages.iter().enumerate() {
            self = match stage {
                Stage::Project(columns) => self.project(columns, index + 1 == stages.len())?,
                Stage::Filter(condition, kept) => self.filter(condition, kept)?,
                Stage::Unnest { lists, kept } => {
                    let counts = self.element_counts(lists);
                    spent = self.bytes_once_repeated(&counts, lists, kept, allowance.row_bytes);
                    if spent > allowance.bytes {
                        return Err(Failure::TooLarge);
                    }
                    self.unnest(&counts, lists, kept)?
                }
            };
        }
        allowance.bytes -= spent;
        Ok(self)
    }

    fn as_batch(&self) -> Result<RecordBatch> {
        let fields: Vec<_> =
            self.columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.len()));
        Ok(RecordBatch::try_new_with_options(Schema::new(fields).into(), self.columns.clone(), &options)?)
    }

    fn project(self, exprs: &[Option<Arc<dyn PhysicalExpr>>], is_result: bool) -> Result<Self, Failure> {
        let batch = self.as_batch()?;
        let mut columns = Vec::new();
        for (index, expr) in exprs.iter().enumerate() {
            let evaluate = |expr: &Arc<dyn PhysicalExpr>| {
                let values = expr.evaluate(&batch)?.into_array(self.len())?;
                if is_result { in_stored_type(&values) } else { Ok(values) }
            };
            let values = expr.as_ref().map_or_else(|| Ok(nulls(self.len())), evaluate);
            columns.push(values.map_err(|error| Failure::Error(error, is_result.then_some(index)))?);
        }
        Ok(Self { columns, ..self })
    }

    fn filter(self, condition: &Arc<dyn PhysicalExpr>, kept: &BTreeSet<usize>) -> Result<Self> {
        let holds = cast(&condition.evaluate(&self.as_batch()?)?.into_array(self.len())?, &DataType::Boolean)?;
        let filter = FilterBuilder::new(holds.as_boolean()).optimize().build();
        let column = |(index, column): (usize, &ArrayRef)| {
            if kept.contains(&index) { filter.filter(column) } else { Ok(nulls(filter.count())) }
        };
        Ok(Self {
            columns: self.columns.iter().enumerate().map(column).collect::<Result<_, _>>()?,
            records: filter.filter(&self.records)?.as_primitive::<UInt32Type>().clone(),
        })
    }

    /// Returns how many rows each row becomes.
    fn element_counts(&self, lists: &BTreeSet<usize>) -> Vec<usize> {
        let length = |list: &usize, row| {
            let list = self.columns[*list].as_list::<i32>();
            if list.is_null(row) { 0 } else { list.value_length(row) as usize }
        };
        (0..self.len()).map(|row| lists.iter().map(|list| length(list, row)).max().unwrap_or(0)).collect()
    }

    fn bytes_once_repeated(
        &self,
        counts: &[usize],
        lists: &BTreeSet<usize>,
        kept: &BTreeSet<usize>,
        row_bytes: usize,
    ) -> usize {
        let repeated = RowSizes::of(kept.difference(lists).map(|index| self.columns[*index].as_ref()));
        counts
            .iter()
            .enumerate()
            .map(|(row, count)| count.saturating_mul(repeated.row(row) + row_bytes))
            .fold(0, usize::saturating_add)
    }

    fn unnest(self, counts: &[usize], lists: &BTreeSet<usize>, kept: &BTreeSet<usize>) -> Result<Self> {
        let repeats: UInt32Array =
            counts.iter().zip(0..).flat_map(|(count, row)| std::iter::repeat_n(row, *count)).collect();
        let mut columns = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            columns.push(match (kept.contains(&index), lists.contains(&index)) {
                (false, _) => nulls(repeats.len()),
                (true, false) => take(column, &repeats, None)?,
                (true, true) => {
                    let list = column.as_list::<i32>();
                    let elements = counts.iter().enumerate().flat_map(|(row, count)| {
                        let (start, end) = (list.value_offsets()[row] as u32, list.value_offsets()[row + 1] as u32);
                        (start..start + *count as u32)
                            .map(move |element| (list.is_valid(row) && element < end).then_some(element))
                    });
                    take(list.values(), &elements.collect::<UInt32Array>(), None)?
                }
            });
        }
        Ok(Self { columns, records: take(&self.records, &repeats, None)?.as_primitive::<UInt32Type>().clone() })
    }
}

pub(super) fn nulls(count: usize) -> ArrayRef {
    Arc::new(NullArray::new(count))
}

/// Returns the values in one of the types that a Parquet file could have brought.
pub(super) fn in_stored_type(values: &ArrayRef) -> Result<ArrayRef> {
    cast(values, &stored_type(values.data_type())?)
}

fn stored_type(computed: &DataType) -> Result<DataType> {
    let within = |field: &FieldRef| {
        Ok::<_, DataFusionError>(Arc::new(field.as_ref().clone().with_data_type(stored_type(field.data_type())?)))
    };
    Ok(match computed {
        DataType::Utf8View | DataType::LargeUtf8 => DataType::Utf8,
        DataType::BinaryView | DataType::LargeBinary => DataType::Binary,
        DataType::UInt64 => DataType::Int64,
        DataType::Date64 => DataType::Date32,
        DataType::Time32(_) | DataType::Time64(_) => DataType::Time64(TimeUnit::Microsecond),
        // Within a query, a time without a zone is in UTC.
        DataType::Timestamp(unit, _) => DataType::Timestamp(*unit.max(&TimeUnit::Microsecond), Some("UTC".into())),
        &DataType::Decimal32(precision, scale) | &DataType::Decimal64(precision, scale) => {
            DataType::Decimal128(precision, scale)
        }
        DataType::Dictionary(_, values) => stored_type(values)?,
        DataType::List(element) | DataType::LargeList(element) | DataType::FixedSizeList(element, _) => {
            DataType::List(within(element)?)
        }
        DataType::Map(entries, is_sorted) => DataType::Map(within(entries)?, *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(within).collect::<Result<_>>()?),
        DataType::Duration(_) | DataType::Interval(_) => {
            return plan_err!("no column holds an interval: take its seconds with date_part('epoch', ...)");
        }
        other => other.clone(),
    })
}
