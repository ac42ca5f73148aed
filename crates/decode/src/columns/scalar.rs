//! Adds a value that has no parts to a column, by parsing its text as the declared type says.

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use tributary_hudi::schema::Type;

use super::buffers::ByteStrings;
use super::column::Typing;
use super::column::{Column, Values};
use super::literal::{PlainNumber, cell_as_number, is_not_finite};
use super::time::Infinity;
use super::typed;
use super::{number, time};
use crate::error::DecodeError;
use crate::settings::formats::Notation;

const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
pub(crate) static BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, ANY_PADDING);
static BASE64_URL: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, ANY_PADDING);

/// Adds the contents of a string, or of a CSV cell, to a column of fixed width.
#[inline]
pub(crate) fn read_quoted(column: &mut Column, text: &str) -> Result<(), DecodeError> {
    match column.notation {
        _ if column.typing == Typing::AsSent => Err(column.mismatch("a string")),
        Notation::Typed => read_literal(column, text),
        Notation::Cells(_) if text.trim().is_empty() => typed::null(column),
        Notation::Cells(separator) if is_numeric(&column.field.ty) => {
            read_literal(column, &cell_as_number(text, separator)?)
        }
        Notation::Cells(_) => read_literal(column, text.trim()),
    }
}

/// Adds a value that has no type but what its text looks like to a column of fixed width.
#[inline]
pub(crate) fn read_literal(column: &mut Column, text: &str) -> Result<(), DecodeError> {
    if column.typing != Typing::Declared && !loses_nothing(column, text) {
        return Err(invalid(column, "the column's type comes from earlier values, and this one is of another"));
    }
    read_parsed(column, text)
}

fn is_numeric(ty: &Type) -> bool {
    matches!(ty, Type::Int | Type::Long | Type::Float | Type::Double | Type::Decimal { .. })
}

/// Tells whether the column would keep all that the text says, if it can read that at all.
fn loses_nothing(column: &Column, text: &str) -> bool {
    let is_time = || text.as_bytes().get(4) == Some(&b'-') || Infinity::of_text(text).is_some();
    match column.field.ty {
        Type::Boolean => !matches!(text, "0" | "1"),
        Type::Double if is_not_finite(text) => true,
        Type::Double => PlainNumber::parse(text).is_some_and(PlainNumber::fits_a_double),
        Type::Int | Type::Long | Type::Decimal { .. } => PlainNumber::parse(text).is_some(),
        Type::Date => is_time(),
        Type::Timestamp { unit, .. } => is_time() || column.times.unit.is_some() || time::is_recent(text, unit),
        _ => true,
    }
}

/// Adds the value that `text` spells to a column of fixed width.
#[inline]
pub(crate) fn read_parsed(column: &mut Column, text: &str) -> Result<(), DecodeError> {
    let read = match (&mut column.values, &column.field.ty) {
        (Values::Flags(values), _) => boolean(text).map(|value| values.push(value)),
        (Values::Ints(values), Type::Date) => time::date(text).map(|value| values.push(value)),
        (Values::Ints(values), &Type::Time(unit)) => {
            time::of_day(text, unit, column.finer).map(|value| values.push(value))
        }
        (Values::Ints(values), _) => number::integer(text).map(|value| values.push(value)),
        (Values::Longs(values), &Type::Time(unit)) => {
            time::of_day(text, unit, column.finer).map(|value| values.push(value))
        }
        (Values::Longs(values), &Type::Timestamp { unit, local }) => {
            time::timestamp(text, unit, local, column.times, column.finer).map(|value| values.push(value))
        }
        (Values::Longs(values), _) => number::integer(text).map(|value| values.push(value)),
        (Values::Floats(values), _) => number::float(text).map(|value| values.push(value)),
        (Values::Doubles(values), _) => number::float(text).map(|value| values.push(value)),
        (Values::Decimals(values), &Type::Decimal { precision, scale }) => {
            number::decimal(text, precision, scale).map(|value| values.push(value))
        }
        _ => Err("it is a plain value"),
    };
    end_value(column, read)
}

/// Adds the contents of a JSON string to a column of text or bytes.
#[inline]
pub(crate) fn read_string(column: &mut Column, text: &str) -> Result<(), DecodeError> {
    let Values::Bytes(strings) = &mut column.values else { return Err(column.mismatch("a string")) };
    let append_bytes = if column.takes_latin_1 { append_latin_1 } else { append_base64 };
    let read = match column.field.ty {
        Type::Bytes => append_bytes(strings, text).map(drop),
        Type::Fixed(size) => append_bytes(strings, text)
            .and_then(|length| if length == size { Ok(()) } else { Err("it has another length") }),
        Type::Uuid if !is_uuid(text) => Err("it is not 8-4-4-4-12 hexadecimal digits"),
        Type::Enum(_) if !column.symbols.contains(text) => Err("it is not one of the symbols"),
        _ => {
            strings.data.extend_from_slice(text.as_bytes());
            Ok(())
        }
    };
    strings.offsets.push(strings.data.len())?;
    end_value(column, read)
}

/// Counts the value that has been `read`, or else says why it is not valid.
#[inline]
pub(crate) fn end_value(column: &mut Column, read: Result<(), &str>) -> Result<(), DecodeError> {
    read.map_err(|why| invalid(column, why))?;
    column.end_value();
    Ok(())
}

#[cold]
fn invalid(column: &Column, why: &str) -> DecodeError {
    DecodeError::new(format!("not a valid {}: {why}", column.field.ty))
}

fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        // MySQL has no other booleans than these.
        "1" => Ok(true),
        "0" => Ok(false),
        _ if text.eq_ignore_ascii_case("true") => Ok(true),
        _ if text.eq_ignore_ascii_case("false") => Ok(false),
        _ => Err("it is neither true nor false"),
    }
}

/// Returns the number of bytes that `text` stood for.
fn append_base64(strings: &mut ByteStrings, text: &str) -> Result<usize, &'static str> {
    let start = strings.data.len();
    let engine = if text.contains(['-', '_']) { &BASE64_URL } else { &BASE64 };
    engine.decode_vec(text, &mut strings.data).map_err(|_| "it is not base64")?;
    Ok(strings.data.len() - start)
}

/// Returns the number of bytes that `text` stood for.
fn append_latin_1(strings: &mut ByteStrings, text: &str) -> Result<usize, &'static str> {
    let bytes: Vec<u8> = text.chars().map(u8::try_from).collect::<Result<_, _>>().or(Err("a character is no byte"))?;
    strings.data.extend_from_slice(&bytes);
    Ok(bytes.len())
}

fn is_uuid(text: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| match at {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}
