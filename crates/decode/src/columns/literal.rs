//! What a plain value's text is, where no declared type says how to read it.

use std::borrow::Cow;

use tributary_hudi::schema::MAX_WHOLE_DOUBLE;

use crate::error::DecodeError;
use crate::settings::formats::DecimalSeparator;

/// A double's shortest spelling has at most this many digits. A number with more was never a double.
const MAX_DOUBLE_DIGITS: usize = 17;
const HAS_COMMA: &str = "it is a number with a comma: set format.csv.decimalSeparator to \",\" if that starts the \
    fraction, or else to \".\"";
const MAY_HAVE_THOUSANDS: &str = "it is a number whose point may part its thousands: set format.csv.decimalSeparator \
    to \",\" if it does, or else to \".\"";

/// Text that is a number and nothing more. `007` and `+47` are not, since the number would lose a part of them.
#[derive(Clone, Copy)]
pub(crate) struct PlainNumber<'a> {
    text: &'a str,
    whole: &'a str,
    fraction: Option<&'a str>,
    exponent: Option<&'a str>,
}

impl<'a> PlainNumber<'a> {
    /// Takes what JSON takes for a number.
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let split =
            |text: &'a str, at: &[char]| text.split_once(at).map_or((text, None), |(one, other)| (one, Some(other)));
        let (digits, exponent) = split(text.strip_prefix('-').unwrap_or(text), &['e', 'E']);
        let (whole, fraction) = split(digits, &['.']);
        let is_valid = is_digits(whole)
            && (whole == "0" || !whole.starts_with('0'))
            && fraction.is_none_or(is_digits)
            && exponent.is_none_or(|exponent| is_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent)));
        is_valid.then_some(Self { text, whole, fraction, exponent })
    }

    pub(crate) fn text(self) -> &'a str {
        self.text
    }

    /// Tells whether it is written with neither a point nor an exponent.
    pub(crate) fn is_whole(self) -> bool {
        self.fraction.is_none() && self.exponent.is_none()
    }

    /// Tells whether it is more likely a code, as `12E4` is. Programs write a point or a sign with an exponent.
    pub(crate) fn looks_like_a_code(self) -> bool {
        self.fraction.is_none() && self.exponent.is_some_and(is_digits)
    }

    /// Tells whether a double keeps all that it says.
    pub(crate) fn fits_a_double(self) -> bool {
        if self.is_whole() {
            return self.whole.parse().is_ok_and(|whole: u64| whole <= MAX_WHOLE_DOUBLE);
        }
        let digits = || self.whole.bytes().chain(self.fraction.unwrap_or_default().bytes());
        let zeros = |digit: &u8| *digit == b'0';
        let padding = digits().take_while(zeros).count() + digits().rev().take_while(zeros).count();
        digits().count() <= MAX_DOUBLE_DIGITS + padding
    }
}

/// Tells whether the text is how Java or Python writes a double that has no digits.
pub(crate) fn is_not_finite(text: &str) -> bool {
    matches!(text, "NaN" | "Infinity" | "-Infinity" | "nan" | "inf" | "-inf")
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Returns a CSV cell as JSON would spell it if it is a number, and otherwise as it is, without the spaces around it.
pub fn cell_as_number(cell: &str, separator: Option<DecimalSeparator>) -> Result<Cow<'_, str>, DecodeError> {
    let cell = cell.trim();
    let respelled = match separator {
        Some(DecimalSeparator::Comma) => match ungrouped(cell, '.', ',') {
            None if cell.contains('.') && PlainNumber::parse(cell).is_some() => {
                return Err(DecodeError::new("it has a decimal point, and format.csv.decimalSeparator is a comma"));
            }
            respelled => respelled,
        },
        Some(DecimalSeparator::Doubtful) if cell.contains('.') && ungrouped(cell, '.', ',').is_some() => {
            return Err(DecodeError::needing_a_setting(MAY_HAVE_THOUSANDS));
        }
        _ if !cell.contains(',') => None,
        Some(DecimalSeparator::Point) => ungrouped(cell, ',', '.'),
        _ if ungrouped(cell, '.', ',').or_else(|| ungrouped(cell, ',', '.')).is_some() => {
            return Err(DecodeError::needing_a_setting(HAS_COMMA));
        }
        _ => None,
    };
    Ok(respelled.map_or(cell.into(), Cow::Owned))
}

/// Respells a number whose thousands may be parted by `group` or by spaces, and whose fraction follows `point`.
fn ungrouped(cell: &str, group: char, point: char) -> Option<String> {
    let (sign, unsigned) = cell.split_at(usize::from(cell.starts_with(['-', '+'])));
    let (whole, fraction) = unsigned.split_once(point).map_or((unsigned, None), |(whole, rest)| (whole, Some(rest)));
    let groups: Vec<&str> = whole.split([group, ' ', '\u{a0}', '\u{202f}']).collect();
    let (first, others) = groups.split_first()?;
    let is_grouped = others.is_empty() || (first.len() <= 3 && others.iter().all(|it| it.len() == 3 && is_digits(it)));
    let plain = format!("{}{}", groups.concat(), fraction.map(|digits| format!(".{digits}")).unwrap_or_default());
    (is_grouped && is_digits(first) && PlainNumber::parse(&plain).is_some()).then(|| format!("{sign}{plain}"))
}
