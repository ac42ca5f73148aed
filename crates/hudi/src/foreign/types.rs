//! Checks that we would store a table's columns as its files do. Hudi rewrites old files under the newest schema, and
//! corrupts or refuses a column whose stored form has changed.

use serde_json::Value;

use crate::schema::{child_path, decimal_size};
use crate::{Error, Result};

/// Fails at the first field of the Avro schema that our files would store in another form than the table's do.
pub(super) fn require_stored_as_ours(avro_json: &str) -> Result<()> {
    check(&serde_json::from_str(avro_json).map_err(Error::invalid)?, "")
}

/// Checks one type and all that it holds. `field` is the dotted path of the field that has the type.
fn check(node: &Value, field: &str) -> Result<()> {
    let refuse = |what: &str| Err(Error::invalid(format!("its field `{field}` is {what}, which we store differently")));
    if let Value::Array(members) = node {
        let present: Vec<&Value> = members.iter().filter(|member| *member != "null").collect();
        return if let [only] = present[..] { check(only, field) } else { refuse("a union") };
    }
    let has_least_size = || {
        let precision = node["precision"].as_u64().and_then(|precision| u8::try_from(precision).ok());
        precision.map(|precision| u64::from(decimal_size(precision.clamp(1, 38)))) == node["size"].as_u64()
    };
    match (node["type"].as_str(), node["logicalType"].as_str()) {
        (Some("fixed"), Some("decimal")) if has_least_size() => Ok(()),
        (_, Some("decimal")) => refuse("a decimal that is not a fixed of the least size"),
        (Some(kind @ ("enum" | "fixed")), _) => refuse(&format!("an Avro {kind}")),
        (_, Some(time)) if time.contains("time") && !time.ends_with("timestamp-micros") => refuse(&format!("a {time}")),
        (Some("array"), _) => check(&node["items"], field),
        (Some("map"), _) => check(&node["values"], field),
        _ => {
            for child in node["fields"].as_array().into_iter().flatten() {
                check(&child["type"], &child_path(field, child["name"].as_str().unwrap_or_default()))?;
            }
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(ty: &str) -> Result<()> {
        let inner =
            format!(r#"{{"type": "record", "name": "i", "fields": [{{"name": "b", "type": ["null", {ty}]}}]}}"#);
        require_stored_as_ours(&format!(
            r#"{{"type": "record", "name": "r", "fields": [{{"name": "a", "type": {inner}}}]}}"#
        ))
    }

    #[test]
    fn only_the_forms_that_we_write_pass() {
        let decimal =
            |size| format!(r#"{{"type": "fixed", "size": {size}, "logicalType": "decimal", "precision": 10}}"#);
        for same in [&decimal(5), r#""long""#, r#"{"type": "long", "logicalType": "timestamp-micros"}"#] {
            assert!(checked(same).is_ok(), "{same}");
        }
        for other in [&decimal(16), r#""int", "string""#, r#"{"type": "long", "logicalType": "timestamp-millis"}"#] {
            assert!(checked(other).unwrap_err().to_string().contains("`a.b`"), "{other}");
        }
    }
}
