//! The kinds of change events that a writer reads.

use super::event::Event;
use super::{canal, debezium, dms, maxwell, rows};
use crate::chunk::{Chunk, Message};
use crate::error::DecodeError;
use crate::node::Node;

/// The program whose change events the messages are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Envelope {
    /// They are from any of Debezium's connectors.
    Debezium,
    /// They are from AWS Database Migration Service, in Kafka or in files.
    Dms,
    /// They are Canal's flat messages.
    Canal,
    /// They are from Maxwell's daemon.
    Maxwell,
}

impl Envelope {
    pub(crate) fn described(self) -> &'static str {
        match self {
            Self::Debezium => "the Debezium envelope",
            Self::Dms => "the Dms envelope",
            Self::Canal => "the Canal envelope",
            Self::Maxwell => "the Maxwell envelope",
        }
    }

    /// Opens a message's `value`, which must be about one row at most.
    pub(crate) fn open<'a>(self, value: Node<'a>, chunk: &Chunk, message: &Message) -> Result<Event<'a>, DecodeError> {
        match self {
            Self::Debezium => debezium::open(value),
            Self::Dms => dms::open(value, chunk.file.as_deref(), message.offset),
            Self::Canal => canal::open(value),
            Self::Maxwell => maxwell::open(value),
        }
    }

    /// Returns messages of this kind that are about one row each, unless the JSON is such a message already.
    pub(crate) fn split(
        self,
        json: &str,
        record_key: &[String],
        limit: usize,
    ) -> Result<Option<Vec<String>>, DecodeError> {
        match self {
            Self::Debezium => Ok(None),
            Self::Dms => rows::split(json, &dms::LAYOUT, record_key, limit),
            Self::Canal => rows::split(json, &canal::LAYOUT, record_key, limit),
            Self::Maxwell => rows::split(json, &maxwell::LAYOUT, record_key, limit),
        }
    }
}
