//! One message, opened as far as a path needs.

use tributary_ledger::Partition;

use super::debezium::{Change, Event};
use super::decoded::{Form, Found};
use super::documents::Offered;
use super::folders::FolderFields;
use super::{Condition, Fields, Operator, Path};
use crate::chunk::{Chunk, Message};
use crate::values::names::is_same_name;
use crate::values::{DecodeError, Node};

/// No value that a condition lists is longer, so a longer text need not be held.
const MAX_LISTED_BYTES: usize = 4096;

/// All that a path can point at.
pub(super) struct Parts<'a> {
    pub(super) chunk: &'a Chunk,
    pub(super) message: &'a Message,
    pub(super) source: &'a Partition,
    pub(super) folders: &'a FolderFields,
    /// `None` for a tombstone.
    pub(super) value: Option<Node<'a>>,
    /// The value's schema, if it has one.
    pub(super) offered: Option<&'a Offered>,
    pub(super) key: Option<Node<'a>>,
    pub(super) event: Option<&'a Event<'a>>,
}

impl<'a> Parts<'a> {
    #[inline]
    pub(super) fn form(&self) -> Form {
        match (self.value, self.event.map(|event| &event.change)) {
            (None, _) => Form::Tombstone,
            (_, None | Some(Ok(Change::Upsert(_)))) => Form::Row,
            (_, Some(Ok(Change::None))) => Form::Nothing,
            (_, Some(_)) => Form::KeyOnlyEvent,
        }
    }

    /// The record whose fields fill the columns.
    #[inline]
    pub(super) fn row(&self) -> Option<Node<'a>> {
        match self.event.map(|event| &event.change) {
            None => self.value,
            Some(Ok(Change::Upsert(row) | Change::Delete(row))) => Some(*row),
            Some(_) => None,
        }
    }

    pub(super) fn find(&self, path: &Path) -> Result<Option<Node<'a>>, DecodeError> {
        let within = |node: Option<Node<'a>>, fields: &Fields| node.map_or(Ok(None), |node| node.at(&fields.steps));
        Ok(match path {
            Path::Value(fields) => match (self.row(), self.folders.value_of(fields)) {
                (Some(row), Some(of_folder)) if row.omits(&fields.steps)? => {
                    of_folder.map(|text| Node::Raw(text.as_bytes()))
                }
                (row, _) => within(row, fields)?,
            },
            Path::Key(fields) => within(self.key, fields)?,
            Path::Debezium(fields) => within(self.value, fields)?,
            Path::Header(name) => {
                let headers = || self.chunk.headers_of(self.message);
                let is_alike = |known: &[u8]| str::from_utf8(known).is_ok_and(|known| is_same_name(name, known));
                let exact = headers().rfind(|(known, _)| *known == name.as_bytes());
                let header = exact.or_else(|| headers().rfind(|(known, _)| is_alike(known)));
                header.and_then(|(_, value)| value).map(Node::Raw)
            }
            Path::Topic => Some(Node::Raw(self.source.stream.as_bytes())),
            Path::Partition => Some(Node::Integer(self.source.number.into())),
            Path::Offset => Some(Node::Integer(self.message.offset.packed())),
            Path::Timestamp => self.message.timestamp.map(Node::Millis),
        })
    }

    pub(super) fn tested_by(&self, condition: &Condition) -> Result<Option<Found<'a>>, DecodeError> {
        let Some(value) = self.find(&condition.path)? else { return Ok(None) };
        Ok(Some(match condition.operator {
            Operator::Exists | Operator::DoesNotExist => Found::default(),
            Operator::In | Operator::NotIn => Found {
                text: value.text()?.filter(|text| text.len() <= MAX_LISTED_BYTES),
                usual_spelling: value.usual_spelling()?,
            },
        }))
    }
}
