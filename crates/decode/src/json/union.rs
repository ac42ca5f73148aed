//! Chooses the member of a union that a JSON value belongs to.

use tributary_hudi::schema::Type;

use super::reader::{Wrapping, read_text};
use super::syntax::{for_each_entry, is_tag};
use crate::columns::column::{Column, Values};
use crate::error::DecodeError;

const FITS_SEVERAL: &str = r#"it fits several members of the union: wrap it in its type's name, as {"Name": value}"#;

/// How well a member suits a value. Members are tried from the best fit down, then in the schema's order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Natural,
    Converted,
    LastResort,
}

/// Adds `text`, a JSON value other than null, to a union's column.
pub(crate) fn read(union: &mut Column, text: &str) -> Result<(), DecodeError> {
    let row = union.len();
    let members = union.children_mut();
    match wrapped_member(members, text)? {
        Some((member, value)) => read_text(&mut members[member], value, Wrapping::Refused)?,
        None => read_plain(members, text, row)?,
    }
    if members.iter().any(|member| member.len() > row && member.ends_with_null()) {
        return Err(DecodeError::new("a union's member cannot be null"));
    }
    union.end_union_value();
    Ok(())
}

/// Returns the member and the value in `{"type name": value}`, unless that could be a member record's own field.
fn wrapped_member<'a>(members: &[Column], text: &'a str) -> Result<Option<(usize, &'a str)>, DecodeError> {
    if !text.starts_with('{') {
        return Ok(None);
    }
    let tagged = |key: &str| {
        if members.iter().any(|member| matches!(&member.values, Values::Record(it) if it.names.is_exact(key))) {
            return None;
        }
        let exact = members.iter().position(|member| member.field.union_tag() == key);
        exact.or_else(|| members.iter().position(|member| is_tag(&member.field, key)))
    };
    let mut entries = 0;
    let mut wrapped = None;
    for_each_entry(text, tagged, |member, value| {
        entries += 1;
        wrapped = member.map(|member| (member, value));
    })?;
    Ok(if entries == 1 { wrapped } else { None })
}

fn read_plain(members: &mut [Column], text: &str, row: usize) -> Result<(), DecodeError> {
    let takes_objects = members.iter().filter(|member| matches!(member.field.ty, Type::Record(_) | Type::Map(_)));
    let has_one_object_member = takes_objects.count() == 1;
    let mut best_error = None;
    for wanted in [Fit::Natural, Fit::Converted, Fit::LastResort] {
        let mut chosen: Option<usize> = None;
        for index in 0..members.len() {
            let is_rival = |first: usize| have_one_spelling(&members[first].field.ty, &members[index].field.ty);
            if !chosen.is_none_or(is_rival) || fit(&members[index], text, has_one_object_member)? != Some(wanted) {
                continue;
            }
            match read_text(&mut members[index], text, Wrapping::Refused) {
                Ok(()) if chosen.is_some() => return Err(DecodeError::new(FITS_SEVERAL)),
                Ok(()) => chosen = Some(index),
                Err(error) => {
                    members[index].truncate(row);
                    best_error.get_or_insert(error);
                }
            }
        }
        if chosen.is_some() {
            return Ok(());
        }
    }
    Err(match best_error {
        Some(error) => DecodeError { why: format!("no member of the union fits: {}", error.why), ..error },
        None => DecodeError::new("no member of the union fits"),
    })
}

/// Tells whether only a type's name tells a value of one from a value of the other.
fn have_one_spelling(one: &Type, other: &Type) -> bool {
    matches!(
        (one, other),
        (Type::Record(_), Type::Record(_)) | (Type::Enum(_), Type::Enum(_)) | (Type::Fixed(_), Type::Fixed(_))
    )
}

fn fit(member: &Column, text: &str, has_one_object_member: bool) -> Result<Option<Fit>, DecodeError> {
    let first = text.bytes().next().unwrap_or_default();
    if let (b'{', Values::Record(record)) = (first, &member.values) {
        let mut knows_all = true;
        for_each_entry(text, |key| record.names.is_exact(key), |known, _| knows_all &= known)?;
        // Skipping unknown fields must not pass one member's value off as another's.
        return Ok(if knows_all { Some(Fit::Natural) } else { has_one_object_member.then_some(Fit::LastResort) });
    }
    Ok(match (first, &member.field.ty) {
        (b'{', Type::Map(_)) => Some(Fit::Converted),
        (b'[', Type::List(_)) | (b't' | b'f', Type::Boolean) => Some(Fit::Natural),
        (b'{' | b'[' | b't' | b'f', _) | (_, Type::Record(_) | Type::Map(_) | Type::List(_)) => None,
        (b'"', Type::Enum(_) | Type::Uuid) => Some(Fit::Natural),
        (b'"', Type::String) => Some(Fit::Converted),
        (b'"', _) => Some(Fit::LastResort),
        (_, Type::Boolean | Type::String | Type::Enum(_) | Type::Uuid | Type::Bytes | Type::Fixed(_)) => None,
        (_, Type::Float) => Some(Fit::LastResort),
        (_, Type::Double) => Some(Fit::Converted),
        _ => Some(Fit::Natural),
    })
}
