//! Canal's envelope, which has `type`, a list of rows in `data`, and every value as a string.

use tributary_hudi::schema::Type;

use super::columns::Source;
use super::event::{Event, Operation, fields_named, lacks, of_other_envelope, text_of};
use super::rows::Layout;
use crate::error::DecodeError;
use crate::json::syntax::items_of;
use crate::node::Node;
use crate::schema::proposal::MAX_PRECISION;

pub(super) const LAYOUT: Layout =
    Layout { has_lists: true, old: "old", operation: &["type"], delete: r#""DELETE""#, key_names: Some("pkNames") };

pub(super) fn open(envelope: Node<'_>) -> Result<Event<'_>, DecodeError> {
    let [kind, rows, millis, processed_at, database, table, mysql_types, key_names] =
        fields_named(envelope, ["type", "data", "es", "ts", "database", "table", "mysqlType", "pkNames"])?;
    let rows = match rows {
        Some(Node::Json(list)) => {
            items_of(list).map_err(|_| of_other_envelope(DecodeError::new("it is not a list of rows").under("data")))?
        }
        _ => Vec::new(),
    };
    let operation = match &*text_of(kind)? {
        _ if rows.len() > 1 => Err(DecodeError::new("its rows could not be taken apart").under("data")),
        "INSERT" => Ok(Some(Operation::Create)),
        "INIT" => Ok(Some(Operation::Read)),
        "UPDATE" => Ok(Some(Operation::Update)),
        "DELETE" => Ok(Some(Operation::Delete)),
        "TRUNCATE" => Ok(Some(Operation::Truncate)),
        "" => Err(of_other_envelope(lacks("type"))),
        // The other types are statements that change a schema, and the marks of other producers of this format.
        _ if rows.is_empty() => Ok(None),
        _ => Err(DecodeError::new("it is none of INSERT, UPDATE and DELETE").under("type")),
    };
    let event = Event::of("canal", operation, rows.first().map(|row| Node::Json(row)));
    let event = Event { processed_at, mysql_types, key_names, ..event };
    Ok(event.with(Source::Name, database).with(Source::Table, table).with(Source::Time, millis))
}

/// Returns the type of each column in `mysqlType` whose text would not show it. A date's text does.
pub(super) fn column_types(mysql_types: Node<'_>) -> Vec<(String, Type)> {
    let mut types = Vec::new();
    _ = mysql_types.for_each_field(|name, mysql_type| {
        if let Some(ty) = text_of(Some(mysql_type)).ok().and_then(|text| column_type(&text.to_ascii_lowercase())) {
            types.push((name.to_owned(), ty));
        }
    });
    types
}

/// `mysql_type` is such as `int(11) unsigned` or `decimal(10,2)`.
fn column_type(mysql_type: &str) -> Option<Type> {
    let mut words = mysql_type.split(['(', ',', ')', ' ']).filter(|word| !word.is_empty());
    Some(match words.next()? {
        "bigint" if mysql_type.contains("unsigned") && !mysql_type.contains("zerofill") => {
            Type::Decimal { precision: 20, scale: 0 }
        }
        "tinyint" | "smallint" | "mediumint" | "int" | "integer" | "bigint" if !mysql_type.contains("zerofill") => {
            Type::Long
        }
        "float" | "double" | "real" => Type::Double,
        "decimal" | "numeric" => {
            match (words.next().and_then(|it| it.parse().ok()), words.next().and_then(|it| it.parse().ok())) {
                (Some(precision @ 1..=MAX_PRECISION), Some(scale)) if scale <= precision => {
                    Type::Decimal { precision, scale }
                }
                _ => Type::String,
            }
        }
        "date" | "datetime" | "timestamp" => return None,
        _ => Type::String,
    })
}
