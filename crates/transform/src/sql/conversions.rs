//! The functions that are put around an operand whose use shows what it must be. Text is read as a column would read it.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray,
    new_null_array,
};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};
use datafusion_common::{Result, plan_err};
use datafusion_expr::Expr;
use tributary_decode::{DecodeError, Notation, cell_as_number, text_as_double, text_as_micros};
use tributary_hudi::time_text::TimeText;

use super::function::{Definition, TextFormats, function, shown};

pub(super) const AS_BOOLEAN: &str = "as_boolean";
pub(super) const AS_DIVIDEND: &str = "as_dividend";
pub(super) const AS_LIST: &str = "as_list";
pub(super) const AS_NUMBER: &str = "as_number";
pub(super) const AS_TEXT: &str = "as_text";
pub(super) const AS_TIME: &str = "as_time";
/// It is as [`AS_TIME`], but gives null for text that is no time.
pub(super) const TRY_AS_TIME: &str = "try_as_time";
/// It is as [`AS_TIME`], but refuses text whose zone is not known.
pub(super) const AS_MOMENT: &str = "as_moment";
/// It gives a CSV file's number as a cast expects it.
pub(super) const RESPELLED: &str = "respelled_number";
/// It is as [`RESPELLED`], and also cuts off a fraction, with which a cast to a whole number would fail.
pub(super) const WHOLE_PART: &str = "whole_part";
/// It gives text that states a moment as that moment's date in the writer's zone.
pub(super) const DATE_IN_ZONE: &str = "date_in_zone";

pub(super) const ALL: [Definition; 11] = [
    conversion(AS_BOOLEAN, |_| Ok(DataType::Boolean), to_boolean),
    conversion(
        AS_DIVIDEND,
        |types| {
            Ok(if types[0].is_integer() || types[0].is_null() { DataType::Float64 } else { number_type(&types[0]) })
        },
        to_number,
    ),
    conversion(AS_NUMBER, |types| Ok(number_type(&types[0])), to_number),
    conversion(AS_LIST, list_type, |values, list, _| cast(&values[0], list)),
    conversion(
        AS_TEXT,
        |types| Ok(if types[0] == DataType::Binary { DataType::Binary } else { DataType::Utf8 }),
        to_text,
    ),
    conversion(AS_TIME, time_type, |values, time, formats| to_time(&values[0], time, formats, false)),
    conversion(TRY_AS_TIME, time_type, |values, time, formats| to_time(&values[0], time, formats, true)),
    conversion(AS_MOMENT, time_type, to_moment),
    function(RESPELLED, 1..=1, |_| Ok(DataType::Utf8), respell),
    function(WHOLE_PART, 1..=1, |_| Ok(DataType::Utf8), whole_part),
    function(DATE_IN_ZONE, 1..=1, |_| Ok(DataType::Utf8), date_in_zone),
];

/// It gives null, and keeps its arguments in the plan, since one of them may be an `unnest`.
pub(super) const NULL_OF: Definition = function(
    "null_of",
    1..=usize::MAX,
    |_| Ok(DataType::Null),
    |values, null, _| Ok(new_null_array(null, values[0].len())),
);

const fn conversion(
    name: &'static str,
    returns: fn(&[DataType]) -> Result<DataType>,
    run: fn(&[ArrayRef], &DataType, TextFormats) -> Result<ArrayRef>,
) -> Definition {
    Definition { name, arguments: 1..=1, is_conversion: true, returns, run }
}

/// Calls the conversion of this name.
pub(super) fn converted(name: &str, operand: Expr, formats: TextFormats) -> Expr {
    let conversion = ALL.into_iter().find(|function| function.name == name);
    conversion.map_or_else(Expr::default, |function| function.with(formats.for_operand(&operand)).call(vec![operand]))
}

/// The type of a table's timestamps.
pub(super) fn timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// Casts, and fails on a value that does not fit.
pub(super) fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

pub(super) fn longs(values: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

pub(super) fn texts(values: &ArrayRef) -> Result<StringArray> {
    Ok(cast(values, &DataType::Utf8)?.as_string().clone())
}

fn number_type(given: &DataType) -> DataType {
    match given {
        DataType::Null => DataType::Int64,
        text if text.is_string() => DataType::Float64,
        other => other.clone(),
    }
}

fn time_type(types: &[DataType]) -> Result<DataType> {
    if types[0].is_numeric() {
        return plan_err!(
            "a number is no time without its unit: use to_timestamp() for seconds, or to_timestamp_millis()"
        );
    }
    Ok(if types[0].is_string() || types[0].is_null() { timestamp() } else { types[0].clone() })
}

fn list_type(types: &[DataType]) -> Result<DataType> {
    match &types[0] {
        DataType::Null => Ok(DataType::new_list(DataType::Null, true)),
        list @ DataType::List(_) => Ok(list.clone()),
        other => plan_err!(
            "unnest needs a list, and is given a value of the type {}",
            other.to_string().split('(').next().unwrap_or_default()
        ),
    }
}

fn to_boolean(values: &[ArrayRef], boolean: &DataType, _: TextFormats) -> Result<ArrayRef> {
    cast(&values[0], boolean)
}

fn to_number(values: &[ArrayRef], number: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    if !values[0].data_type().is_string() {
        return cast(&values[0], number);
    }
    let texts = respell(values, &DataType::Utf8, formats)?;
    let numbers = texts.as_string::<i32>().iter().map(|text| text.map(text_as_double).transpose());
    Ok(Arc::new(numbers.collect::<Result<Float64Array, _>>().map_err(shown)?))
}

fn respell(values: &[ArrayRef], text: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    let texts = cast(&values[0], text)?;
    let Notation::Cells(separator) = formats.notation else { return Ok(texts) };
    let cells =
        texts.as_string::<i32>().iter().map(|cell| cell.map(|cell| cell_as_number(cell, separator)).transpose());
    Ok(Arc::new(cells.collect::<Result<StringArray, _>>().map_err(shown)?))
}

fn whole_part(values: &[ArrayRef], text: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    fn cut(number: &str) -> &str {
        let is_digits = |fraction: &str| fraction.bytes().all(|byte| byte.is_ascii_digit());
        number.split_once('.').filter(|(_, fraction)| is_digits(fraction)).map_or(number, |(whole, _)| whole)
    }
    let numbers = respell(values, text, formats)?;
    Ok(Arc::new(numbers.as_string::<i32>().iter().map(|number| number.map(cut)).collect::<StringArray>()))
}

fn date_in_zone(values: &[ArrayRef], text: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    let texts = cast(&values[0], text)?;
    let has_offset = |text: Option<&str>| text.and_then(TimeText::parse).is_some_and(|time| time.offset.is_some());
    let are_moments: BooleanArray = texts.as_string::<i32>().iter().map(|text| Some(has_offset(text))).collect();
    let moments = to_time(&texts, &formats.in_zone(timestamp()), formats, true)?;
    Ok(zip(&are_moments, &cast(&cast(&moments, &DataType::Date32)?, text)?, &texts)?)
}

/// A whole double has no point, since it may have been a long in a batch without fractions.
fn to_text(values: &[ArrayRef], text: &DataType, _: TextFormats) -> Result<ArrayRef> {
    match values[0].as_primitive_opt::<Float64Type>() {
        Some(doubles) => {
            Ok(Arc::new(doubles.iter().map(|double| double.map(|it| it.to_string())).collect::<StringArray>()))
        }
        None => cast(&values[0], text),
    }
}

/// `AT TIME ZONE` might be meant to say which zone such text is in, or to take it from UTC into that zone.
fn to_moment(values: &[ArrayRef], time: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    let lacks_offset = |text: &str| TimeText::parse(text.trim()).is_some_and(|time| time.offset.is_none());
    if formats.zone().is_none()
        && values[0].data_type().is_string()
        && texts(&values[0])?.iter().flatten().any(lacks_offset)
    {
        return Err(shown(DecodeError::new(
            "AT TIME ZONE is given a time without an offset: set format.timestamps.timeZone to the zone that it is in",
        )));
    }
    to_time(&values[0], time, formats, false)
}

pub(super) fn to_time(values: &ArrayRef, time: &DataType, formats: TextFormats, is_lenient: bool) -> Result<ArrayRef> {
    if !values.data_type().is_string() {
        return cast(values, time);
    }
    let texts = cast(values, &DataType::Utf8)?;
    let micros = texts.as_string::<i32>().iter().map(|text| {
        match text.map(|text| text_as_micros(text, formats.times)).transpose() {
            Err(_) if is_lenient => Ok(None),
            read => read,
        }
    });
    Ok(Arc::new(micros.collect::<Result<TimestampMicrosecondArray, _>>().map_err(shown)?.with_data_type(time.clone())))
}
