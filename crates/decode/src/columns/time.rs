//! Reads dates, times and timestamps, from a number in the declared unit or from text.

use std::ops::Range;

use chrono::{DateTime, LocalResult, NaiveDate, NaiveTime, TimeZone, Timelike};
use chrono_tz::Tz;
use tributary_hudi::schema::TimeUnit;

use super::number::{self, NOT_A_NUMBER, OUT_OF_RANGE};
use crate::settings::formats::{TimeSettings, TimestampUnit};

const DAY: i64 = 86_400;
/// The years 1 to 9999, in seconds since 1970. A number in too fine a unit falls outside.
const FOUR_DIGIT_YEARS: Range<i64> = -62_135_596_800..253_402_300_800;
/// The years 1980 to 2099. They span less than a factor of 1,000, so a number lies within them in one unit at most.
const RECENT: Range<i64> = 315_532_800..4_102_444_800;
const LACKS_OFFSET: &str = "it has no offset: set format.timestamps.timeZone to its zone, such as UTC or Europe/Oslo";
const OUTSIDE_YEARS: &str = "it is outside the years 1 to 9999; is it in another unit?";
const TOO_FINE: &str = "it has a finer fraction of a second than the column stores";

macro_rules! looks_like {
    ($unit:literal) => {
        concat!(
            "it looks like a number in another unit: set format.timestamps.unit to ",
            $unit,
            ", or to the unit that it is in"
        )
    };
}

/// Returns the days since 1970.
pub(crate) fn date(text: &str) -> Result<i32, &'static str> {
    let days = match calendar_day(text) {
        Some(day) => day.to_epoch_days(),
        None => as_number(text)?.ok_or("it is neither a number of days nor yyyy-MM-dd")?,
    };
    if FOUR_DIGIT_YEARS.contains(&(i64::from(days) * DAY)) { Ok(days) } else { Err(OUTSIDE_YEARS) }
}

/// Returns the `unit`s since midnight.
pub(crate) fn of_day(text: &str, unit: TimeUnit) -> Result<i64, &'static str> {
    let value = match as_number(text)? {
        Some(value) => value,
        None => {
            let time: NaiveTime = text.parse().map_err(|_| "it is neither a number nor HH:mm:ss")?;
            in_unit(time.num_seconds_from_midnight().into(), time.nanosecond(), unit, text)?
        }
    };
    if (0..DAY * unit.per_second()).contains(&value) { Ok(value) } else { Err("it is not within a day") }
}

/// Returns the stored value: nanoseconds since 1970 if that is the declared unit, and otherwise microseconds.
pub(crate) fn timestamp(
    text: &str,
    declared: TimeUnit,
    local: bool,
    settings: TimeSettings,
) -> Result<i64, &'static str> {
    let is_text = text.as_bytes().get(4) == Some(&b'-') && text.as_bytes().get(7) == Some(&b'-');
    if !is_text && let Some(value) = from_number(text, declared, settings.unit)? {
        return Ok(value);
    }
    let (seconds, nanos) = if local {
        wall_clock(text).ok_or("it is neither a number nor a date and time without an offset")?
    } else if let Some(instant) = instant(text) {
        instant
    } else {
        let (seconds, nanos) = wall_clock(text).ok_or("it is neither a number nor RFC 3339")?;
        (in_zone(seconds, settings.zone.ok_or(LACKS_OFFSET)?)?, nanos)
    };
    let stored = stored_unit(declared);
    let value = in_unit(seconds, nanos, stored, text)?;
    if FOUR_DIGIT_YEARS.contains(&value.div_euclid(stored.per_second())) { Ok(value) } else { Err(OUTSIDE_YEARS) }
}

/// Returns the stored value, or `None` for text that is no number at all.
fn from_number(text: &str, declared: TimeUnit, stated: Option<TimestampUnit>) -> Result<Option<i64>, &'static str> {
    let unit = stated.unwrap_or(declared.into());
    let (whole, value, value_unit) = match number::integer(text) {
        Ok(whole) => (whole, whole, unit),
        Err(NOT_A_NUMBER) => return Ok(None),
        Err(number::TOO_FINE) => {
            let nanos_per_unit = TimestampUnit::Nanoseconds.per_second() / unit.per_second();
            let nanos = number::scaled(text, nanos_per_unit.ilog10() as u8).or(Err(TOO_FINE))?;
            let nanos = i64::try_from(nanos).or(Err(OUT_OF_RANGE))?;
            (nanos / nanos_per_unit, nanos, TimestampUnit::Nanoseconds)
        }
        Err(why) => return Err(why),
    };
    let is_recent =
        |unit: &TimestampUnit| (RECENT.start * unit.per_second()..RECENT.end * unit.per_second()).contains(&whole);
    if stated.is_none() && !is_recent(&unit) {
        match TimestampUnit::ALL.into_iter().find(is_recent) {
            Some(TimestampUnit::Seconds) => return Err(looks_like!("Seconds")),
            Some(TimestampUnit::Milliseconds) => return Err(looks_like!("Milliseconds")),
            Some(TimestampUnit::Microseconds) => return Err(looks_like!("Microseconds")),
            Some(TimestampUnit::Nanoseconds) => return Err(looks_like!("Nanoseconds")),
            None => {}
        }
    }
    timestamp_of(value, value_unit, None, declared).map(Some)
}

/// Returns the stored value of a timestamp that is given in `unit`s. With a `zone`, it is what a wall clock there
/// reads.
pub(crate) fn timestamp_of(
    value: i64,
    unit: impl Into<TimestampUnit>,
    zone: Option<Tz>,
    declared: TimeUnit,
) -> Result<i64, &'static str> {
    let (unit, stored) = (unit.into(), stored_unit(declared));
    let seconds = value.div_euclid(unit.per_second());
    let shift = zone.map_or(Ok(seconds), |zone| in_zone(seconds, zone))? - seconds;
    if !FOUR_DIGIT_YEARS.contains(&(seconds + shift)) {
        return Err(OUTSIDE_YEARS);
    }
    rescale(value, unit, stored)?.checked_add(shift * stored.per_second()).ok_or(OUT_OF_RANGE)
}

fn stored_unit(declared: TimeUnit) -> TimeUnit {
    if declared == TimeUnit::Nanos { TimeUnit::Nanos } else { TimeUnit::Micros }
}

/// Returns the instant at which a wall clock in `zone` reads these seconds since 1970.
fn in_zone(seconds: i64, zone: Tz) -> Result<i64, &'static str> {
    if !FOUR_DIGIT_YEARS.contains(&seconds) {
        return Err(OUTSIDE_YEARS);
    }
    let reading = DateTime::from_timestamp(seconds, 0);
    match zone.from_local_datetime(&reading.ok_or(OUTSIDE_YEARS)?.naive_utc()) {
        LocalResult::Single(instant) => Ok(instant.timestamp()),
        LocalResult::Ambiguous(..) => {
            Err("the clocks of format.timestamps.timeZone read it twice, so it needs an offset")
        }
        LocalResult::None => Err("the clocks of format.timestamps.timeZone skipped it"),
    }
}

pub(crate) fn rescale(value: i64, from: impl Into<TimestampUnit>, to: TimeUnit) -> Result<i64, &'static str> {
    let (from, to) = (from.into().per_second(), to.per_second());
    if from <= to {
        return value.checked_mul(to / from).ok_or(OUT_OF_RANGE);
    }
    let factor = from / to;
    if value % factor == 0 { Ok(value / factor) } else { Err(TOO_FINE) }
}

/// Returns `None` for text that is no number at all.
fn as_number<T: std::str::FromStr + TryFrom<i128>>(text: &str) -> Result<Option<T>, &'static str> {
    match number::integer(text) {
        Err(NOT_A_NUMBER) => Ok(None),
        other => other.map(Some),
    }
}

/// Parses exactly `yyyy-MM-dd`. Chrono alone would take `26-1-2` for a day in the year 26.
fn calendar_day(text: &str) -> Option<NaiveDate> {
    let fits = |(at, byte): (usize, u8)| if at == 4 || at == 7 { byte == b'-' } else { byte.is_ascii_digit() };
    if text.len() == 10 && text.bytes().enumerate().all(fits) { text.parse().ok() } else { None }
}

fn instant(text: &str) -> Option<(i64, u32)> {
    let time = DateTime::parse_from_rfc3339(text).ok().or_else(|| {
        // Jackson and PostgreSQL write offsets as `+0100` and `+01`.
        calendar_day(text.get(..10)?)?;
        let formats = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z"];
        formats.iter().find_map(|format| DateTime::parse_from_str(text, format).ok())
    })?;
    Some((time.timestamp(), time.nanosecond()))
}

fn wall_clock(text: &str) -> Option<(i64, u32)> {
    let (day, rest) = text.split_at_checked(10)?;
    let time = calendar_day(day)?.and_time(rest.strip_prefix(['T', 't', ' '])?.parse().ok()?).and_utc();
    Some((time.timestamp(), time.nanosecond()))
}

fn in_unit(seconds: i64, nanos: u32, unit: TimeUnit, text: &str) -> Result<i64, &'static str> {
    // Chrono drops the digits after the ninth without a word.
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
    let lost_digits = fraction.bytes().take_while(u8::is_ascii_digit).skip(9).any(|digit| digit != b'0');
    let nanos_per_unit = TimeUnit::Nanos.per_second() / unit.per_second();
    if lost_digits || i64::from(nanos) % nanos_per_unit != 0 {
        return Err(TOO_FINE);
    }
    let whole = i128::from(seconds) * i128::from(unit.per_second());
    (whole + i128::from(i64::from(nanos) / nanos_per_unit)).try_into().map_err(|_| OUT_OF_RANGE)
}

/// Writes a count of `unit`s since 1970 in RFC 3339. A local one has no offset.
pub(crate) fn timestamp_text(count: i64, unit: TimeUnit, local: bool) -> Option<String> {
    let nanos = count.rem_euclid(unit.per_second()) * (TimeUnit::Nanos.per_second() / unit.per_second());
    let time = DateTime::from_timestamp(count.div_euclid(unit.per_second()), nanos.try_into().ok()?)?;
    Some(format!("{:?}{}", time.naive_utc(), if local { "" } else { "Z" }))
}
