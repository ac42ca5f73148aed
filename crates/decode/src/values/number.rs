//! Numbers from their text: exact, or an error. Only floats round.

use std::str::FromStr;

pub(super) const NOT_A_NUMBER: &str = "it is not a number";
pub(super) const OUT_OF_RANGE: &str = "it is out of range";
pub(super) const TOO_FINE: &str = "it has more digits after the point than the type holds";
const TOO_LONG: &str = "it has more digits than the type holds";

/// Also takes other spellings of a whole number, such as `1.0` and `1e3`.
#[inline]
pub(super) fn integer<T: FromStr + TryFrom<i128>>(text: &str) -> Result<T, &'static str> {
    text.parse().or_else(|_| scaled(text, 0)?.try_into().map_err(|_| OUT_OF_RANGE))
}

#[inline]
pub(super) fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Result<T, &'static str> {
    let value: T = text.parse().map_err(|_| NOT_A_NUMBER)?;
    // Infinity is a value when it is spelled out, and an overflow when it is not.
    if value.into().is_infinite() && text.contains(|character: char| character.is_ascii_digit()) {
        return Err(OUT_OF_RANGE);
    }
    Ok(value)
}

/// The unscaled value.
pub(super) fn decimal(text: &str, precision: u8, scale: u8) -> Result<i128, &'static str> {
    let value = scaled(text, scale)?;
    if value.unsigned_abs() < 10u128.pow(precision.into()) { Ok(value) } else { Err(TOO_LONG) }
}

/// The number times 10^`scale`, which must be whole.
pub(super) fn scaled(text: &str, scale: u8) -> Result<i128, &'static str> {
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
