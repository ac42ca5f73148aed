//! One change event, whichever envelope it came in.

use std::borrow::Cow;

use strum::EnumCount;
use tributary_hudi::schema::Type;

use super::canal;
use super::columns::{EventValue, Source};
use crate::error::DecodeError;
use crate::node::Node;

pub(crate) struct Event<'a> {
    /// The error counts only if the transform keeps the event.
    pub(crate) change: Result<Change<'a>, DecodeError>,
    /// It is spelled as Debezium's `op`.
    pub(super) operation: Option<Node<'a>>,
    pub(super) processed_at: Option<Node<'a>>,
    pub(super) source: [Option<Node<'a>>; Source::COUNT],
    /// The names that MySQL has for the types of the row's columns, if the envelope holds them.
    pub(super) mysql_types: Option<Node<'a>>,
    /// The list of the columns in the source table's key, if the envelope holds it.
    pub(super) key_names: Option<Node<'a>>,
}

pub(crate) enum Change<'a> {
    Upsert(Node<'a>),
    Delete(Node<'a>),
    /// It removes all the rows that its source table has.
    Truncate,
    /// It changes no row, as a heartbeat or a message in the database's log does not.
    None,
}

/// What an event does, in the envelopes that have words of their own for that.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    Create,
    /// A row of a snapshot is read.
    Read,
    Update,
    Delete,
    Truncate,
}

pub(super) fn lacks(field: &str) -> DecodeError {
    DecodeError::new("the change event lacks it").under(field)
}

/// Says that the field by which an envelope is known is missing, or is as no such envelope has it.
pub(super) fn of_other_envelope(error: DecodeError) -> DecodeError {
    DecodeError { why: format!("{}; is format.envelope right?", error.why), ..error }
}

/// Returns the fields of a record that have these names.
pub(super) fn fields_named<'a, const N: usize>(
    record: Node<'a>,
    names: [&str; N],
) -> Result<[Option<Node<'a>>; N], DecodeError> {
    let mut found = [None; N];
    record.for_each_field(|name, value| {
        if let Some(index) = names.iter().position(|wanted| *wanted == name) {
            found[index] = Some(value);
        }
    })?;
    Ok(found)
}

/// Returns a field's text, which is empty if it has none.
pub(super) fn text_of(field: Option<Node<'_>>) -> Result<Cow<'_, str>, DecodeError> {
    Ok(field.map(Node::text).transpose()?.flatten().unwrap_or_default())
}

impl<'a> Event<'a> {
    /// Makes an event of a program that is no Debezium connector. Without an operation it changes no row.
    pub(super) fn of(
        program: &'static str,
        operation: Result<Option<Operation>, DecodeError>,
        row: Option<Node<'a>>,
    ) -> Self {
        let code = operation.as_ref().ok().copied().flatten().map(|operation| match operation {
            Operation::Create => b"c",
            Operation::Read => b"r",
            Operation::Update => b"u",
            Operation::Delete => b"d",
            Operation::Truncate => b"t",
        });
        let change = operation.and_then(|operation| match (operation, row) {
            (None, _) => Ok(Change::None),
            (Some(Operation::Truncate), _) => Ok(Change::Truncate),
            (Some(_), None) => Err(lacks("data")),
            (Some(Operation::Delete), Some(row)) => Ok(Change::Delete(row)),
            (Some(_), Some(row)) => Ok(Change::Upsert(row)),
        });
        let operation = code.map(|code| Node::Raw(code));
        let source = [None; Source::COUNT];
        let event = Self { change, operation, processed_at: None, source, mysql_types: None, key_names: None };
        event.with(Source::Connector, Some(Node::Raw(program.as_bytes())))
    }

    pub(super) fn with(mut self, field: Source, value: Option<Node<'a>>) -> Self {
        self.source[field as usize] = value;
        self
    }

    /// Makes it the insert of a row that describes it, for a table that keeps every change.
    pub(crate) fn turn_into_row(&mut self) {
        match self.change {
            Ok(Change::Delete(row)) => self.change = Ok(Change::Upsert(row)),
            Ok(Change::Truncate) => self.change = Ok(Change::Upsert(Node::Json("{}"))),
            _ => {}
        }
    }

    pub(crate) fn is_truncation(&self) -> bool {
        text_of(self.operation).is_ok_and(|operation| operation == "t")
    }

    /// Spells the source table's full name into `name`, which stays empty if the event names no table.
    pub(crate) fn spell_table(&self, name: &mut String) -> Result<(), DecodeError> {
        name.clear();
        let Some(table) = self.text(Source::Table)? else { return Ok(()) };
        for level in [Source::Name, Source::Database, Source::Schema] {
            if let Some(level) = self.text(level)?.filter(|level| !level.is_empty()) {
                name.extend([&level, "."]);
            }
        }
        name.push_str(&table);
        Ok(())
    }

    /// Returns the types that the envelope states for the row's fields, where their values do not show them.
    pub(crate) fn stated_types(&self) -> Vec<(String, Type)> {
        self.mysql_types.map(canal::column_types).unwrap_or_default()
    }

    pub(super) fn text(&self, field: Source) -> Result<Option<Cow<'a, str>>, DecodeError> {
        self.source[field as usize].map_or(Ok(None), Node::text)
    }

    /// Returns `None` also where the connector has other text under that name.
    pub(super) fn number(&self, field: Source) -> Result<Option<i64>, DecodeError> {
        Ok(self.text(field)?.and_then(|text| text.parse().ok()))
    }

    pub(crate) fn connector(&self) -> Result<Cow<'a, str>, DecodeError> {
        let guessed = if self.source[Source::File as usize].is_some() { "mysql" } else { "postgresql" };
        Ok(self.text(Source::Connector)?.unwrap_or(guessed.into()))
    }

    /// Returns the value of a column that does not order. `spelled` is a buffer for one that the event does not hold as
    /// it is.
    pub(crate) fn value<'s>(&self, which: EventValue, spelled: &'s mut String) -> Result<Option<Node<'s>>, DecodeError>
    where
        'a: 's,
    {
        Ok(match which {
            EventValue::Operation => self.operation,
            // Only the message knows it, so its column is planned as a path.
            EventValue::Topic => None,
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
