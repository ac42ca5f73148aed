//! One spelling for each number, date and instant, so that a condition finds a value however either side writes it.

use chrono::{DateTime, NaiveDate, SecondsFormat};

use super::as_json::timestamp_text;
use super::wire::{Meaning, Wire};
use super::{DecodeError, Node, avro, number};

/// Numbers are compared to this many digits after the point. Others are compared as their text.
const SCALE: u8 = 18;

/// `None` for text that is no number, date or instant.
pub fn usual_spelling(text: &str) -> Option<String> {
    if let Ok(number) = number::scaled(text, SCALE) {
        return Some(number.to_string());
    }
    let instant = DateTime::parse_from_rfc3339(text).map(|it| it.to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true));
    instant.ok().or_else(|| text.parse::<NaiveDate>().ok().map(|day| day.to_string()))
}

impl Node<'_> {
    /// `None` for a string, which is only ever its text.
    pub fn usual_spelling(self) -> Result<Option<String>, DecodeError> {
        if let Some(time) = self.time_as_text()? {
            return Ok(Some(time));
        }
        let is_string = match self {
            Self::Json(text) => text.trim_start().starts_with('"'),
            Self::Avro(wire, _) => matches!(wire, Wire::Text(_) | Wire::Enum(..)),
            Self::Raw(_) => true,
            Self::Integer(_) | Self::Millis(_) => false,
        };
        Ok(if is_string { None } else { self.text()?.and_then(|text| usual_spelling(&text)) })
    }

    /// A date or an instant that its producer has typed as one, in ISO 8601. A local timestamp is taken as UTC.
    pub(super) fn time_as_text(self) -> Result<Option<String>, DecodeError> {
        Ok(match self {
            Self::Avro(Wire::Int(Meaning::Date), mut input) => {
                let days = i32::try_from(avro::long(&mut input)?).ok();
                days.and_then(NaiveDate::from_epoch_days).map(|day| day.to_string())
            }
            Self::Avro(Wire::Long(Meaning::Timestamp { unit, .. }), mut input) => {
                timestamp_text(avro::long(&mut input)?, *unit, false)
            }
            _ => None,
        })
    }
}
