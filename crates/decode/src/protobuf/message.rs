//! Rewrites a Protobuf message as Avro, whose fields come once each and in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::NaiveDate;
use tributary_hudi::log::{put_bytes, put_long};

use super::json::JsonMessage;
use crate::avro::binary::{array, invalid, long, take, varint};
use crate::avro::buffer::AvroBuffer;
use crate::error::{DecodeError, DecodeResult};
use crate::schema::wire::Wire;

// These are the wire types that a field's tag can name.
const VARINT: u64 = 0;
const BITS_64: u64 = 1;
const DELIMITED: u64 = 2;
const BITS_32: u64 = 5;

/// One message type of a `.proto` file, with the plan for rewriting its messages.
pub(crate) struct MessageType {
    pub(crate) wire: Arc<Wire>,
    pub(crate) fields: Fields,
}

/// A message's fields, by rising number.
pub(crate) struct Fields(pub(super) Vec<FieldPlan>);

pub(super) struct FieldPlan {
    pub(super) number: u32,
    pub(super) shape: Shape,
    pub(super) kind: Kind,
    /// The index of the `oneof` that it belongs to.
    pub(super) one_of: Option<usize>,
}

pub(super) enum Shape {
    /// Absent means the zero value.
    Implicit,
    /// Absent means null.
    Optional,
    Repeated,
    /// It is a map with keys of this kind.
    Map(Kind),
}

pub(super) enum Kind {
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Float,
    Double,
    Boolean,
    /// Strings are of this kind too.
    Bytes,
    /// It holds the numbers with their names, rising.
    Enum(Vec<(i32, String)>),
    Message(Fields),
    /// A message whose field 1 is the value.
    Wrapper(Box<Kind>),
    Timestamp,
    Date,
    /// It is Confluent's message of an unscaled value, a precision and a scale.
    Decimal,
    /// It is one of the messages that stand for JSON, and becomes that text.
    Json(JsonMessage),
    /// It is a message without fields, which says only that it is there.
    Present,
    Skipped,
}

/// One occurrence of a field.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Varint(u64),
    Bits32(u32),
    Bits64(u64),
    Bytes(&'a [u8]),
}

pub(super) type Occurrence<'a> = (u32, Value<'a>);

impl Fields {
    pub(crate) fn to_avro(&self, message: &[u8], out: &mut AvroBuffer) -> DecodeResult {
        let mut found = occurrences(message, self.0.len(), out)?;
        if self.0.iter().any(|field| field.one_of.is_some()) {
            self.keep_last_of_each_one_of(&mut found);
        }
        if !found.is_sorted_by_key(|(number, _)| *number) {
            found.sort_by_key(|(number, _)| *number);
        }
        let mut rest = &found[..];
        for field in &self.0 {
            rest = &rest[rest.iter().take_while(|(number, _)| *number < field.number).count()..];
            let (values, later) = rest.split_at(rest.iter().take_while(|(number, _)| *number == field.number).count());
            rest = later;
            field.to_avro(values, out)?;
        }
        Ok(())
    }

    fn keep_last_of_each_one_of(&self, found: &mut Vec<Occurrence>) {
        let one_of = |number: &u32| self.0[self.0.binary_search_by_key(number, |field| field.number).ok()?].one_of;
        let last: BTreeMap<_, _> = found.iter().filter_map(|(it, _)| Some((one_of(it)?, *it))).collect();
        found.retain(|(number, _)| one_of(number).is_none_or(|one_of| last.get(&one_of) == Some(number)));
    }
}

impl FieldPlan {
    fn to_avro(&self, values: &[Occurrence], out: &mut AvroBuffer) -> DecodeResult {
        match &self.shape {
            _ if matches!(self.kind, Kind::Skipped) => return Ok(()),
            Shape::Implicit => return self.kind.merged_to_avro(values, out),
            Shape::Optional => {
                put_long(out.bytes, (!values.is_empty()).into());
                return if values.is_empty() { Ok(()) } else { self.kind.merged_to_avro(values, out) };
            }
            Shape::Repeated => values.iter().try_for_each(|(_, value)| self.kind.items_to_avro(*value, out))?,
            Shape::Map(key) => {
                let mut entries = BTreeMap::new();
                for (_, entry) in values {
                    let found = occurrences(entry.bytes()?, 2, out)?;
                    entries.insert(key.spelled(last(&found, 1))?, last(&found, 2));
                }
                for (key, value) in entries {
                    out.check_size()?;
                    put_long(out.bytes, 1);
                    put_bytes(out.bytes, &key);
                    self.kind.to_avro(value, out)?;
                }
            }
        }
        put_long(out.bytes, 0);
        Ok(())
    }
}

impl Kind {
    /// Of several occurrences the last counts, but those of a message add up.
    #[inline]
    fn merged_to_avro(&self, values: &[Occurrence], out: &mut AvroBuffer) -> DecodeResult {
        if values.len() > 1
            && matches!(
                self,
                Self::Message(_) | Self::Wrapper(_) | Self::Timestamp | Self::Date | Self::Decimal | Self::Json(_)
            )
        {
            let parts = values.iter().map(|(_, value)| value.bytes()).collect::<DecodeResult<Vec<_>>>()?;
            return self.to_avro(Some(Value::Bytes(&parts.concat())), out);
        }
        self.to_avro(values.last().map(|(_, value)| *value), out)
    }

    /// Numbers may come packed, many to an occurrence.
    fn items_to_avro(&self, value: Value, out: &mut AvroBuffer) -> DecodeResult {
        let mut item = |value| {
            out.check_size()?;
            put_long(out.bytes, 1);
            self.to_avro(Some(value), out)
        };
        let wire_type = match self {
            Self::Fixed32 | Self::Sfixed32 | Self::Float => BITS_32,
            Self::Fixed64 | Self::Sfixed64 | Self::Double => BITS_64,
            Self::Int32 | Self::Int64 | Self::Uint32 | Self::Uint64 | Self::Sint | Self::Boolean | Self::Enum(_) => {
                VARINT
            }
            _ => return item(value),
        };
        let Value::Bytes(mut packed) = value else { return item(value) };
        while !packed.is_empty() {
            item(read_value(wire_type, &mut packed)?)?;
        }
        Ok(())
    }

    /// `None` gives the zero value.
    fn to_avro(&self, value: Option<Value>, out: &mut AvroBuffer) -> DecodeResult {
        let bytes = || value.map_or(Ok(&[][..]), Value::bytes);
        match self {
            Self::Float => out.bytes.extend((Self::Fixed32.integer(value)? as u32).to_le_bytes()),
            Self::Double => out.bytes.extend((Self::Fixed64.integer(value)? as u64).to_le_bytes()),
            Self::Boolean => out.bytes.push((self.integer(value)? != 0).into()),
            Self::Uint64 | Self::Fixed64 => put_bytes(out.bytes, &self.integer(value)?.to_be_bytes()),
            Self::Bytes => put_bytes(out.bytes, bytes()?),
            Self::Enum(names) => {
                let number = Self::Int32.integer(value)? as i32;
                match names.binary_search_by_key(&number, |(known, _)| *known) {
                    Ok(index) => put_bytes(out.bytes, names[index].1.as_bytes()),
                    Err(_) => put_bytes(out.bytes, number.to_string().as_bytes()),
                }
            }
            Self::Message(fields) => fields.to_avro(bytes()?, out)?,
            Self::Wrapper(kind) => kind.to_avro(last(&occurrences(bytes()?, 1, out)?, 1), out)?,
            Self::Timestamp => timestamp_to_avro(bytes()?, out)?,
            Self::Date => date_to_avro(bytes()?, out)?,
            Self::Decimal => {
                let found = occurrences(bytes()?, 3, out)?;
                put_long(out.bytes, number_of(&found, 3)?);
                put_bytes(out.bytes, last(&found, 1).map_or(Ok(&[0][..]), Value::bytes)?);
            }
            Self::Json(message) => {
                let text = message.to_json(bytes()?, out)?;
                put_bytes(out.bytes, text.as_bytes());
            }
            Self::Present => out.bytes.push(true.into()),
            Self::Skipped => {}
            _ => put_long(out.bytes, self.integer(value)? as i64),
        }
        Ok(())
    }

    #[inline]
    fn integer(&self, value: Option<Value>) -> DecodeResult<i128> {
        Ok(match (self, value) {
            (_, None) => 0,
            (Self::Int32, Some(Value::Varint(bits))) => (bits as i32).into(),
            (Self::Int64, Some(Value::Varint(bits))) | (Self::Sfixed64, Some(Value::Bits64(bits))) => {
                bits.cast_signed().into()
            }
            (Self::Uint32, Some(Value::Varint(bits))) => (bits as u32).into(),
            (Self::Uint64 | Self::Boolean, Some(Value::Varint(bits))) | (Self::Fixed64, Some(Value::Bits64(bits))) => {
                bits.into()
            }
            (Self::Sint, Some(Value::Varint(bits))) => ((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed()).into(),
            (Self::Fixed32, Some(Value::Bits32(bits))) => bits.into(),
            (Self::Sfixed32, Some(Value::Bits32(bits))) => bits.cast_signed().into(),
            _ => return Err(wrong_wire_type()),
        })
    }

    /// Returns a value as the text of a map's key.
    fn spelled(&self, value: Option<Value>) -> DecodeResult<Vec<u8>> {
        Ok(match self {
            Self::Bytes => value.map_or(Ok(&[][..]), Value::bytes)?.to_vec(),
            Self::Boolean => (self.integer(value)? != 0).to_string().into(),
            _ => self.integer(value)?.to_string().into(),
        })
    }
}

impl<'a> Value<'a> {
    #[inline]
    pub(super) fn bytes(self) -> DecodeResult<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(wrong_wire_type()) }
    }
}

fn timestamp_to_avro(message: &[u8], out: &mut AvroBuffer) -> DecodeResult {
    let found = occurrences(message, 2, out)?;
    let (seconds, fraction) = (number_of(&found, 1)?, number_of(&found, 2)?);
    if !(0..1_000_000_000).contains(&fraction) {
        return Err(DecodeError::new("a timestamp's nanos are not within a second"));
    }
    let nanos = i128::from(seconds) * 1_000_000_000 + i128::from(fraction);
    // It is a union of microseconds and nanoseconds, since 64 bits of the latter span only six centuries.
    let (member, value) = if nanos % 1000 == 0 { (0, nanos / 1000) } else { (1, nanos) };
    put_long(out.bytes, member);
    put_long(out.bytes, value.try_into().map_err(|_| DecodeError::new("a timestamp is out of range"))?);
    Ok(())
}

fn date_to_avro(message: &[u8], out: &mut AvroBuffer) -> DecodeResult {
    let found = occurrences(message, 3, out)?;
    let [year, month, day] = [number_of(&found, 1)?, number_of(&found, 2)?, number_of(&found, 3)?];
    // A year of 0 means that the date has none, as a birthday may not.
    let date = match (i32::try_from(year), u32::try_from(month), u32::try_from(day)) {
        (Ok(year @ 1..), Ok(month), Ok(day)) => NaiveDate::from_ymd_opt(year, month, day),
        _ => None,
    };
    let date = date.ok_or_else(|| DecodeError::new("a date is not a whole one"))?;
    put_long(out.bytes, date.to_epoch_days().into());
    Ok(())
}

/// Returns the integer in the field of this `number`, or 0 if it is absent.
fn number_of(found: &[Occurrence], number: u32) -> DecodeResult<i64> {
    Ok(Kind::Int64.integer(last(found, number))? as i64)
}

fn wrong_wire_type() -> DecodeError {
    invalid("a field has another wire type")
}

pub(super) fn last<'a>(found: &[Occurrence<'a>], number: u32) -> Option<Value<'a>> {
    found.iter().rfind(|(known, _)| *known == number).map(|(_, value)| *value)
}

pub(super) fn occurrences<'a>(
    mut message: &'a [u8],
    expected: usize,
    out: &AvroBuffer,
) -> DecodeResult<Vec<Occurrence<'a>>> {
    let mut found = Vec::with_capacity(expected);
    while !message.is_empty() {
        out.check_count(found.len())?;
        let tag = varint(&mut message)?;
        let number = u32::try_from(tag >> 3).ok().filter(|number| *number > 0);
        let number = number.ok_or_else(|| invalid("a field's number is out of range"))?;
        found.push((number, read_value(tag & 7, &mut message)?));
    }
    Ok(found)
}

#[inline]
fn read_value<'a>(wire_type: u64, input: &mut &'a [u8]) -> DecodeResult<Value<'a>> {
    Ok(match wire_type {
        VARINT => Value::Varint(varint(input)?),
        BITS_64 => Value::Bits64(u64::from_le_bytes(array(input)?)),
        DELIMITED => {
            Value::Bytes(varint(input).and_then(|length| take(input, length.try_into().unwrap_or(usize::MAX)))?)
        }
        BITS_32 => Value::Bits32(u32::from_le_bytes(array(input)?)),
        _ => return Err(invalid("it has a group, or an unknown wire type")),
    })
}

/// Reads how Confluent's framing names the message within its file, which is by its index at each level of nesting.
pub(crate) fn message_path(input: &mut &[u8]) -> DecodeResult<Vec<i64>> {
    match long(input)? {
        0 => Ok(vec![0]),
        count @ 1..=32 => (0..count).map(|_| long(input)).collect(),
        _ => Err(invalid("its message indexes are not valid")),
    }
}
