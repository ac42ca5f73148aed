//! Finds the records in a file of JSON. It has one on each line, or is an array of them, or has indented objects.

use serde::de::IgnoredAny;
use serde_json::Deserializer;
use tributary_base::Result;
use tributary_decode::{DecodeError, format_hint};

use super::records::{Found, RecordFinder};
use super::text::not_in_format;

/// Returns the finder for a file that starts with this text. The start of one that `is_resumed` is not checked, since a
/// reset to a later row may be meant to pass over it.
pub(super) fn finder(path: &str, start: &[u8], is_whole: bool, is_resumed: bool) -> Result<Box<dyn RecordFinder>> {
    let mut lines =
        start.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).peekable();
    let first = lines.peek().map_or(&b"{}"[..], |line| line.trim_ascii());
    let is_json = |line: &[u8]| serde_json::from_slice::<IgnoredAny>(line).is_ok();
    let starts_with_a_value = match Deserializer::from_slice(start).into_iter::<IgnoredAny>().next() {
        Some(Err(error)) => error.is_eof() && !is_whole && start.trim_ascii().contains(&b'\n'),
        _ => true,
    };
    let is_array =
        first.strip_prefix(b"[").is_some_and(|rest| matches!(rest.trim_ascii().first(), None | Some(b'{' | b']')));
    if is_array || first == b"{" || (first.starts_with(b"{") && !is_json(first) && starts_with_a_value) {
        return Ok(Box::new(Documents { path: path.to_owned(), row: 0, place: Place::Outside }));
    }
    let may_be_record = |line: &[u8]| {
        let is_cut_short = !is_whole && !line.ends_with(b"\n");
        line.trim_ascii().starts_with(b"{") && (is_cut_short || is_json(line))
    };
    if is_resumed || lines.peek().is_none() || lines.any(may_be_record) {
        return Ok(Box::new(Lines { row: 0 }));
    }
    let looks_like_csv =
        first.contains(&b',') && str::from_utf8(first).is_ok() && !first.starts_with(b"{") && !first.starts_with(b"[");
    let hint = format_hint::of_bytes(start).or(looks_like_csv.then_some("CSV: set format.type to Csv"));
    Err(not_in_format(path, DecodeError::new("does not hold JSON objects").of_what(hint)))
}

/// A line that is not valid is one bad record, and the next line starts afresh.
struct Lines {
    row: i64,
}

impl RecordFinder for Lines {
    #[inline]
    fn next(&mut self, text: &[u8], is_last: bool, out: &mut Vec<u8>) -> Result<Option<Found>> {
        let length = match memchr::memchr(b'\n', text) {
            Some(end) => end + 1,
            None if is_last && !text.is_empty() => text.len(),
            None => return Ok(None),
        };
        self.row += 1;
        if text[..length].trim_ascii().is_empty() {
            return Ok(Some(Found::nothing(length)));
        }
        out.extend_from_slice(&text[..length]);
        Ok(Some(Found::record(length, self.row - 1)))
    }

    fn next_row(&self) -> i64 {
        self.row
    }

    fn can_pass_over(&self) -> bool {
        true
    }
}

/// Values that may span lines. After one that is not valid, nothing tells where the next starts.
struct Documents {
    path: String,
    row: i64,
    place: Place,
}

/// Where the next text is, in relation to an array of records.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Outside,
    BeforeElement,
    AfterElement,
}

impl RecordFinder for Documents {
    fn next(&mut self, text: &[u8], is_last: bool, out: &mut Vec<u8>) -> Result<Option<Found>> {
        let invalid =
            || not_in_format(&self.path, format_args!("is not valid JSON, or is cut short, at row {}", self.row + 1));
        let blank = text.len() - text.trim_ascii_start().len();
        self.place = match (text.first(), self.place) {
            _ if blank > 0 => return Ok(Some(Found::nothing(blank))),
            (None, place) => return if is_last && place != Place::Outside { Err(invalid()) } else { Ok(None) },
            (Some(b'['), Place::Outside) | (Some(b','), Place::AfterElement) => Place::BeforeElement,
            (Some(b']'), Place::BeforeElement | Place::AfterElement) => Place::Outside,
            (Some(_), Place::AfterElement) => return Err(invalid()),
            (Some(_), place) => {
                let mut values = Deserializer::from_slice(text).into_iter::<IgnoredAny>();
                let (value, length) = (values.next(), values.byte_offset());
                match value {
                    // A number at the very end of the text may go on.
                    Some(Ok(_)) if length < text.len() || is_last => out.extend_from_slice(&text[..length]),
                    Some(Err(error)) if !error.is_eof() || is_last => return Err(invalid()),
                    _ => return Ok(None),
                }
                self.place = if place == Place::Outside { Place::Outside } else { Place::AfterElement };
                self.row += 1;
                return Ok(Some(Found::record(length, self.row - 1)));
            }
        };
        Ok(Some(Found::nothing(1)))
    }

    fn next_row(&self) -> i64 {
        self.row
    }
}
