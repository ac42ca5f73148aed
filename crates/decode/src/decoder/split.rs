//! Gives each record a message of its own, where one message has several: as a JSON array, as JSON lines, or as the rows
//! of one change event.

use std::ops::Range;

use serde::de::IgnoredAny;

use crate::changes::Envelope;
use crate::chunk::{Chunk, Message};
use crate::json::syntax::{BYTE_ORDER_MARK, items_of};

/// Takes apart the JSON messages of one writer.
pub(super) struct Splitter {
    pub(super) envelope: Option<Envelope>,
    /// The fields of a record that its key is made from.
    pub(super) key_fields: Vec<String>,
    /// A larger message stays whole, and so stalls its writer.
    pub(super) max_message_bytes: usize,
    /// What the records of one message may take once they are rewritten.
    pub(super) max_rewritten_bytes: usize,
}

impl Splitter {
    pub(super) fn split(&self, chunk: &mut Chunk) {
        let rewrites_events = matches!(self.envelope, Some(Envelope::Canal | Envelope::Maxwell | Envelope::Dms));
        let may_have_several = |message: &Message| chunk.bytes_at(&message.value).is_some_and(may_be_several);
        if !rewrites_events && !chunk.messages.iter().any(may_have_several) {
            return;
        }
        for message in std::mem::take(&mut chunk.messages) {
            let Some(value) = message.value.clone().filter(|_| chunk.size_of(&message) <= self.max_message_bytes)
            else {
                chunk.messages.push(message);
                continue;
            };
            for record in records_in(&chunk.bytes, value) {
                for value in self.events_in(chunk, record) {
                    chunk.messages.push(Message { value: Some(value), ..message.clone() });
                }
            }
        }
    }

    /// Returns where the events about single rows are that a record stands for. They are added to the chunk's bytes.
    fn events_in(&self, chunk: &mut Chunk, record: Range<usize>) -> Vec<Range<usize>> {
        let (Some(envelope), Ok(json)) = (self.envelope, str::from_utf8(&chunk.bytes[record.clone()])) else {
            return vec![record];
        };
        match envelope.split(json, &self.key_fields, self.max_rewritten_bytes) {
            Ok(Some(events)) => events.iter().map(|event| append(&mut chunk.bytes, event)).collect(),
            Ok(None) => vec![record],
            Err(error) => {
                chunk.faults.insert(record.start, error);
                vec![record]
            }
        }
    }
}

fn append(bytes: &mut Vec<u8>, text: &str) -> Range<usize> {
    bytes.extend(text.as_bytes());
    bytes.len() - text.len()..bytes.len()
}

/// This spares the usual message, which is one object on one line, any parsing.
#[inline]
fn may_be_several(value: &[u8]) -> bool {
    let value = value.trim_ascii();
    value.first() != Some(&b'{') || memchr::memchr(b'\n', value).is_some()
}

/// Returns where the records in a message's value are. A value that is not valid stays whole, as one bad record.
fn records_in(bytes: &[u8], value: Range<usize>) -> Vec<Range<usize>> {
    let whole = &bytes[value.clone()];
    let whole = whole.strip_prefix(BYTE_ORDER_MARK).unwrap_or(whole).trim_ascii();
    let lines = || whole.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let is_object = |line: &[u8]| line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
    let records: Vec<&[u8]> = match str::from_utf8(whole).map(items_of) {
        _ if !may_be_several(whole) => Vec::new(),
        Ok(Ok(items)) => items.into_iter().map(str::as_bytes).collect(),
        _ if lines().next().is_some_and(is_object) => lines().collect(),
        _ => Vec::new(),
    };
    let range_of = |record: &[u8]| {
        let start = record.as_ptr().addr() - bytes.as_ptr().addr();
        start..start + record.len()
    };
    if records.is_empty() { vec![value] } else { records.into_iter().map(range_of).collect() }
}

/// Tells whether a message is an array without elements, which holds no record and is no fault.
pub(super) fn is_empty_array(json: &str) -> bool {
    json.trim_ascii().strip_prefix('[').is_some_and(|rest| rest.trim_ascii() == "]")
}
