//! Rewrites the rows of a Parquet file as Avro, so that they are read by the same rules as every other record.

use std::sync::Arc;

use arrow::array::{Array, AsArray, ListArray, MapArray, StructArray};
use arrow::datatypes::DecimalType;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Decimal256Type, Field, Fields, Float16Type, Float32Type,
    Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, Time32MillisecondType, Time64MicrosecondType,
    Time64NanosecondType, TimeUnit as ArrowUnit, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use tributary_hudi::file::{int96_text, is_int96, is_uuid};
use tributary_hudi::log::{put_bytes, put_long};
use tributary_hudi::schema::TimeUnit;

use crate::avro::to_json::avro_as_text;
use crate::chunk::RowSchema;
use crate::schema::wire::{LogicalType, Wire, WireField, check_limits};

/// Appends one row's value of a column.
type Encoder<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

/// Rows as Arrow holds them, and the schema that they have as Avro.
pub struct ColumnarRows<'a> {
    wire: Wire,
    encode: Encoder<'a>,
}

impl<'a> ColumnarRows<'a> {
    /// Prepares to rewrite these rows. The error says which limit their schema is past.
    pub fn new(rows: &'a StructArray) -> Result<Self, String> {
        let (wire, encode) = Translator::default().record(rows.fields(), rows, 0)?;
        Ok(Self { wire, encode })
    }

    /// Appends one row in Avro's binary encoding.
    pub fn append_as_avro(&self, row: usize, out: &mut Vec<u8>) {
        (self.encode)(row, out);
    }

    pub(crate) fn wire(&self) -> &Wire {
        &self.wire
    }

    /// Returns the schema under which those rows are decoded.
    pub fn into_schema(self) -> RowSchema {
        RowSchema(self.wire.into())
    }
}

#[derive(Default)]
struct Translator {
    types_seen: usize,
}

type Translated<'a> = Result<(Wire, Encoder<'a>), String>;

impl Translator {
    /// Every value may be null. The table's own schema decides whether that is allowed.
    fn nullable<'a>(&mut self, field: &Field, array: &'a dyn Array, depth: usize) -> Translated<'a> {
        self.types_seen += 1;
        check_limits(depth, self.types_seen)?;
        let (wire, encode) = match array.data_type() {
            DataType::Struct(fields) => self.record(fields, array.as_struct(), depth)?,
            DataType::List(element) => self.list(element, array.as_list(), depth)?,
            DataType::Map(..) => self.map(array.as_map(), depth)?,
            _ => plain(field, array),
        };
        let nulls = array.logical_nulls();
        let encode = move |row, out: &mut Vec<u8>| {
            let is_present = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            put_long(out, is_present.into());
            if is_present {
                encode(row, out);
            }
        };
        Ok((wire.nullable(), Box::new(encode)))
    }

    fn record<'a>(&mut self, fields: &Fields, array: &'a StructArray, depth: usize) -> Translated<'a> {
        let (mut wire_fields, mut encoders) = (Vec::new(), Vec::new());
        for (field, column) in fields.iter().zip(array.columns()) {
            let (wire, encode) = self.nullable(field, column, depth + 1)?;
            wire_fields.push(WireField::new(field.name().as_str().into(), wire));
            encoders.push(encode);
        }
        let encode = move |row, out: &mut Vec<u8>| encoders.iter().for_each(|encode| encode(row, out));
        Ok((Wire::Record(Arc::new("".into()), wire_fields.into()), Box::new(encode)))
    }

    fn list<'a>(&mut self, element: &Field, array: &'a ListArray, depth: usize) -> Translated<'a> {
        let (wire, encode) = self.nullable(element, array.values(), depth + 1)?;
        Ok((Wire::List(wire.into()), items(array.value_offsets(), encode)))
    }

    fn map<'a>(&mut self, array: &'a MapArray, depth: usize) -> Translated<'a> {
        let (key_field, value_field) = array.entries_fields();
        let encode_key = self.map_key(key_field, array.keys(), depth + 1)?;
        let (wire, encode_value) = self.nullable(value_field, array.values(), depth + 1)?;
        let encode_entry = move |entry, out: &mut Vec<u8>| {
            encode_key(entry, out);
            encode_value(entry, out);
        };
        Ok((Wire::Map(wire.into()), items(array.value_offsets(), Box::new(encode_entry))))
    }

    /// The keys of Hudi's maps are strings, so any other key becomes its text.
    fn map_key<'a>(&mut self, field: &Field, keys: &'a dyn Array, depth: usize) -> Result<Encoder<'a>, String> {
        if let (Wire::Text(LogicalType::Plain) | Wire::Bytes(LogicalType::Plain), encode) = plain(field, keys) {
            return Ok(encode);
        }
        let (wire, encode) = self.nullable(field, keys, depth)?;
        Ok(Box::new(move |entry, out| {
            let mut key = Vec::new();
            encode(entry, &mut key);
            // The first byte says whether it is null, which no key is.
            match avro_as_text(wire.present(), &key[1..], usize::MAX) {
                Ok(text) => put_bytes(out, text.as_bytes()),
                // This is no UTF-8, so the row's record is bad.
                Err(_) => put_bytes(out, &[u8::MAX]),
            }
        }))
    }
}

fn items<'a>(offsets: &'a [i32], encode: Encoder<'a>) -> Encoder<'a> {
    Box::new(move |row, out| {
        let items = offsets[row] as usize..offsets[row + 1] as usize;
        if !items.is_empty() {
            put_long(out, items.len() as i64);
            items.for_each(|item| encode(item, out));
        }
        put_long(out, 0);
    })
}

/// Translates a column whose values have no parts.
fn plain<'a>(field: &Field, array: &'a dyn Array) -> (Wire, Encoder<'a>) {
    use LogicalType::{Date, Plain, Time};
    let timestamp = |unit, zone: &Option<_>| Wire::Long(LogicalType::Timestamp { unit, local: zone.is_none() });
    let decimal = |precision: u8, scale: i8| {
        Wire::Bytes(LogicalType::Decimal { precision: precision.min(38), scale: scale.into() })
    };
    match array.data_type() {
        DataType::Null => (Wire::Null, Box::new(|_, _| {})),
        DataType::Boolean => {
            let flags = array.as_boolean();
            (Wire::Boolean, Box::new(|row, out| out.push(flags.value(row).into())))
        }
        DataType::Int8 => (Wire::Int(Plain), whole::<Int8Type>(array)),
        DataType::Int16 => (Wire::Int(Plain), whole::<Int16Type>(array)),
        DataType::Int32 => (Wire::Int(Plain), whole::<Int32Type>(array)),
        DataType::Int64 => (Wire::Long(Plain), whole::<Int64Type>(array)),
        DataType::UInt8 => (Wire::Int(Plain), whole::<UInt8Type>(array)),
        DataType::UInt16 => (Wire::Int(Plain), whole::<UInt16Type>(array)),
        DataType::UInt32 => (Wire::Long(Plain), whole::<UInt32Type>(array)),
        DataType::UInt64 => {
            (decimal(20, 0), each::<UInt64Type>(array, |value, out| put_bytes(out, &i128::from(value).to_be_bytes())))
        }
        DataType::Float16 => (Wire::Float, each::<Float16Type>(array, |it, out| out.extend(it.to_f32().to_le_bytes()))),
        DataType::Float32 => (Wire::Float, each::<Float32Type>(array, |value, out| out.extend(value.to_le_bytes()))),
        DataType::Float64 => (Wire::Double, each::<Float64Type>(array, |value, out| out.extend(value.to_le_bytes()))),
        &DataType::Decimal128(precision, scale) => {
            (decimal(precision, scale), each::<Decimal128Type>(array, |it, out| put_bytes(out, &it.to_be_bytes())))
        }
        &DataType::Decimal256(precision @ 39.., scale) => {
            let spell = move |value, out: &mut Vec<u8>| {
                put_bytes(out, Decimal256Type::format_decimal(value, precision, scale).as_bytes());
            };
            (Wire::Text(Plain), each::<Decimal256Type>(array, spell))
        }
        &DataType::Decimal256(precision, scale) => {
            (decimal(precision, scale), each::<Decimal256Type>(array, |it, out| put_bytes(out, &it.to_be_bytes())))
        }
        DataType::Date32 => (Wire::Int(Date), whole::<Date32Type>(array)),
        DataType::Time32(ArrowUnit::Millisecond) => {
            (Wire::Int(Time(TimeUnit::Millis)), whole::<Time32MillisecondType>(array))
        }
        DataType::Time64(ArrowUnit::Microsecond) => {
            (Wire::Long(Time(TimeUnit::Micros)), whole::<Time64MicrosecondType>(array))
        }
        DataType::Time64(ArrowUnit::Nanosecond) => {
            (Wire::Long(Time(TimeUnit::Nanos)), whole::<Time64NanosecondType>(array))
        }
        DataType::Timestamp(ArrowUnit::Millisecond, zone) => {
            (timestamp(TimeUnit::Millis, zone), whole::<TimestampMillisecondType>(array))
        }
        DataType::Timestamp(ArrowUnit::Microsecond, zone) => {
            (timestamp(TimeUnit::Micros, zone), whole::<TimestampMicrosecondType>(array))
        }
        DataType::Timestamp(ArrowUnit::Nanosecond, zone) => {
            (timestamp(TimeUnit::Nanos, zone), whole::<TimestampNanosecondType>(array))
        }
        DataType::Utf8 => {
            let texts = array.as_string::<i32>();
            (Wire::Text(Plain), Box::new(|row, out| put_bytes(out, texts.value(row).as_bytes())))
        }
        DataType::Binary => {
            let values = array.as_binary::<i32>();
            (Wire::Bytes(Plain), Box::new(|row, out| put_bytes(out, values.value(row))))
        }
        // No count of one unit holds both the range and the precision of an INT96.
        DataType::FixedSizeBinary(_) if is_int96(field) => {
            let values = array.as_fixed_size_binary();
            let wire = Wire::Text(LogicalType::Timestamp { unit: TimeUnit::Nanos, local: false });
            (wire, Box::new(|row, out| put_bytes(out, int96_text(values.value(row)).as_bytes())))
        }
        DataType::FixedSizeBinary(size) => {
            let values = array.as_fixed_size_binary();
            let logical = if is_uuid(field) { LogicalType::Uuid } else { Plain };
            let wire = Wire::Fixed(Arc::new("".into()), size.unsigned_abs() as usize, logical);
            (wire, Box::new(|row, out| out.extend_from_slice(values.value(row))))
        }
        _ => unsupported("has a Parquet type that no column can hold"),
    }
}

fn unsupported<'a>(why: &'static str) -> (Wire, Encoder<'a>) {
    (Wire::Unsupported(why), Box::new(|_, _| {}))
}

fn each<'a, T: ArrowPrimitiveType>(array: &'a dyn Array, put: impl Fn(T::Native, &mut Vec<u8>) + 'a) -> Encoder<'a> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row, out| put(values[row], out))
}

fn whole<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Encoder<'_> {
    each::<T>(array, |value, out| put_long(out, value.into()))
}
