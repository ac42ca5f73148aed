//! The usual functions on text, numbers and times that DataFusion lacks, or to which it gives another meaning.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::kernels::numeric::div;
use arrow::datatypes::{DataType, Int64Type};
use datafusion_common::Result;
use percent_encoding::percent_decode_str;
use sha1::{Digest, Sha1};
use tributary_decode::TimestampUnit::{self, Milliseconds, Seconds};
use tributary_decode::{DecodeError, Notation, TimeSettings, cell_as_number, text_as_double};

use super::conversions::{cast, timestamp, to_time};
use super::function::{Definition, TextFormats, function, shown};

/// It is what `substr` and `substring` become.
pub(super) const SUBSTRING: &str = "characters_from";
/// It is what `//` becomes.
pub(super) const QUOTIENT: &str = "whole_quotient";
/// It gives -1, 0 or 1 for two cells of a CSV file.
pub(super) const COMPARE_CELLS: &str = "compare_cells";

pub(super) const ALL: [Definition; 9] = [
    function(COMPARE_CELLS, 2..=2, |_| Ok(DataType::Int64), compare_cells),
    function("from_unixtime", 1..=1, |_| Ok(timestamp()), |values, _, formats| time_in(Seconds, &values[0], formats)),
    function(
        "to_timestamp_millis",
        1..=1,
        |_| Ok(timestamp()),
        |values, _, formats| time_in(Milliseconds, &values[0], formats),
    ),
    function(SUBSTRING, 2..=3, |_| Ok(DataType::Utf8), substring),
    function(QUOTIENT, 2..=2, |_| Ok(DataType::Int64), quotient),
    function("sha1", 1..=1, |_| Ok(DataType::Utf8), sha1),
    function("url_decode", 1..=1, |_| Ok(DataType::Utf8), url_decode),
    function("units_between", 3..=3, |_| Ok(DataType::Int64), units_between),
    function(
        "epoch_ms",
        1..=1,
        |types| Ok(if types[0].is_numeric() { timestamp() } else { DataType::Int64 }),
        epoch_ms,
    ),
];

fn longs(values: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

fn texts(values: &ArrayRef) -> Result<StringArray> {
    Ok(cast(values, &DataType::Utf8)?.as_string().clone())
}

/// A negative start counts from the end. DataFusion's own would return the whole of a value that was to be cut short.
fn substring(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let (texts, starts) = (texts(&values[0])?, longs(&values[1])?);
    let lengths = values.get(2).map_or_else(|| Ok(Int64Array::from_value(i64::MAX, texts.len())), longs)?;
    let part = |text: &str, start: i64, length: i64| {
        let first = if start < 0 { start + text.chars().count() as i64 } else { start - 1 };
        let (skipped, end) = (first.max(0), first.saturating_add(length));
        text.chars().skip(skipped as usize).take(end.saturating_sub(skipped).max(0) as usize).collect::<String>()
    };
    let parts =
        texts.iter().zip(&starts).zip(&lengths).map(|((text, start), length)| Some(part(text?, start?, length?)));
    Ok(Arc::new(parts.collect::<StringArray>()))
}

fn quotient(values: &[ArrayRef], long: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let are_whole = values.iter().all(|values| values.data_type().is_integer());
    let common = if are_whole { &DataType::Int64 } else { &DataType::Float64 };
    cast(&div(&cast(&values[0], common)?, &cast(&values[1], common)?)?, long)
}

fn sha1(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let bytes = cast(&values[0], &DataType::Binary)?;
    let hashes = bytes.as_binary::<i32>().iter().map(|bytes| bytes.map(|bytes| hex::encode(Sha1::digest(bytes))));
    Ok(Arc::new(hashes.collect::<StringArray>()))
}

fn url_decode(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let texts = texts(&values[0])?;
    let decoded = texts.iter().map(|text| text.map(|text| percent_decode_str(text).decode_utf8()).transpose());
    let not_text = |_| shown(DecodeError::new("url_decode is given escapes that are not UTF-8"));
    Ok(Arc::new(decoded.collect::<Result<StringArray, _>>().map_err(not_text)?))
}

/// Counts the starts of a unit that lie between two times. Days start in the writer's zone.
fn units_between(values: &[ArrayRef], _: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    let micros = |times: &ArrayRef| longs(&cast(times, &formats.in_zone(timestamp()))?);
    let days = |times: &ArrayRef| longs(&cast(times, &DataType::Date32)?);
    let (units, starts, ends) = (texts(&values[0])?, micros(&values[1])?, micros(&values[2])?);
    let (first_days, last_days) = (days(&values[1])?, days(&values[2])?);
    let counts = units.iter().zip(&starts).zip(&ends).enumerate().map(|(row, ((unit, start), end))| {
        let (Some(unit), Some(start), Some(end)) = (unit, start, end) else { return Ok(None) };
        let length = match unit.to_ascii_lowercase().trim_end_matches('s') {
            "millisecond" => 1_000,
            "second" => 1_000_000,
            "minute" => 60_000_000,
            "hour" => 3_600_000_000,
            "day" => return Ok(Some(last_days.value(row) - first_days.value(row))),
            _ => {
                return Err(shown(DecodeError::new(
                    "date_diff counts only milliseconds, seconds, minutes, hours or days",
                )));
            }
        };
        Ok(Some(end.div_euclid(length) - start.div_euclid(length)))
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

/// Two cells that are both numbers are compared as numbers. As text, 9 would be more than 10.
fn compare_cells(values: &[ArrayRef], _: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    let separator = if let Notation::Cells(separator) = formats.notation { separator } else { None };
    let number = |cell: &str| cell_as_number(cell, separator).map(|text| text_as_double(&text).ok()).map_err(shown);
    let (left, right) = (texts(&values[0])?, texts(&values[1])?);
    let orders = left.iter().zip(&right).map(|(left, right)| {
        let (Some(left), Some(right)) = (left, right) else { return Ok(None) };
        let as_numbers = number(left)?.zip(number(right)?).and_then(|(left, right)| left.partial_cmp(&right));
        Ok(Some(as_numbers.unwrap_or_else(|| left.cmp(right)) as i64))
    });
    Ok(Arc::new(orders.collect::<Result<Int64Array>>()?))
}

/// Makes a timestamp of a number of milliseconds, and such a number of a time.
fn epoch_ms(values: &[ArrayRef], _: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    if values[0].data_type().is_numeric() {
        return time_in(Milliseconds, &values[0], formats);
    }
    let micros = longs(&to_time(&values[0], &timestamp(), formats, false)?)?;
    Ok(Arc::new(micros.unary::<_, Int64Type>(|micros| micros.div_euclid(1000))))
}
