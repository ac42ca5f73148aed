//! Debezium's change events, and the columns that Hudi Streamer makes of their metadata.

use tributary_hudi::config::TableConfig;
use tributary_hudi::schema::{Field, TableSchema, Type};

use crate::decode::{DecodeError, Node};

/// Where a column's value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EventValue {
    Operation,
    ProcessedAt,
    /// A field of `source`, by its place in [`SOURCE_FIELDS`].
    Source(usize),
    /// A snapshot's events may have none, and then come before all others.
    Lsn,
    /// MySQL's log file and position, as text that sorts.
    Sequence,
}

const SOURCE_FIELDS: [&str; 9] = ["connector", "name", "ts_ms", "txId", "lsn", "xmin", "file", "pos", "row"];
const POSTGRES: Option<&str> = Some("postgresql");
const MYSQL: Option<&str> = Some("mysql");

/// Each with the connector whose events add it to a table. The others are filled where a table has them.
const COLUMNS: [(&str, Type, EventValue, Option<&str>); 11] = [
    ("_change_operation_type", Type::String, EventValue::Operation, None),
    ("_upstream_event_processed_ts_ms", Type::Long, EventValue::ProcessedAt, None),
    ("db_shard_source_partition", Type::String, EventValue::Source(1), None),
    ("_event_origin_ts_ms", Type::Long, EventValue::Source(2), Some("")),
    ("_event_tx_id", Type::Long, EventValue::Source(3), POSTGRES),
    ("_event_lsn", Type::Long, EventValue::Lsn, POSTGRES),
    ("_event_xmin", Type::Long, EventValue::Source(5), POSTGRES),
    ("_event_bin_file", Type::String, EventValue::Source(6), MYSQL),
    ("_event_pos", Type::Long, EventValue::Source(7), MYSQL),
    ("_event_row", Type::Int, EventValue::Source(8), MYSQL),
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

#[derive(Default)]
pub(super) struct Event<'a> {
    operation: Option<Node<'a>>,
    before: Option<Node<'a>>,
    after: Option<Node<'a>>,
    processed_at: Option<Node<'a>>,
    source: [Option<Node<'a>>; SOURCE_FIELDS.len()],
}

pub(super) enum Change<'a> {
    Upsert(Node<'a>),
    Delete(Node<'a>),
    /// A message in the database's log, which changes no row.
    None,
}

impl<'a> Event<'a> {
    pub(super) fn of(envelope: Node<'a>) -> Result<Self, DecodeError> {
        let (mut event, mut source) = (Self::default(), None);
        envelope.for_each_field(|name, value| match name {
            "op" => event.operation = Some(value),
            "before" => event.before = Some(value),
            "after" => event.after = Some(value),
            "ts_ms" => event.processed_at = Some(value),
            "source" => source = Some(value),
            _ => {}
        })?;
        let note = |name: &str, value| {
            if let Some(place) = SOURCE_FIELDS.iter().position(|known| *known == name) {
                event.source[place] = Some(value);
            }
        };
        source.map(|source| source.for_each_field(note)).transpose()?;
        Ok(event)
    }

    pub(super) fn change(&self) -> Result<Change<'a>, DecodeError> {
        let lacks = |field| DecodeError::new("the change event lacks it").under(field);
        match self.operation.ok_or_else(|| lacks("op"))?.text()?.as_deref() {
            Some("c" | "r" | "u") => self.after.map(Change::Upsert).ok_or_else(|| lacks("after")),
            Some("d") => self.before.map(Change::Delete).ok_or_else(|| lacks("before")),
            Some("m") => Ok(Change::None),
            Some("t") => {
                Err(DecodeError::new("a truncation cannot be applied; filter it out to pass over it").under("op"))
            }
            _ => Err(DecodeError::new("it is none of c, r, u and d").under("op")),
        }
    }

    pub(super) fn connector(&self) -> Result<String, DecodeError> {
        let guessed = if self.source[6].is_some() { "mysql" } else { "postgresql" };
        Ok(self.source[0].map(Node::text).transpose()?.flatten().map_or(guessed.into(), Into::into))
    }

    /// `spelled` is room for a value that the event does not hold as it is.
    pub(super) fn value<'s>(&self, which: EventValue, spelled: &'s mut String) -> Result<Option<Node<'s>>, DecodeError>
    where
        'a: 's,
    {
        Ok(match which {
            EventValue::Operation => self.operation,
            EventValue::ProcessedAt => self.processed_at,
            EventValue::Source(place) => self.source[place],
            EventValue::Lsn => self.source[4].or(self.source[6].is_none().then_some(Node::Integer(0))),
            EventValue::Sequence => {
                let text = |place: usize| self.source[place].map(Node::text).transpose().map(Option::flatten);
                let Some((file, position)) = text(6)?.zip(text(7)?) else { return Ok(None) };
                *spelled = format!("{:0>10}.{position:0>19}", file.rsplit('.').next().unwrap_or_default());
                Some(Node::Raw(spelled.as_bytes()))
            }
        })
    }
}
