//! Debezium's events for MongoDB. A document is a string of *extended JSON*, which wraps a value in its type's name, as
//! in `{"$oid": "..."}`. It is rewritten as plain JSON.

use std::borrow::Cow;

use serde_json::json;
use tributary_hudi::schema::TimeUnit;

use super::columns::Source;
use super::event::{Change, Event, fields_named, text_of};
use crate::columns::literal::PlainNumber;
use crate::columns::time::timestamp_text;
use crate::error::DecodeError;
use crate::json::syntax::{entries_of, items_of, object_of, unquote};
use crate::node::Node;

/// MongoDB itself allows no deeper document.
const MAX_DEPTH: usize = 100;
const LACKS_DOCUMENT: &str = "the update lacks the whole document, which was not asked for or has been deleted since: \
    set the connector's capture.mode to change_streams_update_full, and its capture.mode.full.update.type to post_image";

impl<'a> Event<'a> {
    pub(crate) fn is_of_mongodb(&self) -> bool {
        self.text(Source::Connector).is_ok_and(|connector| connector.as_deref() == Some("mongodb"))
    }

    /// Makes the event's row plain JSON, which `scratch` will hold. A delete has its `_id` in the message's key.
    pub(crate) fn open_document(&mut self, key: Option<Node<'_>>, scratch: &'a mut String) -> Result<(), DecodeError> {
        self.change = match (&*text_of(self.operation)?, &self.change) {
            (_, Ok(Change::Upsert(document))) => plain(&text_of(Some(*document))?, 0).map(|document| {
                *scratch = document;
                Change::Upsert(Node::Json(scratch))
            }),
            ("d", Ok(Change::Delete(document))) => plain(&text_of(Some(*document))?, 0).map(|document| {
                *scratch = document;
                Change::Delete(Node::Json(scratch))
            }),
            ("d", _) => deleted_id(key).map(|id| {
                *scratch = object_of([("_id", id)]);
                Change::Delete(Node::Json(scratch))
            }),
            ("u", _) => Err(DecodeError::new(LACKS_DOCUMENT).under("after")),
            _ => return Ok(()),
        };
        Ok(())
    }
}

fn deleted_id(key: Option<Node<'_>>) -> Result<String, DecodeError> {
    let [id] = key.map_or(Ok([None]), |key| fields_named(key, ["id"]))?;
    let id = id.ok_or_else(|| DecodeError::new("a delete needs the message's key, with its field `id`"))?;
    plain(&text_of(Some(id))?, 0)
}

fn plain(value: &str, depth: usize) -> Result<String, DecodeError> {
    let value = value.trim_ascii();
    if depth > MAX_DEPTH {
        return Err(DecodeError::new(format!("the document is nested past the limit of {MAX_DEPTH} levels")));
    } else if value.starts_with('[') {
        let items: Vec<_> = items_of(value)?.iter().map(|item| plain(item, depth + 1)).collect::<Result<_, _>>()?;
        return Ok(format!("[{}]", items.join(",")));
    } else if !value.starts_with('{') {
        return Ok(value.to_owned());
    }
    let entries = entries_of(value)?;
    let Some((name, inner)) = entries.first() else { return Ok("{}".into()) };
    match name.as_str() {
        "$oid" | "$symbol" | "$uuid" => Ok((*inner).to_owned()),
        "$numberInt" | "$numberLong" | "$numberDouble" | "$numberDecimal" => {
            let digits = unquote(inner)?;
            Ok(if PlainNumber::parse(&digits).is_some() { digits } else { Cow::Borrowed(*inner) }.into())
        }
        "$date" => date(&plain(inner, depth + 1)?),
        // The older notation has the base64 itself there, and its subtype beside it.
        "$binary" if inner.starts_with('"') => Ok((*inner).to_owned()),
        "$binary" => Ok(json!(text_of(fields_named(Node::Json(inner), ["base64"])?[0])?).to_string()),
        "$undefined" => Ok("null".into()),
        _ => {
            let entries = entries.iter().map(|(name, value)| Ok((name, plain(value, depth + 1)?)));
            Ok(object_of(entries.collect::<Result<Vec<_>, DecodeError>>()?))
        }
    }
}

/// A date is text already, or a number of milliseconds.
fn date(value: &str) -> Result<String, DecodeError> {
    let Ok(millis) = value.parse() else { return Ok(value.to_owned()) };
    let text = timestamp_text(millis, TimeUnit::Millis, false);
    text.map(|text| json!(text).to_string()).ok_or_else(|| DecodeError::new("a date is out of range"))
}
