//! The general JSON reader. It walks a value with serde and adds it to its column, and it alone decides what is valid.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tributary_hudi::schema::Field;

use super::missing::end_row;
use super::syntax::{Key, compact, entries_of, invalid_json, is_tag, unquote};
use super::{decimal, union};
use crate::columns::column::{Column, MapEntries, Values};
use crate::columns::record::{Inexact, Record};
use crate::columns::{scalar, typed};
use crate::error::DecodeError;
use crate::fields::names::Match;
use crate::fields::unknown::NameId;
use crate::settings::formats::Decimals;

/// This bounds the values of unknown fields. The schema bounds the rest.
const MAX_SKIPPED_DEPTH: usize = 128;

/// Whether a value may be inside Avro's JSON form of a union, `{"type name": value}`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wrapping {
    Allowed,
    Refused,
}

/// Carries our error past serde, whose own errors hold only text.
#[derive(Default)]
struct ErrorSlot(Option<DecodeError>);

impl ErrorSlot {
    #[cold]
    fn raise<E: de::Error>(&mut self, error: DecodeError) -> E {
        self.0 = Some(error);
        E::custom("")
    }

    /// Returns our error, or else serde's.
    #[cold]
    fn take(&mut self, error: &impl fmt::Display) -> DecodeError {
        self.0.take().unwrap_or_else(|| invalid_json(error))
    }
}

/// Adds the one JSON value in `text` to `column`. After an error the column must be truncated.
pub(crate) fn read_text(column: &mut Column, text: &str, wrapping: Wrapping) -> Result<(), DecodeError> {
    let mut errors = ErrorSlot::default();
    let mut parser = serde_json::Deserializer::from_str(text);
    let read = ValueReader { column, wrapping, errors: &mut errors }.deserialize(&mut parser);
    read.and_then(|()| parser.end()).map_err(|error| errors.take(&error))
}

struct ValueReader<'a> {
    column: &'a mut Column,
    wrapping: Wrapping,
    errors: &'a mut ErrorSlot,
}

impl<'de> DeserializeSeed<'de> for ValueReader<'_> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        let is_read_by_parts =
            matches!(self.column.values, Values::Bytes(_) | Values::List(..) | Values::Map(_) | Values::Record(_));
        if is_read_by_parts && !self.column.takes_json {
            return parser.deserialize_any(self);
        }
        // A number is read from its text, since serde would round it to a double first.
        let text = <&RawValue>::deserialize(parser)?.get();
        let read = match (text.as_bytes().first(), &self.column.values) {
            (Some(b'n'), _) => return self.visit_unit(),
            (_, Values::Union(_)) => union::read(self.column, text),
            (_, Values::Bytes(_)) => read_as_string(self.column, text, self.wrapping),
            (Some(b'{' | b'"'), Values::Decimals(_)) if self.column.decimals != Decimals::Text => {
                decimal::read(self.column, text)
            }
            (Some(b'{'), _) => {
                let mut inner = ErrorSlot::default();
                let reader = ValueReader { errors: &mut inner, ..self };
                let read = serde_json::Deserializer::from_str(text).deserialize_map(reader);
                read.map_err(|error| inner.take(&error))
            }
            (Some(b'['), _) => Err(self.column.mismatch("an array")),
            (Some(b'"'), _) => unquote(text).and_then(|contents| scalar::read_quoted(self.column, &contents)),
            _ => scalar::read_literal(self.column, text),
        };
        read.map_err(|error| self.errors.raise(error))
    }
}

/// Adds a string's contents to a column of strings, and any other value as its JSON text.
fn read_as_string(column: &mut Column, text: &str, wrapping: Wrapping) -> Result<(), DecodeError> {
    if text.starts_with('"') {
        return scalar::read_string(column, &unquote(text)?);
    }
    check_depth(text)?;
    if wrapping == Wrapping::Allowed
        && text.starts_with('{')
        && let [(key, wrapped)] = &entries_of(text)?[..]
        && is_tag(&column.field, key)
    {
        return read_text(column, wrapped, Wrapping::Refused);
    }
    scalar::read_string(column, &compact(text))
}

/// Every kind of value is handled here, because serde's default errors quote the value.
impl<'de> Visitor<'de> for ValueReader<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        typed::null(self.column).map_err(|error| self.errors.raise(error))
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<(), E> {
        self.refuse("a boolean")
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.refuse("a number")
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<(), E> {
        self.refuse("a number")
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.refuse("a number")
    }

    #[inline]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        scalar::read_string(self.column, text).map_err(|error| self.errors.raise(error))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        let Values::List(offsets, column) = &mut self.column.values else { return self.refuse("an array") };
        while array.next_element_seed(ValueReader::new(column, self.errors))?.is_some() {
            column.admit_element().map_err(|error| self.errors.raise(error))?;
        }
        offsets.push(column.len()).map_err(|error| self.errors.raise(error))?;
        self.column.end_value();
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<(), A::Error> {
        let row = self.column.len();
        let Column { field, values, .. } = &mut *self.column;
        let may_wrap = self.wrapping == Wrapping::Allowed;
        let wrapped = match values {
            Values::Record(record) => read_record(record, object, row, may_wrap.then_some(field), self.errors)?,
            Values::Map(map) => read_map(map, object, may_wrap && field.nullable, self.errors)?,
            _ if may_wrap => return self.unwrap_value(object),
            _ => return self.refuse("an object"),
        };
        match wrapped {
            Some(text) => read_text(self.column, text, Wrapping::Refused).map_err(|error| self.errors.raise(error))?,
            None => self.column.end_value(),
        }
        Ok(())
    }
}

impl<'a> ValueReader<'a> {
    fn new(column: &'a mut Column, errors: &'a mut ErrorSlot) -> Self {
        Self { column, wrapping: Wrapping::Allowed, errors }
    }

    fn refuse<E: de::Error>(self, found: &str) -> Result<(), E> {
        Err(self.errors.raise(self.column.mismatch(found)))
    }

    /// Reads an object given for a type that is not one, which can only be a union's wrapping.
    fn unwrap_value<'de, A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        if object.next_key_seed(Key(|key: &str| is_tag(&self.column.field, key)))? != Some(true) {
            return self.refuse("an object");
        }
        let wrapped = ValueReader { column: self.column, wrapping: Wrapping::Refused, errors: self.errors };
        object.next_value_seed(wrapped)?;
        match object.next_key_seed(Key(|_: &str| ()))? {
            Some(()) => self.refuse("an object"),
            None => Ok(()),
        }
    }
}

/// What a key of an object means for a record.
struct FieldKey {
    found: Match,
    /// It is set unless the match is exact.
    name: Option<NameId>,
    /// Whether the key names the record's own type, and so may be a union's wrapping.
    is_tag: bool,
}

impl FieldKey {
    #[inline]
    fn new(record: &mut Record, name: &str, slot: usize, wrappable: Option<&Field>) -> Self {
        let found = record.find(name, slot);
        if let Match::Exact(_) = found {
            return Self { found, name: None, is_tag: false };
        }
        let is_tag = wrappable.is_some_and(|field| is_tag(field, name));
        Self { found, name: Some(record.unknown_fields.id_of(name)), is_tag }
    }
}

/// Gives each column its value for `row`, or else returns the object that it finds wrapped under the type name of
/// `wrappable`.
fn read_record<'de, A: MapAccess<'de>>(
    record: &mut Record,
    mut object: A,
    row: usize,
    wrappable: Option<&Field>,
    errors: &mut ErrorSlot,
) -> Result<Option<&'de str>, A::Error> {
    let mut slot = 0;
    let mut filled = 0;
    let mut entries = 0;
    let mut inexact = Vec::new();
    let mut wrapped = None;
    while let Some(key) = object.next_key_seed(Key(|name: &str| FieldKey::new(record, name, slot, wrappable)))? {
        entries += 1;
        if let Match::Exact(index) = key.found {
            slot = index + 1;
            filled += 1;
            let column = record.empty_column(index, row).map_err(|error| errors.raise(error))?;
            if let Err(error) = object.next_value_seed(ValueReader::new(column, errors)) {
                let error = errors.take(&error).under(column.name());
                return Err(errors.raise(error));
            }
            continue;
        }
        let text = object.next_value::<&RawValue>()?.get();
        check_depth(text).map_err(|error| errors.raise(error))?;
        wrapped = (key.is_tag && text.starts_with('{')).then_some(text);
        match (key.found, key.name) {
            (Match::Inexact(column), Some(name)) => inexact.push(Inexact { column, name, value: text }),
            (Match::Unknown, Some(name)) => record.add_unknown(row, name, |new| new.waits_for_type(text)),
            _ => {}
        }
    }
    if entries == 1 && wrapped.is_some() {
        record.unknown_fields.truncate(row);
        return Ok(wrapped);
    }
    let read = record.read_inexact(row, inexact, |column, text| read_text(column, text, Wrapping::Allowed));
    read.and_then(|more| end_row(record, row, filled + more)).map_err(|error| errors.raise(error))?;
    Ok(None)
}

/// Bounds the depth of `text`, which is valid JSON.
fn check_depth(text: &str) -> Result<(), DecodeError> {
    if text.len() <= 2 * MAX_SKIPPED_DEPTH || text.starts_with('"') {
        return Ok(());
    }
    let (mut bytes, mut depth, mut in_string) = (text.bytes(), 0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        if depth > MAX_SKIPPED_DEPTH {
            let why = format!(
                "a value that has no columns of its own is nested past the limit of {MAX_SKIPPED_DEPTH} levels"
            );
            return Err(DecodeError::new(why));
        }
    }
    Ok(())
}

/// Adds a map, or else returns the object that it finds wrapped as `{"map": {...}}`.
fn read_map<'de, A: MapAccess<'de>>(
    map: &mut MapEntries,
    mut object: A,
    may_wrap: bool,
    errors: &mut ErrorSlot,
) -> Result<Option<&'de str>, A::Error> {
    let first = map.values.len();
    let mut has_key = next_map_key(&mut object, map, errors)?;
    if has_key && may_wrap && map.keys.get(first) == b"map" {
        let text = object.next_value::<&RawValue>()?.get();
        has_key = next_map_key(&mut object, map, errors)?;
        if !has_key && text.starts_with('{') {
            map.keys.truncate(first);
            return Ok(Some(text));
        }
        read_text(&mut map.values, text, Wrapping::Allowed).map_err(|error| errors.raise(error))?;
    }
    while has_key {
        map.values.admit_element().map_err(|error| errors.raise(error))?;
        object.next_value_seed(ValueReader::new(&mut map.values, errors))?;
        has_key = next_map_key(&mut object, map, errors)?;
    }
    map.end_map().map_err(|error| errors.raise(error))?;
    Ok(None)
}

/// Adds the next key that the transform does not drop. Returns whether there was one.
fn next_map_key<'de, A: MapAccess<'de>>(
    object: &mut A,
    map: &mut MapEntries,
    errors: &mut ErrorSlot,
) -> Result<bool, A::Error> {
    let mut push_unless_dropped = |key: &str| if map.drops(key) { None } else { Some(map.keys.push(key.as_bytes())) };
    while let Some(pushed) = object.next_key_seed(Key(&mut push_unless_dropped))? {
        if let Some(pushed) = pushed {
            pushed.map_err(|error| errors.raise(error))?;
            return Ok(true);
        }
        object.next_value::<IgnoredAny>()?;
    }
    Ok(false)
}
