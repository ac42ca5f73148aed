//! The usual functions on times that DataFusion lacks, or which it computes in nanoseconds. Those end in the year 2262,
//! and many tables mark an open period with the year 9999.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, Int64Array, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use chrono::format::{Fixed, Item, Numeric, ParseResult, Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{DateTime, Datelike, NaiveTime, TimeZone, Weekday};
use datafusion_common::{DataFusionError, Result};
use tributary_decode::TimestampUnit::{self, Milliseconds, Seconds};
use tributary_decode::{DecodeError, TimeSettings};

use super::conversions::{cast, longs, texts, timestamp, to_time};
use super::function::{Definition, TextFormats, function, shown, text};

pub(super) const ALL: [Definition; 8] = [
    function("date_trunc", 2..=2, truncated_type, truncate),
    function(
        "epoch_ms",
        1..=1,
        |types| Ok(if types[0].is_numeric() { timestamp() } else { DataType::Int64 }),
        epoch_ms,
    ),
    function("from_unixtime", 1..=1, |_| Ok(timestamp()), |values, _, formats| time_in(Seconds, &values[0], formats)),
    function("iso_time", 2..=2, text, |values, _, _| iso_time(values, false)),
    function("try_iso_time", 2..=2, text, |values, _, _| iso_time(values, true)),
    function("to_char", 2..=2, text, spell),
    function(
        "to_timestamp_millis",
        1..=1,
        |_| Ok(timestamp()),
        |values, _, formats| time_in(Milliseconds, &values[0], formats),
    ),
    function("units_between", 3..=3, |_| Ok(DataType::Int64), units_between),
];

fn refusal(why: &str) -> DataFusionError {
    shown(DecodeError::new(why))
}

/// Returns a unit's name in lower case and in the singular.
fn unit_named(name: &str) -> String {
    name.trim_end_matches(['s', 'S']).to_ascii_lowercase()
}

/// Returns the microseconds of a unit that is always as long.
fn length_of(unit: &str) -> Option<i64> {
    Some(match unit {
        "microsecond" => 1,
        "millisecond" => 1_000,
        "second" => 1_000_000,
        "minute" => 60_000_000,
        "hour" => 3_600_000_000,
        _ => return None,
    })
}

/// What a clock reads has no zone, and still has none once it is truncated.
fn truncated_type(types: &[DataType]) -> Result<DataType> {
    let is_reading = matches!(types[1], DataType::Timestamp(_, None));
    Ok(if is_reading { DataType::Timestamp(TimeUnit::Microsecond, None) } else { timestamp() })
}

/// A date, and what a clock reads, are counted as if they were in UTC.
fn zone_of(time: &DataType) -> Result<Tz> {
    let name = if let DataType::Timestamp(_, Some(zone)) = time { zone } else { "UTC" };
    Ok(name.parse()?)
}

fn truncate(values: &[ArrayRef], time: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let zone = zone_of(time)?;
    let (units, times) = (texts(&values[0])?, longs(&cast(&values[1], time)?)?);
    let starts = units.iter().zip(&times).map(|(unit, micros)| {
        let (Some(unit), Some(micros)) = (unit, micros) else { return Ok(None) };
        let unknown = || refusal("date_trunc takes only the units from microsecond to year");
        start_of(&unit_named(unit), micros, zone).map(Some).ok_or_else(unknown)
    });
    Ok(Arc::new(starts.collect::<Result<TimestampMicrosecondArray>>()?.with_data_type(time.clone())))
}

/// Returns when the unit began in which a moment lies. Both are in microseconds since 1970.
fn start_of(unit: &str, moment: i64, zone: Tz) -> Option<i64> {
    let reading = DateTime::from_timestamp_micros(moment)?.with_timezone(&zone).naive_local();
    if let Some(length) = length_of(unit) {
        return Some(moment - reading.and_utc().timestamp_micros().rem_euclid(length));
    }
    let day = reading.date();
    let first_day = match unit {
        "day" => day,
        "week" => day.week(Weekday::Mon).checked_first_day()?,
        "month" => day.with_day(1)?,
        "quarter" => day.with_day(1)?.with_month0(day.month0() / 3 * 3)?,
        "year" => day.with_ordinal(1)?,
        _ => return None,
    };
    // Some zones skip midnight when their summer time begins.
    let start = (0..24).find_map(|hour| zone.from_local_datetime(&first_day.and_hms_opt(hour, 0, 0)?).earliest());
    Some(start?.timestamp_micros())
}

fn spell(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let zone = zone_of(values[0].data_type())?;
    let (times, formats) = (longs(&cast(&values[0], &timestamp())?)?, texts(&values[1])?);
    let texts = times.iter().zip(&formats).map(|(micros, format)| {
        let (Some(time), Some(format)) = (micros.and_then(DateTime::from_timestamp_micros), format) else {
            return Ok(None);
        };
        let items = StrftimeItems::new(format).map(|item| digits_of_fraction(&item).unwrap_or(item));
        let mut text = String::new();
        time.with_timezone(&zone)
            .format_with_items(items)
            .write_to(&mut text)
            .map_err(|_| refusal("a time's format is not valid"))?;
        Ok(Some(text))
    });
    Ok(Arc::new(texts.collect::<Result<StringArray>>()?))
}

/// Reads text by a format, and spells its time in ISO 8601. That has an offset only if the text has one.
fn iso_time(values: &[ArrayRef], is_lenient: bool) -> Result<ArrayRef> {
    let (texts, formats) = (texts(&values[0])?, texts(&values[1])?);
    let times = texts.iter().zip(&formats).map(|(text, format)| match (text, format) {
        (Some(text), Some(format)) if is_lenient => Ok(parse_time(text.trim(), format).ok()),
        (Some(text), Some(format)) => parse_time(text.trim(), format).map(Some),
        _ => Ok(None),
    });
    Ok(Arc::new(times.collect::<Result<StringArray>>()?))
}

fn parse_time(text: &str, format: &str) -> Result<String> {
    let misfit = |_| refusal("a time does not have the format that it is read with");
    let mut parsed = Parsed::new();
    parse_with_fraction(&mut parsed, text, format).map_err(misfit)?;
    if parsed.year().is_some_and(|year| year < 100 && !text.contains(&format!("{year:04}"))) {
        return Err(refusal("a year has two digits, and is read with %Y: use %y"));
    }
    // The parser passes over the name of a zone, and most such names stand for several.
    if format.contains("%Z") && parsed.offset().is_none() {
        if !text.split_whitespace().any(|word| matches!(word, "UTC" | "GMT" | "Z")) {
            return Err(refusal("%Z reads only UTC, GMT and Z: use %z for an offset"));
        }
        parsed.set_offset(0).map_err(misfit)?;
    }
    if parsed.timestamp().is_some() {
        return Ok(parsed.to_datetime().map_err(misfit)?.to_rfc3339());
    }
    // These fail, and change nothing, where the text has given another value.
    _ = parsed.set_minute(0);
    if parsed.month().is_some() {
        _ = parsed.set_day(1);
    }
    let has_clock = parsed.hour_mod_12().is_some();
    let clock = if has_clock { parsed.to_naive_time().map_err(misfit)? } else { NaiveTime::MIN };
    let offset = parsed.to_fixed_offset().map(|offset| offset.to_string()).unwrap_or_default();
    Ok(format!("{}T{clock}{offset}", parsed.to_naive_date().map_err(misfit)?))
}

/// Reads `%f` and `%g` as the digits after the point, however many there are. Chrono would count nanoseconds.
fn parse_with_fraction(parsed: &mut Parsed, text: &str, format: &str) -> ParseResult<()> {
    let items: Vec<Item<'_>> = StrftimeItems::new(format).collect();
    let Some(place) = items.iter().position(|item| digits_of_fraction(item).is_some()) else {
        return parse(parsed, text, items.iter());
    };
    let rest = parse_and_remainder(parsed, text, items[..place].iter())?;
    parse(parsed, &format!(".{rest}"), [Item::Fixed(Fixed::Nanosecond)].iter().chain(&items[place + 1..]))
}

/// Returns how Chrono writes the fraction of a second that an item stands for in DuckDB, if it stands for one.
fn digits_of_fraction(item: &Item<'_>) -> Option<Item<'static>> {
    match item {
        Item::Numeric(Numeric::Nanosecond, _) => StrftimeItems::new("%6f").next(),
        Item::Numeric(Numeric::IsoYearMod100, _) => StrftimeItems::new("%3f").next(),
        _ => None,
    }
}

/// Counts the starts of a unit that lie between two times. Days start in the query's zone.
fn units_between(values: &[ArrayRef], _: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    let micros = |times: &ArrayRef| longs(&cast(times, &formats.in_zone(timestamp()))?);
    let days = |times: &ArrayRef| longs(&cast(times, &DataType::Date32)?);
    let (units, starts, ends) = (texts(&values[0])?, micros(&values[1])?, micros(&values[2])?);
    let (first_days, last_days) = (days(&values[1])?, days(&values[2])?);
    let counts = units.iter().zip(&starts).zip(&ends).enumerate().map(|(row, ((unit, start), end))| {
        let (Some(unit), Some(start), Some(end)) = (unit.map(unit_named), start, end) else { return Ok(None) };
        match length_of(&unit) {
            Some(length) => Ok(Some(end.div_euclid(length) - start.div_euclid(length))),
            None if unit == "day" => Ok(Some(last_days.value(row) - first_days.value(row))),
            None => Err(refusal("date_diff counts only the units from microsecond to day")),
        }
    });
    Ok(Arc::new(counts.collect::<Result<Int64Array>>()?))
}

/// Reads a number in this unit, or a time. A number is read by its digits, so no fraction is rounded, and one that lies
/// outside the years of a table fails.
fn time_in(unit: TimestampUnit, values: &ArrayRef, formats: TextFormats) -> Result<ArrayRef> {
    let values = if values.data_type().is_numeric() { &cast(values, &DataType::Utf8)? } else { values };
    let times = TimeSettings { unit: Some(unit), ..formats.times };
    to_time(values, &formats.in_zone(timestamp()), TextFormats { times, ..formats }, false)
}

/// Makes a timestamp of a number of milliseconds, and such a number of a time.
fn epoch_ms(values: &[ArrayRef], _: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    if values[0].data_type().is_numeric() {
        return time_in(Milliseconds, &values[0], formats);
    }
    let micros = longs(&to_time(&values[0], &timestamp(), formats, false)?)?;
    Ok(Arc::new(micros.unary::<_, Int64Type>(|micros| micros.div_euclid(1000))))
}
