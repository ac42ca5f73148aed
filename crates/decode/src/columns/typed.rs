//! Adds a value that comes with a type of its own to a column: exactly, or not at all.

use tributary_hudi::schema::MAX_WHOLE_DOUBLE;
use tributary_hudi::schema::{TimeUnit, Type};

use super::column::Typing;
use super::column::{Column, Values};
use super::number::{OUT_OF_RANGE, spell_decimal};
use super::{scalar, time};
use crate::error::DecodeResult;
use crate::schema::wire::LogicalType;

#[inline]
pub(crate) fn null(column: &mut Column) -> DecodeResult {
    if !column.accepts_null {
        return Err(column.mismatch("null"));
    }
    column.push_null();
    Ok(())
}

pub(crate) fn boolean(column: &mut Column, value: bool) -> DecodeResult {
    // Debezium sends MySQL's `BOOLEAN` as a number in a snapshot, and as a boolean afterwards.
    if matches!(column.field.ty, Type::Int | Type::Long) && column.typing == Typing::Declared {
        return integer(column, value.into(), LogicalType::Plain);
    }
    let Values::Flags(values) = &mut column.values else { return Err(column.mismatch("a boolean")) };
    values.push(value);
    column.end_value();
    Ok(())
}

#[inline]
pub(crate) fn integer(column: &mut Column, value: i64, logical: LogicalType) -> DecodeResult {
    let pushed = match (&mut column.values, &column.field.ty, logical) {
        // A column that was taken from plain numbers does not say which unit a time would need there.
        (_, Type::Int | Type::Long, LogicalType::Date | LogicalType::Timestamp { .. })
            if column.typing == Typing::Inferred =>
        {
            return Err(column.mismatch("a date or a timestamp"));
        }
        (Values::Longs(values), Type::Long, _) => {
            values.push(value);
            Ok(())
        }
        (Values::Ints(values), Type::Int, _) => value.try_into().map(|value| values.push(value)).or(Err(OUT_OF_RANGE)),
        (
            Values::Longs(values),
            &Type::Timestamp { unit: declared, local: is_kept_local },
            LogicalType::Timestamp { unit, local },
        ) => {
            let zone = if local && !is_kept_local { column.times.zone } else { None };
            time::timestamp_of(value, unit, zone, declared, column.finer).map(|value| values.push(value))
        }
        (_, &Type::Time(declared), LogicalType::Time(unit)) if unit != declared => {
            return match time::rescale(value, unit, declared, column.finer) {
                Ok(value) => integer(column, value, LogicalType::Plain),
                Err(why) => scalar::end_value(column, Err(why)),
            };
        }
        (_, Type::Double, _) if value.unsigned_abs() > MAX_WHOLE_DOUBLE => {
            Err("it has more digits than a double holds")
        }
        (_, Type::Timestamp { .. }, LogicalType::Date | LogicalType::Time(_))
        | (_, Type::Date, LogicalType::Timestamp { .. }) => {
            return Err(column.mismatch("another kind of time"));
        }
        (Values::Bytes(_), ..) => return Err(column.mismatch("a number")),
        (.., LogicalType::Plain) => return scalar::read_literal(column, itoa::Buffer::new().format(value)),
        _ => return scalar::read_parsed(column, itoa::Buffer::new().format(value)),
    };
    scalar::end_value(column, pushed)
}

#[inline]
pub(crate) fn float(column: &mut Column, value: f64) -> DecodeResult {
    match &mut column.values {
        Values::Doubles(values) => values.push(value),
        Values::Floats(values) if is_float(value) => values.push(value as f32),
        Values::Floats(_) => return scalar::end_value(column, Err("it has more digits than a float holds")),
        // pandas writes whole numbers that may be missing as doubles.
        Values::Ints(_) | Values::Longs(_) if matches!(column.field.ty, Type::Int | Type::Long) => {
            let is_exact = value.fract() == 0.0 && value.abs() <= MAX_WHOLE_DOUBLE as f64;
            if !is_exact {
                return scalar::end_value(column, Err("it is not exactly a whole number"));
            }
            return integer(column, value as i64, LogicalType::Plain);
        }
        // Debezium's `decimal.handling.mode=double`. The shortest spelling is the one that the database had.
        Values::Decimals(_) => return scalar::read_parsed(column, &value.to_string()),
        _ => return Err(column.mismatch("a floating-point number")),
    }
    column.end_value();
    Ok(())
}

/// Tells whether a float has its value, or else its digits.
fn is_float(value: f64) -> bool {
    f64::from(value as f32) == value || value.is_nan() || (value as f32).to_string().parse() == Ok(value)
}

#[inline]
pub(crate) fn text(column: &mut Column, text: &str) -> DecodeResult {
    match (&column.values, &column.field.ty) {
        (_, Type::Bytes | Type::Fixed(_)) => bytes(column, text.as_bytes(), LogicalType::Plain),
        (Values::Bytes(_), _) => scalar::read_string(column, text),
        _ => scalar::read_quoted(column, text),
    }
}

/// Adds a decimal, which is given by its digits.
pub(crate) fn decimal(column: &mut Column, digits: &str) -> DecodeResult {
    if matches!(column.values, Values::Bytes(_)) { text(column, digits) } else { scalar::read_literal(column, digits) }
}

pub(crate) fn bytes(column: &mut Column, value: &[u8], logical: LogicalType) -> DecodeResult {
    match (&mut column.values, &column.field.ty, logical) {
        (.., LogicalType::Decimal { scale, .. }) => decimal(column, &spell_decimal(value, scale)?),
        (_, Type::String | Type::Uuid, LogicalType::Uuid) => {
            let uuid = uuid::Uuid::from_slice(value).map_err(|_| column.mismatch("bytes"))?;
            text(column, &uuid.to_string())
        }
        (_, &Type::Fixed(size), _) if size != value.len() => scalar::end_value(column, Err("it has another length")),
        (Values::Bytes(strings), Type::Bytes | Type::Fixed(_), _) => strings.push(value).map(|()| column.end_value()),
        // Older Parquet writers do not mark their strings as text.
        (_, Type::String | Type::Uuid | Type::Enum(_), _) if let Ok(value) = str::from_utf8(value) => {
            text(column, value)
        }
        _ => Err(column.mismatch("bytes")),
    }
}

/// Adds one of Kafka's own timestamps.
pub(crate) fn millis(column: &mut Column, value: i64) -> DecodeResult {
    integer(column, value, LogicalType::Timestamp { unit: TimeUnit::Millis, local: false })
}
