//! Reads Avro's binary encoding into columns, by the schema that it was written with.

pub(super) use tributary_hudi::log::{put_bytes, put_long};
use tributary_hudi::schema::Type;

use super::branches::member_for;
use super::column::{Column, Values};
use super::json::mismatch;
use super::names::Match;
use super::record::Inexact;
use super::wire::{Wire, WireField};
use super::{DecodeError, typed};

type Outcome<T = ()> = Result<T, DecodeError>;

/// Adds the value at the start of `input` to `column`, and moves past it.
pub(super) fn read(column: &mut Column, wire: &Wire, input: &mut &[u8]) -> Outcome {
    let wire = member(wire, input)?;
    if matches!(column.values, Values::Union(_)) && !matches!(wire, Wire::Null) {
        return read_member(column, wire, input);
    }
    match wire {
        Wire::Null | Wire::Unsupported(_) | Wire::Union(_) => typed::null(column),
        Wire::Boolean => typed::boolean(column, boolean(input)?),
        Wire::Int(meaning) | Wire::Long(meaning) => typed::integer(column, long(input)?, *meaning),
        Wire::Float => typed::float(column, f32::from_le_bytes(array(input)?).into()),
        Wire::Double => typed::float(column, f64::from_le_bytes(array(input)?)),
        Wire::Text(_) => match (bytes(input)?, &mut column.values, &column.field.ty) {
            // This is far quicker than checking each short string for UTF-8.
            (ascii, Values::Bytes(strings), Type::String) if ascii.is_ascii() => {
                strings.push(ascii).map(|()| column.end_value())
            }
            (other, ..) => typed::text(column, as_text(other)?),
        },
        Wire::Bytes(meaning) => typed::bytes(column, bytes(input)?, *meaning),
        Wire::Fixed(_, size, meaning) => typed::bytes(column, take(input, *size)?, *meaning),
        Wire::Enum(_, symbols) => {
            let symbol = chosen(symbols, input)?;
            column.allowance.spend(symbol.len())?;
            typed::text(column, symbol)
        }
        Wire::VariableDecimal => typed::text(column, &variable_decimal(input)?),
        Wire::List(element) => {
            let Values::List(offsets, elements) = &mut column.values else { return Err(mismatch(column, "an array")) };
            each_item(input, |input| elements.admit_element().and_then(|()| read(elements, element, input)))?;
            offsets.push(elements.len()).map(|()| column.end_value())
        }
        Wire::Map(value) => {
            let Values::Map(map) = &mut column.values else { return Err(mismatch(column, "a map")) };
            each_item(input, |input| {
                let key = text(input)?;
                if map.drops(key) {
                    return skip(value, input);
                }
                map.values.admit_element()?;
                map.keys.push(key.as_bytes()).and_then(|()| read(&mut map.values, value, input))
            })?;
            map.end_map().map(|()| column.end_value())
        }
        Wire::Record(_, fields) => read_record(column, fields, input),
    }
}

fn read_record(column: &mut Column, fields: &[WireField], input: &mut &[u8]) -> Outcome {
    let row = column.len();
    let Values::Record(record) = &mut column.values else { return Err(mismatch(column, "a record")) };
    let (mut place, mut filled, mut inexact) = (0, 0, Vec::new());
    for WireField { name, wire } in fields {
        let found = record.expected(&name.own, place).unwrap_or_else(|| record.names.find_with_aliases(name));
        match record.note(found, place) {
            Match::Exact(index) => {
                let field = record.empty_column(index, row)?;
                read(field, wire, input).map_err(|error| error.within(field))?;
                (place, filled) = (index + 1, filled + 1);
                continue;
            }
            Match::Inexact(column) => {
                inexact.push(Inexact { column, name: record.unknown_fields.id_of(&name.own), value: (wire, *input) });
            }
            Match::Unknown => {
                let name = record.unknown_fields.id_of(&name.own);
                record.unknown_fields.add(row, name);
            }
            Match::PassedOver => {}
        }
        skip(wire, input)?;
    }
    filled += record.read_inexact(row, inexact, |field, (wire, mut value)| read(field, wire, &mut value))?;
    record.end_row(row, filled)?;
    column.end_value();
    Ok(())
}

fn read_member(union: &mut Column, branch: &Wire, input: &mut &[u8]) -> Outcome {
    let (row, members) = (union.len(), union.children_mut());
    if let Some(stored) = branch.stored_members() {
        return read_stored_members(union, stored, input);
    }
    let place = member_for(branch, members.iter().map(|member| &member.field));
    read(&mut members[place.ok_or_else(|| DecodeError::new("the union has no member of its type"))?], branch, input)?;
    members.iter_mut().filter(|member| member.len() == row).for_each(Column::push_null);
    union.end_value();
    Ok(())
}

/// Reads a union that its producer has already spread over the fields `member0`, `member1` and so on.
fn read_stored_members(union: &mut Column, stored: &[WireField], input: &mut &[u8]) -> Outcome {
    let (row, members) = (union.len(), union.children_mut());
    for WireField { name, wire } in stored {
        let member = members.iter_mut().find(|member| member.field.name == name.own && member.len() == row);
        read(member.ok_or_else(|| DecodeError::new("the union has no such member").under(&name.own))?, wire, input)?;
    }
    members.iter_mut().filter(|member| member.len() == row).for_each(Column::push_null);
    union.end_value();
    Ok(())
}

pub(super) fn skip(wire: &Wire, input: &mut &[u8]) -> Outcome {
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

/// The type of the value that follows: of a union, the member that it says.
#[inline]
pub(super) fn member<'w>(wire: &'w Wire, input: &mut &[u8]) -> Outcome<&'w Wire> {
    let mut wire = wire;
    while let Wire::Union(members) = wire {
        wire = chosen(members, input)?;
    }
    Ok(wire)
}

#[inline]
pub(super) fn chosen<'w, T>(choices: &'w [T], input: &mut &[u8]) -> Outcome<&'w T> {
    usize::try_from(long(input)?)
        .ok()
        .and_then(|index| choices.get(index))
        .ok_or_else(|| invalid("an index is out of range"))
}

pub(super) fn each_item<'a>(input: &mut &'a [u8], mut visit: impl FnMut(&mut &'a [u8]) -> Outcome) -> Outcome {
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

pub(super) fn variable_decimal(input: &mut &[u8]) -> Outcome<String> {
    let scale = long(input)?.try_into().unwrap_or(i32::MAX);
    typed::spell_decimal(bytes(input)?, scale)
}

pub(super) fn boolean(input: &mut &[u8]) -> Outcome<bool> {
    match array(input)? {
        [value @ (0 | 1)] => Ok(value == 1),
        _ => Err(invalid("a boolean is neither 0 nor 1")),
    }
}

#[inline]
pub(super) fn long(input: &mut &[u8]) -> Outcome<i64> {
    varint(input).map(|value| (value >> 1).cast_signed() ^ -(value & 1).cast_signed())
}

#[inline]
pub(super) fn varint(input: &mut &[u8]) -> Outcome<u64> {
    let mut value = 0;
    for (place, &byte) in input.iter().enumerate().take(10) {
        value |= u64::from(byte & 0x7f) << (7 * place);
        if byte < 0x80 && (place < 9 || byte < 2) {
            *input = &input[place + 1..];
            return Ok(value);
        }
    }
    Err(invalid("a number is cut short or too long"))
}

#[inline]
pub(super) fn text<'a>(input: &mut &'a [u8]) -> Outcome<&'a str> {
    as_text(bytes(input)?)
}

#[inline]
fn as_text(bytes: &[u8]) -> Outcome<&str> {
    str::from_utf8(bytes).map_err(|_| invalid("a string is not UTF-8"))
}

#[inline]
pub(super) fn bytes<'a>(input: &mut &'a [u8]) -> Outcome<&'a [u8]> {
    let length = long(input)?.try_into().unwrap_or(usize::MAX);
    take(input, length)
}

#[inline]
pub(super) fn take<'a>(input: &mut &'a [u8], length: usize) -> Outcome<&'a [u8]> {
    input.split_off(..length).ok_or_else(|| invalid("it is cut short"))
}

#[inline]
pub(super) fn array<const N: usize>(input: &mut &[u8]) -> Outcome<[u8; N]> {
    let (value, rest) = input.split_first_chunk().ok_or_else(|| invalid("it is cut short"))?;
    *input = rest;
    Ok(*value)
}

#[cold]
pub(super) fn invalid(why: &str) -> DecodeError {
    DecodeError::new(format!("the message does not match its schema: {why}"))
}
