//! The usual functions on JSON text that DataFusion lacks. They follow DuckDB's.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, StringArray};
use arrow::datatypes::DataType;
use datafusion_common::Result;
use serde_json::Value;
use serde_json::value::RawValue;
use tributary_decode::{DecodeError, values_as_json};

use super::conversions::cast;
use super::function::{Definition, TextFormats, function, list_of_text, lists_of, shown, text};

pub(super) const ALL: [Definition; 8] = [
    function("json_extract", 2..=2, text, |values, _, _| extract(values, |json| Ok(json.to_owned()))),
    function("json_extract_string", 2..=2, text, extract_string),
    function("json_value", 2..=2, text, extract_string),
    function("get_json_object", 2..=2, text, extract_string),
    function("json_array_length", 1..=2, |_| Ok(DataType::Int64), array_length),
    function("json_valid", 1..=1, |_| Ok(DataType::Boolean), is_valid),
    function("to_json", 1..=1, text, |values, _, _| Ok(Arc::new(to_json(&values[0])?))),
    function("json_keys", 1..=1, list_of_text, keys),
];

fn invalid_json<Cause>(_: Cause) -> datafusion_common::DataFusionError {
    shown(DecodeError::new("a JSON function is given text that is not JSON"))
}

/// A record's keys are sorted, its nulls left out and its whole numbers written without a point, so that its text does
/// not depend on the records beside it.
fn to_json(values: &ArrayRef) -> Result<StringArray> {
    fn tidy(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.sort_keys();
                fields.values_mut().for_each(tidy);
            }
            Value::Array(items) => items.iter_mut().for_each(tidy),
            Value::Number(number)
                if let Some(Ok(whole)) =
                    number.as_f64().filter(|_| number.is_f64()).map(|it| it.to_string().parse::<i64>()) =>
            {
                *value = whole.into()
            }
            _ => {}
        }
    }
    let texts = values_as_json(&super::stages::in_stored_type(values)?).map_err(shown)?;
    let tidied = texts.iter().map(|text| {
        let mut value: Value = serde_json::from_str(text).map_err(invalid_json)?;
        tidy(&mut value);
        Ok((!value.is_null()).then(|| value.to_string()))
    });
    tidied.collect()
}

/// Text is JSON already, and anything else is written as that.
fn as_json(values: &ArrayRef) -> Result<StringArray> {
    if values.data_type().is_string() {
        Ok(cast(values, &DataType::Utf8)?.as_string().clone())
    } else {
        to_json(values)
    }
}

fn extract(values: &[ArrayRef], spell: impl Fn(&str) -> Result<String>) -> Result<ArrayRef> {
    let (texts, paths) = (as_json(&values[0])?, cast(&values[1], &DataType::Utf8)?);
    let is_index = values[1].data_type().is_integer();
    let found = texts.iter().zip(paths.as_string::<i32>()).map(|(text, path)| {
        let (Some(text), Some(path)) = (text, path) else { return Ok(None) };
        let path = if is_index { format!("$[{path}]") } else { path.to_owned() };
        value_at(text, &path)?.filter(|json| *json != "null").map(&spell).transpose()
    });
    Ok(Arc::new(found.collect::<Result<StringArray>>()?))
}

fn extract_string(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    extract(values, |json| {
        if json.starts_with('"') { serde_json::from_str(json).map_err(invalid_json) } else { Ok(json.into()) }
    })
}

/// The path is such as `$.items[0].sku` or `/items/0/sku`, or else one key.
fn value_at<'a>(json: &'a str, path: &str) -> Result<Option<&'a str>> {
    let mut value = serde_json::from_str::<&RawValue>(json).map_err(invalid_json)?.get();
    if let Some(pointer) = path.strip_prefix('/') {
        let step = |value, key: &str| {
            let item = key.parse().ok().and_then(|index| item_of(value, index));
            item.or_else(|| field_of(value, &key.replace("~1", "/").replace("~0", "~")))
        };
        return Ok(pointer.split('/').try_fold(value, step));
    }
    let Some(mut rest) = path.strip_prefix('$') else { return Ok(field_of(value, path)) };
    while !rest.is_empty() {
        let next;
        (next, rest) = if let Some((index, rest)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            && let Ok(index) = index.parse::<usize>()
        {
            (item_of(value, index), rest)
        } else if let Some((key, rest)) = rest.strip_prefix(".\"").and_then(|rest| rest.split_once('"')) {
            (field_of(value, key), rest)
        } else if let Some(rest) = rest.strip_prefix('.') {
            let (key, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            (field_of(value, key), rest)
        } else {
            return Err(shown(DecodeError::new("a JSON path is not of the form $.items[0].sku")));
        };
        let Some(next) = next else { return Ok(None) };
        value = next;
    }
    Ok(Some(value))
}

fn item_of(array: &str, index: usize) -> Option<&str> {
    Some(serde_json::from_str::<Vec<&RawValue>>(array).ok()?.get(index)?.get())
}

fn field_of<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    Some(serde_json::from_str::<HashMap<String, &RawValue>>(object).ok()?.get(key)?.get())
}

fn array_length(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let texts = if values.len() > 1 {
        extract(values, |json| Ok(json.into()))?.as_string().clone()
    } else {
        as_json(&values[0])?
    };
    let length = |json: &str| match json.trim_start().starts_with('[') {
        true => serde_json::from_str::<Vec<&RawValue>>(json).map(|items| items.len() as i64),
        false => serde_json::from_str::<&RawValue>(json).map(|_| 0),
    };
    let lengths = texts.iter().map(|json| json.map(length).transpose());
    Ok(Arc::new(lengths.collect::<Result<Int64Array, _>>().map_err(invalid_json)?))
}

fn is_valid(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let is_json = |text: &str| serde_json::from_str::<&RawValue>(text).is_ok();
    Ok(Arc::new(as_json(&values[0])?.iter().map(|text| text.map(is_json)).collect::<BooleanArray>()))
}

/// Any JSON other than an object has no keys.
fn keys(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let keys_of = |json: &str| match serde_json::from_str(json).map_err(invalid_json)? {
        Value::Object(fields) => Ok(fields.into_iter().map(|(key, _)| key).collect()),
        _ => Ok(Vec::new()),
    };
    Ok(lists_of(as_json(&values[0])?.iter().map(|json| json.map(keys_of).transpose()).collect::<Result<_>>()?))
}
