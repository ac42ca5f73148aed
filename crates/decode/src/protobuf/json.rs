//! Writes `google.protobuf.Struct` and its kin as JSON text. They are recursive, so no column has their shape.

use std::collections::BTreeMap;

use serde_json::json;

use super::message::{Value, last, occurrences};
use crate::avro::binary::{as_text, invalid};
use crate::avro::buffer::AvroBuffer;
use crate::error::{DecodeError, DecodeResult};
use crate::json::syntax::object_of;

const MAX_DEPTH: usize = 128;

/// One of the three messages that stand for JSON.
#[derive(Clone, Copy)]
pub(crate) enum JsonMessage {
    Struct,
    List,
    Value,
}

impl JsonMessage {
    /// `limits` bounds how many values a message may have.
    pub(super) fn to_json(self, message: &[u8], limits: &AvroBuffer) -> DecodeResult<String> {
        self.at_depth(message, limits, 0)
    }

    fn at_depth(self, message: &[u8], limits: &AvroBuffer, depth: usize) -> DecodeResult<String> {
        if depth > 2 * MAX_DEPTH {
            return Err(DecodeError::new(format!("a Struct is nested past the limit of {MAX_DEPTH} levels")));
        }
        let found = occurrences(message, 1, limits)?;
        let inner = |kind: Self, value: Option<Value>| {
            kind.at_depth(value.map_or(Ok(&[][..]), Value::bytes)?, limits, depth + 1)
        };
        let repeated = found.iter().filter(|(number, _)| *number == 1).map(|(_, value)| *value);
        Ok(match self {
            Self::Struct => {
                // Producers write a map's entries in any order, and equal messages are to give equal text.
                let mut entries = BTreeMap::new();
                for entry in repeated {
                    let entry = occurrences(entry.bytes()?, 2, limits)?;
                    let key = as_text(last(&entry, 1).map_or(Ok(&[][..]), Value::bytes)?)?;
                    entries.insert(key, inner(Self::Value, last(&entry, 2))?);
                }
                object_of(entries)
            }
            Self::List => {
                let items: Vec<_> = repeated.map(|item| inner(Self::Value, Some(item))).collect::<Result<_, _>>()?;
                format!("[{}]", items.join(","))
            }
            Self::Value => match found.last().copied() {
                None | Some((1, _)) => "null".into(),
                Some((2, Value::Bits64(bits))) => number(f64::from_bits(bits)),
                Some((3, text)) => json!(as_text(text.bytes()?)?).to_string(),
                Some((4, Value::Varint(flag))) => (flag != 0).to_string(),
                Some((5, value)) => inner(Self::Struct, Some(value))?,
                Some((6, value)) => inner(Self::List, Some(value))?,
                Some(_) => return Err(invalid("a Value has a field that is none of its kinds")),
            },
        })
    }
}

/// Every number is a double here, and a whole one is written without a point, as it was in its JSON.
fn number(value: f64) -> String {
    if !value.is_finite() {
        return json!(value.to_string().replace("inf", "Infinity")).to_string();
    }
    let text = json!(value).to_string();
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}
