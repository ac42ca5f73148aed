//! Reads dates, times and timestamps, from a number in the declared unit or from text.

use std::ops::Range;

use chrono::{DateTime, LocalResult, TimeZone};
use chrono_tz::Tz;
use tributary_hudi::schema::TimeUnit;
use tributary_hudi::time_text::{Clock, TimeText};

use super::number::{self, NOT_A_NUMBER, OUT_OF_RANGE};
use crate::settings::formats::{TimeSettings, TimestampUnit};

const DAY: i64 = 86_400;
/// The years 1 to 9999, in seconds since 1970. A number in too fine a unit falls outside.
const FOUR_DIGIT_YEARS: Range<i64> = -62_135_596_800..253_402_300_800;
/// The years 1980 to 2099. They span less than a factor of 1,000, so a number lies within them in one unit at most.
const RECENT: Range<i64> = 315_532_800..4_102_444_800;
const LACKS_OFFSET: &str = "it has no offset: set format.timestamps.timeZone to its zone, such as UTC or Europe/Oslo";
const OUTSIDE_YEARS: &str = "it is outside the years 1 to 9999; is it in another unit?";
const TOO_FINE: &str =
    "it has a finer fraction of a second than the column stores, which a key or an ordering field must keep";
/// MySQL's `TIME` is a length of time too, of up to this many hours in either direction.
const MAX_HOURS: u32 = 838;

/// What becomes of a fraction of a second that is finer than its column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Finer {
    #[default]
    Cut,
    /// Cutting it could make two keys equal, or two changes tie.
    Refused,
}

/// PostgreSQL has a date and a timestamp before all others, and one after. They are stored as the first and the last
/// value that a column can hold.
#[derive(Clone, Copy)]
pub(crate) enum Infinity {
    Past,
    Future,
}

impl Infinity {
    pub(crate) fn of_text(text: &str) -> Option<Self> {
        match text {
            "infinity" | "+infinity" | "Infinity" => Some(Self::Future),
            "-infinity" | "-Infinity" => Some(Self::Past),
            _ => None,
        }
    }

    /// Debezium sends one of these, by its release and the column's precision. DuckDB writes the largest number, or its
    /// negative.
    fn of_timestamp(value: i64) -> Option<Self> {
        match value {
            i64::MAX | 9_223_372_036_825_200_000 => Some(Self::Future),
            i64::MIN | -9_223_372_036_854_775_807 | -9_223_372_036_832_400_000 => Some(Self::Past),
            _ => None,
        }
    }

    /// Debezium's number of days has overflowed, in a way that depends on its release. DuckDB writes the largest number,
    /// or its negative.
    fn of_days(days: i32) -> Option<Self> {
        match days {
            i32::MAX | 2_146_033_979 | -2_147_472_692 | -622_191_234 | -622_191_233 => Some(Self::Future),
            -2_147_483_647 | -2_147_472_691 | -625_821_272 => Some(Self::Past),
            _ => None,
        }
    }

    fn as_timestamp(self, declared: TimeUnit) -> i64 {
        let per_second = stored_unit(declared).per_second();
        match self {
            Self::Past => FOUR_DIGIT_YEARS.start.saturating_mul(per_second),
            Self::Future => FOUR_DIGIT_YEARS.end.saturating_mul(per_second) - 1,
        }
    }

    fn as_days(self) -> i32 {
        self.as_timestamp(TimeUnit::Micros).div_euclid(DAY * TimeUnit::Micros.per_second()) as i32
    }
}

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
    let days = match (TimeText::parse(text), Infinity::of_text(text)) {
        (Some(TimeText { day, clock: None, .. }), _) => day,
        (_, Some(infinity)) => infinity.as_days(),
        _ => as_number(text)?.ok_or("it is neither a number of days nor yyyy-MM-dd")?,
    };
    let days = Infinity::of_days(days).map_or(days, Infinity::as_days);
    if FOUR_DIGIT_YEARS.contains(&(i64::from(days) * DAY)) { Ok(days) } else { Err(OUTSIDE_YEARS) }
}

/// Returns the `unit`s since midnight.
pub(crate) fn of_day<T: TryFrom<i64>>(text: &str, unit: TimeUnit, finer: Finer) -> Result<T, &'static str> {
    let value = match as_number(text)? {
        Some(value) => value,
        None => {
            let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
            let Some((clock, "")) = Clock::parse_start(unsigned, MAX_HOURS) else {
                return Err("it is neither a number nor HH:mm:ss");
            };
            sign * in_unit(clock.seconds, clock, unit, finer)?
        }
    };
    let limit = i64::from(MAX_HOURS + 1) * 3600 * unit.per_second();
    if (1 - limit..limit).contains(&value) {
        value.try_into().or(Err(OUT_OF_RANGE))
    } else {
        Err("it is past 838 hours")
    }
}

/// Returns the stored value: nanoseconds since 1970 if that is the declared unit, and otherwise microseconds.
pub(crate) fn timestamp(
    text: &str,
    declared: TimeUnit,
    local: bool,
    settings: TimeSettings,
    finer: Finer,
) -> Result<i64, &'static str> {
    let Some(time) = TimeText::parse(text) else {
        return match Infinity::of_text(text) {
            Some(infinity) => Ok(infinity.as_timestamp(declared)),
            None => from_number(text, declared, settings.unit, finer),
        };
    };
    let wall_clock = time.wall_clock_seconds();
    let seconds = match (time.offset, settings.zone) {
        (Some(_), _) if local => return Err("it has an offset, which a local timestamp cannot hold"),
        (Some(offset), _) => wall_clock - i64::from(offset),
        (None, Some(zone)) if !local => in_zone(wall_clock, zone)?,
        (None, _) if local || time.clock.is_none() => wall_clock,
        (None, _) => return Err(LACKS_OFFSET),
    };
    if !FOUR_DIGIT_YEARS.contains(&seconds) {
        return Err(OUTSIDE_YEARS);
    }
    in_unit(seconds, time.clock.unwrap_or_default(), stored_unit(declared), finer)
}

/// Returns the stored value of a number, which is in the `stated` unit or else in the `declared` one.
fn from_number(
    text: &str,
    declared: TimeUnit,
    stated: Option<TimestampUnit>,
    finer: Finer,
) -> Result<i64, &'static str> {
    let unit = stated.unwrap_or(declared.into());
    let (whole, value, value_unit) = match number::integer(text) {
        Ok(whole) => (whole, whole, unit),
        Err(NOT_A_NUMBER) => return Err("it is neither a number nor text such as 2026-03-04T17:36:25Z"),
        Err(number::TOO_FINE) => {
            let nanos_per_unit = TimestampUnit::Nanoseconds.per_second() / unit.per_second();
            let scale = nanos_per_unit.ilog10() as u8;
            let nanos = match number::scaled(text, scale) {
                Err(number::TOO_FINE) if finer == Finer::Cut => number::scaled_down(text, scale),
                exact => exact.or(Err(TOO_FINE)),
            };
            let nanos = i64::try_from(nanos?).or(Err(OUT_OF_RANGE))?;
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
    timestamp_of(value, value_unit, None, declared, finer)
}

/// Tells whether the text is a whole number of `unit`s that lies in the years 1980 to 2099.
pub(crate) fn is_recent(text: &str, unit: TimeUnit) -> bool {
    text.parse().is_ok_and(|count: i64| RECENT.contains(&(count / unit.per_second())))
}

/// Returns the stored value of a timestamp that is given in `unit`s. With a `zone`, it is what a wall clock there
/// reads.
pub(crate) fn timestamp_of(
    value: i64,
    unit: impl Into<TimestampUnit>,
    zone: Option<Tz>,
    declared: TimeUnit,
    finer: Finer,
) -> Result<i64, &'static str> {
    if let Some(infinity) = Infinity::of_timestamp(value) {
        return Ok(infinity.as_timestamp(declared));
    }
    let (unit, stored) = (unit.into(), stored_unit(declared));
    let seconds = value.div_euclid(unit.per_second());
    let shift = zone.map_or(Ok(seconds), |zone| in_zone(seconds, zone))? - seconds;
    if !FOUR_DIGIT_YEARS.contains(&(seconds + shift)) {
        return Err(OUTSIDE_YEARS);
    }
    rescale(value, unit, stored, finer)?.checked_add(shift * stored.per_second()).ok_or(OUT_OF_RANGE)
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

pub(crate) fn rescale(
    value: i64,
    from: impl Into<TimestampUnit>,
    to: TimeUnit,
    finer: Finer,
) -> Result<i64, &'static str> {
    let (from, to) = (from.into().per_second(), to.per_second());
    if from <= to {
        return value.checked_mul(to / from).ok_or(OUT_OF_RANGE);
    }
    let factor = from / to;
    if value % factor == 0 || finer == Finer::Cut { Ok(value.div_euclid(factor)) } else { Err(TOO_FINE) }
}

/// Returns `None` for text that is no number at all.
fn as_number<T: std::str::FromStr + TryFrom<i128>>(text: &str) -> Result<Option<T>, &'static str> {
    match number::integer(text) {
        Err(NOT_A_NUMBER) => Ok(None),
        other => other.map(Some),
    }
}

/// Returns the whole `seconds` with the fraction of `clock`, as a number of `unit`s.
fn in_unit(seconds: i64, clock: Clock, unit: TimeUnit, finer: Finer) -> Result<i64, &'static str> {
    if clock.is_finer_than_nanos && finer == Finer::Refused {
        return Err(TOO_FINE);
    }
    let fraction = rescale(clock.nanos.into(), TimeUnit::Nanos, unit, finer)?;
    (i128::from(seconds) * i128::from(unit.per_second()) + i128::from(fraction)).try_into().map_err(|_| OUT_OF_RANGE)
}

/// Writes a count of `unit`s since 1970 in RFC 3339. A local one has no offset.
pub(crate) fn timestamp_text(count: i64, unit: TimeUnit, local: bool) -> Option<String> {
    let nanos = count.rem_euclid(unit.per_second()) * (TimeUnit::Nanos.per_second() / unit.per_second());
    let time = DateTime::from_timestamp(count.div_euclid(unit.per_second()), nanos.try_into().ok()?)?;
    Some(format!("{:?}{}", time.naive_utc(), if local { "" } else { "Z" }))
}
