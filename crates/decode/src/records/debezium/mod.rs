//! Debezium's change events, and the columns that Hudi Streamer makes of their metadata.

mod clock;
mod order;
mod position;

use std::borrow::Cow;

use tributary_hudi::config::TableConfig;
use tributary_hudi::schema::{Field, TableSchema, Type};

pub use self::clock::{EventClock, Floor, LastEvent};
pub use self::order::Scale;
pub(super) use self::order::{EventOrder, Rank};
use crate::values::{DecodeError, Node};

pub const LSN_COLUMN: &str = "_event_lsn";
pub const TIME_COLUMN: &str = "_event_origin_ts_ms";

/// Where a column's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventValue {
    Operation,
    ProcessedAt,
    Source(Source),
    /// MySQL's log file and position, as text that sorts.
    Sequence,
}

/// The fields of an event's `source` that are read. Each connector has some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Connector,
    Name,
    Time,
    Snapshot,
    TransactionId,
    Lsn,
    Sequence,
    Xmin,
    ServerId,
    Gtid,
    File,
    Position,
    Row,
    CommitLsn,
    CommitScn,
}

impl Source {
    const COUNT: usize = Self::CommitScn as usize + 1;

    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "connector" => Self::Connector,
            "name" => Self::Name,
            "ts_ms" => Self::Time,
            "snapshot" => Self::Snapshot,
            "txId" => Self::TransactionId,
            "lsn" => Self::Lsn,
            "sequence" => Self::Sequence,
            "xmin" => Self::Xmin,
            "server_id" => Self::ServerId,
            "gtid" => Self::Gtid,
            "file" => Self::File,
            "pos" => Self::Position,
            "row" => Self::Row,
            "commit_lsn" => Self::CommitLsn,
            "commit_scn" => Self::CommitScn,
            _ => return None,
        })
    }
}

const POSTGRES: Option<&str> = Some("postgresql");
const MYSQL: Option<&str> = Some("mysql");
const EVERY_CONNECTOR: Option<&str> = Some("");

/// Each with the connector whose events add it to a table. The others are filled where a table has them.
const COLUMNS: [(&str, Type, EventValue, Option<&str>); 11] = [
    ("_change_operation_type", Type::String, EventValue::Operation, None),
    ("_upstream_event_processed_ts_ms", Type::Long, EventValue::ProcessedAt, None),
    ("db_shard_source_partition", Type::String, EventValue::Source(Source::Name), None),
    (TIME_COLUMN, Type::Long, EventValue::Source(Source::Time), EVERY_CONNECTOR),
    ("_event_tx_id", Type::Long, EventValue::Source(Source::TransactionId), POSTGRES),
    (LSN_COLUMN, Type::Long, EventValue::Source(Source::Lsn), POSTGRES),
    ("_event_xmin", Type::Long, EventValue::Source(Source::Xmin), POSTGRES),
    ("_event_bin_file", Type::String, EventValue::Source(Source::File), MYSQL),
    ("_event_pos", Type::Long, EventValue::Source(Source::Position), MYSQL),
    ("_event_row", Type::Int, EventValue::Source(Source::Row), MYSQL),
    ("_event_seq", Type::String, EventValue::Sequence, MYSQL),
];

/// The schema with those of the events' columns that the table is ordered by, which it needs from the start.
pub fn with_event_ordering(schema: TableSchema, config: &TableConfig) -> tributary_hudi::Result<TableSchema> {
    let is_lacking = |name: &str| config.ordering_fields.iter().any(|it| it == name) && schema.position(name).is_none();
    let lacking =
        COLUMNS.into_iter().filter(|(name, ..)| is_lacking(name)).map(|(name, ty, ..)| Field::new(name, ty, true));
    let fields: Vec<Field> = schema.fields().iter().cloned().chain(lacking).collect();
    if fields.len() == schema.fields().len() { Ok(schema) } else { schema.evolve(&TableSchema::from_fields(&fields)?) }
}

pub(super) fn event_value(column: &str) -> Option<EventValue> {
    COLUMNS.iter().find(|(name, ..)| *name == column).map(|(_, _, value, _)| *value)
}

pub(super) fn columns_of(connector: &str) -> impl Iterator<Item = Field> {
    let connector = if connector == "mariadb" { "mysql" } else { connector };
    let added = COLUMNS.into_iter().filter(move |(.., of)| of.is_some_and(|of| of.is_empty() || of == connector));
    added.map(|(name, ty, ..)| Field::new(name, ty, true))
}

pub(super) struct Event<'a> {
    /// The error counts only if the transform keeps the event.
    pub(super) change: Result<Change<'a>, DecodeError>,
    operation: Option<Node<'a>>,
    processed_at: Option<Node<'a>>,
    source: [Option<Node<'a>>; Source::COUNT],
}

pub(super) enum Change<'a> {
    Upsert(Node<'a>),
    Delete(Node<'a>),
    /// A message in the database's log, which changes no row.
    None,
}

impl<'a> Change<'a> {
    fn of(operation: Option<Node<'a>>, before: Option<Node<'a>>, after: Option<Node<'a>>) -> Result<Self, DecodeError> {
        let lacks = |field| DecodeError::new("the change event lacks it").under(field);
        match operation.ok_or_else(|| lacks("op"))?.text()?.as_deref() {
            Some("c" | "r" | "u") => after.map(Self::Upsert).ok_or_else(|| lacks("after")),
            Some("d") => before.map(Self::Delete).ok_or_else(|| lacks("before")),
            Some("m") => Ok(Self::None),
            Some("t") => {
                Err(DecodeError::new("a truncation cannot be applied; filter it out to pass over it").under("op"))
            }
            _ => Err(DecodeError::new("it is none of c, r, u and d").under("op")),
        }
    }
}

impl<'a> Event<'a> {
    pub(super) fn of(envelope: Node<'a>) -> Result<Self, DecodeError> {
        let (mut operation, mut before, mut after, mut processed_at, mut origin) = (None, None, None, None, None);
        envelope.for_each_field(|name, value| match name {
            "op" => operation = Some(value),
            "before" => before = Some(value),
            "after" => after = Some(value),
            "ts_ms" => processed_at = Some(value),
            "source" => origin = Some(value),
            _ => {}
        })?;
        let mut source = [None; Source::COUNT];
        if let Some(origin) = origin {
            origin.for_each_field(|name, value| {
                if let Some(field) = Source::named(name) {
                    source[field as usize] = Some(value);
                }
            })?;
        }
        Ok(Self { change: Change::of(operation, before, after), operation, processed_at, source })
    }

    fn text(&self, field: Source) -> Result<Option<Cow<'a, str>>, DecodeError> {
        self.source[field as usize].map_or(Ok(None), Node::text)
    }

    /// `None` also where the connector has other text under that name.
    fn number(&self, field: Source) -> Result<Option<i64>, DecodeError> {
        Ok(self.text(field)?.and_then(|text| text.parse().ok()))
    }

    pub(super) fn connector(&self) -> Result<Cow<'a, str>, DecodeError> {
        let guessed = if self.source[Source::File as usize].is_some() { "mysql" } else { "postgresql" };
        Ok(self.text(Source::Connector)?.unwrap_or(guessed.into()))
    }

    /// The value of a column that does not order. `spelled` is room for one that the event does not hold as it is.
    pub(super) fn value<'s>(&self, which: EventValue, spelled: &'s mut String) -> Result<Option<Node<'s>>, DecodeError>
    where
        'a: 's,
    {
        Ok(match which {
            EventValue::Operation => self.operation,
            EventValue::ProcessedAt => self.processed_at,
            // Other connectors have text of their own under these names.
            EventValue::Source(field @ (Source::TransactionId | Source::Lsn)) => self.number(field)?.map(Node::Integer),
            EventValue::Source(field) => self.source[field as usize],
            EventValue::Sequence => {
                let file = self.text(Source::File)?.filter(|file| !file.is_empty());
                let Some((file, position)) = file.zip(self.text(Source::Position)?) else { return Ok(None) };
                *spelled = format!("{:0>10}.{position:0>19}", file.rsplit('.').next().unwrap_or_default());
                Some(Node::Raw(spelled.as_bytes()))
            }
        })
    }
}
