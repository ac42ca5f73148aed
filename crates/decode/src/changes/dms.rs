//! The two forms of AWS Database Migration Service. In Kafka a message has `data` and `metadata`. In a file a record is
//! the row itself, with a column `Op` that a full load may lack.

use chrono::NaiveDateTime;
use tributary_hudi::time_text::TimeText;
use tributary_ledger::Offset;

use super::columns::Source;
use super::event::{Event, Operation, fields_named, of_other_envelope, text_of};
use super::rows::Layout;
use crate::error::DecodeError;
use crate::node::Node;

/// A task chooses the name of the old values' field. This is the one that AWS's guide uses.
pub(super) const LAYOUT: Layout = Layout {
    has_lists: false,
    old: "before-image",
    operation: &["metadata", "operation"],
    delete: r#""delete""#,
    key_names: None,
};

pub(super) fn open<'a>(record: Node<'a>, file: Option<&str>, offset: Offset) -> Result<Event<'a>, DecodeError> {
    let [row, metadata, operation, lowercase] = fields_named(record, ["data", "metadata", "Op", "op"])?;
    if let Some(metadata) = metadata
        && metadata.has_field(|name| name == "record-type")?
    {
        return open_message(row, metadata);
    }
    let operation = match &*text_of(operation.or(lowercase))? {
        "" if file.is_some_and(|file| time_of_file(file).is_none()) => Ok(Some(Operation::Read)),
        "I" => Ok(Some(Operation::Create)),
        "U" => Ok(Some(Operation::Update)),
        "D" => Ok(Some(Operation::Delete)),
        _ => Err(of_other_envelope(DecodeError::new("it is none of I, U and D").under("Op"))),
    };
    // Files are found in no certain order, so their names decide. A full load's has no time, and comes before all changes.
    let event =
        Event::of("dms", operation, Some(record)).with(Source::Time, file.and_then(time_of_file).map(Node::Integer));
    Ok(event.with(Source::CommitScn, Some(Node::Integer(offset.packed()))))
}

fn open_message<'a>(row: Option<Node<'a>>, metadata: Node<'a>) -> Result<Event<'a>, DecodeError> {
    let [kind, operation, time, schema, table] =
        fields_named(metadata, ["record-type", "operation", "timestamp", "schema-name", "table-name"])?;
    let operation = match (&*text_of(kind)?, &*text_of(operation)?) {
        (_, "truncate-table") => Ok(Some(Operation::Truncate)),
        ("control", _) => Ok(None),
        (_, "load") => Ok(Some(Operation::Read)),
        (_, "insert") => Ok(Some(Operation::Create)),
        (_, "update") => Ok(Some(Operation::Update)),
        (_, "delete") => Ok(Some(Operation::Delete)),
        _ => Err(DecodeError::new("it is none of load, insert, update and delete").under("metadata.operation")),
    };
    // This is when DMS sent the message. The time of the commit would put a change that was held back during the full
    // load before the loaded row.
    let millis = TimeText::parse(&text_of(time)?).map(|time| {
        let seconds = time.wall_clock_seconds() - i64::from(time.offset.unwrap_or(0));
        seconds * 1000 + i64::from(time.clock.unwrap_or_default().nanos / 1_000_000)
    });
    let event = Event::of("dms", operation, row).with(Source::Name, schema).with(Source::Table, table);
    Ok(event.with(Source::Time, millis.map(Node::Integer)))
}

/// A file of changes is named for the time at which it was begun, as in `20260304-173625123.parquet`.
fn time_of_file(path: &str) -> Option<i64> {
    let (time, _) = NaiveDateTime::parse_and_remainder(path.rsplit('/').next()?, "%Y%m%d-%H%M%S%3f").ok()?;
    Some(time.and_utc().timestamp_millis())
}
