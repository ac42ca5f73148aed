//! Adds a value that has no parts to a column, by parsing its text as the declared type says.

use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use tributary_hudi::schema::Type;

use super::buffers::ByteStrings;
use super::column::{Column, Values};
use super::{number, time};
use crate::error::DecodeError;

const ANY_PADDING: GeneralPurposeConfig =
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
pub(crate) static BASE64: GeneralPurpose = GeneralPurpose::new(&STANDARD, ANY_PADDING);
static BASE64_URL: GeneralPurpose = GeneralPurpose::new(&URL_SAFE, ANY_PADDING);

/// Adds the value that `text` spells to a column of fixed width.
#[inline]
pub(crate) fn read_parsed(column: &mut Column, text: &str) -> Result<(), DecodeError> {
    let read = match (&mut column.values, &column.field.ty) {
        (Values::Flags(values), _) => boolean(text).map(|value| values.push(value)),
        (Values::Ints(values), Type::Date) => time::date(text).map(|value| values.push(value)),
        // A day's milliseconds fit in 32 bits.
        (Values::Ints(values), &Type::Time(unit)) => time::of_day(text, unit).map(|value| values.push(value as i32)),
        (Values::Ints(values), _) => number::integer(text).map(|value| values.push(value)),
        (Values::Longs(values), &Type::Time(unit)) => time::of_day(text, unit).map(|value| values.push(value)),
        (Values::Longs(values), &Type::Timestamp { unit, local }) => {
            time::timestamp(text, unit, local, column.times).map(|value| values.push(value))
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
    let read = match column.field.ty {
        Type::Bytes => append_base64(strings, text).map(drop),
        Type::Fixed(size) => append_base64(strings, text)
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

fn is_uuid(text: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| match at {
        8 | 13 | 18 | 23 => byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.len() == 36 && text.bytes().enumerate().all(fits)
}
