//! Reads Kafka Connect's JSON with schemas. It parses the `schema`, and rewrites the `payload` as Avro.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tributary_hudi::log::{put_bytes, put_long};

use super::decimal::{base64, variable_decimal};
use super::syntax::{entries, unquote};
use crate::avro::buffer::AvroBuffer;
use crate::columns::number;
use crate::error::DecodeError;
use crate::node::Node;
use crate::schema::wire::{LogicalType, Wire, WireField, check_limits, is_variable_decimal};

/// Parses the `schema` of a message.
pub(crate) fn parse_schema(schema_json: &str) -> Result<Wire, String> {
    let json = serde_json::from_str(schema_json).map_err(|error| format!("it is not valid JSON: {error}"))?;
    parse(&json, 0, &mut 0)
}

fn parse(json: &Value, depth: usize, types_seen: &mut usize) -> Result<Wire, String> {
    *types_seen += 1;
    check_limits(depth, *types_seen)?;
    let name = json["name"].as_str().unwrap_or_default();
    let logical = LogicalType::of_connect(name, &json["parameters"], &Value::Null)?;
    let mut child = |json: &Value| parse(json, depth + 1, types_seen);
    let wire = match json["type"].as_str().unwrap_or_default() {
        "boolean" => Wire::Boolean,
        "int8" | "int16" | "int32" => Wire::Int(logical),
        "int64" => Wire::Long(logical),
        "float" | "float32" => Wire::Float,
        "double" | "float64" => Wire::Double,
        "string" => Wire::Text(logical),
        "bytes" => Wire::Bytes(logical),
        "array" => Wire::List(child(&json["items"])?.into()),
        "map" if json["keys"]["type"] == "string" => Wire::Map(child(&json["values"])?.into()),
        "map" => Wire::Unsupported("is a map whose keys are not strings"),
        "struct" if is_variable_decimal(name) => Wire::VariableDecimal,
        "struct" => {
            let fields = json["fields"].as_array().into_iter().flatten();
            let fields = fields.map(|field| {
                let name = field["field"].as_str().unwrap_or_default().into();
                Ok(WireField {
                    name,
                    wire: child(field)?,
                    default: field.get("default").filter(|it| !it.is_null()).cloned(),
                })
            });
            Wire::Record(Arc::new(name.into()), fields.collect::<Result<_, String>>()?)
        }
        _ => return Err("it has a type that is none of Kafka Connect's".into()),
    };
    // Debezium leaves required fields null in a delete's `before`. The table's own schema decides what may be null.
    Ok(wire.nullable())
}

/// Appends a value as Avro. `wire` is one that [`parse_schema`] made.
pub(crate) fn to_avro(wire: &Wire, json: Option<&str>, out: &mut AvroBuffer) -> Result<(), DecodeError> {
    out.check_size()?;
    let json = json.filter(|json| *json != "null");
    // Every value is a union with null, so its branch comes first.
    put_long(out.bytes, json.is_some().into());
    let Some(json) = json else { return Ok(()) };
    match wire.present() {
        Wire::Boolean => out.bytes.push(json.parse::<bool>().map_err(unfit)?.into()),
        Wire::Int(_) | Wire::Long(_) => put_long(out.bytes, number::integer(json).map_err(unfit)?),
        Wire::Float => out.bytes.extend(number::float::<f32>(&unquote(json)?).map_err(unfit)?.to_le_bytes()),
        Wire::Double => out.bytes.extend(number::float::<f64>(&unquote(json)?).map_err(unfit)?.to_le_bytes()),
        Wire::Text(_) if json.starts_with('"') => put_bytes(out.bytes, unquote(json)?.as_bytes()),
        Wire::Bytes(LogicalType::Decimal { scale, .. }) if !json.starts_with('"') => {
            let scale = u8::try_from(*scale).map_err(unfit)?;
            put_bytes(out.bytes, &number::decimal(json, 38, scale).map_err(unfit)?.to_be_bytes());
        }
        Wire::Bytes(_) => put_bytes(out.bytes, &base64(json)?),
        Wire::VariableDecimal => {
            let (unscaled, scale) = variable_decimal(json)?;
            put_long(out.bytes, scale.into());
            put_bytes(out.bytes, &unscaled);
        }
        Wire::List(element) => {
            for item in serde_json::from_str::<Vec<&RawValue>>(json).map_err(unfit)? {
                put_long(out.bytes, 1);
                to_avro(element, Some(item.get()), out)?;
            }
            put_long(out.bytes, 0);
        }
        Wire::Map(value) => {
            for (key, item) in entries(json)? {
                put_long(out.bytes, 1);
                put_bytes(out.bytes, key.as_bytes());
                to_avro(value, Some(item.get()), out)?;
            }
            put_long(out.bytes, 0);
        }
        Wire::Record(_, fields) if json.starts_with('{') => record_to_avro(fields, json, out)?,
        Wire::Unsupported(_) => {}
        _ => return Err(unfit(())),
    }
    Ok(())
}

/// Avro has the fields in the schema's order, and JSON in any.
fn record_to_avro(fields: &[WireField], json: &str, out: &mut AvroBuffer) -> Result<(), DecodeError> {
    let mut values = vec![None; fields.len()];
    // The orders are nearly always the same, so the search starts after the last field that was found.
    let mut next = 0;
    Node::Json(json).for_each_field(|name, value| {
        let index = (next..fields.len()).chain(0..next).find(|index| fields[*index].name.own == name);
        if let (Some(index), Node::Json(text)) = (index, value) {
            values[index] = Some(text);
            next = index + 1;
        }
    })?;
    for (WireField { name, wire, .. }, value) in fields.iter().zip(values) {
        to_avro(wire, value, out).map_err(|error| error.under(&name.own))?;
    }
    Ok(())
}

fn unfit<Cause>(_: Cause) -> DecodeError {
    DecodeError::new("the payload does not match its schema")
}
