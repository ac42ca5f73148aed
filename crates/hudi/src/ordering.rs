//! The values that decide which of a key's rows wins. The rule that uses them is in [`crate::precedence`].
//!
//! They compare as Hudi's readers compare them, or a compaction would change which row a query returns.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType,
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The value of a row's ordering fields. Lists of deleted keys store it as JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OrderingValue {
    /// The table has no ordering fields, or the row has no value yet.
    Null,
    /// It is an int, a long, a date or a timestamp.
    Integer(i64),
    /// As in Java, -0.0 is below 0.0 and NaN above all. New records bring neither, but stored rows may have both.
    Float(#[serde(with = "as_text")] f64),
    /// The high and low halves of the unscaled value, which keeps the enum small.
    Decimal(i64, u64),
    /// Text compares by its UTF-8 bytes, as Spark and Avro hold it, and not by the UTF-16 of Java's own strings.
    Text(Box<str>),
    /// The table has several ordering fields, and the first that differs decides.
    Several(Box<[OrderingValue]>),
}

impl OrderingValue {
    /// Tells whether a write with this value replaces an earlier one with `earlier`. In a tie it does.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        self >= earlier
    }

    /// Tells whether it is NaN, or has a part that is.
    pub fn has_nan(&self) -> bool {
        match self {
            Self::Float(number) => number.is_nan(),
            Self::Several(values) => values.iter().any(Self::has_nan),
            _ => false,
        }
    }

    /// Orders values of different kinds. A table's values are all of one kind, or null, which is below them.
    fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Integer(_) => 1,
            Self::Float(_) => 2,
            Self::Decimal(..) => 3,
            Self::Text(_) => 4,
            Self::Several(_) => 5,
        }
    }
}

/// Stores a float as text, since JSON has no number for an infinity, and its readers may round.
mod as_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{number:?}"))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl Ord for OrderingValue {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Integer(left), Self::Integer(right)) => left.cmp(right),
            (Self::Float(left), Self::Float(right)) => match (left.is_nan(), right.is_nan()) {
                (false, false) => left.total_cmp(right),
                (left_is_nan, right_is_nan) => left_is_nan.cmp(&right_is_nan),
            },
            (Self::Decimal(left_high, left_low), Self::Decimal(right_high, right_low)) => {
                (left_high, left_low).cmp(&(right_high, right_low))
            }
            (Self::Text(left), Self::Text(right)) => left.cmp(right),
            (Self::Several(left), Self::Several(right)) => left.cmp(right),
            _ => self.rank().cmp(&other.rank()),
        }
    }
}

impl PartialOrd for OrderingValue {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OrderingValue {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OrderingValue {}

/// Tells whether a column of this type can be an ordering field.
pub(crate) fn can_order_by(data_type: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Float32, Float64, Int32, Int64, Timestamp, Utf8};
    matches!(
        data_type,
        Int32 | Int64 | Date32 | Timestamp(TimeUnit::Microsecond, _) | Float32 | Float64 | Decimal128(..) | Utf8
    )
}

/// Returns the rows whose value is NaN. Engines disagree on how it compares, and in Hudi no number could ever replace
/// its row.
pub fn rows_with_nan(column: &dyn Array) -> Vec<usize> {
    if !column.data_type().is_floating() {
        return Vec::new();
    }
    let is_nan = |row: &usize| matches!(value_at(column, *row), OrderingValue::Float(number) if number.is_nan());
    (0..column.len()).filter(is_nan).collect()
}

/// Returns the batch with 0.0 for each -0.0 in `fields`. The two are equal numbers, but Java orders one below the
/// other.
pub fn without_negative_zeros(batch: RecordBatch, fields: &[String]) -> Result<RecordBatch> {
    let (schema, mut columns, _) = batch.into_parts();
    for field in fields {
        let column = &mut columns[schema.index_of(field)?];
        // Adding zero changes no other value.
        if let Some(floats) = column.as_primitive_opt::<Float32Type>() {
            *column = Arc::new(floats.unary::<_, Float32Type>(|number| number + 0.0));
        } else if let Some(doubles) = column.as_primitive_opt::<Float64Type>() {
            *column = Arc::new(doubles.unary::<_, Float64Type>(|number| number + 0.0));
        }
    }
    Ok(RecordBatch::try_new(schema, columns)?)
}

/// The ordering columns of one batch.
#[derive(Clone, Debug)]
pub struct OrderingColumns(Vec<ArrayRef>);

impl OrderingColumns {
    /// Finds the columns of these `fields`, and fails if one is missing or cannot order rows.
    pub fn of(batch: &RecordBatch, fields: &[String]) -> Result<Self> {
        let mut columns = Vec::with_capacity(fields.len());
        for field in fields {
            match batch.column_by_name(field) {
                Some(column) if can_order_by(column.data_type()) => columns.push(column.clone()),
                _ => return Err(Error::invalid(format!("rows cannot be ordered by {field}"))),
            }
        }
        Ok(Self(columns))
    }

    /// Puts 0 for each null in the columns of ints and dates. When Hudi's readers merge logs, they take a null that
    /// another engine has stored for the int 0. Against any other type they throw.
    pub(crate) fn with_null_ints_as_zero(mut self) -> Self {
        for column in self.0.iter_mut().filter(|column| column.null_count() > 0) {
            let ints: Int32Array = match column.data_type() {
                DataType::Int32 => column.as_primitive::<Int32Type>().clone(),
                DataType::Date32 => column.as_primitive::<Date32Type>().reinterpret_cast(),
                _ => continue,
            };
            *column = Arc::new(Int32Array::from_iter_values(ints.iter().map(Option::unwrap_or_default)));
        }
        self
    }

    /// Tells whether any of the row's ordering fields is null.
    pub fn lacks_value(&self, row: usize) -> bool {
        self.0.iter().any(|column| column.is_null(row))
    }

    /// Returns the value of a row that only a rewrite can replace. It is null if the row has no value at all, or NaN.
    /// No record may bring NaN, so a row that kept it would never change.
    pub fn stored_value(&self, row: usize) -> OrderingValue {
        let value = self.value(row);
        if value.has_nan() || self.0.iter().all(|column| column.is_null(row)) { OrderingValue::Null } else { value }
    }

    /// Returns the row's ordering value.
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

#[cfg(test)]
mod tests {
    use OrderingValue::{Decimal, Float, Integer, Null, Several, Text};

    use super::*;

    #[test]
    fn any_record_replaces_a_stored_row_that_has_nan_or_no_value() {
        let first = Arc::new(arrow::array::Float64Array::from(vec![Some(f64::NAN), None, Some(1.0)]));
        let columns = OrderingColumns(vec![first, Arc::new(Int32Array::from(vec![Some(1), None, None]))]);
        assert_eq!([0, 1, 2].map(|row| columns.stored_value(row)), [Null, Null, Several([Float(1.0), Null].into())]);
    }

    #[test]
    fn values_rise_as_they_do_in_hudi() {
        let floats = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, f64::MIN_POSITIVE, f64::INFINITY, -f64::NAN].map(Float);
        let texts = ["", "Z", "a", "é", "\u{ff5e}", "😀"].map(|text| Text(text.into()));
        let decimals = [Decimal(-1, 0), Decimal(-1, u64::MAX), Decimal(0, 0), Decimal(0, u64::MAX), Decimal(1, 0)];
        let pairs = [(1.0, 9), (f64::NAN, 1), (f64::NAN, 2)].map(|(a, b)| Several([Float(a), Integer(b)].into()));
        for rising in [&floats[..], &texts, &decimals, &pairs] {
            assert!(rising.is_sorted_by(|lower, higher| higher.supersedes(lower) && !lower.supersedes(higher)));
            assert!(rising.iter().all(|value| value.supersedes(value) && !Null.supersedes(value)));
        }
        assert_eq!(Float(f64::NAN), Float(-f64::NAN));
    }
}
