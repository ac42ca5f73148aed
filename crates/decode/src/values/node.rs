//! A value inside a message, in whatever encoding, that has not been decoded yet.

use std::borrow::Cow;

use tributary_hudi::schema::Type;

use super::column::Column;
use super::json::{self, Wrapping};
use super::wire::{Meaning, Wire};
use super::{DecodeError, avro, scalar, typed, union};

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Clone, Copy, Debug)]
pub enum Node<'a> {
    Json(&'a str),
    Avro(&'a Wire, &'a [u8]),
    /// A header, a key or a constant: text wherever a column wants that.
    Raw(&'a [u8]),
    Integer(i64),
    /// Since the epoch.
    Millis(i64),
}

/// A message as JSON text, which has yet to be parsed.
#[inline]
pub fn json_text(message: &[u8]) -> Result<&str, DecodeError> {
    let text = message.strip_prefix(BYTE_ORDER_MARK).unwrap_or(message);
    // The quick check does not say where it failed.
    simdutf8::basic::from_utf8(text)
        .or_else(|_| str::from_utf8(text))
        .map_err(|error| DecodeError::new(format!("invalid UTF-8 after {} bytes", error.valid_up_to())))
}

impl<'a> Node<'a> {
    /// As it is encoded.
    #[inline]
    pub(super) fn size(self) -> usize {
        match self {
            Self::Json(text) => text.len(),
            Self::Avro(_, bytes) | Self::Raw(bytes) => bytes.len(),
            Self::Integer(_) | Self::Millis(_) => 0,
        }
    }

    pub fn is_record(self) -> bool {
        match self {
            Self::Json(text) => text.trim_start().starts_with('{'),
            Self::Avro(wire, _) => matches!(wire.present(), Wire::Record(..)),
            _ => false,
        }
    }

    /// Whether it is a record that its encoding accounts for to the last byte.
    pub fn is_whole_record(self) -> bool {
        self.is_record()
            && match self {
                Self::Avro(wire, mut input) => avro::skip(wire, &mut input).is_ok() && input.is_empty(),
                _ => self.for_each_field(|_, _| {}).is_ok(),
            }
    }

    /// Shows each field of a record or entry of a map, unless it is null. Anything else has none.
    pub fn for_each_field(self, mut visit: impl FnMut(&str, Self)) -> Result<(), DecodeError> {
        match self {
            Self::Json(text) if self.is_record() => {
                let name = std::cell::RefCell::new(String::new());
                let on_entry = |(), value: &'a str| {
                    if value != "null" {
                        visit(&name.borrow(), Self::Json(value));
                    }
                };
                union::for_each_entry(text, |key| key.clone_into(&mut name.borrow_mut()), on_entry)
            }
            Self::Avro(wire, mut input) => {
                let mut visit_next = |name: &str, wire: &'a Wire, input: &mut &'a [u8]| {
                    let wire = avro::member(wire, input)?;
                    let start = *input;
                    avro::skip(wire, input)?;
                    if *wire != Wire::Null {
                        visit(name, Self::Avro(wire, &start[..start.len() - input.len()]));
                    }
                    Ok(())
                };
                match avro::member(wire, &mut input)? {
                    Wire::Record(_, fields) => {
                        fields.iter().try_for_each(|field| visit_next(&field.name.own, &field.wire, &mut input))
                    }
                    Wire::Map(value) => {
                        avro::each_item(&mut input, |input| visit_next(avro::text(input)?, value, input))
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// Whether it is a record with such a field, be that null or not.
    pub fn has_field(self, is_wanted: impl Fn(&str) -> bool) -> Result<bool, DecodeError> {
        let mut is_found = false;
        match self {
            Self::Json(text) if self.is_record() => {
                union::for_each_entry(text, is_wanted, |is_wanted, _| is_found |= is_wanted)?;
            }
            Self::Avro(wire, _) => {
                let mut names = wire.fields().iter().flat_map(|it| it.name.aliases.iter().chain([&it.name.own]));
                is_found = names.any(|name| is_wanted(name));
            }
            _ => {}
        }
        Ok(is_found)
    }

    /// A plain value as a person would type it. `None` for any other.
    pub fn text(self) -> Result<Option<Cow<'a, str>>, DecodeError> {
        Ok(Some(match self {
            Self::Json(text) if text.trim_start().starts_with(['{', '[']) => return Ok(None),
            Self::Json(text) => scalar::unquote(text.trim())?,
            Self::Raw(bytes) => return Ok(str::from_utf8(bytes).ok().map(Cow::Borrowed)),
            Self::Integer(value) | Self::Millis(value) => value.to_string().into(),
            Self::Avro(wire, mut input) => match avro::member(wire, &mut input)? {
                Wire::Text(_) => avro::text(&mut input)?.into(),
                Wire::Enum(_, symbols) => avro::chosen(symbols, &mut input)?.into(),
                Wire::Boolean => avro::boolean(&mut input)?.to_string().into(),
                Wire::Int(_) | Wire::Long(_) => avro::long(&mut input)?.to_string().into(),
                Wire::Float => f32::from_le_bytes(avro::array(&mut input)?).to_string().into(),
                Wire::Double => f64::from_le_bytes(avro::array(&mut input)?).to_string().into(),
                Wire::Bytes(Meaning::Decimal { scale, .. }) => {
                    typed::spell_decimal(avro::bytes(&mut input)?, *scale)?.into()
                }
                Wire::Fixed(.., Meaning::Uuid) if let Ok(uuid) = uuid::Uuid::from_slice(input) => {
                    uuid.to_string().into()
                }
                Wire::Fixed(.., Meaning::Decimal { scale, .. }) => typed::spell_decimal(input, *scale)?.into(),
                Wire::VariableDecimal => avro::variable_decimal(&mut input)?.into(),
                _ => return Ok(None),
            },
        }))
    }

    #[inline]
    pub(super) fn read_into(self, column: &mut Column) -> Result<(), DecodeError> {
        match self {
            Self::Json(text) => json::read_text(column, text, Wrapping::Allowed),
            Self::Avro(wire, mut input) => {
                avro::read(column, wire, &mut input)?;
                if input.is_empty() { Ok(()) } else { Err(avro::invalid("bytes are left over")) }
            }
            Self::Raw(bytes) => match str::from_utf8(bytes) {
                Ok(text) => typed::text(column, text),
                Err(_) => typed::bytes(column, bytes, Meaning::Plain),
            },
            Self::Integer(value) => typed::integer(column, value, Meaning::Plain),
            Self::Millis(value) => typed::millis(column, value),
        }
    }

    /// As [`Self::read_into`], but a column of strings takes any plain value.
    pub(super) fn convert_into(self, column: &mut Column) -> Result<(), DecodeError> {
        if column.field.ty != Type::String {
            return self.read_into(column);
        }
        match self.time_as_text()?.map(Cow::Owned).or(self.text()?) {
            Some(text) => typed::text(column, &text),
            None => self.read_into(column),
        }
    }
}
