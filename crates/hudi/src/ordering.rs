//! The values that decide which of a key's rows wins.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType,
};

use crate::{Error, Result};

/// The highest wins, and of equals the later write.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum OrderingValue {
    /// The table has no ordering fields, or the row has no value yet.
    Null,
    /// Also dates and timestamps.
    Integer(i64),
    Float(f64),
    /// The high and low halves of the unscaled value, which keeps the enum small.
    Decimal(i64, u64),
    Text(Box<str>),
    Several(Box<[OrderingValue]>),
}

impl OrderingValue {
    /// Whether a write with this value replaces an earlier one with `earlier`.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        self.partial_cmp(earlier) != Some(std::cmp::Ordering::Less)
    }
}

pub fn can_order_by(data_type: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Float32, Float64, Int32, Int64, Timestamp, Utf8};
    matches!(
        data_type,
        Int32 | Int64 | Date32 | Timestamp(TimeUnit::Microsecond, _) | Float32 | Float64 | Decimal128(..) | Utf8
    )
}

/// The ordering columns of one batch.
#[derive(Clone, Debug)]
pub struct OrderingColumns(Vec<ArrayRef>);

impl OrderingColumns {
    pub fn of(batch: &RecordBatch, fields: &[String]) -> Result<Self> {
        let column = |field: &String| {
            let column = batch.column_by_name(field).filter(|column| can_order_by(column.data_type()));
            column.cloned().ok_or_else(|| Error::Invalid(format!("rows cannot be ordered by {field}")))
        };
        fields.iter().map(column).collect::<Result<_>>().map(Self)
    }

    pub fn lacks_value(&self, row: usize) -> bool {
        self.0.iter().any(|column| column.is_null(row))
    }

    pub fn value(&self, row: usize) -> OrderingValue {
        match self.0.as_slice() {
            [] => OrderingValue::Null,
            [column] => value_at(column, row),
            columns => OrderingValue::Several(columns.iter().map(|column| value_at(column, row)).collect()),
        }
    }
}

fn value_at(column: &dyn Array, row: usize) -> OrderingValue {
    use OrderingValue::{Decimal, Float, Integer, Null, Text};
    match column.data_type() {
        _ if column.is_null(row) => Null,
        DataType::Int32 => Integer(column.as_primitive::<Int32Type>().value(row).into()),
        DataType::Date32 => Integer(column.as_primitive::<Date32Type>().value(row).into()),
        DataType::Int64 => Integer(column.as_primitive::<Int64Type>().value(row)),
        DataType::Timestamp(..) => Integer(column.as_primitive::<TimestampMicrosecondType>().value(row)),
        DataType::Float32 => Float(column.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Float(column.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(..) => {
            let unscaled = column.as_primitive::<Decimal128Type>().value(row);
            Decimal((unscaled >> 64) as i64, unscaled as u64)
        }
        DataType::Utf8 => Text(column.as_string::<i32>().value(row).into()),
        _ => Null,
    }
}
