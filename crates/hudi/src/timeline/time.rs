//! Instant times: `yyyyMMddHHmmssSSS` on the clock of the table's zone, ordered as text.

use std::fmt::{self, Debug, Display};
use std::str::FromStr;

use chrono::{DateTime, Datelike, NaiveDate, Timelike, Utc};
use serde::{Deserialize, Serialize};

/// A time as a timeline spells it. It knows no zone: [`Zone`](super::Zone) turns it into a moment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct InstantTime {
    /// All 17 digits.
    digits: u64,
    /// It is false for the 14-digit times of old tables, which must be spelled back as they came.
    has_millis: bool,
}

const LAST_MILLI_OF_9999: i64 = 253_402_300_799_999;

impl InstantTime {
    /// Returns what a clock in UTC shows, this many milliseconds after the epoch.
    pub fn from_millis(millis: i64) -> Self {
        let time = DateTime::from_timestamp_millis(millis.clamp(0, LAST_MILLI_OF_9999)).unwrap_or_default();
        let mut digits = u64::from(time.year().unsigned_abs());
        for part in [time.month(), time.day(), time.hour(), time.minute(), time.second()] {
            digits = digits * 100 + u64::from(part);
        }
        Self { digits: digits * 1000 + u64::from(time.timestamp_subsec_millis()), has_millis: true }
    }

    /// Reads the digits as a time in UTC. Digits that are no date give the epoch. Hudi gives a bootstrap commit such
    /// zeros.
    pub(super) fn to_datetime(self) -> DateTime<Utc> {
        let part = |shift: u32, width: u32| (self.digits / 10_u64.pow(shift) % 10_u64.pow(width)) as u32;
        NaiveDate::from_ymd_opt(part(13, 4) as i32, part(11, 2), part(9, 2))
            .and_then(|date| date.and_hms_milli_opt(part(7, 2), part(5, 2), part(3, 2), part(0, 3)))
            .map_or(DateTime::UNIX_EPOCH, |time| time.and_utc())
    }

    /// Undoes [`Self::from_millis`].
    pub fn to_millis(self) -> i64 {
        self.to_datetime().timestamp_millis()
    }

    /// Returns the time one millisecond later.
    pub fn next(self) -> Self {
        Self::from_millis(self.to_millis() + 1)
    }
}

impl FromStr for InstantTime {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = if text.starts_with('+') { None } else { text.parse::<u64>().ok() };
        match (number, text.len()) {
            (Some(digits), 17) => Ok(Self { digits, has_millis: true }),
            (Some(digits), 14) => Ok(Self { digits: digits * 1000, has_millis: false }),
            _ => Err("an instant time has 17 or 14 digits"),
        }
    }
}

impl Display for InstantTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_millis {
            write!(formatter, "{:017}", self.digits)
        } else {
            write!(formatter, "{:014}", self.digits / 1000)
        }
    }
}

impl Debug for InstantTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}

impl From<InstantTime> for String {
    fn from(time: InstantTime) -> Self {
        time.to_string()
    }
}

impl TryFrom<String> for InstantTime {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_time_carries_into_the_next_year() {
        let time: InstantTime = "20251231235959999".parse().unwrap();
        assert_eq!(time.next().to_string(), "20260101000000000");
        assert_eq!(time.next().to_millis(), 1_767_225_600_000);
    }

    #[test]
    fn short_times_keep_their_spelling_and_order_as_text() {
        let times = ["20200101000000", "20200101000000000", "20200101000000999", "20200101000001"];
        let parsed = times.map(|text| text.parse::<InstantTime>().unwrap());
        assert!(parsed.is_sorted());
        assert_eq!(parsed.map(String::from), times);
        for bad in ["", "+2020010100000000", "2020", "2020010100000000x"] {
            assert!(bad.parse::<InstantTime>().is_err(), "{bad}");
        }
    }
}
