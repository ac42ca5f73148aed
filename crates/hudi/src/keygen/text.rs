//! The columns whose values have one text form in all of Hudi's engines.

use arrow::array::{Array, AsArray, BooleanArray, StringArray};
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type, TimestampMicrosecondType};

/// Tells whether all of Hudi's engines spell the values of this type alike.
pub(super) fn has_one_text_form(ty: &DataType) -> bool {
    matches!(ty, DataType::Utf8 | DataType::Boolean | DataType::Int32 | DataType::Int64)
}

/// A column's values without regard to nulls. Dates and timestamps are their numbers.
#[derive(Clone, Copy)]
pub(super) enum Values<'a> {
    Text(&'a StringArray),
    Flags(&'a BooleanArray),
    Ints(&'a [i32]),
    Longs(&'a [i64]),
}

/// One value, cheap to compare and hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Value<'a> {
    Text(&'a str),
    Number(i64),
}

impl<'a> Values<'a> {
    /// Views a column, which must be of a type that [`super::KeyGenerator::new`] accepts.
    pub(super) fn of(column: &'a dyn Array) -> Self {
        match column.data_type() {
            DataType::Boolean => Self::Flags(column.as_boolean()),
            DataType::Int32 => Self::Ints(column.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Self::Ints(column.as_primitive::<Date32Type>().values()),
            DataType::Int64 => Self::Longs(column.as_primitive::<Int64Type>().values()),
            DataType::Timestamp(..) => Self::Longs(column.as_primitive::<TimestampMicrosecondType>().values()),
            _ => Self::Text(column.as_string()),
        }
    }

    pub(super) fn get(self, row: usize) -> Value<'a> {
        match self {
            Self::Text(column) => Value::Text(column.value(row)),
            Self::Flags(column) => Value::Text(if column.value(row) { "true" } else { "false" }),
            Self::Ints(numbers) => Value::Number(numbers[row].into()),
            Self::Longs(numbers) => Value::Number(numbers[row]),
        }
    }
}

impl<'a> Value<'a> {
    pub(super) fn text(self, digits: &'a mut itoa::Buffer) -> &'a str {
        match self {
            Self::Text(text) => text,
            Self::Number(number) => digits.format(number),
        }
    }
}
