//! Turns an Avro default into the JSON that a message would hold for the same value, in a spelling that no setting of a
//! writer can give another meaning.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tributary_hudi::schema::{Field, Type};

use super::number::unscaled;
use super::time::timestamp_text;

/// Returns a field's default as JSON that its column reads.
pub(crate) fn as_input(field: &Field) -> Option<String> {
    field.default.as_ref().map(|default| convert(field, default).to_string())
}

/// What is not in Avro's notation stays as it is, for the column to read or refuse.
fn convert(field: &Field, default: &Value) -> Value {
    let converted = match (&field.ty, default) {
        (Type::Bytes | Type::Fixed(_), Value::String(text)) => bytes(text).map(|bytes| json!(STANDARD.encode(bytes))),
        (Type::Decimal { scale, .. }, Value::String(text)) => {
            bytes(text).and_then(|bytes| unscaled(&bytes)).map(|unscaled| json!(format!("{unscaled}e-{scale}")))
        }
        (Type::Timestamp { unit, local }, Value::Number(number)) => {
            number.as_i64().and_then(|count| timestamp_text(count, *unit, *local)).map(Value::String)
        }
        (Type::List(element), Value::Array(items)) => Some(items.iter().map(|item| convert(element, item)).collect()),
        (Type::Map(value), Value::Object(entries)) => {
            let map: Value = entries.iter().map(|(key, item)| (key.clone(), convert(value, item))).collect();
            Some(if field.nullable { json!({"map": map}) } else { map })
        }
        (Type::Record(fields), Value::Object(entries)) => {
            let given = |field: &Field| Some((field.name.clone(), convert(field, entries.get(&field.name)?)));
            Some(fields.iter().filter_map(given).collect())
        }
        // Avro gives a union's default to its first member.
        (Type::Union(members), _) if !default.is_null() => members.first().map(|first| {
            let first = Field { nullable: false, ..first.clone() };
            json!({first.union_tag(): convert(&first, default)})
        }),
        _ => None,
    };
    converted.unwrap_or_else(|| default.clone())
}

/// Avro writes each byte as the character with that number.
fn bytes(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|character| character.try_into().ok()).collect()
}
