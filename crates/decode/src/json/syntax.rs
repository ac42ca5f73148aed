//! Takes JSON text apart without copying it, and without adding anything to a column.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::json;
use serde_json::value::RawValue;
use tributary_hudi::schema::{Field, Type};

use crate::error::DecodeError;

/// The bytes with which some programs begin UTF-8 text.
pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// Returns a message as JSON text, which has yet to be parsed.
#[inline]
pub(crate) fn json_text(message: &[u8]) -> Result<&str, DecodeError> {
    let text = message.strip_prefix(BYTE_ORDER_MARK).unwrap_or(message);
    // The quick check does not say where it failed.
    simdutf8::basic::from_utf8(text)
        .or_else(|_| str::from_utf8(text))
        .map_err(|error| DecodeError::new(format!("invalid UTF-8 after {} bytes", error.valid_up_to())))
}

/// Returns the contents of a string, and any other literal as it is.
#[inline]
pub(crate) fn unquote(literal: &str) -> Result<Cow<'_, str>, DecodeError> {
    match literal.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        None => Ok(literal.into()),
        Some(text) if !text.contains('\\') => Ok(text.into()),
        Some(_) => serde_json::from_str::<String>(literal)
            .map(Cow::Owned)
            .map_err(|_| DecodeError::new("invalid JSON: a string has a bad escape")),
    }
}

/// Tells whether a valid value says nothing about its type: it is null, or has only nulls and empty parts within it.
pub(crate) fn is_blank(value: &str) -> bool {
    let mut tokens = tokens(value).peekable();
    while let Some(token) = tokens.next() {
        let is_key = tokens.peek() == Some(&":");
        if !is_key && !matches!(token, "null" | "[" | "]" | "{" | "}" | "," | ":") {
            return false;
        }
    }
    true
}

/// Returns a valid value without the white space between its parts.
pub(crate) fn compact(value: &str) -> String {
    tokens(value).collect()
}

/// Lists the strings, other literals and punctuation of a valid value.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_punctuation = |byte: u8| b"[]{},:".contains(&byte);
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match rest.bytes().next()? {
            b'"' => string_length(rest.as_bytes()),
            first if is_punctuation(first) => 1,
            _ => rest.bytes().take_while(|&byte| !is_punctuation(byte) && !byte.is_ascii_whitespace()).count(),
        };
        let token;
        (token, rest) = rest.split_at_checked(length)?;
        Some(token)
    })
}

/// Measures the string that `text` starts with, with both of its quotes.
fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at).filter(|byte| **byte != b'"') {
        at += if byte == b'\\' { 2 } else { 1 };
    }
    at + 1
}

/// Returns the entries of an object in their order, with the text of each value.
pub(crate) fn entries_of(object: &str) -> Result<Vec<(String, &str)>, DecodeError> {
    let mut entries = Vec::new();
    for_each_entry(object, str::to_owned, |key, value| entries.push((key, value)))?;
    Ok(entries)
}

/// Returns the text of each element of an array.
pub(crate) fn items_of(array: &str) -> Result<Vec<&str>, DecodeError> {
    let items: Vec<&RawValue> = serde_json::from_str(array).map_err(|error| invalid_json(&error))?;
    Ok(items.into_iter().map(RawValue::get).collect())
}

/// Writes an object of these keys, whose values are JSON already.
pub(crate) fn object_of<Key: AsRef<str>, Value: fmt::Display>(
    entries: impl IntoIterator<Item = (Key, Value)>,
) -> String {
    let entries: Vec<_> = entries.into_iter().map(|(key, value)| format!("{}:{value}", json!(key.as_ref()))).collect();
    format!("{{{}}}", entries.join(","))
}

/// Tells whether `key` names the type of `field` in Avro's JSON form of a union.
pub(crate) fn is_tag(field: &Field, key: &str) -> bool {
    key == field.union_tag()
        || field.union_tag().rsplit_once('.').is_some_and(|(_, short_name)| key == short_name)
        || matches!((&field.ty, key), (Type::Long, "int") | (Type::Double, "float"))
}

/// Wraps an error of serde's, which is one of syntax and quotes nothing.
#[cold]
pub(crate) fn invalid_json(error: &impl fmt::Display) -> DecodeError {
    DecodeError::new(format!("invalid JSON: {error}"))
}

/// Calls `on_entry` with what `on_key` makes of each key in the object `text`, and the text of its value.
pub(crate) fn for_each_entry<'a, T>(
    text: &'a str,
    on_key: impl Fn(&str) -> T,
    on_entry: impl FnMut(T, &'a str),
) -> Result<(), DecodeError> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let read = parser.deserialize_map(Entries { on_key, on_entry }).and_then(|()| parser.end());
    read.map_err(|error| invalid_json(&error))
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

/// Hands an object's key to a function, without copying it.
pub(crate) struct Key<F>(pub(crate) F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for Key<F> {
    type Value = T;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<T, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for Key<F> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    #[inline]
    fn visit_str<E: de::Error>(self, key: &str) -> Result<T, E> {
        Ok(self.0(key))
    }
}

/// Returns the entries of an object, in the order of their keys. Of a repeated key the last counts.
pub(crate) fn entries(json: &str) -> Result<BTreeMap<String, &RawValue>, DecodeError> {
    serde_json::from_str(json).map_err(|_| DecodeError::new("expected an object"))
}
