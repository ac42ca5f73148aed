//! Spells the key fields that are neither text, booleans nor whole numbers, as Hudi's upserts do with their defaults.

use std::fmt::{Display, LowerExp, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray, StringArray};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float32Type, Float64Type};
use chrono::NaiveDate;

/// Returns a column whose values are their own text in a key. A timestamp is its number of microseconds already.
pub(super) fn as_key_values(column: ArrayRef) -> ArrayRef {
    match *column.data_type() {
        DataType::Date32 => spelled::<Date32Type>(&column, date),
        DataType::Decimal128(_, scale) => spelled::<Decimal128Type>(&column, |it| decimal(it, scale.unsigned_abs())),
        DataType::Float32 => spelled::<Float32Type>(&column, float),
        DataType::Float64 => spelled::<Float64Type>(&column, float),
        DataType::Binary => {
            Arc::new(column.as_binary::<i32>().iter().map(|bytes| bytes.map(hexadecimal)).collect::<StringArray>())
        }
        _ => column,
    }
}

fn spelled<T: ArrowPrimitiveType>(column: &ArrayRef, spell: impl Fn(T::Native) -> String) -> ArrayRef {
    Arc::new(column.as_primitive::<T>().iter().map(|value| value.map(&spell)).collect::<StringArray>())
}

fn date(days: i32) -> String {
    NaiveDate::from_epoch_days(days).map_or_else(|| days.to_string(), |day| day.to_string())
}

/// Follows Java's `BigDecimal.toString`, which writes a number below 0.000001 with an exponent.
fn decimal(unscaled: i128, scale: u8) -> String {
    let sign = if unscaled < 0 { "-" } else { "" };
    let digits = unscaled.unsigned_abs().to_string();
    let scale = usize::from(scale);
    if scale == 0 {
        format!("{sign}{digits}")
    } else if scale > digits.len() + 5 {
        let (first, rest) = digits.split_at(1);
        let point = if rest.is_empty() { "" } else { "." };
        format!("{sign}{first}{point}{rest}E-{}", scale - rest.len())
    } else {
        let digits = format!("{digits:0>width$}", width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        format!("{sign}{whole}.{fraction}")
    }
}

/// Follows Java's `Double.toString`. But both zeros are one key, since they are one number.
fn float(value: impl Into<f64> + Copy + Display + LowerExp) -> String {
    let number: f64 = value.into();
    // The shortest spelling says how many digits are needed. Only a spelling of that fixed length rounds a tie to even.
    let fraction_digits = |digits: &str| digits.split_once('.').map_or(1, |(_, fraction)| fraction.len());
    match format!("{value:e}").split_once('e') {
        _ if number == 0.0 => "0.0".into(),
        Some(_) if (1e-3..1e7).contains(&number.abs()) => format!("{value:.*}", fraction_digits(&value.to_string())),
        Some((digits, _)) => format!("{value:.*e}", fraction_digits(digits)).replace('e', "E"),
        None => number.to_string().replace("inf", "Infinity"),
    }
}

/// Hudi has no spelling of bytes that tells two values apart.
fn hexadecimal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(2 * bytes.len());
    for byte in bytes {
        _ = write!(text, "{byte:02x}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelled_as_in_java() {
        let decimals =
            [(1250, 2), (-5, 3), (7, 0), (1, 6), (1, 7), (0, 8), (123, 10)].map(|(it, scale)| decimal(it, scale));
        assert_eq!(decimals, ["12.50", "-0.005", "7", "0.000001", "1E-7", "0E-8", "1.23E-8"]);
        let doubles = [1.0, -0.0, 0.001, 0.0001, 1e7, 12345678.9, f64::NEG_INFINITY, f64::NAN].map(float);
        assert_eq!(doubles, ["1.0", "0.0", "0.001", "1.0E-4", "1.0E7", "1.23456789E7", "-Infinity", "NaN"]);
        assert_eq!([0.1_f32, -1.0 / 4096.0].map(float), ["0.1", "-2.4414062E-4"]);
    }
}
