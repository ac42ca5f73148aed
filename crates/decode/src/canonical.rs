//! Gives each number, date and instant one spelling, so that a condition finds a value however either side writes it.

use chrono::{DateTime, NaiveDate, SecondsFormat};

use crate::columns::number;

/// Numbers are compared to this many digits after the point. Others are compared as their text.
const SCALE: u8 = 18;

/// Returns the one spelling of a number, a date or an instant. Other text has none.
pub fn canonical_text(text: &str) -> Option<String> {
    if let Ok(number) = number::scaled(text, SCALE) {
        return Some(number.to_string());
    }
    let instant = DateTime::parse_from_rfc3339(text).map(|it| it.to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true));
    instant.ok().or_else(|| text.parse::<NaiveDate>().ok().map(|day| day.to_string()))
}
