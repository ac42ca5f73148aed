//! A value inside a message that has not been decoded yet. It lets the rest of the crate look into a message, and add
//! its parts to columns, without knowing the format.

use std::borrow::Cow;
use std::cell::RefCell;

use chrono::{DateTime, NaiveDate, SecondsFormat};
use tributary_hudi::schema::Type;

use crate::avro::{self, binary};
use crate::columns::column::Column;
use crate::columns::number::{self, spell_decimal};
use crate::columns::time::timestamp_text;
use crate::columns::typed;
use crate::error::DecodeError;
use crate::json::reader::{Wrapping, read_text};
use crate::json::syntax::{for_each_entry, is_tag, unquote};
use crate::schema::wire::{LogicalType, Wire};
use crate::settings::path::PathSegment;

/// Numbers are compared to this many digits after the point. Others are compared as their text.
const COMPARED_SCALE: u8 = 18;

/// A value that still is as its message has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Node<'a> {
    Json(&'a str),
    Avro(&'a Wire, &'a [u8]),
    /// A header, a key or a constant. It is text wherever a column wants that.
    Raw(&'a [u8]),
    Integer(i64),
    /// A time in milliseconds since the epoch.
    Millis(i64),
}

impl<'a> Node<'a> {
    /// Returns the number of bytes in its encoding.
    #[inline]
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Json(text) => text.len(),
            Self::Avro(_, bytes) | Self::Raw(bytes) => bytes.len(),
            Self::Integer(_) | Self::Millis(_) => 0,
        }
    }

    pub(crate) fn is_record(self) -> bool {
        match self {
            Self::Json(text) => text.trim_start().starts_with('{'),
            Self::Avro(wire, _) => matches!(wire.present(), Wire::Record(..)),
            _ => false,
        }
    }

    /// Tells whether it is a record that its encoding accounts for to the last byte.
    pub(crate) fn is_whole_record(self) -> bool {
        self.is_record()
            && match self {
                Self::Avro(wire, mut input) => binary::skip(wire, &mut input).is_ok() && input.is_empty(),
                _ => self.for_each_field(|_, _| {}).is_ok(),
            }
    }

    /// Shows each field of a record or entry of a map, unless it is null. Anything else has none.
    pub(crate) fn for_each_field(self, mut visit: impl FnMut(&str, Self)) -> Result<(), DecodeError> {
        match self {
            Self::Json(text) if self.is_record() => {
                let name = RefCell::new(String::new());
                let on_entry = |(), value: &'a str| {
                    if value != "null" {
                        visit(&name.borrow(), Self::Json(value));
                    }
                };
                for_each_entry(text, |key| key.clone_into(&mut name.borrow_mut()), on_entry)
            }
            Self::Avro(wire, mut input) => {
                let mut visit_next = |name: &str, wire: &'a Wire, input: &mut &'a [u8]| {
                    let wire = binary::member(wire, input)?;
                    let start = *input;
                    binary::skip(wire, input)?;
                    if *wire != Wire::Null {
                        visit(name, Self::Avro(wire, &start[..start.len() - input.len()]));
                    }
                    Ok(())
                };
                match binary::member(wire, &mut input)? {
                    Wire::Record(_, fields) => {
                        fields.iter().try_for_each(|field| visit_next(&field.name.own, &field.wire, &mut input))
                    }
                    Wire::Map(value) => {
                        binary::each_item(&mut input, |input| visit_next(binary::text(input)?, value, input))
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// Lists the names of a record's fields, be they null or not.
    pub(crate) fn field_names(self) -> Result<Vec<String>, DecodeError> {
        let mut names = Vec::new();
        match self {
            Self::Json(text) if self.is_record() => for_each_entry(text, str::to_owned, |name, _| names.push(name))?,
            Self::Avro(wire, _) => names.extend(wire.fields().iter().map(|field| field.name.own.to_string())),
            _ => {}
        }
        Ok(names)
    }

    /// Tells whether it is a record with such a field, be that null or not.
    pub(crate) fn has_field(self, is_wanted: impl Fn(&str) -> bool) -> Result<bool, DecodeError> {
        let mut is_found = false;
        match self {
            Self::Json(text) if self.is_record() => {
                for_each_entry(text, is_wanted, |is_wanted, _| is_found |= is_wanted)?;
            }
            Self::Avro(wire, _) => {
                let mut names = wire.fields().iter().flat_map(|it| it.name.aliases.iter().chain([&it.name.own]));
                is_found = names.any(|name| is_wanted(name));
            }
            _ => {}
        }
        Ok(is_found)
    }

    /// Returns a plain value as a person would type it, and `None` for any other.
    pub(crate) fn text(self) -> Result<Option<Cow<'a, str>>, DecodeError> {
        Ok(Some(match self {
            Self::Json(text) if text.trim_start().starts_with(['{', '[']) => return Ok(None),
            Self::Json(text) => unquote(text.trim())?,
            Self::Raw(bytes) => return Ok(str::from_utf8(bytes).ok().map(Cow::Borrowed)),
            Self::Integer(value) | Self::Millis(value) => value.to_string().into(),
            Self::Avro(wire, mut input) => match binary::member(wire, &mut input)? {
                Wire::Text(_) => binary::text(&mut input)?.into(),
                Wire::Enum(_, symbols) => binary::chosen(symbols, &mut input)?.into(),
                Wire::Boolean => binary::boolean(&mut input)?.to_string().into(),
                Wire::Int(_) | Wire::Long(_) => binary::long(&mut input)?.to_string().into(),
                Wire::Float => f32::from_le_bytes(binary::array(&mut input)?).to_string().into(),
                Wire::Double => f64::from_le_bytes(binary::array(&mut input)?).to_string().into(),
                Wire::Bytes(LogicalType::Decimal { scale, .. }) => {
                    spell_decimal(binary::bytes(&mut input)?, *scale)?.into()
                }
                Wire::Fixed(.., LogicalType::Uuid) if let Ok(uuid) = uuid::Uuid::from_slice(input) => {
                    uuid.to_string().into()
                }
                Wire::Fixed(.., LogicalType::Decimal { scale, .. }) => spell_decimal(input, *scale)?.into(),
                Wire::VariableDecimal => binary::variable_decimal(&mut input)?.into(),
                _ => return Ok(None),
            },
        }))
    }

    /// Returns the one spelling of a number, a date or an instant. A string has none, since it is only ever its text.
    pub(crate) fn canonical_text(self) -> Result<Option<String>, DecodeError> {
        if let Some(time) = self.time_as_text()? {
            return Ok(Some(time));
        }
        let is_string = match self {
            Self::Json(text) => text.trim_start().starts_with('"'),
            Self::Avro(wire, _) => matches!(wire, Wire::Text(_) | Wire::Enum(..)),
            Self::Raw(_) => true,
            Self::Integer(_) | Self::Millis(_) => false,
        };
        Ok(if is_string { None } else { self.text()?.and_then(|text| canonical_text(&text)) })
    }

    /// Spells in ISO 8601 a date or an instant that its producer has typed as one. A local timestamp is taken as UTC.
    pub(crate) fn time_as_text(self) -> Result<Option<String>, DecodeError> {
        Ok(match self {
            Self::Avro(Wire::Int(LogicalType::Date), mut input) => {
                let days = i32::try_from(binary::long(&mut input)?).ok();
                days.and_then(NaiveDate::from_epoch_days).map(|day| day.to_string())
            }
            Self::Avro(Wire::Long(LogicalType::Timestamp { unit, .. }), mut input) => {
                timestamp_text(binary::long(&mut input)?, *unit, false)
            }
            _ => None,
        })
    }

    /// Returns the value at `path`. There is none where something on the way is missing or null.
    pub(crate) fn at(self, path: &[PathSegment]) -> Result<Option<Self>, DecodeError> {
        let Some((segment, rest)) = path.split_first() else { return Ok(Some(self)) };
        match self.field(segment)? {
            Some(value) => value.unwrapped(segment).at(rest),
            None => Ok(None),
        }
    }

    /// Tells whether a field on the way is missing, as against null.
    pub(crate) fn omits(self, path: &[PathSegment]) -> Result<bool, DecodeError> {
        let Some((segment, rest)) = path.split_first() else { return Ok(false) };
        match self.field(segment)? {
            Some(value) => value.unwrapped(segment).omits(rest),
            None => Ok(!self.has_field(|field| segment.is_met_by(field))?),
        }
    }

    /// Returns the field of exactly the segment's name, or else the only one that the segment can mean.
    fn field(self, segment: &PathSegment) -> Result<Option<Self>, DecodeError> {
        let name = segment.name.as_str();
        let mut exact = None;
        self.for_each_field(|field, value| {
            if field == name {
                exact = Some(value);
            }
        })?;
        if exact.is_some() {
            return Ok(exact);
        }
        let wire_fields = if let Self::Avro(wire, _) = self { wire.fields() } else { &[] };
        let aliased = wire_fields.iter().find(|field| field.name.aliases.iter().any(|alias| alias == name));
        let is_meant = |field: &str| aliased.map_or_else(|| segment.is_met_by(field), |it| it.name.own == field);
        let mut alike = Vec::new();
        self.for_each_field(|field, value| {
            if is_meant(field) {
                alike.push(value);
            }
        })?;
        let has_exact_null = || match self {
            Self::Avro(wire, _) => Ok(wire.field(name).is_some()),
            _ => self.has_field(|field| field == name),
        };
        match alike[..] {
            [] => Ok(None),
            _ if has_exact_null()? => Ok(None),
            [only] => Ok(Some(only)),
            _ => {
                Err(DecodeError::new("two fields fit the transform's path, and neither has its exact name").under(name))
            }
        }
    }

    /// Takes off the wrapping that Avro's JSON gives a union's value, as in `{"string": "a"}`.
    fn unwrapped(self, segment: &PathSegment) -> Self {
        let (Self::Json(text), Some(column)) = (self, &segment.column) else { return self };
        if !self.is_record() {
            return self;
        }
        let is_wrapping = |key: &str| match &column.ty {
            Type::Record(fields) if fields.iter().any(|field| field.name == key) => false,
            Type::Union(members) => members.iter().any(|member| is_tag(member, key)),
            _ => is_tag(column, key),
        };
        let mut entries = Vec::new();
        let read = for_each_entry(text, is_wrapping, |is_wrapping, value| entries.push((is_wrapping, value)));
        match (read, &entries[..]) {
            (Ok(()), [(true, value)]) if !matches!(column.ty, Type::Map(_)) || value.starts_with('{') => {
                Self::Json(value)
            }
            _ => self,
        }
    }

    /// Adds it to `column`. After an error the column must be truncated.
    #[inline]
    pub(crate) fn read_into(self, column: &mut Column) -> Result<(), DecodeError> {
        match self {
            Self::Json(text) => read_text(column, text, Wrapping::Allowed),
            Self::Avro(wire, mut input) => {
                avro::reader::read(column, wire, &mut input)?;
                if input.is_empty() { Ok(()) } else { Err(binary::invalid("bytes are left over")) }
            }
            Self::Raw(bytes) => match str::from_utf8(bytes) {
                Ok(text) => typed::text(column, text),
                Err(_) => typed::bytes(column, bytes, LogicalType::Plain),
            },
            Self::Integer(value) => typed::integer(column, value, LogicalType::Plain),
            Self::Millis(value) => typed::millis(column, value),
        }
    }

    /// Does as [`Self::read_into`] does, but a column of strings takes any plain value.
    pub(crate) fn convert_into(self, column: &mut Column) -> Result<(), DecodeError> {
        if column.field.ty != Type::String {
            return self.read_into(column);
        }
        match self.time_as_text()?.map(Cow::Owned).or(self.text()?) {
            Some(text) => typed::text(column, &text),
            None => self.read_into(column),
        }
    }
}

/// Returns the one spelling of a number, a date or an instant. A condition thus finds a value however either side
/// writes it. Other text has none.
pub fn canonical_text(text: &str) -> Option<String> {
    if let Ok(number) = number::scaled(text, COMPARED_SCALE) {
        return Some(number.to_string());
    }
    let instant = DateTime::parse_from_rfc3339(text).map(|it| it.to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true));
    instant.ok().or_else(|| text.parse::<NaiveDate>().ok().map(|day| day.to_string()))
}
