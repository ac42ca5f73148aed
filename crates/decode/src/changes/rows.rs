//! Rewrites a message of Canal's, Maxwell's or DMS's as messages that each change one row under one key.
//!
//! Canal puts all the rows of a statement into one message. And all three send a change of the key as one update, which has
//! to delete the row under its old key too. The results are in the producer's format, so a dead letter can be replayed.

use indexmap::IndexMap;

use crate::columns::budget::too_large;
use crate::error::DecodeError;
use crate::fields::names::has_same_letters;
use crate::json::syntax::{entries_of, items_of, object_of, unquote};

/// How an envelope holds its rows.
pub(super) struct Layout {
    /// Whether `data` and the old values are lists.
    pub(super) has_lists: bool,
    /// The field that holds an update's old values. Its case and punctuation do not matter.
    pub(super) old: &'static str,
    /// The path of the field that says what the message does.
    pub(super) operation: &'static [&'static str],
    /// What that field holds for a delete, as JSON.
    pub(super) delete: &'static str,
    /// The field that may list the columns of the source's key.
    pub(super) key_names: Option<&'static str>,
}

type Object<'a> = IndexMap<String, &'a str>;

/// Returns `None` if the message needs no change. The results may have `limit` bytes in all.
pub(super) fn split(
    json: &str,
    layout: &Layout,
    record_key: &[String],
    limit: usize,
) -> Result<Option<Vec<String>>, DecodeError> {
    // Whatever is wrong with the message is reported when it is opened.
    let Ok(envelope) = entries_of(json).map(Object::from_iter) else { return Ok(None) };
    let list = |name: &str, is_list: bool| match envelope.get(name) {
        Some(list) if is_list => items_of(list).unwrap_or_default(),
        one => one.into_iter().copied().collect(),
    };
    let old_name = envelope.keys().find(|name| has_same_letters(name, layout.old)).map_or(layout.old, String::as_str);
    let (rows, old) = (list("data", layout.has_lists), list(old_name, layout.has_lists));
    let mut key = record_key.to_vec();
    let key_names = layout.key_names.map(|field| list(field, true)).unwrap_or_default();
    key.extend(key_names.into_iter().filter_map(|name| Some(unquote(name).ok()?.into_owned())));

    let moved: Vec<String> = rows.iter().zip(&old).filter_map(|(row, old)| under_old_key(row, old, &key)).collect();
    if rows.len() <= 1 && moved.is_empty() {
        return Ok(None);
    }
    // One row may take the key that another has just left, so all the deletes come first.
    let deletes = moved.iter().map(|row| (row.as_str(), None, true));
    let changes = rows.iter().enumerate().map(|(index, row)| (*row, old.get(index).copied(), false));
    let wrapped = |row: &str| if layout.has_lists { format!("[{row}]") } else { row.to_owned() };
    let (mut messages, mut bytes) = (Vec::new(), 0);
    for (row, old, is_delete) in deletes.chain(changes) {
        let (row, old) = (wrapped(row), old.map_or("null".into(), wrapped));
        let mut message = object_of(envelope.iter().map(|(name, value)| match name.as_str() {
            "data" => (name, row.as_str()),
            _ if name == old_name => (name, old.as_str()),
            _ => (name, *value),
        }));
        if is_delete {
            message = with_value(&message, layout.operation, layout.delete)?;
        }
        bytes += message.len();
        if bytes > limit {
            return Err(too_large(limit));
        }
        messages.push(message);
    }
    Ok(Some(messages))
}

/// Returns the row as it was before an update, if that has changed its key.
fn under_old_key(row: &str, old: &str, key: &[String]) -> Option<String> {
    let mut row = Object::from_iter(entries_of(row).ok()?);
    let old = entries_of(old).ok()?;
    let is_moved = |(name, value): &(String, &str)| {
        key.iter().any(|it| has_same_letters(it, name)) && row.get(name) != Some(value)
    };
    if !old.iter().any(is_moved) {
        return None;
    }
    row.extend(old);
    Some(object_of(row))
}

/// Returns the JSON with `value` in place of what it has at `path`.
fn with_value(json: &str, path: &[&str], value: &str) -> Result<String, DecodeError> {
    let Some((field, rest)) = path.split_first() else { return Ok(value.to_owned()) };
    let mut entries = Vec::new();
    for (name, inner) in entries_of(json)? {
        let inner = if name == *field { with_value(inner, rest, value)? } else { inner.to_owned() };
        entries.push((name, inner));
    }
    Ok(object_of(entries))
}
