//! Dates and times as people and programs write them: ISO 8601, and the spellings of databases that are close to it.
//!
//! A form in which the day and the month could be swapped, such as `03/04/2026`, is never read.

use chrono::NaiveDate;

const NANOS_DIGITS: usize = 9;

/// A date, with a time of day and an offset if its text has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeText {
    /// The days since 1970.
    pub day: i32,
    /// The time of day. A bare date has none.
    pub clock: Option<Clock>,
    /// How many seconds the wall clock is ahead of UTC.
    pub offset: Option<i32>,
}

/// A number of hours, minutes and seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    /// The whole seconds.
    pub seconds: i64,
    /// The first nine digits of the fraction.
    pub nanos: u32,
    /// Whether a later digit is not zero.
    pub is_finer_than_nanos: bool,
}

impl TimeText {
    /// Parses such text as `2026-03-04`, `2026-03-04T17:36Z` or `2026-03-04 17:36:25.5 UTC`.
    pub fn parse(text: &str) -> Option<Self> {
        let (date, rest) = text.split_at_checked(10)?;
        let day = calendar_day(date)?;
        if rest.is_empty() {
            return Some(Self { day, clock: None, offset: None });
        }
        let (clock, rest) = Clock::parse_start(rest.strip_prefix(['T', 't', ' '])?, 23)?;
        let offset = if rest.is_empty() { None } else { Some(offset(rest)?) };
        Some(Self { day, clock: Some(clock), offset })
    }

    /// Returns what the wall clock reads, in seconds since 1970.
    pub fn wall_clock_seconds(self) -> i64 {
        i64::from(self.day) * 86_400 + self.clock.unwrap_or_default().seconds
    }
}

impl Clock {
    /// Parses `HH:mm` or `HH:mm:ss`, with any fraction and up to `max_hours` hours. It also returns the rest of the text.
    pub fn parse_start(text: &str, max_hours: u32) -> Option<(Self, &str)> {
        let (hours, rest) = text.split_once(':')?;
        let hours = number(hours, max_hours)?;
        let (minutes, mut rest) = two_digits(rest, 59)?;
        let mut clock = Self { seconds: i64::from(hours * 60 + minutes) * 60, ..Self::default() };
        if let Some(after_colon) = rest.strip_prefix(':') {
            // A leap second counts as the first of the next minute.
            let (seconds, after_seconds) = two_digits(after_colon, 60)?;
            clock.seconds += i64::from(seconds);
            rest = after_seconds;
            if let Some(fraction) = rest.strip_prefix(['.', ',']) {
                rest = clock.read_fraction(fraction)?;
            }
        }
        Some((clock, rest))
    }

    /// Takes in the digits at the start of `text`, and returns what follows them.
    fn read_fraction<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (kept, finer) = digits.split_at(digits.len().min(NANOS_DIGITS));
        self.nanos = kept.parse::<u32>().ok()? * 10_u32.pow((NANOS_DIGITS - kept.len()) as u32);
        self.is_finer_than_nanos = finer.bytes().any(|digit| digit != b'0');
        Some(rest)
    }
}

/// Parses exactly `yyyy-MM-dd`.
fn calendar_day(text: &str) -> Option<i32> {
    let (year, rest) = text.split_at_checked(4)?;
    let (month, rest) = two_digits(rest.strip_prefix('-')?, 12)?;
    let (day, _) = two_digits(rest.strip_prefix('-')?, 31)?;
    Some(NaiveDate::from_ymd_opt(number(year, 9999)?.cast_signed(), month, day)?.to_epoch_days())
}

/// Parses `Z`, `UTC`, `+01`, `+0100` or `+01:00`. Java adds the zone's name in brackets, and Go after a space.
fn offset(text: &str) -> Option<i32> {
    let text = text.strip_prefix(' ').unwrap_or(text);
    let (text, zone_name) = text.split_once(['[', ' ']).unwrap_or((text, ""));
    if zone_name.contains(' ') {
        return None;
    } else if matches!(text, "Z" | "z" | "UTC" | "GMT") {
        return Some(0);
    }
    let (sign, digits) = match text.split_at_checked(1)? {
        ("+", digits) => (1, digits),
        ("-", digits) => (-1, digits),
        _ => return None,
    };
    let (hours, rest) = two_digits(digits, 23)?;
    let minutes = match rest.strip_prefix(':').unwrap_or(rest) {
        "" if rest.is_empty() => 0,
        minutes if minutes.len() == 2 => number(minutes, 59)?,
        _ => return None,
    };
    Some(sign * (hours * 3600 + minutes * 60).cast_signed())
}

fn two_digits(text: &str, max: u32) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at_checked(2)?;
    Some((number(digits, max)?, rest))
}

fn number(digits: &str, max: u32) -> Option<u32> {
    digits.parse().ok().filter(|number| *number <= max && !digits.starts_with('+'))
}
