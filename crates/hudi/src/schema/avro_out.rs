//! Writes Avro schemas: the declared one for us, and the stored one for Hudi.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::types::{Stored, decimal_size};
use super::{Field, Type};

const TOP_RECORD: &str = "tributary.table_record";

/// Writes the declared types and defaults in one canonical spelling, which parses back to the same fields.
pub(super) fn declared(fields: &[Field]) -> String {
    let top = Type::Record(Vec::new());
    let mut writer = DeclaredWriter { defined: HashMap::from([(TOP_RECORD.to_owned(), &top)]) };
    json!({"type": "record", "name": TOP_RECORD, "fields": writer.fields(fields)}).to_string()
}

/// Writes a declared schema. Avro defines a named type once, and refers to it by name afterwards.
struct DeclaredWriter<'a> {
    /// The named types that are defined so far.
    defined: HashMap<String, &'a Type>,
}

impl<'a> DeclaredWriter<'a> {
    fn fields(&mut self, fields: &'a [Field]) -> Value {
        let entries = fields.iter().map(|field| {
            let mut entry = json!({"name": field.name, "type": self.type_with_null(field)});
            if let Some(default) = &field.default {
                entry["default"] = Value::clone(default);
            }
            if !field.aliases.is_empty() {
                entry["aliases"] = json!(field.aliases);
            }
            entry
        });
        entries.collect()
    }

    fn type_with_null(&mut self, field: &'a Field) -> Value {
        let ty = self.type_without_null(field);
        if !field.nullable {
            return ty;
        }
        let mut branches = if let Value::Array(branches) = ty { branches } else { vec![ty] };
        // A default belongs to the first branch.
        branches.insert(if field.default.is_some() { branches.len() } else { 0 }, json!("null"));
        Value::Array(branches)
    }

    /// Writes a field's type. A named type is defined at its first use.
    fn type_without_null(&mut self, field: &'a Field) -> Value {
        let Some(name) = &field.type_name else { return self.unnamed_type(&field.ty) };
        let mut name = name.to_string();
        // Two uses of one named type differ once only one of them has evolved.
        while let Some(&defined) = self.defined.get(&name) {
            if *defined == field.ty {
                return json!(name);
            }
            name.push('_');
        }
        self.defined.insert(name.clone(), &field.ty);
        let mut definition = self.unnamed_type(&field.ty);
        let fixed_size = match field.ty {
            Type::Decimal { precision, .. } => Some(decimal_size(precision)),
            Type::Uuid => Some(16),
            _ => None,
        };
        if let Some(size) = fixed_size {
            definition["type"] = json!("fixed");
            definition["size"] = json!(size);
        }
        if !name.contains('.') {
            definition["namespace"] = json!("");
        }
        if !field.type_aliases.is_empty() {
            definition["aliases"] = json!(field.type_aliases);
        }
        definition["name"] = json!(name);
        definition
    }

    fn unnamed_type(&mut self, ty: &'a Type) -> Value {
        match ty {
            Type::Boolean | Type::Int | Type::Long | Type::Float | Type::Double | Type::String | Type::Bytes => {
                json!(ty.avro_base())
            }
            Type::Uuid | Type::Date | Type::Time(_) | Type::Timestamp { .. } => {
                json!({"type": ty.avro_base(), "logicalType": ty.to_string()})
            }
            Type::Decimal { precision, scale } => {
                json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
            }
            Type::Enum(symbols) => json!({"type": "enum", "symbols": symbols[..]}),
            Type::Fixed(size) => json!({"type": "fixed", "size": size}),
            Type::List(element) => json!({"type": "array", "items": self.type_with_null(element)}),
            Type::Map(value) => json!({"type": "map", "values": self.type_with_null(value)}),
            Type::Record(fields) => json!({"type": "record", "fields": self.fields(fields)}),
            Type::Union(members) => members.iter().map(|member| self.type_without_null(member)).collect(),
        }
    }
}

/// Writes the stored types under Spark's names, without which Hudi 0.15 refuses to upsert.
pub(super) fn stored(fields: &[Field], table_name: &str) -> String {
    let table = sanitized(table_name);
    stored_record(fields, &format!("{table}_record"), &format!("hoodie.{table}")).to_string()
}

/// Makes an Avro name of a table's name, as Hudi does.
fn sanitized(table_name: &str) -> String {
    let mut name = String::new();
    for (index, character) in table_name.chars().enumerate() {
        if character == '_' || character.is_ascii_alphabetic() || (index > 0 && character.is_ascii_digit()) {
            name.push(character);
        } else {
            name.push_str("__");
        }
    }
    name
}

fn stored_record(fields: &[Field], name: &str, namespace: &str) -> Value {
    let full_name = format!("{namespace}.{name}");
    let entries = fields.iter().map(|field| {
        let mut entry = json!({"name": field.name, "type": stored_type(field, &field.name, &full_name)});
        if field.nullable {
            entry["default"] = Value::Null;
        }
        entry
    });
    json!({"type": "record", "name": name, "namespace": namespace, "fields": entries.collect::<Value>()})
}

/// Writes a field's stored type. `name` is that of the nearest record field, since lists and maps add nothing to names.
fn stored_type(field: &Field, name: &str, namespace: &str) -> Value {
    let ty = match field.ty.stored() {
        Stored::Boolean => json!("boolean"),
        Stored::Int => json!("int"),
        Stored::Long => json!("long"),
        Stored::Float => json!("float"),
        Stored::Double => json!("double"),
        Stored::String => json!("string"),
        Stored::Bytes => json!("bytes"),
        Stored::Decimal { precision, scale } => json!({
            "type": "fixed", "name": "fixed", "namespace": format!("{namespace}.{name}"),
            "size": decimal_size(precision), "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        Stored::Date => json!({"type": "int", "logicalType": "date"}),
        Stored::Micros { local: false } => json!({"type": "long", "logicalType": "timestamp-micros"}),
        Stored::Micros { local: true } => json!({"type": "long", "logicalType": "local-timestamp-micros"}),
        Stored::List(element) => json!({"type": "array", "items": stored_type(element, name, namespace)}),
        Stored::Map(value) => json!({"type": "map", "values": stored_type(value, name, namespace)}),
        Stored::Struct(fields) => stored_record(fields, name, namespace),
    };
    if field.nullable { json!(["null", ty]) } else { ty }
}
