//! Encodes rows as the records of an Avro data block, straight from their columns' buffers.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Field, Fields, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType,
};

use super::datum::{END_OF_ITEMS, NULL, PRESENT, put_bytes, put_long};
use crate::schema::decimal_size;
use crate::{Error, Result};

/// A batch whose columns have been looked up once, so that a row costs no dynamic call and no allocation. It follows
/// [`TableSchema::stored_avro`](crate::schema::TableSchema::stored_avro).
pub(super) struct Records<'a>(Vec<Column<'a>>);

/// One column, at any depth.
struct Column<'a> {
    /// It is true if the Avro type is a union with null, whether or not any value is null.
    is_nullable: bool,
    nulls: Option<&'a NullBuffer>,
    values: Values<'a>,
}

/// The buffers of a column, by how Avro encodes them.
enum Values<'a> {
    Boolean(&'a BooleanBuffer),
    Int(&'a [i32]),
    Long(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Bytes {
        offsets: &'a [i32],
        bytes: &'a [u8],
    },
    Decimal {
        unscaled: &'a [i128],
        size: usize,
    },
    /// A map is a list too, since Avro encodes it as it would a list of its entries.
    List {
        offsets: &'a [i32],
        items: Box<Column<'a>>,
    },
    Struct(Vec<Column<'a>>),
}

impl<'a> Records<'a> {
    pub(super) fn of(batch: &'a RecordBatch) -> Result<Self> {
        columns(batch.schema_ref().fields(), batch.columns()).map(Self)
    }

    /// Appends the row as a length and a bare datum.
    pub(super) fn put(&self, row: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        for column in &self.0 {
            column.put(row, out);
        }
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}

fn columns<'a>(fields: &Fields, arrays: &'a [ArrayRef]) -> Result<Vec<Column<'a>>> {
    fields.iter().zip(arrays).map(|(field, array)| Column::of(field, array)).collect()
}

impl<'a> Column<'a> {
    fn of(field: &Field, array: &'a dyn Array) -> Result<Self> {
        let values = match array.data_type() {
            DataType::Boolean => Values::Boolean(array.as_boolean().values()),
            DataType::Int32 => Values::Int(array.as_primitive::<Int32Type>().values()),
            DataType::Date32 => Values::Int(array.as_primitive::<Date32Type>().values()),
            DataType::Int64 => Values::Long(array.as_primitive::<Int64Type>().values()),
            DataType::Timestamp(TimeUnit::Microsecond, _) => {
                Values::Long(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            DataType::Float32 => Values::Float(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Values::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Utf8 => {
                let strings = array.as_string::<i32>();
                Values::Bytes { offsets: strings.value_offsets(), bytes: strings.value_data() }
            }
            DataType::Binary => {
                let binaries = array.as_binary::<i32>();
                Values::Bytes { offsets: binaries.value_offsets(), bytes: binaries.value_data() }
            }
            DataType::Decimal128(precision, _) => Values::Decimal {
                unscaled: array.as_primitive::<Decimal128Type>().values(),
                size: decimal_size(*precision) as usize,
            },
            DataType::List(item) => {
                let lists = array.as_list::<i32>();
                Values::List { offsets: lists.value_offsets(), items: Self::of(item, lists.values())?.into() }
            }
            DataType::Map(entry, _) => {
                let maps = array.as_map();
                Values::List { offsets: maps.value_offsets(), items: Self::of(entry, maps.entries())?.into() }
            }
            DataType::Struct(fields) => Values::Struct(columns(fields, array.as_struct().columns())?),
            other => return Err(Error::encoding(format_args!("{} is {other}, which no table stores", field.name()))),
        };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { is_nullable: field.is_nullable(), nulls, values })
    }

    /// Appends one value. It is inlined into the loop over a row's columns, so only nested values cost a call.
    #[inline(always)]
    fn put(&self, row: usize, out: &mut Vec<u8>) {
        if self.is_nullable {
            if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
                return out.push(NULL);
            }
            out.push(PRESENT);
        }
        let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.values {
            Values::Boolean(values) => out.push(values.value(row).into()),
            Values::Int(values) => put_long(out, values[row].into()),
            Values::Long(values) => put_long(out, values[row]),
            Values::Float(values) => out.extend_from_slice(&values[row].to_le_bytes()),
            Values::Double(values) => out.extend_from_slice(&values[row].to_le_bytes()),
            Values::Bytes { offsets, bytes } => put_bytes(out, &bytes[span(offsets)]),
            Values::Decimal { unscaled, size } => out.extend_from_slice(&unscaled[row].to_be_bytes()[16 - size..]),
            Values::List { offsets, items } => put_items(items, span(offsets), out),
            Values::Struct(fields) => put_fields(fields, row, out),
        }
    }
}

fn put_items(items: &Column, rows: Range<usize>, out: &mut Vec<u8>) {
    if !rows.is_empty() {
        put_long(out, rows.len() as i64);
    }
    for row in rows {
        items.put(row, out);
    }
    out.push(END_OF_ITEMS);
}

fn put_fields(fields: &[Column], row: usize, out: &mut Vec<u8>) {
    for field in fields {
        field.put(row, out);
    }
}
