//! Walks a JSON value with serde, adding it to its column.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use tributary_hudi::schema::{Field, Type};

use super::column::{Column, MapEntries, Values};
use super::{Decimals, DecodeError, connect, scalar, union};

/// Whether a value may be inside Avro's JSON form of a union, `{"type name": value}`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wrapping {
    Allowed,
    Refused,
}

/// Carries our error past serde, whose own errors hold only text.
#[derive(Default)]
pub(super) struct Fault(Option<DecodeError>);

impl Fault {
    #[cold]
    pub(super) fn raise<E: de::Error>(&mut self, error: DecodeError) -> E {
        self.0 = Some(error);
        E::custom("")
    }

    /// Our error, or else serde's, which is then one of syntax and quotes nothing.
    #[cold]
    pub(super) fn take(&mut self, error: &impl fmt::Display) -> DecodeError {
        self.0.take().unwrap_or_else(|| DecodeError::new(format!("invalid JSON: {error}")))
    }
}

/// Adds the one JSON value in `text` to `column`. After an error the column must be truncated.
pub(super) fn read_text(column: &mut Column, text: &str, wrapping: Wrapping) -> Result<(), DecodeError> {
    let mut fault = Fault::default();
    let mut parser = serde_json::Deserializer::from_str(text);
    let read = ValueReader { column, wrapping, fault: &mut fault }.deserialize(&mut parser);
    read.and_then(|()| parser.end()).map_err(|error| fault.take(&error))
}

/// Whether `key` names the type of `field` in Avro's JSON form of a union.
pub(super) fn is_tag(field: &Field, key: &str) -> bool {
    key == field.union_tag()
        || field.union_tag().rsplit_once('.').is_some_and(|(_, short_name)| key == short_name)
        || matches!((&field.ty, key), (Type::Long, "int") | (Type::Double, "float"))
}

pub(super) struct ValueReader<'a> {
    pub(super) column: &'a mut Column,
    pub(super) wrapping: Wrapping,
    pub(super) fault: &'a mut Fault,
}

impl<'de> DeserializeSeed<'de> for ValueReader<'_> {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        if matches!(self.column.values, Values::Bytes(_) | Values::List(..) | Values::Map(_) | Values::Record(_)) {
            return parser.deserialize_any(self);
        }
        // A number is read from its text, since serde would round it to a double first.
        let text = <&RawValue>::deserialize(parser)?.get();
        let read = match (text.as_bytes().first(), &self.column.values) {
            (Some(b'n'), _) => return self.visit_unit(),
            (_, Values::Union(_)) => union::read(self.column, text),
            (Some(b'{' | b'"'), Values::Decimals(_)) if self.column.decimals != Decimals::Text => {
                connect::read_decimal(self.column, text)
            }
            (Some(b'{'), _) => {
                let mut inner = Fault::default();
                let reader = ValueReader { fault: &mut inner, ..self };
                let read = serde_json::Deserializer::from_str(text).deserialize_map(reader);
                read.map_err(|error| inner.take(&error))
            }
            (Some(b'['), _) => Err(mismatch(self.column, "an array")),
            _ => scalar::read_literal(self.column, text),
        };
        read.map_err(|error| self.fault.raise(error))
    }
}

/// Every kind of value is handled here, because serde's default errors quote the value.
impl<'de> Visitor<'de> for ValueReader<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        if !self.column.accepts_null {
            return self.refuse("null");
        }
        self.column.push_null();
        Ok(())
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<(), E> {
        self.refuse("a boolean")
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.refuse("a number")
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<(), E> {
        self.refuse("a number")
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.refuse("a number")
    }

    #[inline]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        scalar::read_string(self.column, text).map_err(|error| self.fault.raise(error))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        let Values::List(offsets, column) = &mut self.column.values else { return self.refuse("an array") };
        while array.next_element_seed(ValueReader::new(column, self.fault))?.is_some() {
            column.admit_element().map_err(|error| self.fault.raise(error))?;
        }
        offsets.push(column.len()).map_err(|error| self.fault.raise(error))?;
        self.column.end_value();
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<(), A::Error> {
        let row = self.column.len();
        let Column { field, values, .. } = &mut *self.column;
        let may_wrap = self.wrapping == Wrapping::Allowed;
        let wrapped = match values {
            Values::Record(record) => record.read(object, row, may_wrap.then_some(field), self.fault)?,
            Values::Map(map) => read_map(map, object, may_wrap && field.nullable, self.fault)?,
            _ if may_wrap => return self.unwrap_value(object),
            _ => return self.refuse("an object"),
        };
        match wrapped {
            Some(text) => read_text(self.column, text, Wrapping::Refused).map_err(|error| self.fault.raise(error))?,
            None => self.column.end_value(),
        }
        Ok(())
    }
}

impl<'a> ValueReader<'a> {
    pub(super) fn new(column: &'a mut Column, fault: &'a mut Fault) -> Self {
        Self { column, wrapping: Wrapping::Allowed, fault }
    }

    fn refuse<E: de::Error>(self, found: &str) -> Result<(), E> {
        Err(self.fault.raise(mismatch(self.column, found)))
    }

    /// Reads an object given for a type that is not one, which can only be a union's wrapping.
    fn unwrap_value<'de, A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        if object.next_key_seed(Key(|key: &str| is_tag(&self.column.field, key)))? != Some(true) {
            return self.refuse("an object");
        }
        object.next_value_seed(ValueReader { column: self.column, wrapping: Wrapping::Refused, fault: self.fault })?;
        match object.next_key_seed(Key(|_: &str| ()))? {
            Some(()) => self.refuse("an object"),
            None => Ok(()),
        }
    }
}

/// Adds a map, or else returns the object that it finds wrapped as `{"map": {...}}`.
fn read_map<'de, A: MapAccess<'de>>(
    map: &mut MapEntries,
    mut object: A,
    may_wrap: bool,
    fault: &mut Fault,
) -> Result<Option<&'de str>, A::Error> {
    let first = map.values.len();
    let next_key = |object: &mut A, map: &mut MapEntries, fault: &mut Fault| {
        let mut push = |key: &str| (!map.drops(key)).then(|| map.keys.push(key.as_bytes()));
        loop {
            match object.next_key_seed(Key(&mut push))? {
                None => return Ok(false),
                Some(None) => _ = object.next_value::<IgnoredAny>()?,
                Some(Some(pushed)) => return pushed.map(|()| true).map_err(|error| fault.raise(error)),
            }
        }
    };
    let mut has_key = next_key(&mut object, map, fault)?;
    if has_key && may_wrap && map.keys.get(first) == b"map" {
        let text = object.next_value::<&RawValue>()?.get();
        has_key = next_key(&mut object, map, fault)?;
        if !has_key && text.starts_with('{') {
            map.keys.truncate(first);
            return Ok(Some(text));
        }
        read_text(&mut map.values, text, Wrapping::Allowed).map_err(|error| fault.raise(error))?;
    }
    while has_key {
        map.values.admit_element().map_err(|error| fault.raise(error))?;
        object.next_value_seed(ValueReader::new(&mut map.values, fault))?;
        has_key = next_key(&mut object, map, fault)?;
    }
    map.end_map().map(|()| None).map_err(|error| fault.raise(error))
}

#[cold]
pub(super) fn mismatch(column: &Column, found: &str) -> DecodeError {
    DecodeError::new(format!("expected {}, found {found}", column.field.ty))
}

/// Hands an object's key to a function, without copying it.
pub(super) struct Key<F>(pub(super) F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for Key<F> {
    type Value = T;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<T, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for Key<F> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    #[inline]
    fn visit_str<E: de::Error>(self, key: &str) -> Result<T, E> {
        Ok(self.0(key))
    }
}
