//! Adds a value that comes with a type of its own to a column: exactly, or not at all.

use tributary_hudi::schema::{TimeUnit, Type};

use super::column::{Column, Values};
use super::json::mismatch;
use super::number::OUT_OF_RANGE;
use super::wire::Meaning;
use super::{DecodeError, defaults, scalar, time};

/// Up to here, a double holds every whole number.
const MAX_WHOLE_DOUBLE: u64 = 1 << 53;

type Outcome = Result<(), DecodeError>;

#[inline]
pub(super) fn null(column: &mut Column) -> Outcome {
    if !column.accepts_null {
        return Err(mismatch(column, "null"));
    }
    column.push_null();
    Ok(())
}

pub(super) fn boolean(column: &mut Column, value: bool) -> Outcome {
    let Values::Flags(values) = &mut column.values else { return Err(mismatch(column, "a boolean")) };
    values.push(value);
    column.end_value();
    Ok(())
}

#[inline]
pub(super) fn integer(column: &mut Column, value: i64, meaning: Meaning) -> Outcome {
    let pushed = match (&mut column.values, &column.field.ty, meaning) {
        (Values::Longs(values), Type::Long, _) => {
            values.push(value);
            Ok(())
        }
        (Values::Ints(values), Type::Int, _) => value.try_into().map(|value| values.push(value)).or(Err(OUT_OF_RANGE)),
        (
            Values::Longs(values),
            &Type::Timestamp { unit: declared, local: is_kept_local },
            Meaning::Timestamp { unit, local },
        ) => {
            let zone = column.times.zone.filter(|_| local && !is_kept_local);
            time::timestamp_of(value, unit, zone, declared).map(|value| values.push(value))
        }
        (_, &Type::Time(declared), Meaning::Time(unit)) if unit != declared => {
            return match time::rescale(value, unit, declared) {
                Ok(value) => integer(column, value, Meaning::Plain),
                Err(why) => scalar::end_value(column, Err(why)),
            };
        }
        (_, Type::Double, _) if value.unsigned_abs() > MAX_WHOLE_DOUBLE => {
            Err("it has more digits than a double holds")
        }
        (_, Type::Timestamp { .. }, Meaning::Date | Meaning::Time(_)) | (_, Type::Date, Meaning::Timestamp { .. }) => {
            return Err(mismatch(column, "another kind of time"));
        }
        _ => return scalar::read_spelled(column, itoa::Buffer::new().format(value)),
    };
    scalar::end_value(column, pushed)
}

#[inline]
pub(super) fn float(column: &mut Column, value: f64) -> Outcome {
    match &mut column.values {
        Values::Doubles(values) => values.push(value),
        Values::Floats(values) if is_float(value) => values.push(value as f32),
        Values::Floats(_) => return scalar::end_value(column, Err("it has more digits than a float holds")),
        // pandas writes whole numbers that may be missing as doubles.
        Values::Ints(_) | Values::Longs(_) if matches!(column.field.ty, Type::Int | Type::Long) => {
            let is_exact = value.fract() == 0.0 && value.abs() <= MAX_WHOLE_DOUBLE as f64;
            return match is_exact {
                true => integer(column, value as i64, Meaning::Plain),
                false => scalar::end_value(column, Err("it is not exactly a whole number")),
            };
        }
        // Debezium's `decimal.handling.mode=double`. The shortest spelling is the one that the database had.
        Values::Decimals(_) => return scalar::read_spelled(column, &value.to_string()),
        _ => return Err(mismatch(column, "a floating-point number")),
    }
    column.end_value();
    Ok(())
}

/// Whether a float has its value, or else its digits.
fn is_float(value: f64) -> bool {
    f64::from(value as f32) == value || value.is_nan() || (value as f32).to_string().parse() == Ok(value)
}

#[inline]
pub(super) fn text(column: &mut Column, text: &str) -> Outcome {
    match (&column.values, &column.field.ty) {
        (_, Type::Bytes | Type::Fixed(_)) => bytes(column, text.as_bytes(), Meaning::Plain),
        (Values::Bytes(_), _) => scalar::read_string(column, text),
        _ => scalar::read_spelled(column, text),
    }
}

pub(super) fn bytes(column: &mut Column, value: &[u8], meaning: Meaning) -> Outcome {
    match (&mut column.values, &column.field.ty, meaning) {
        (.., Meaning::Decimal { scale, .. }) => text(column, &spell_decimal(value, scale)?),
        (_, Type::String | Type::Uuid, Meaning::Uuid) => {
            let uuid = uuid::Uuid::from_slice(value).map_err(|_| mismatch(column, "bytes"))?;
            text(column, &uuid.to_string())
        }
        (_, &Type::Fixed(size), _) if size != value.len() => scalar::end_value(column, Err("it has another length")),
        (Values::Bytes(strings), Type::Bytes | Type::Fixed(_), _) => strings.push(value).map(|()| column.end_value()),
        // Older Parquet writers do not mark their strings as text.
        (_, Type::String | Type::Uuid | Type::Enum(_), _) if let Ok(value) = str::from_utf8(value) => {
            text(column, value)
        }
        _ => Err(mismatch(column, "bytes")),
    }
}

/// From big-endian two's complement.
pub(super) fn spell_decimal(unscaled: &[u8], scale: i32) -> Result<String, DecodeError> {
    let too_long = || DecodeError::new("the decimal has more than 38 digits, or no bytes");
    let value = defaults::unscaled(unscaled)
        .filter(|_| !unscaled.is_empty() && scale.unsigned_abs() <= 1000)
        .ok_or_else(too_long)?;
    let (sign, digits) = (if value < 0 { "-" } else { "" }, value.unsigned_abs().to_string());
    Ok(match usize::try_from(scale) {
        Ok(0) | Err(_) => format!("{sign}{digits}{}", "0".repeat(scale.unsigned_abs() as usize)),
        Ok(scale) => {
            let digits = format!("{digits:0>width$}", width = scale + 1);
            format!("{sign}{}.{}", &digits[..digits.len() - scale], &digits[digits.len() - scale..])
        }
    })
}

/// Kafka's own timestamps.
pub(super) fn millis(column: &mut Column, value: i64) -> Outcome {
    integer(column, value, Meaning::Timestamp { unit: TimeUnit::Millis, local: false })
}
