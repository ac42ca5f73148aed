//! Enforces the lengths and ranges of a spec's schema, as the API server does.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::Value;

use super::InvalidSpec;

/// Costly, and the operator validates in every reconcile, so callers keep it.
pub fn schema<Spec: JsonSchema>() -> Schema {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Spec>()
}

pub fn check(spec: &impl Serialize, schema: &Schema) -> Result<(), InvalidSpec> {
    let value = serde_json::to_value(spec).map_err(|error| InvalidSpec(error.to_string()))?;
    check_value("spec", &value, schema.as_value())
}

fn check_value(path: &str, value: &Value, schema: &Value) -> Result<(), InvalidSpec> {
    let within = |size: f64, least: &str, most: &str, unit: &str| match (&schema[least], &schema[most]) {
        (least, _) if least.as_f64().is_some_and(|least| size < least) => {
            Err(InvalidSpec(format!("{path} should be at least {least}{unit}")))
        }
        (_, most) if most.as_f64().is_some_and(|most| size > most) => {
            Err(InvalidSpec(format!("{path} should be at most {most}{unit}")))
        }
        _ => Ok(()),
    };
    match value {
        Value::Null | Value::Bool(_) => Ok(()),
        Value::Number(number) => within(number.as_f64().unwrap_or_default(), "minimum", "maximum", ""),
        Value::String(text) => within(text.chars().count() as f64, "minLength", "maxLength", " characters long"),
        Value::Array(items) => {
            within(items.len() as f64, "minItems", "maxItems", " items long")?;
            let mut items = items.iter().enumerate();
            items.try_for_each(|(place, item)| check_value(&format!("{path}[{place}]"), item, &schema["items"]))
        }
        Value::Object(fields) => {
            within(fields.len() as f64, "minProperties", "maxProperties", " entries long")?;
            let mut fields = fields.iter();
            fields.try_for_each(|(name, field)| {
                check_value(&format!("{path}.{name}"), field, &schema["properties"][name])
            })
        }
    }
}
