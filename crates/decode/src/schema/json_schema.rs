//! Works out which columns the properties of a JSON Schema add to a table.

use serde_json::Value;
use tributary_hudi::schema::{Field, GENERATED_NAMESPACE, TimeUnit, Type};

use super::proposal::{column_among, named};
use super::wire::MAX_DEPTH;
use crate::fields::names::{Match, Names};

/// Returns `known`, with the properties of a JSON Schema that it lacks. Those of no plain type are left to be unknown
/// fields.
pub(crate) fn merge_json_schema(known: &[Field], schema: &Value, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Field> {
    merge_properties(GENERATED_NAMESPACE, known, schema, is_wanted)
}

fn merge_properties(path: &str, known: &[Field], schema: &Value, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Field> {
    let mut fields = known.to_vec();
    let Some(properties) = schema["properties"].as_object() else { return fields };
    let mut names = Names::new(known, &[]);
    let matches: Vec<Match> = properties.keys().map(|name| names.find(name)).collect();
    for ((name, property), found) in properties.iter().zip(&matches) {
        if !is_wanted(name) {
            continue;
        }
        let path = format!("{path}.{name}");
        if let Some(index) = column_among(*found, &matches) {
            if let Type::Record(nested) = &mut fields[index].ty {
                *nested = merge_properties(&path, nested, property, &|_| true);
            }
        } else if is_column_name(name)
            && let Some(field) = json_field(&path, name, property)
        {
            fields.push(field);
        }
    }
    fields
}

fn json_field(path: &str, name: &str, schema: &Value) -> Option<Field> {
    if let Some(only) = sole_choice(&schema["oneOf"]).or_else(|| sole_choice(&schema["anyOf"])) {
        return json_field(path, name, only);
    }
    let kind = sole_choice(&schema["type"]).unwrap_or(&schema["type"]);
    if path.matches('.').count() >= MAX_DEPTH {
        return None;
    }
    let ty = match (kind.as_str()?, schema["format"].as_str()) {
        ("string", Some("date-time")) => Type::Timestamp { unit: TimeUnit::Micros, local: false },
        ("string", Some("date")) => Type::Date,
        ("string", _) => Type::String,
        ("integer", _) => Type::Long,
        ("number", _) => Type::Double,
        ("boolean", _) => Type::Boolean,
        ("array", _) => Type::List(Box::new(json_field(&format!("{path}.element"), "element", &schema["items"])?)),
        ("object", _) => {
            let fields = merge_properties(path, &[], schema, &|_| true);
            if fields.is_empty() {
                return None;
            }
            Type::Record(fields)
        }
        _ => return None,
    };
    Some(named(path, Field::new(name, ty, true)))
}

fn is_column_name(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// Returns the only one of the `choices` that is not null.
fn sole_choice(choices: &Value) -> Option<&Value> {
    let mut present = choices.as_array()?.iter().filter(|it| *it != "null" && it["type"] != "null");
    let first = present.next()?;
    present.next().is_none().then_some(first)
}
