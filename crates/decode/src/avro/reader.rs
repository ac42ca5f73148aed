//! Reads Avro's binary encoding into columns, by the schema that it was written with.

use tributary_hudi::schema::Type;

use super::binary::{
    array, as_text, boolean, bytes, chosen, each_item, long, member, skip, take, text, variable_decimal,
};
use super::to_json::avro_as_text;
use crate::columns::column::{Column, Values};
use crate::columns::record::Inexact;
use crate::columns::typed;
use crate::error::{DecodeError, DecodeResult};
use crate::fields::names::Match;
use crate::json::missing::end_row;
use crate::schema::unions::{is_same_branch, member_for};
use crate::schema::wire::{Wire, WireField};

/// Adds the value at the start of `input` to `column`, and moves past it.
pub(crate) fn read(column: &mut Column, wire: &Wire, input: &mut &[u8]) -> DecodeResult {
    let wire = member(wire, input)?;
    if matches!(column.values, Values::Union(_)) && !matches!(wire, Wire::Null) {
        return read_member(column, wire, input);
    }
    match wire {
        Wire::Boolean
        | Wire::Int(_)
        | Wire::Long(_)
        | Wire::Float
        | Wire::Double
        | Wire::List(_)
        | Wire::Map(_)
        | Wire::Record(..)
            if column.takes_json =>
        {
            read_as_string(column, wire, input)
        }
        Wire::Null | Wire::Unsupported(_) | Wire::Union(_) => typed::null(column),
        Wire::Boolean => typed::boolean(column, boolean(input)?),
        Wire::Int(logical) | Wire::Long(logical) => typed::integer(column, long(input)?, *logical),
        Wire::Float => typed::float(column, f32::from_le_bytes(array(input)?).into()),
        Wire::Double => typed::float(column, f64::from_le_bytes(array(input)?)),
        Wire::Text(_) => match (bytes(input)?, &mut column.values, &column.field.ty) {
            // This is far quicker than checking each short string for UTF-8.
            (ascii, Values::Bytes(strings), Type::String) if ascii.is_ascii() => {
                strings.push(ascii)?;
                column.end_value();
                Ok(())
            }
            (other, ..) => typed::text(column, as_text(other)?),
        },
        Wire::Bytes(logical) => typed::bytes(column, bytes(input)?, *logical),
        Wire::Fixed(_, size, logical) => typed::bytes(column, take(input, *size)?, *logical),
        Wire::Enum(_, symbols) => {
            let symbol = chosen(symbols, input)?;
            column.budget.spend(symbol.len())?;
            typed::text(column, symbol)
        }
        Wire::VariableDecimal => typed::decimal(column, &variable_decimal(input)?),
        Wire::List(element) => read_list(column, element, input),
        Wire::Map(value) => read_map(column, value, input),
        Wire::Record(_, fields) => read_record(column, fields, input),
    }
}

/// Adds a plain value to a column of strings as a person would type it, and any other as JSON.
#[cold]
fn read_as_string(column: &mut Column, wire: &Wire, input: &mut &[u8]) -> DecodeResult {
    let start = *input;
    skip(wire, input)?;
    let text = avro_as_text(wire, &start[..start.len() - input.len()], column.budget.limit())?;
    column.budget.spend(text.len())?;
    typed::text(column, &text)
}

fn read_list(column: &mut Column, element: &Wire, input: &mut &[u8]) -> DecodeResult {
    let Values::List(offsets, elements) = &mut column.values else { return Err(column.mismatch("an array")) };
    each_item(input, |input| {
        elements.admit_element()?;
        read(elements, element, input)
    })?;
    offsets.push(elements.len())?;
    column.end_value();
    Ok(())
}

fn read_map(column: &mut Column, value: &Wire, input: &mut &[u8]) -> DecodeResult {
    let Values::Map(map) = &mut column.values else { return Err(column.mismatch("a map")) };
    each_item(input, |input| {
        let key = text(input)?;
        if map.drops(key) {
            return skip(value, input);
        }
        map.values.admit_element()?;
        map.keys.push(key.as_bytes())?;
        read(&mut map.values, value, input)
    })?;
    map.end_map()?;
    column.end_value();
    Ok(())
}

fn read_record(column: &mut Column, fields: &[WireField], input: &mut &[u8]) -> DecodeResult {
    let row = column.len();
    let Values::Record(record) = &mut column.values else { return Err(column.mismatch("a record")) };
    let mut slot = 0;
    let mut filled = 0;
    let mut inexact = Vec::new();
    for WireField { name, wire, .. } in fields {
        let found = record.predict(&name.own, slot).unwrap_or_else(|| record.names.find_with_aliases(name));
        match record.note(found, slot) {
            Match::Exact(index) => {
                let field = record.empty_column(index, row)?;
                read(field, wire, input).map_err(|error| error.under(field.name()))?;
                slot = index + 1;
                filled += 1;
                continue;
            }
            Match::Inexact(column) => {
                inexact.push(Inexact { column, name: record.unknown_fields.id_of(&name.own), value: (wire, *input) });
            }
            Match::Unknown => {
                let name = record.unknown_fields.id_of(&name.own);
                record.add_unknown(row, name, |_| member(wire, &mut { *input }).is_ok_and(|it| *it == Wire::Null));
            }
            Match::Ignored => {}
        }
        skip(wire, input)?;
    }
    filled += record.read_inexact(row, inexact, |field, (wire, mut value)| read(field, wire, &mut value))?;
    end_row(record, row, filled)?;
    column.end_value();
    Ok(())
}

fn read_member(union: &mut Column, branch: &Wire, input: &mut &[u8]) -> DecodeResult {
    if let Some(stored) = branch.stored_members() {
        return read_stored_members(union, stored, input);
    }
    let members = union.children_mut();
    let index = bind_branch(members, branch)?;
    read(&mut members[index], branch, input)?;
    union.end_union_value();
    Ok(())
}

/// Returns the index of the member that takes `branch`. The member remembers it, so the names are not compared again
/// for each value.
#[inline]
fn bind_branch(members: &mut [Column], branch: &Wire) -> DecodeResult<usize> {
    let is_bound = |member: &Column| member.last_branch.as_ref().is_some_and(|last| is_same_branch(last, branch));
    if let Some(index) = members.iter().position(is_bound) {
        return Ok(index);
    }
    let index = member_for(branch, members.iter().map(|member| &member.field));
    let index = index.ok_or_else(|| DecodeError::new("the union has no member of its type"))?;
    members[index].last_branch = Some(branch.clone());
    Ok(index)
}

/// Reads a union that its producer has already spread over the fields `member0`, `member1` and so on.
fn read_stored_members(union: &mut Column, stored: &[WireField], input: &mut &[u8]) -> DecodeResult {
    let row = union.len();
    let members = union.children_mut();
    for WireField { name, wire, .. } in stored {
        let member = members.iter_mut().find(|member| member.field.name == name.own && member.len() == row);
        read(member.ok_or_else(|| DecodeError::new("the union has no such member").under(&name.own))?, wire, input)?;
    }
    union.end_union_value();
    Ok(())
}
