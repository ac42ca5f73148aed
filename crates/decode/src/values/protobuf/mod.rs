//! Protobuf messages, rewritten as Avro, whose fields come once each and in order.

mod schema;

use std::sync::Arc;

pub use schema::compile;

use super::avro::{array, invalid, put_bytes, put_long, take, varint};
use super::wire::Wire;
use super::{DecodeError, Rewritten};

type Outcome<T = ()> = Result<T, DecodeError>;

pub struct MessageType {
    pub wire: Arc<Wire>,
    fields: Fields,
}

/// By rising number.
struct Fields(Vec<FieldPlan>);

struct FieldPlan {
    number: u32,
    shape: Shape,
    kind: Kind,
    /// The place of the `oneof` that it belongs to.
    one_of: Option<usize>,
}

enum Shape {
    /// Absent means the zero value.
    Implicit,
    /// Absent means null.
    Optional,
    Repeated,
    /// With the kind of its keys.
    Map(Kind),
}

enum Kind {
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
    /// Also strings.
    Bytes,
    /// Numbers with their names, rising.
    Enum(Vec<(i32, String)>),
    Message(Fields),
    /// A message whose field 1 is the value.
    Wrapper(Box<Kind>),
    Timestamp,
    Date,
    /// Confluent's: an unscaled value, a precision and a scale.
    Decimal,
    Skipped,
}

/// One occurrence of a field.
#[derive(Clone, Copy)]
enum Value<'a> {
    Varint(u64),
    Bits32(u32),
    Bits64(u64),
    Bytes(&'a [u8]),
}

type Occurrence<'a> = (u32, Value<'a>);

impl MessageType {
    pub fn to_avro(&self, message: &[u8], out: &mut Rewritten) -> Outcome {
        self.fields.to_avro(message, out)
    }
}

impl Fields {
    fn to_avro(&self, message: &[u8], out: &mut Rewritten) -> Outcome {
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
            let values;
            (values, rest) = rest.split_at(rest.iter().take_while(|(number, _)| *number == field.number).count());
            field.to_avro(values, out)?;
        }
        Ok(())
    }

    fn keep_last_of_each_one_of(&self, found: &mut Vec<Occurrence>) {
        let one_of = |number: &u32| self.0[self.0.binary_search_by_key(number, |field| field.number).ok()?].one_of;
        let last: std::collections::BTreeMap<_, _> =
            found.iter().filter_map(|(it, _)| Some((one_of(it)?, *it))).collect();
        found.retain(|(number, _)| one_of(number).is_none_or(|one_of| last.get(&one_of) == Some(number)));
    }
}

impl FieldPlan {
    fn to_avro(&self, values: &[Occurrence], out: &mut Rewritten) -> Outcome {
        match &self.shape {
            _ if matches!(self.kind, Kind::Skipped) => return Ok(()),
            Shape::Implicit => return self.kind.merged_to_avro(values, out),
            Shape::Optional => {
                put_long(out, (!values.is_empty()).into());
                return if values.is_empty() { Ok(()) } else { self.kind.merged_to_avro(values, out) };
            }
            Shape::Repeated => values.iter().try_for_each(|(_, value)| self.kind.items_to_avro(*value, out))?,
            Shape::Map(key) => {
                let mut entries = std::collections::BTreeMap::new();
                for (_, entry) in values {
                    let found = occurrences(entry.bytes()?, 2, out)?;
                    entries.insert(key.spelled(last(&found, 1))?, last(&found, 2));
                }
                for (key, value) in entries {
                    out.require_room()?;
                    put_long(out, 1);
                    put_bytes(out, &key);
                    self.kind.to_avro(value, out)?;
                }
            }
        }
        put_long(out, 0);
        Ok(())
    }
}

impl Kind {
    /// Of several occurrences the last counts, but those of a message add up.
    #[inline]
    fn merged_to_avro(&self, values: &[Occurrence], out: &mut Rewritten) -> Outcome {
        if values.len() > 1
            && matches!(self, Self::Message(_) | Self::Wrapper(_) | Self::Timestamp | Self::Date | Self::Decimal)
        {
            let parts = values.iter().map(|(_, value)| value.bytes()).collect::<Outcome<Vec<_>>>()?;
            return self.to_avro(Some(Value::Bytes(&parts.concat())), out);
        }
        self.to_avro(values.last().map(|(_, value)| *value), out)
    }

    /// Numbers may come packed, many to an occurrence.
    fn items_to_avro(&self, value: Value, out: &mut Rewritten) -> Outcome {
        let mut item = |value| {
            out.require_room()?;
            put_long(out, 1);
            self.to_avro(Some(value), out)
        };
        let wire_type = match self {
            Self::Fixed32 | Self::Sfixed32 | Self::Float => 5,
            Self::Fixed64 | Self::Sfixed64 | Self::Double => 1,
            Self::Int32 | Self::Int64 | Self::Uint32 | Self::Uint64 | Self::Sint | Self::Boolean | Self::Enum(_) => 0,
            _ => return item(value),
        };
        let Value::Bytes(mut packed) = value else { return item(value) };
        while !packed.is_empty() {
            item(read_value(wire_type, &mut packed)?)?;
        }
        Ok(())
    }

    /// `None` gives the zero value.
    fn to_avro(&self, value: Option<Value>, out: &mut Rewritten) -> Outcome {
        let bytes = || value.map_or(Ok(&[][..]), Value::bytes);
        let number_of = |found: &[Occurrence], number| Self::Int64.integer(last(found, number)).map(|it| it as i64);
        match self {
            Self::Float => out.extend((Self::Fixed32.integer(value)? as u32).to_le_bytes()),
            Self::Double => out.extend((Self::Fixed64.integer(value)? as u64).to_le_bytes()),
            Self::Boolean => out.push((self.integer(value)? != 0).into()),
            Self::Uint64 | Self::Fixed64 => put_bytes(out, &self.integer(value)?.to_be_bytes()),
            Self::Bytes => put_bytes(out, bytes()?),
            Self::Enum(names) => {
                let number = Self::Int32.integer(value)? as i32;
                match names.binary_search_by_key(&number, |(known, _)| *known) {
                    Ok(place) => put_bytes(out, names[place].1.as_bytes()),
                    Err(_) => put_bytes(out, number.to_string().as_bytes()),
                }
            }
            Self::Message(fields) => fields.to_avro(bytes()?, out)?,
            Self::Wrapper(kind) => kind.to_avro(last(&occurrences(bytes()?, 1, out)?, 1), out)?,
            Self::Timestamp => {
                let found = occurrences(bytes()?, 2, out)?;
                let (seconds, fraction) = (number_of(&found, 1)?, number_of(&found, 2)?);
                if !(0..1_000_000_000).contains(&fraction) {
                    return Err(DecodeError::new("a timestamp's nanos are not within a second"));
                }
                let nanos = i128::from(seconds) * 1_000_000_000 + i128::from(fraction);
                // A union of microseconds and nanoseconds, since 64 bits of the latter span only six centuries.
                let (member, value) = if nanos % 1000 == 0 { (0, nanos / 1000) } else { (1, nanos) };
                put_long(out, member);
                put_long(out, value.try_into().map_err(|_| DecodeError::new("a timestamp is out of range"))?);
            }
            Self::Date => {
                let found = occurrences(bytes()?, 3, out)?;
                let [year, month, day] = [number_of(&found, 1)?, number_of(&found, 2)?, number_of(&found, 3)?];
                // A year of 0 means that the date has none, as a birthday may not.
                let date = match (i32::try_from(year), u32::try_from(month), u32::try_from(day)) {
                    (Ok(year @ 1..), Ok(month), Ok(day)) => chrono::NaiveDate::from_ymd_opt(year, month, day),
                    _ => None,
                };
                put_long(
                    out,
                    date.ok_or_else(|| DecodeError::new("a date is not a whole one"))?.to_epoch_days().into(),
                );
            }
            Self::Decimal => {
                let found = occurrences(bytes()?, 3, out)?;
                put_long(out, number_of(&found, 3)?);
                put_bytes(out, last(&found, 1).map_or(Ok(&[0][..]), Value::bytes)?);
            }
            Self::Skipped => {}
            _ => put_long(out, self.integer(value)? as i64),
        }
        Ok(())
    }

    #[inline]
    fn integer(&self, value: Option<Value>) -> Outcome<i128> {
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

    /// As a map's key.
    fn spelled(&self, value: Option<Value>) -> Outcome<Vec<u8>> {
        Ok(match self {
            Self::Bytes => value.map_or(Ok(&[][..]), Value::bytes)?.to_vec(),
            Self::Boolean => (self.integer(value)? != 0).to_string().into(),
            _ => self.integer(value)?.to_string().into(),
        })
    }
}

impl<'a> Value<'a> {
    #[inline]
    fn bytes(self) -> Outcome<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(wrong_wire_type()) }
    }
}

fn wrong_wire_type() -> DecodeError {
    invalid("a field has another wire type")
}

fn last<'a>(found: &[Occurrence<'a>], number: u32) -> Option<Value<'a>> {
    found.iter().rfind(|(known, _)| *known == number).map(|(_, value)| *value)
}

fn occurrences<'a>(mut message: &'a [u8], expected: usize, out: &Rewritten) -> Outcome<Vec<Occurrence<'a>>> {
    let mut found = Vec::with_capacity(expected);
    while !message.is_empty() {
        out.require_room_for(found.len())?;
        let tag = varint(&mut message)?;
        let number = u32::try_from(tag >> 3).ok().filter(|number| *number > 0);
        found.push((
            number.ok_or_else(|| invalid("a field's number is out of range"))?,
            read_value(tag & 7, &mut message)?,
        ));
    }
    Ok(found)
}

#[inline]
fn read_value<'a>(wire_type: u64, input: &mut &'a [u8]) -> Outcome<Value<'a>> {
    Ok(match wire_type {
        0 => Value::Varint(varint(input)?),
        1 => Value::Bits64(u64::from_le_bytes(array(input)?)),
        2 => Value::Bytes(varint(input).and_then(|length| take(input, length.try_into().unwrap_or(usize::MAX)))?),
        5 => Value::Bits32(u32::from_le_bytes(array(input)?)),
        _ => return Err(invalid("it has a group, or an unknown wire type")),
    })
}

/// Confluent's framing names the message within its file, by its place at each level of nesting.
pub fn message_path(input: &mut &[u8]) -> Outcome<Vec<i64>> {
    match super::avro::long(input)? {
        0 => Ok(vec![0]),
        count @ 1..=32 => (0..count).map(|_| super::avro::long(input)).collect(),
        _ => Err(invalid("its message indexes are not valid")),
    }
}
