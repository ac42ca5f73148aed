//! Opens the envelope of one change event.

use std::borrow::Cow;

use strum::EnumCount;

use super::columns::{EventValue, Source};
use crate::error::DecodeError;
use crate::node::Node;

pub(crate) struct Event<'a> {
    /// The error counts only if the transform keeps the event.
    pub(crate) change: Result<Change<'a>, DecodeError>,
    pub(super) operation: Option<Node<'a>>,
    pub(super) processed_at: Option<Node<'a>>,
    source: [Option<Node<'a>>; Source::COUNT],
}

pub(crate) enum Change<'a> {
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
    pub(crate) fn of(envelope: Node<'a>) -> Result<Self, DecodeError> {
        let mut operation = None;
        let mut before = None;
        let mut after = None;
        let mut processed_at = None;
        let mut origin = None;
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
                if let Ok(field) = name.parse::<Source>() {
                    source[field as usize] = Some(value);
                }
            })?;
        }
        Ok(Self { change: Change::of(operation, before, after), operation, processed_at, source })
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
