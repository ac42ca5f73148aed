//! Enforces the lengths and ranges of a spec's schema, as the API server does.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use super::InvalidSpec;

/// The lengths and ranges that a type's schema allows. It is costly to make, so a process keeps it.
pub struct Bounds(Schema);

impl Bounds {
    pub fn of<T: JsonSchema>() -> Self {
        let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
        Self(settings.into_generator().into_root_schema_for::<T>())
    }

    /// Refuses a value for the first of its fields that is out of bounds.
    pub fn check(&self, value: &Value) -> Result<(), InvalidSpec> {
        check_value("spec", value, self.0.as_value())
    }
}

fn check_value(path: &str, value: &Value, schema: &Value) -> Result<(), InvalidSpec> {
    let within = |size: f64, least: &str, most: &str, unit: &str| {
        let (least, most) = (&schema[least], &schema[most]);
        if least.as_f64().is_some_and(|least| size < least) {
            return Err(InvalidSpec(format!("{path} should be at least {least}{unit}")));
        }
        if most.as_f64().is_some_and(|most| size > most) {
            return Err(InvalidSpec(format!("{path} should be at most {most}{unit}")));
        }
        Ok(())
    };
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Number(number) => within(number.as_f64().unwrap_or_default(), "minimum", "maximum", "")?,
        Value::String(text) => within(text.chars().count() as f64, "minLength", "maxLength", " characters long")?,
        Value::Array(items) => {
            within(items.len() as f64, "minItems", "maxItems", " items long")?;
            for (index, item) in items.iter().enumerate() {
                check_value(&format!("{path}[{index}]"), item, &schema["items"])?;
            }
        }
        Value::Object(fields) => {
            within(fields.len() as f64, "minProperties", "maxProperties", " entries long")?;
            for (name, field) in fields {
                check_value(&format!("{path}.{name}"), field, &schema["properties"][name])?;
            }
        }
    }
    Ok(())
}
