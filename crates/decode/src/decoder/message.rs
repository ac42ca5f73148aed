//! One message with its framing and envelope taken off, in which a transform's path finds its value.

use tributary_ledger::Partition;

use super::folders::FolderFields;
use super::tested::Found;
use crate::changes::event::{Change, Event};
use crate::chunk::{Chunk, Message};
use crate::error::DecodeError;
use crate::fields::names::is_same_name;
use crate::form::Form;
use crate::node::Node;
use crate::schema::producer::ProducerSchema;
use crate::settings::path::{Fields, Path};
use crate::settings::transform::{Condition, Operator};

/// No value that a condition lists is longer, so a longer text need not be held.
const MAX_LISTED_BYTES: usize = 4096;

/// All that a path can point at.
pub(crate) struct OpenedMessage<'a> {
    pub(crate) chunk: &'a Chunk,
    pub(crate) message: &'a Message,
    pub(crate) source: &'a Partition,
    pub(crate) folders: &'a FolderFields,
    /// A tombstone has none.
    pub(crate) value: Option<Node<'a>>,
    /// The value's schema, if it has one.
    pub(crate) schema: Option<&'a ProducerSchema>,
    pub(crate) key: Option<Node<'a>>,
    pub(crate) key_schema: Option<&'a ProducerSchema>,
    pub(crate) event: Option<&'a Event<'a>>,
}

impl<'a> OpenedMessage<'a> {
    #[inline]
    pub(crate) fn form(&self) -> Form {
        match (self.value, self.event.map(|event| &event.change)) {
            (None, _) => Form::Tombstone,
            (_, None | Some(Ok(Change::Upsert(_)))) => Form::Row,
            (_, Some(Ok(Change::None))) => Form::Nothing,
            (_, Some(_)) => Form::KeyOnlyEvent,
        }
    }

    /// Returns the record whose fields fill the columns.
    #[inline]
    pub(crate) fn row(&self) -> Option<Node<'a>> {
        match self.event.map(|event| &event.change) {
            None => self.value,
            Some(Ok(Change::Upsert(row) | Change::Delete(row))) => Some(*row),
            Some(_) => None,
        }
    }

    /// Returns the value that `path` points at, unless it is missing or null.
    pub(crate) fn find(&self, path: &Path) -> Result<Option<Node<'a>>, DecodeError> {
        let within = |node: Option<Node<'a>>, fields: &Fields| node.map_or(Ok(None), |node| node.at(&fields.segments));
        Ok(match path {
            Path::Value(fields) => match (self.row(), self.folders.value_of(fields)) {
                (Some(row), Some(of_folder)) if row.omits(&fields.segments)? => {
                    of_folder.map(|text| Node::Raw(text.as_bytes()))
                }
                (row, _) => within(row, fields)?,
            },
            Path::Key(fields) => within(self.key, fields)?,
            Path::Event(fields) => within(self.value, fields)?,
            Path::Header(name) => self.header(name).map(Node::Raw),
            Path::File => self.chunk.file.as_ref().map(|file| Node::Raw(file.as_bytes())),
            Path::Topic => Some(Node::Raw(self.source.stream.as_bytes())),
            Path::Partition => Some(Node::Integer(self.source.number.into())),
            Path::Offset => Some(Node::Integer(self.message.offset.packed())),
            Path::Timestamp => self.message.timestamp.map(Node::Millis),
        })
    }

    /// Returns the value of the last header of exactly this name, or else of the last that is spelled alike.
    fn header(&self, name: &str) -> Option<&'a [u8]> {
        let headers = || self.chunk.headers_of(self.message);
        let is_alike = |known: &[u8]| str::from_utf8(known).is_ok_and(|known| is_same_name(name, known));
        let exact = headers().rfind(|(known, _)| *known == name.as_bytes());
        let (_, value) = exact.or_else(|| headers().rfind(|(known, _)| is_alike(known)))?;
        value
    }

    /// Returns as much of the value at the condition's path as the condition needs.
    pub(crate) fn tested_by(&self, condition: &Condition) -> Result<Option<Found<'a>>, DecodeError> {
        let Some(value) = self.find(&condition.path)? else { return Ok(None) };
        Ok(Some(match condition.operator {
            Operator::Exists | Operator::DoesNotExist => Found::default(),
            Operator::In | Operator::NotIn => Found {
                text: value.text()?.filter(|text| text.len() <= MAX_LISTED_BYTES),
                canonical_text: value.canonical_text()?,
            },
        }))
    }
}
