//! Decodes messages straight into Arrow columns. One message is one row, or an error that leaves no trace.

mod allowance;
mod as_json;
mod avro;
mod avro_schema;
mod branches;
mod column;
pub mod columnar;
pub mod connect;
mod defaults;
mod drops;
mod json;
pub mod likeness;
mod lookup;
pub mod names;
mod node;
mod number;
mod placeholder;
mod plain_text;
pub mod proposal;
pub mod protobuf;
mod quick;
mod record;
mod rows;
mod scalar;
mod scan;
mod spelling;
#[cfg(test)]
mod tests;
mod time;
mod typed;
mod union;
mod unknown;
pub mod wire;

use std::fmt;

pub use self::allowance::Rewritten;
pub use self::as_json::avro_as_json;
pub(crate) use self::avro_schema::parse_schema;
use self::column::Column;
pub use self::drops::{Dropped, Drops};
pub use self::lookup::{Step, column_named};
pub use self::node::{BYTE_ORDER_MARK, Node, json_text};
pub use self::placeholder::Placeholder;
pub use self::plain_text::usual_spelling;
pub use self::rows::{Layout, RowBuilder};
pub use self::spelling::{Decimals, EpochUnit, TimeSettings, Timestamps};
pub use self::union::for_each_entry;

/// Why a message is not a row. It never quotes the message, since it goes to logs and status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError {
    /// The dotted path of record fields. Lists, maps and unions add nothing to it.
    pub field: Option<String>,
    pub why: String,
    /// The record may well be sound, so it is not set aside.
    pub needs_setting: bool,
}

impl DecodeError {
    #[cold]
    pub fn new(why: impl Into<String>) -> Self {
        Self { field: None, why: why.into(), needs_setting: false }
    }

    #[cold]
    fn needing_a_setting(why: &str) -> Self {
        Self { needs_setting: true, ..Self::new(why) }
    }

    /// Adds what the message `looks_like`, if that is known.
    pub fn of_what(self, looks_like: Option<&str>) -> Self {
        let Some(likeness) = looks_like else { return self };
        Self { why: format!("{}; it looks like {likeness}", self.why), ..self }
    }

    /// Puts a record's field in front of the path.
    fn within(self, column: &Column) -> Self {
        self.under(&column.field.name)
    }

    pub fn under(self, name: &str) -> Self {
        Self { field: Some(self.field.map_or_else(|| name.to_owned(), |inner| format!("{name}.{inner}"))), ..self }
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(formatter, "field `{field}`: {}", self.why),
            None => formatter.write_str(&self.why),
        }
    }
}

impl std::error::Error for DecodeError {}
