//! The fast JSON reader. It makes one pass, steered by the columns that it fills.
//!
//! It has no errors of its own. A value that is unusual or wrong goes to the [general reader](super::reader), which
//! alone decides what is valid and says why not. Property tests hold the two to the same rows.

use tributary_hudi::schema::{Field, Type};

use super::missing::end_row;
use super::reader::{Wrapping, read_text};
use super::scan::{end_of_plain_text, read_digits};
use super::syntax::is_tag;
use crate::columns::column::Typing;
use crate::columns::column::{Column, MapEntries, Values};
use crate::columns::literal::PlainNumber;
use crate::columns::record::Record;
use crate::columns::{number, scalar};
use crate::fields::names::{Match, QuotedName};
use crate::settings::formats::Decimals;

/// This bounds a value that is skipped. The general reader takes deeper ones.
const MAX_SKIPPED_DEPTH: usize = 32;
/// Each is exact as a double.
const POWERS_OF_TEN: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// Adds the object in `text` to a record's column. On `false` the column is as it was.
#[inline]
pub(crate) fn read_record(column: &mut Column, text: &str) -> bool {
    let mut cursor = Cursor { text, at: 0 };
    let row = column.len();
    let Values::Record(record) = &mut column.values else { return false };
    let is_read = cursor.record(record, row, None).is_some() && cursor.peek().is_none();
    if is_read {
        column.end_value();
        return true;
    }
    column.truncate(row);
    false
}

/// Its methods return `None` to leave the value to the general reader.
struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

/// A number's text, and its digits as one integer, which is right if there are at most 18.
struct Number<'a> {
    text: &'a str,
    is_negative: bool,
    digits: u64,
    digit_count: usize,
    /// How many of the digits follow the point.
    scale: usize,
    has_exponent: bool,
}

impl<'a> Cursor<'a> {
    fn record(&mut self, record: &mut Record, row: usize, wrappable: Option<&Field>) -> Option<()> {
        let mut slot = 0;
        let mut filled = 0;
        let mut has_more = self.open(b'{', b'}')?;
        while has_more {
            let expected = record.expected[slot];
            let index = if self.eat_name(&record.quoted_names[expected], &record.columns[expected].field.name) {
                expected
            } else {
                let name = self.key()?;
                let found = record.find(name, slot);
                if !matches!(found, Match::Exact(_)) && wrappable.is_some_and(|field| is_tag(field, name)) {
                    return None;
                }
                let Some(index) = found.column() else {
                    let start = self.at;
                    self.skip(0)?;
                    if found == Match::Unknown {
                        let name = record.unknown_fields.id_of(name);
                        let value = self.text.get(start..self.at)?;
                        record.add_unknown(row, name, |new| new.waits_for_type(value));
                    }
                    has_more = self.next(b'}')?;
                    continue;
                };
                index
            };
            let column = &mut record.columns[index];
            if column.len() > row {
                return None;
            }
            self.value(column)?;
            slot = index + 1;
            filled += 1;
            has_more = self.next(b'}')?;
        }
        end_row(record, row, filled).ok()
    }

    #[inline(always)]
    fn value(&mut self, column: &mut Column) -> Option<()> {
        let first = self.peek()?;
        let (start, row) = (self.at, column.len());
        self.usual_value(column, first).or_else(|| {
            self.at = start;
            self.unusual_value(column, row)
        })
    }

    #[cold]
    fn unusual_value(&mut self, column: &mut Column, row: usize) -> Option<()> {
        let start = self.at;
        column.truncate(row);
        self.skip(0)?;
        let text = self.text.get(start..self.at)?;
        read_text(column, text, Wrapping::Allowed).ok()
    }

    #[inline(always)]
    fn usual_value(&mut self, column: &mut Column, first: u8) -> Option<()> {
        let row = column.len();
        match (first, &mut column.values, &column.field.ty) {
            (b'"', Values::Bytes(strings), Type::String) => strings.push(self.string()?.as_bytes()).ok()?,
            (b'-' | b'0'..=b'9', Values::Longs(values), Type::Long) => values.push(self.number()?.integer()?),
            (b'-' | b'0'..=b'9', Values::Ints(values), Type::Int) => {
                values.push(self.number()?.integer()?.try_into().ok()?)
            }
            (b'-' | b'0'..=b'9', Values::Doubles(values), _) => values.push(self.number()?.double(column.typing)?),
            (b'{', Values::Record(record), _) => self.record(record, row, Some(&column.field))?,
            (b'{', Values::Map(map), _) => self.map(map)?,
            (b'[', Values::List(offsets, elements), _) => {
                self.list(elements)?;
                offsets.push(elements.len()).ok()?;
            }
            _ => return self.other_scalar(column, first),
        }
        column.end_value();
        Some(())
    }

    fn other_scalar(&mut self, column: &mut Column, first: u8) -> Option<()> {
        match (first, &column.values) {
            (b'n', _) if column.accepts_null => self.word("null").map(|_| column.push_null()),
            (b'"', Values::Bytes(_)) => scalar::read_string(column, self.string()?).ok(),
            (_, Values::Bytes(_) | Values::List(..) | Values::Map(_) | Values::Record(_) | Values::Union(_)) => None,
            (b'"', Values::Decimals(_)) if column.decimals != Decimals::Text => None,
            (b'"', _) => scalar::read_quoted(column, self.string()?).ok(),
            (b't', _) => scalar::read_parsed(column, self.word("true")?).ok(),
            (b'f', _) => scalar::read_parsed(column, self.word("false")?).ok(),
            _ => scalar::read_literal(column, self.number()?.text).ok(),
        }
    }

    fn list(&mut self, elements: &mut Column) -> Option<()> {
        let mut has_more = self.open(b'[', b']')?;
        while has_more {
            elements.admit_element().ok()?;
            self.value(elements)?;
            has_more = self.next(b']')?;
        }
        Some(())
    }

    fn map(&mut self, map: &mut MapEntries) -> Option<()> {
        let mut has_more = self.open(b'{', b'}')?;
        while has_more {
            // That key may be a union's wrapping.
            map.keys.push(self.key().filter(|key| *key != "map" && !map.drops(key))?.as_bytes()).ok()?;
            map.values.admit_element().ok()?;
            self.value(&mut map.values)?;
            has_more = self.next(b'}')?;
        }
        map.end_map().ok()
    }

    /// Passes over one valid value.
    fn skip(&mut self, depth: usize) -> Option<()> {
        match self.peek()? {
            b'"' => self.skip_string(),
            open @ (b'[' | b'{') if depth < MAX_SKIPPED_DEPTH => {
                let close = if open == b'[' { b']' } else { b'}' };
                let mut has_more = self.open(open, close)?;
                while has_more {
                    if open == b'{' {
                        self.skip_string()?;
                        self.eat(b':')?;
                    }
                    self.skip(depth + 1)?;
                    has_more = self.next(close)?;
                }
                Some(())
            }
            b'n' => self.word("null").map(drop),
            b't' => self.word("true").map(drop),
            b'f' => self.word("false").map(drop),
            _ => self.number().map(drop),
        }
    }

    fn skip_string(&mut self) -> Option<()> {
        self.eat(b'"')?;
        loop {
            self.at = end_of_plain_text(self.text.as_bytes(), self.at);
            self.at += match self.text.as_bytes().get(self.at..)? {
                [b'"', ..] => return self.eat(b'"'),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', code @ ..] if code.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
                _ => return None,
            };
        }
    }

    /// Reads the contents of a string that has no escapes.
    #[inline(always)]
    fn string(&mut self) -> Option<&'a str> {
        self.eat(b'"')?;
        let (start, end) = (self.at, end_of_plain_text(self.text.as_bytes(), self.at));
        self.at = end + 1;
        self.text.get(start..end).filter(|_| self.text.as_bytes().get(end) == Some(&b'"'))
    }

    fn key(&mut self) -> Option<&'a str> {
        let key = self.string()?;
        self.eat(b':')?;
        Some(key)
    }

    #[inline(always)]
    fn eat_name(&mut self, quoted: &QuotedName, name: &str) -> bool {
        self.peek();
        let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
        let is_whole_name =
            || rest.get(1..quoted.length).and_then(|it| it.strip_prefix(name.as_bytes())) == Some(b"\":");
        let is_here = match rest.first_chunk() {
            Some(start) => {
                u128::from_le_bytes(*start) & quoted.mask == quoted.start && (quoted.length <= 16 || is_whole_name())
            }
            None => rest.first() == Some(&b'"') && is_whole_name(),
        };
        self.at += if is_here { quoted.length } else { 0 };
        is_here
    }

    #[inline(always)]
    fn number(&mut self) -> Option<Number<'a>> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let is_negative = bytes.get(start) == Some(&b'-');
        let (first, mut digits) = (start + usize::from(is_negative), 0);
        let point = read_digits(bytes, first, &mut digits)?;
        if bytes[first] == b'0' && point > first + 1 {
            return None;
        }
        let mut end = if bytes.get(point) == Some(&b'.') { read_digits(bytes, point + 1, &mut digits)? } else { point };
        let (scale, has_exponent) = (end.saturating_sub(point + 1), matches!(bytes.get(end), Some(b'e' | b'E')));
        if has_exponent {
            end = read_digits(bytes, end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))), &mut 0)?;
        }
        self.at = end;
        let (text, digit_count) = (self.text.get(start..end)?, point - first + scale);
        Some(Number { text, is_negative, digits, digit_count, scale, has_exponent })
    }

    fn word(&mut self, word: &'static str) -> Option<&'static str> {
        let is_here = self.text.as_bytes().get(self.at..)?.starts_with(word.as_bytes());
        self.at += word.len();
        is_here.then_some(word)
    }

    /// Enters an array or object, and returns whether it has anything in it.
    #[inline(always)]
    fn open(&mut self, open: u8, close: u8) -> Option<bool> {
        self.eat(open).map(|()| self.eat(close).is_none())
    }

    /// After an item, returns whether another follows.
    #[inline(always)]
    fn next(&mut self, close: u8) -> Option<bool> {
        let byte = self.peek().filter(|byte| *byte == b',' || *byte == close)?;
        self.at += 1;
        Some(byte == b',')
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> Option<()> {
        if self.peek()? != byte {
            return None;
        }
        self.at += 1;
        Some(())
    }

    /// Passes white space.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }
}

impl Number<'_> {
    #[inline(always)]
    fn integer(&self) -> Option<i64> {
        if self.scale > 0 || self.has_exponent || self.digit_count > 18 {
            return number::integer(self.text).ok();
        }
        Some(if self.is_negative { -self.digits.cast_signed() } else { self.digits.cast_signed() })
    }

    /// With up to 15 digits both sides of the division are exact, so its one rounding is the right one.
    #[inline(always)]
    fn double(&self, typing: Typing) -> Option<f64> {
        if self.has_exponent || self.digit_count >= POWERS_OF_TEN.len() {
            let is_taken = typing == Typing::Declared || PlainNumber::parse(self.text)?.fits_a_double();
            return number::float(self.text).ok().filter(|_| is_taken);
        }
        let size = self.digits.cast_signed() as f64 / POWERS_OF_TEN[self.scale];
        Some(f64::from_bits(size.to_bits() | u64::from(self.is_negative) << 63))
    }
}
