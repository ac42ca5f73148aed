//! Kafka Connect's JSON: its `schema`, and its `payload` rewritten as Avro.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use serde_json::value::RawValue;
use tributary_hudi::schema::Type;

use super::avro::{put_bytes, put_long};
use super::column::Column;
use super::number::NOT_A_NUMBER;
use super::scalar::{BASE64, unquote};
use super::wire::{Meaning, Wire, WireField, check_limits, is_variable_decimal};
use super::{Decimals, DecodeError, Node, Rewritten, number, typed};

pub fn wire(schema_json: &str) -> Result<Wire, String> {
    parse(&serde_json::from_str(schema_json).map_err(|error| format!("it is not valid JSON: {error}"))?, 0, &mut 0)
}

fn parse(json: &Value, depth: usize, types_seen: &mut usize) -> Result<Wire, String> {
    *types_seen += 1;
    check_limits(depth, *types_seen)?;
    let name = json["name"].as_str().unwrap_or_default();
    let meaning = Meaning::of_connect(name, &json["parameters"], &Value::Null)?;
    let mut child = |json: &Value| parse(json, depth + 1, types_seen);
    let wire = match json["type"].as_str().unwrap_or_default() {
        "boolean" => Wire::Boolean,
        "int8" | "int16" | "int32" => Wire::Int(meaning),
        "int64" => Wire::Long(meaning),
        "float" | "float32" => Wire::Float,
        "double" | "float64" => Wire::Double,
        "string" => Wire::Text(meaning),
        "bytes" => Wire::Bytes(meaning),
        "array" => Wire::List(child(&json["items"])?.into()),
        "map" if json["keys"]["type"] == "string" => Wire::Map(child(&json["values"])?.into()),
        "map" => Wire::Unsupported("is a map whose keys are not strings"),
        "struct" if is_variable_decimal(name) => Wire::VariableDecimal,
        "struct" => {
            let fields = json["fields"].as_array().into_iter().flatten();
            let fields = fields.map(|field| {
                Ok(WireField { name: field["field"].as_str().unwrap_or_default().into(), wire: child(field)? })
            });
            Wire::Record(Arc::new(name.into()), fields.collect::<Result<_, String>>()?)
        }
        _ => return Err("it has a type that is none of Kafka Connect's".into()),
    };
    // Debezium leaves required fields null in a delete's `before`. The table's own schema decides what may be null.
    Ok(wire.nullable())
}

/// `wire` is one that [`wire`] made.
pub fn to_avro(wire: &Wire, json: Option<&str>, out: &mut Rewritten) -> Result<(), DecodeError> {
    out.require_room()?;
    let json = json.filter(|json| *json != "null");
    put_long(out, json.is_some().into());
    let Some(json) = json else { return Ok(()) };
    let unfit = |_| DecodeError::new("the payload does not match its schema");
    match wire.present() {
        Wire::Boolean => out.push(json.parse::<bool>().or(Err(unfit("")))?.into()),
        Wire::Int(_) | Wire::Long(_) => put_long(out, number::integer(json).map_err(unfit)?),
        Wire::Float => out.extend(number::float::<f32>(&unquote(json)?).map_err(unfit)?.to_le_bytes()),
        Wire::Double => out.extend(number::float::<f64>(&unquote(json)?).map_err(unfit)?.to_le_bytes()),
        Wire::Text(_) if json.starts_with('"') => put_bytes(out, unquote(json)?.as_bytes()),
        Wire::Bytes(Meaning::Decimal { scale, .. }) if !json.starts_with('"') => {
            let scale = u8::try_from(*scale).or(Err(unfit("")))?;
            put_bytes(out, &number::decimal(json, 38, scale).map_err(unfit)?.to_be_bytes());
        }
        Wire::Bytes(_) => put_bytes(out, &base64(json)?),
        Wire::VariableDecimal => {
            let (unscaled, scale) = variable_decimal(json)?;
            put_long(out, scale.into());
            put_bytes(out, &unscaled);
        }
        Wire::List(element) => {
            for item in serde_json::from_str::<Vec<&RawValue>>(json).or(Err(unfit("")))? {
                put_long(out, 1);
                to_avro(element, Some(item.get()), out)?;
            }
            put_long(out, 0);
        }
        Wire::Map(value) => {
            for (key, item) in entries(json)? {
                put_long(out, 1);
                put_bytes(out, key.as_bytes());
                to_avro(value, Some(item.get()), out)?;
            }
            put_long(out, 0);
        }
        Wire::Record(_, fields) if json.starts_with('{') => {
            let (mut values, mut next) = (vec![None; fields.len()], 0);
            Node::Json(json).for_each_field(|name, value| {
                let place = (next..fields.len()).chain(0..next).find(|place| fields[*place].name.own == name);
                if let (Some(place), Node::Json(text)) = (place, value) {
                    (values[place], next) = (Some(text), place + 1);
                }
            })?;
            for (WireField { name, wire }, value) in fields.iter().zip(values) {
                to_avro(wire, value, out).map_err(|error| error.under(&name.own))?;
            }
        }
        Wire::Unsupported(_) => {}
        _ => return Err(unfit("")),
    }
    Ok(())
}

fn entries(json: &str) -> Result<std::collections::BTreeMap<String, &RawValue>, DecodeError> {
    serde_json::from_str(json).map_err(|_| DecodeError::new("expected an object"))
}

/// Adds a decimal of a message without a schema: a string, or an object with its scale and its unscaled value.
pub(super) fn read_decimal(column: &mut Column, json: &str) -> Result<(), DecodeError> {
    let (Type::Decimal { scale, .. }, true) = (&column.field.ty, json.starts_with('"')) else {
        let (unscaled, scale) = variable_decimal(json)?;
        return typed::text(column, &typed::spell_decimal(&unscaled, scale)?);
    };
    let text = unquote(json)?;
    // Kafka Connect always pads its base64.
    let unscaled = BASE64_STANDARD.decode(&*text).ok();
    let may_be_digits = column.decimals == Decimals::Either && number::scaled(&text, 0) != Err(NOT_A_NUMBER);
    match (unscaled, may_be_digits) {
        (Some(_), true) => Err(DecodeError::needing_a_setting(
            "it reads both as digits and as base64: set format.decimals to Text if the connector's \
             decimal.handling.mode is string, or to Bytes if that is precise",
        )),
        (Some(unscaled), false) => typed::text(column, &typed::spell_decimal(&unscaled, (*scale).into())?),
        // Base64 has no minus sign, so a default, whose exponent has one, is never taken for it.
        (None, _) if may_be_digits || text.contains("e-") => typed::text(column, &text),
        (None, _) => Err(DecodeError::new("it is not base64: for decimals in digits, set format.decimals to Text")),
    }
}

fn variable_decimal(json: &str) -> Result<(Vec<u8>, i32), DecodeError> {
    let entries = entries(json)?;
    let parts = entries.get("value").zip(entries.get("scale").and_then(|scale| scale.get().parse().ok()));
    let (value, scale) = parts.ok_or_else(|| DecodeError::new("expected a decimal's scale and value"))?;
    Ok((base64(value.get())?, scale))
}

fn base64(json: &str) -> Result<Vec<u8>, DecodeError> {
    let decoded = BASE64.decode(&*unquote(json)?).ok().filter(|_| json.starts_with('"'));
    decoded.ok_or_else(|| DecodeError::new("it is not base64"))
}
