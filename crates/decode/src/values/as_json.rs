//! Writes an Avro value as the JSON that a column of its type reads.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::DateTime;
use serde_json::json;
use tributary_hudi::schema::TimeUnit;

use super::wire::{Meaning, Wire};
use super::{DecodeError, Node, avro};

/// `limit` bounds the text, which spells out every name that one byte of the value may stand for.
pub fn avro_as_json(wire: &Wire, mut input: &[u8], limit: usize) -> Result<String, DecodeError> {
    let mut writer = JsonWriter { text: String::new(), limit };
    writer.value(wire, &mut input)?;
    if input.is_empty() { Ok(writer.text) } else { Err(avro::invalid("bytes are left over")) }
}

struct JsonWriter {
    text: String,
    limit: usize,
}

impl JsonWriter {
    fn value(&mut self, wire: &Wire, input: &mut &[u8]) -> Result<(), DecodeError> {
        if self.text.len() > self.limit {
            return Err(DecodeError::new(format!("as JSON it is larger than the limit of {} MiB", self.limit >> 20)));
        }
        match avro::member(wire, input)? {
            Wire::Record(_, fields) => {
                self.text.push('{');
                fields.iter().try_for_each(|field| self.entry(&field.name.own, &field.wire, input))?;
                self.close('}');
            }
            Wire::Map(value) => {
                self.text.push('{');
                avro::each_item(input, |input| self.entry(avro::text(input)?, value, input))?;
                self.close('}');
            }
            Wire::List(element) => {
                self.text.push('[');
                avro::each_item(input, |input| self.value(element, input).map(|()| self.text.push(',')))?;
                self.close(']');
            }
            plain => {
                let start = *input;
                avro::skip(plain, input)?;
                self.text += &plain_value(plain, &start[..start.len() - input.len()])?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, name: &str, wire: &Wire, input: &mut &[u8]) -> Result<(), DecodeError> {
        self.text += &format!("{}:", json!(name));
        self.value(wire, input)?;
        self.text.push(',');
        Ok(())
    }

    /// The bracket takes the place of the comma after the last item.
    fn close(&mut self, bracket: char) {
        if self.text.ends_with(',') {
            self.text.pop();
        }
        self.text.push(bracket);
    }
}

fn plain_value(wire: &Wire, mut bytes: &[u8]) -> Result<String, DecodeError> {
    let text = Node::Avro(wire, bytes).text()?;
    let value = match (wire, text) {
        (&Wire::Long(Meaning::Timestamp { unit, local }), _) => {
            let count = avro::long(&mut bytes)?;
            timestamp_text(count, unit, local).map_or(json!(count), |text| json!(text))
        }
        (Wire::Boolean | Wire::Int(_) | Wire::Long(_), Some(text)) => return Ok(text.into()),
        (Wire::Float | Wire::Double, Some(text)) if text.parse().is_ok_and(f64::is_finite) => return Ok(text.into()),
        (_, Some(text)) => json!(text),
        (Wire::Bytes(_), None) => json!(BASE64_STANDARD.encode(avro::bytes(&mut bytes)?)),
        (Wire::Fixed(..), None) => json!(BASE64_STANDARD.encode(bytes)),
        (_, None) => json!(null),
    };
    Ok(value.to_string())
}

/// A count of `unit`s since 1970, in RFC 3339. A local one has no offset.
pub(super) fn timestamp_text(count: i64, unit: TimeUnit, local: bool) -> Option<String> {
    let nanos = count.rem_euclid(unit.per_second()) * (TimeUnit::Nanos.per_second() / unit.per_second());
    let time = DateTime::from_timestamp(count.div_euclid(unit.per_second()), nanos.try_into().ok()?)?;
    Some(format!("{:?}{}", time.naive_utc(), if local { "" } else { "Z" }))
}
