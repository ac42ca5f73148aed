//! Chooses the member of a union that a JSON value belongs to.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use tributary_hudi::schema::Type;

use super::DecodeError;
use super::column::{Column, Values};
use super::json::{Fault, Key, Wrapping, is_tag, read_text};

const FITS_SEVERAL: &str = r#"it fits several members of the union: wrap it in its type's name, as {"Name": value}"#;

/// How well a member suits a value. Members are tried from the best fit down, then in the schema's order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Natural,
    Converted,
    LastResort,
}

/// Adds `text`, a JSON value other than null, to a union's column.
pub(super) fn read(union: &mut Column, text: &str) -> Result<(), DecodeError> {
    let row = union.len();
    let members = union.children_mut();
    match wrapped_member(members, text)? {
        Some((member, value)) => read_text(&mut members[member], value, Wrapping::Refused)?,
        None => read_plain(members, text, row)?,
    }
    if members.iter().any(|member| member.len() > row && member.ends_with_null()) {
        return Err(DecodeError::new("a union's member cannot be null"));
    }
    members.iter_mut().filter(|member| member.len() == row).for_each(Column::push_null);
    union.end_value();
    Ok(())
}

/// The member and the value in `{"type name": value}`, unless that could be a member record's own field.
fn wrapped_member<'a>(members: &[Column], text: &'a str) -> Result<Option<(usize, &'a str)>, DecodeError> {
    if !text.starts_with('{') {
        return Ok(None);
    }
    let tagged = |key: &str| {
        let is_field = members.iter().any(|member| matches!(&member.values, Values::Record(it) if it.has_field(key)));
        let exact = members.iter().position(|member| member.field.union_tag() == key);
        exact.or_else(|| members.iter().position(|member| is_tag(&member.field, key))).filter(|_| !is_field)
    };
    let (mut entries, mut wrapped) = (0, None);
    for_each_entry(text, tagged, |member, value| (entries, wrapped) = (entries + 1, member.zip(Some(value))))?;
    Ok(wrapped.filter(|_| entries == 1))
}

fn read_plain(members: &mut [Column], text: &str, row: usize) -> Result<(), DecodeError> {
    let takes_objects = members.iter().filter(|member| matches!(member.field.ty, Type::Record(_) | Type::Map(_)));
    let has_one_object_member = takes_objects.count() == 1;
    let mut best_error = None;
    for wanted in [Fit::Natural, Fit::Converted, Fit::LastResort] {
        let mut chosen: Option<usize> = None;
        for place in 0..members.len() {
            let is_rival = |first: usize| have_one_spelling(&members[first].field.ty, &members[place].field.ty);
            if !chosen.is_none_or(is_rival) || fit(&members[place], text, has_one_object_member)? != Some(wanted) {
                continue;
            }
            match read_text(&mut members[place], text, Wrapping::Refused) {
                Ok(()) if chosen.is_some() => return Err(DecodeError::new(FITS_SEVERAL)),
                Ok(()) => chosen = Some(place),
                Err(error) => {
                    members[place].truncate(row);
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

/// Whether only a type's name tells a value of one from a value of the other.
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
        for_each_entry(text, |key| record.has_field(key), |known, _| knows_all &= known)?;
        // Skipping unknown fields must not pass one member's value off as another's.
        return Ok(knows_all.then_some(Fit::Natural).or(has_one_object_member.then_some(Fit::LastResort)));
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

/// Calls `on_entry` with what `on_key` makes of each key in the object `text`, and the text of its value.
pub fn for_each_entry<'a, T>(
    text: &'a str,
    on_key: impl Fn(&str) -> T,
    on_entry: impl FnMut(T, &'a str),
) -> Result<(), DecodeError> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let read = parser.deserialize_map(Entries { on_key, on_entry }).and_then(|()| parser.end());
    read.map_err(|error| Fault::default().take(&error))
}

struct Entries<K, E> {
    on_key: K,
    on_entry: E,
}

impl<'de, T, K: Fn(&str) -> T, E: FnMut(T, &'de str)> Visitor<'de> for Entries<K, E> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<(), A::Error> {
        while let Some(key) = object.next_key_seed(Key(&self.on_key))? {
            (self.on_entry)(key, object.next_value::<&RawValue>()?.get());
        }
        Ok(())
    }
}
