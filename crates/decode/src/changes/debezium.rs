//! Debezium's envelope, which has `op`, `before`, `after` and `source`.

use strum::EnumCount;

use super::columns::Source;
use super::event::{Change, Event, fields_named, lacks, of_other_envelope, text_of};
use crate::error::DecodeError;
use crate::node::Node;

pub(super) fn open(envelope: Node<'_>) -> Result<Event<'_>, DecodeError> {
    let [operation, before, after, processed_at, origin] =
        fields_named(envelope, ["op", "before", "after", "ts_ms", "source"])?;
    let mut source = [None; Source::COUNT];
    if let Some(origin) = origin {
        origin.for_each_field(|name, value| {
            if let Ok(field) = name.parse::<Source>() {
                source[field as usize] = Some(value);
            }
        })?;
    }
    let change = match operation {
        Some(_) => change(&text_of(operation)?, before, after),
        None if is_about_no_row(envelope)? => Ok(Change::None),
        None => Err(of_other_envelope(lacks("op"))),
    };
    Ok(Event { change, operation, processed_at, source, mysql_types: None, key_names: None })
}

fn change<'a>(operation: &str, before: Option<Node<'a>>, after: Option<Node<'a>>) -> Result<Change<'a>, DecodeError> {
    match operation {
        "c" | "r" | "u" => after.map(Change::Upsert).ok_or_else(|| lacks("after")),
        "d" => before.map(Change::Delete).ok_or_else(|| lacks("before")),
        "m" => Ok(Change::None),
        "t" => Ok(Change::Truncate),
        _ => Err(DecodeError::new("it is none of c, r, u and d").under("op")),
    }
}

/// A connector also sends heartbeats, the bounds of transactions and changes of schemas, and a pattern may match their
/// topics too.
fn is_about_no_row(envelope: Node<'_>) -> Result<bool, DecodeError> {
    let has = |wanted: &str| envelope.has_field(|name| name == wanted);
    let is_heartbeat = has("ts_ms")? && !envelope.has_field(|name| name != "ts_ms")?;
    Ok(is_heartbeat || (has("status")? && has("data_collections")?) || (has("source")? && has("tableChanges")?))
}
