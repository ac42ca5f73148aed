//! Writes an Avro value as the JSON that a column of its type reads.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::binary;
use crate::columns::time::timestamp_text;
use crate::error::DecodeError;
use crate::json::syntax::unquote;
use crate::node::Node;
use crate::schema::wire::{LogicalType, Wire};

/// Converts one value. `limit` bounds the text, which spells out every name that one byte of the value may stand for.
pub(crate) fn avro_as_json(wire: &Wire, mut input: &[u8], limit: usize) -> Result<String, DecodeError> {
    let mut writer = JsonWriter { text: String::new(), limit };
    writer.value(wire, &mut input)?;
    if input.is_empty() { Ok(writer.text) } else { Err(binary::invalid("bytes are left over")) }
}

/// Does as [`avro_as_json`] does, but a plain value has no quotes, and a date is spelled out.
pub(crate) fn avro_as_text(wire: &Wire, input: &[u8], limit: usize) -> Result<String, DecodeError> {
    match Node::Avro(wire, input).time_as_text()? {
        Some(time) => Ok(time),
        None => Ok(unquote(&avro_as_json(wire, input, limit)?)?.into()),
    }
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
        match binary::member(wire, input)? {
            Wire::Record(_, fields) => {
                self.text.push('{');
                fields.iter().try_for_each(|field| self.entry(&field.name.own, &field.wire, input))?;
                self.close('}');
            }
            Wire::Map(value) => {
                self.text.push('{');
                binary::each_item(input, |input| self.entry(binary::text(input)?, value, input))?;
                self.close('}');
            }
            Wire::List(element) => {
                self.text.push('[');
                binary::each_item(input, |input| self.value(element, input).map(|()| self.text.push(',')))?;
                self.close(']');
            }
            plain => {
                let start = *input;
                binary::skip(plain, input)?;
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
        (&Wire::Long(LogicalType::Timestamp { unit, local }), _) => {
            let count = binary::long(&mut bytes)?;
            timestamp_text(count, unit, local).map_or(json!(count), |text| json!(text))
        }
        (Wire::Boolean | Wire::Int(_) | Wire::Long(_), Some(text)) => return Ok(text.into()),
        (Wire::Float | Wire::Double, Some(text)) if text.parse().is_ok_and(f64::is_finite) => return Ok(text.into()),
        (_, Some(text)) => json!(text),
        (Wire::Bytes(_), None) => json!(BASE64_STANDARD.encode(binary::bytes(&mut bytes)?)),
        (Wire::Fixed(..), None) => json!(BASE64_STANDARD.encode(bytes)),
        (_, None) => json!(null),
    };
    Ok(value.to_string())
}
