//! Reads the primitives of Avro's binary encoding. Each function moves its `input` past what it has read.

use crate::columns::number::spell_decimal;
use crate::error::{DecodeError, DecodeResult};
use crate::schema::wire::Wire;

pub(crate) fn skip(wire: &Wire, input: &mut &[u8]) -> DecodeResult {
    match member(wire, input)? {
        Wire::Null | Wire::Unsupported(_) | Wire::Union(_) => Ok(()),
        Wire::Boolean | Wire::Int(_) | Wire::Long(_) | Wire::Enum(..) => long(input).map(drop),
        Wire::Float => take(input, 4).map(drop),
        Wire::Double => take(input, 8).map(drop),
        Wire::Fixed(_, size, _) => take(input, *size).map(drop),
        Wire::Text(_) | Wire::Bytes(_) => bytes(input).map(drop),
        Wire::VariableDecimal => long(input).and_then(|_| bytes(input)).map(drop),
        Wire::List(element) => each_item(input, |input| skip(element, input)),
        Wire::Map(value) => each_item(input, |input| bytes(input).and_then(|_| skip(value, input))),
        Wire::Record(_, fields) => fields.iter().try_for_each(|field| skip(&field.wire, input)),
    }
}

/// Returns the type of the value that follows. For a union, that is the branch which the input names.
#[inline]
pub(crate) fn member<'w>(wire: &'w Wire, input: &mut &[u8]) -> DecodeResult<&'w Wire> {
    let mut wire = wire;
    while let Wire::Union(members) = wire {
        wire = chosen(members, input)?;
    }
    Ok(wire)
}

/// Reads an index, and returns that one of the `choices`.
#[inline]
pub(crate) fn chosen<'w, T>(choices: &'w [T], input: &mut &[u8]) -> DecodeResult<&'w T> {
    usize::try_from(long(input)?)
        .ok()
        .and_then(|index| choices.get(index))
        .ok_or_else(|| invalid("an index is out of range"))
}

/// Calls `visit` at the start of each item of an array or a map.
#[inline]
pub(crate) fn each_item<'a>(
    input: &mut &'a [u8],
    mut visit: impl FnMut(&mut &'a [u8]) -> DecodeResult,
) -> DecodeResult {
    loop {
        let count = long(input)?;
        if count == 0 {
            return Ok(());
        } else if count < 0 {
            let _bytes = long(input)?;
        }
        for _ in 0..count.unsigned_abs() {
            let left = input.len();
            visit(input)?;
            // Or a few bytes could stand for billions of items.
            if input.len() == left {
                return Err(invalid("an array's items are empty"));
            }
        }
    }
}

pub(crate) fn variable_decimal(input: &mut &[u8]) -> DecodeResult<String> {
    let scale = long(input)?.try_into().unwrap_or(i32::MAX);
    spell_decimal(bytes(input)?, scale)
}

#[inline]
pub(crate) fn boolean(input: &mut &[u8]) -> DecodeResult<bool> {
    match array(input)? {
        [value @ (0 | 1)] => Ok(value == 1),
        _ => Err(invalid("a boolean is neither 0 nor 1")),
    }
}

#[inline]
pub(crate) fn long(input: &mut &[u8]) -> DecodeResult<i64> {
    varint(input).map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed())
}

#[inline]
pub(crate) fn varint(input: &mut &[u8]) -> DecodeResult<u64> {
    let mut value = 0;
    for (index, &byte) in input.iter().enumerate().take(10) {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 && (index < 9 || byte < 2) {
            *input = &input[index + 1..];
            return Ok(value);
        }
    }
    Err(invalid("a number is cut short or too long"))
}

#[inline]
pub(crate) fn text<'a>(input: &mut &'a [u8]) -> DecodeResult<&'a str> {
    as_text(bytes(input)?)
}

#[inline]
pub(crate) fn as_text(bytes: &[u8]) -> DecodeResult<&str> {
    str::from_utf8(bytes).map_err(|_| invalid("a string is not UTF-8"))
}

#[inline]
pub(crate) fn bytes<'a>(input: &mut &'a [u8]) -> DecodeResult<&'a [u8]> {
    let length = long(input)?.try_into().unwrap_or(usize::MAX);
    take(input, length)
}

#[inline]
pub(crate) fn take<'a>(input: &mut &'a [u8], length: usize) -> DecodeResult<&'a [u8]> {
    input.split_off(..length).ok_or_else(|| invalid("it is cut short"))
}

#[inline]
pub(crate) fn array<const N: usize>(input: &mut &[u8]) -> DecodeResult<[u8; N]> {
    let (value, rest) = input.split_first_chunk().ok_or_else(|| invalid("it is cut short"))?;
    *input = rest;
    Ok(*value)
}

#[cold]
pub(crate) fn invalid(why: &str) -> DecodeError {
    DecodeError::new(format!("the message does not match its schema: {why}"))
}
