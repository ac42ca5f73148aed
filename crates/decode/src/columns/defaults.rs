//! Turns an Avro default into the JSON that a message would hold for the same value, in a spelling that no setting of a
//! writer can give another meaning.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tributary_hudi::schema::{Field, Type};

use super::number::unscaled;
use super::time::timestamp_text;
use crate::json::syntax::object_of;

/// Returns a field's default as JSON that its column reads.
pub(crate) fn as_input(field: &Field) -> Option<String> {
    field.default.as_ref().map(|default| convert(field, default))
}

/// What is not in Avro's notation stays as it is, for the column to read or refuse.
fn convert(field: &Field, default: &Value) -> String {
    let converted = match (&field.ty, default) {
        (Type::Bytes | Type::Fixed(_), Value::String(text)) => bytes(text).map(|bytes| quoted(&STANDARD.encode(bytes))),
        // It becomes a number, since `format.decimals` may say that a string is base64. A `Value` would round it.
        (Type::Decimal { scale, .. }, Value::String(text)) => {
            bytes(text).and_then(|bytes| unscaled(&bytes)).map(|unscaled| format!("{unscaled}e-{scale}"))
        }
        (Type::Timestamp { unit, local }, Value::Number(number)) => {
            number.as_i64().and_then(|count| timestamp_text(count, *unit, *local)).map(|text| quoted(&text))
        }
        (Type::List(element), Value::Array(items)) => {
            let items: Vec<String> = items.iter().map(|item| convert(element, item)).collect();
            Some(format!("[{}]", items.join(",")))
        }
        (Type::Map(value), Value::Object(entries)) => {
            let map = object_of(entries.iter().map(|(key, item)| (key.as_str(), convert(value, item))));
            Some(if field.nullable { object_of([("map", map)]) } else { map })
        }
        (Type::Record(fields), Value::Object(entries)) => {
            let given = fields.iter().filter_map(|it| Some((it.name.as_str(), convert(it, entries.get(&it.name)?))));
            Some(object_of(given))
        }
        // Avro gives a union's default to its first member.
        (Type::Union(members), _) if !default.is_null() => members.first().map(|first| {
            let first = Field { nullable: false, ..first.clone() };
            object_of([(first.union_tag(), convert(&first, default))])
        }),
        _ => None,
    };
    converted.unwrap_or_else(|| default.to_string())
}

fn quoted(text: &str) -> String {
    json!(text).to_string()
}

/// Avro writes each byte as the character with that number.
fn bytes(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|character| character.try_into().ok()).collect()
}
