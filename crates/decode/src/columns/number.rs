//! Converts between numbers and their text. A result is exact, or else an error. Only floats round.

use std::str::FromStr;

use crate::error::DecodeError;

pub(crate) const NOT_A_NUMBER: &str = "it is not a number";
pub(crate) const OUT_OF_RANGE: &str = "it is out of range";
pub(crate) const TOO_FINE: &str = "it has more digits after the point than the type holds";
const TOO_LONG: &str = "it has more digits than the type holds";

/// Parses a whole number, also in such spellings as `1.0` and `1e3`.
#[inline]
pub(crate) fn integer<T: FromStr + TryFrom<i128>>(text: &str) -> Result<T, &'static str> {
    text.parse().or_else(|_| scaled(text, 0)?.try_into().map_err(|_| OUT_OF_RANGE))
}

#[inline]
pub(crate) fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Result<T, &'static str> {
    let value: T = text.parse().map_err(|_| NOT_A_NUMBER)?;
    // Infinity is a value when it is spelled out, and an overflow when it is not.
    if value.into().is_infinite() && text.contains(|character: char| character.is_ascii_digit()) {
        return Err(OUT_OF_RANGE);
    }
    Ok(value)
}

/// Parses a decimal, and returns its unscaled value.
pub(crate) fn decimal(text: &str, precision: u8, scale: u8) -> Result<i128, &'static str> {
    let value = scaled(text, scale)?;
    if value.unsigned_abs() < 10u128.pow(precision.into()) { Ok(value) } else { Err(TOO_LONG) }
}

/// Returns the number times 10^`scale`, which must be whole.
pub(crate) fn scaled(text: &str, scale: u8) -> Result<i128, &'static str> {
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(unsigned) => (-1, unsigned),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let all_digits = || whole.bytes().chain(fraction.bytes());
    let count = whole.len() + fraction.len();
    if count == 0 || !all_digits().all(|digit| digit.is_ascii_digit()) {
        return Err(NOT_A_NUMBER);
    }
    let exponent: i32 = exponent.parse().map_err(|_| NOT_A_NUMBER)?;

    let trailing_zeros = all_digits().rev().take_while(|&digit| digit == b'0').count();
    if trailing_zeros == count {
        return Ok(0);
    }
    let shift = i64::from(exponent) + i64::from(scale) + trailing_zeros as i64 - fraction.len() as i64;
    if shift < 0 {
        return Err(TOO_FINE);
    }
    all_digits()
        .take(count - trailing_zeros)
        .try_fold(0i128, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()))
        .and_then(|value| value.checked_mul(10i128.checked_pow(shift.try_into().ok()?)?))
        .map(|value| sign * value)
        .ok_or(TOO_LONG)
}

/// Does as [`scaled`] does, but leaves out the digits that are too fine. The number must have no exponent.
pub(crate) fn scaled_down(text: &str, scale: u8) -> Result<i128, &'static str> {
    let point = text.find('.').filter(|_| !text.contains(['e', 'E'])).ok_or(TOO_FINE)?;
    scaled(text.get(..=point + usize::from(scale)).ok_or(TOO_FINE)?, scale)
}

/// Reads a decimal's unscaled value from big-endian two's complement.
pub(crate) fn unscaled(bytes: &[u8]) -> Option<i128> {
    let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
    bytes.iter().try_fold(sign, |value: i128, &byte| value.checked_mul(256)?.checked_add(byte.into()))
}

/// Writes the digits of a decimal whose unscaled value is in big-endian two's complement.
pub(crate) fn spell_decimal(bytes: &[u8], scale: i32) -> Result<String, DecodeError> {
    let too_long = || DecodeError::new("the decimal has more than 38 digits, or no bytes");
    if bytes.is_empty() || scale.unsigned_abs() > 1000 {
        return Err(too_long());
    }
    let value = unscaled(bytes).ok_or_else(too_long)?;
    let sign = if value < 0 { "-" } else { "" };
    let digits = value.unsigned_abs().to_string();
    Ok(match usize::try_from(scale) {
        Ok(0) | Err(_) => format!("{sign}{digits}{}", "0".repeat(scale.unsigned_abs() as usize)),
        Ok(scale) => {
            let digits = format!("{digits:0>width$}", width = scale + 1);
            format!("{sign}{}.{}", &digits[..digits.len() - scale], &digits[digits.len() - scale..])
        }
    })
}
