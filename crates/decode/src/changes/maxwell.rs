//! Maxwell's envelope, which has `type`, `data`, and for an update the `old` values of the columns that changed.

use super::columns::Source;
use super::event::{Event, Operation, fields_named, lacks, of_other_envelope, text_of};
use super::rows::Layout;
use crate::error::DecodeError;
use crate::node::Node;

pub(super) const LAYOUT: Layout = Layout {
    has_lists: false,
    old: "old",
    operation: &["type"],
    delete: r#""delete""#,
    key_names: Some("primary_key_columns"),
};

pub(super) fn open(envelope: Node<'_>) -> Result<Event<'_>, DecodeError> {
    let [kind, row, seconds, position, server, gtid, database, table, key_names] = fields_named(
        envelope,
        ["type", "data", "ts", "position", "server_id", "gtid", "database", "table", "primary_key_columns"],
    )?;
    let operation = match &*text_of(kind)? {
        "insert" => Ok(Some(Operation::Create)),
        "bootstrap-insert" => Ok(Some(Operation::Read)),
        "update" => Ok(Some(Operation::Update)),
        "delete" => Ok(Some(Operation::Delete)),
        "" => Err(of_other_envelope(lacks("type"))),
        other if ["bootstrap-", "table-", "database-"].iter().any(|start| other.starts_with(start)) => Ok(None),
        _ => Err(of_other_envelope(DecodeError::new("it is none of insert, update and delete").under("type"))),
    };
    let millis = text_of(seconds)?.parse::<i64>().ok().and_then(|seconds| seconds.checked_mul(1000));
    // A position is such as `binlog.000006:800911`.
    let place = match position {
        Some(Node::Json(quoted)) => quoted.trim_matches('"').split_once(':'),
        _ => None,
    };
    Ok(Event { key_names, ..Event::of("maxwell", operation, row) }
        .with(Source::Name, database)
        .with(Source::Table, table)
        .with(Source::Time, millis.map(Node::Integer))
        .with(Source::File, place.map(|(file, _)| Node::Raw(file.as_bytes())))
        .with(Source::Position, place.map(|(_, offset)| Node::Raw(offset.as_bytes())))
        .with(Source::ServerId, server)
        .with(Source::Gtid, gtid))
}
