//! Reads an Avro schema. `apache-avro` would accept what a table cannot hold, and its errors name no field.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::{DELETE_MARKER, Field, META_COLUMNS, TimeUnit, Type, child_path, field_error};
use crate::Result;

/// Levels from the record itself down to a plain value, both counted.
const MAX_DEPTH: usize = 32;
/// Counted with named types expanded, since a few lines of references can describe billions of fields.
const MAX_TYPES: usize = 20_000;
const MAX_NAME_BYTES: usize = 255;
const MAX_DECIMAL_PRECISION: u64 = 38;

pub(super) fn parse(avro_json: &str) -> Result<Vec<Field>> {
    let json: Value = serde_json::from_str(avro_json).map_err(|error| {
        if error.to_string().starts_with("recursion limit") {
            too_deep("")
        } else {
            field_error("", format!("is not valid JSON: {error}"))
        }
    })?;
    let top = Parser::default().parse(&json, Place { path: "", namespace: "", depth: 1 })?;
    let (Type::Record(mut fields), false) = (top.ty, top.nullable) else {
        return Err(field_error("", "must be an Avro record"));
    };
    fields.retain(|field| !META_COLUMNS.contains(&field.name.as_str()));
    if fields.is_empty() {
        return Err(field_error("", "has no fields"));
    }
    for field in &fields {
        if field.name == DELETE_MARKER {
            if field.ty != Type::Boolean {
                return Err(field_error(&field.name, "must be a boolean"));
            }
        } else if field.name.to_ascii_lowercase().starts_with("_hoodie_") {
            return Err(field_error(&field.name, "has a name that Hudi reserves"));
        }
    }
    Ok(fields)
}

#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a str,
    namespace: &'a str,
    depth: usize,
}

impl Place<'_> {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    fn full_name(self, name: &str) -> String {
        if name.contains('.') { name.to_owned() } else { child_path(self.namespace, name) }
    }
}

#[derive(Default)]
struct Parser {
    /// `None` while the type's own definition is being read.
    named: HashMap<String, Option<Field>>,
    types_seen: usize,
}

impl Parser {
    /// Returns a field that has no name yet.
    fn parse(&mut self, json: &Value, place: Place) -> Result<Field> {
        if let Value::Array(branches) = json {
            return self.union(branches, place);
        }
        let kind = json.get("type").unwrap_or(json);
        let Some(kind) = kind.as_str() else {
            return Err(field_error(place.path, "has a type that is not a name, a union or a type definition"));
        };
        let ty = match kind {
            "null" => return Err(field_error(place.path, "can only be null, which Hudi cannot store")),
            "boolean" => Type::Boolean,
            "int" => Type::Int,
            "long" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes,
            "array" => Type::List(self.contents(json, "items", "element", place)?),
            "map" => Type::Map(self.contents(json, "values", "value", place)?),
            "record" | "enum" | "fixed" if json.is_object() => return self.definition(kind, json, place),
            name => return self.reference(name, place),
        };
        self.count(place)?;
        Ok(Field::new("", with_logical_type(ty, json, place.path)?, false))
    }

    fn count(&mut self, place: Place) -> Result<()> {
        self.types_seen += 1;
        if place.depth > MAX_DEPTH {
            return Err(too_deep(place.path));
        }
        if self.types_seen > MAX_TYPES {
            return Err(field_error(place.path, format!("takes the schema past the limit of {MAX_TYPES} fields")));
        }
        Ok(())
    }

    fn count_again(&mut self, ty: &Type, place: Place) -> Result<()> {
        self.count(place)?;
        ty.children().iter().try_for_each(|child| self.count_again(&child.ty, place.deeper()))
    }

    fn contents(&mut self, json: &Value, attribute: &str, name: &str, place: Place) -> Result<Box<Field>> {
        let contents = self.parse(required(json, attribute, Some, place.path)?, place.deeper())?;
        Ok(Box::new(Field { name: name.to_owned(), ..contents }))
    }

    fn reference(&mut self, name: &str, place: Place) -> Result<Field> {
        match self.named.get(&place.full_name(name)).or_else(|| self.named.get(name)).cloned() {
            Some(Some(field)) => self.count_again(&field.ty, place).map(|()| field),
            Some(None) => Err(field_error(place.path, format!("makes `{name}` recursive, which Hudi cannot store"))),
            None => Err(field_error(place.path, format!("has the unknown type `{name}`"))),
        }
    }

    fn definition(&mut self, kind: &str, json: &Value, place: Place) -> Result<Field> {
        self.count(place)?;
        let namespace = json["namespace"].as_str().unwrap_or(place.namespace);
        let name = Place { namespace, ..place }.full_name(required(json, "name", Value::as_str, place.path)?);
        if self.named.insert(name.clone(), None).is_some() {
            return Err(field_error(place.path, format!("defines the type `{name}` a second time")));
        }
        let ty = match kind {
            "record" => {
                let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
                Type::Record(self.record_fields(json, Place { namespace, ..place })?)
            }
            "enum" => Type::Enum(required(json, "symbols", symbols, place.path)?),
            _ => Type::Fixed(required(json, "size", |size| size.as_u64()?.try_into().ok(), place.path)?),
        };
        let ty = with_logical_type(ty, json, place.path)?;
        let field =
            Field { type_name: Some(name.as_str().into()), type_aliases: aliases(json), ..Field::new("", ty, false) };
        self.named.insert(name, Some(field.clone()));
        Ok(field)
    }

    fn record_fields(&mut self, json: &Value, place: Place) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        let mut names = HashSet::new();
        for entry in required(json, "fields", Value::as_array, place.path)? {
            let name = entry["name"].as_str().filter(|name| !name.is_empty());
            let name = name.ok_or_else(|| field_error(place.path, "has a field with no name"))?;
            let path = child_path(place.path, name);
            if !is_legal_name(name) {
                let rule = format!("up to {MAX_NAME_BYTES} ASCII letters, digits and underscores, and no digit first");
                return Err(field_error(&path, format!("has an illegal name: use {rule}")));
            }
            if !names.insert(name.to_ascii_lowercase()) {
                return Err(field_error(&path, "is declared twice; Hudi's readers ignore the case of names"));
            }
            let field = self.parse(required(entry, "type", Some, &path)?, Place { path: &path, ..place.deeper() })?;
            let default = entry.get("default").filter(|default| !default.is_null()).cloned().map(Arc::new);
            fields.push(Field { name: name.to_owned(), aliases: aliases(entry), default, ..field });
        }
        if fields.is_empty() {
            return Err(field_error(place.path, "has no fields, and Parquet cannot store an empty record"));
        }
        Ok(fields)
    }

    /// Maps a union as Spark does.
    fn union(&mut self, branches: &[Value], place: Place) -> Result<Field> {
        if branches.iter().any(Value::is_array) {
            return Err(field_error(place.path, "has a union directly inside a union"));
        }
        let is_null = |branch: &Value| branch.get("type").unwrap_or(branch) == "null";
        let nullable = branches.iter().any(is_null);
        let branches: Vec<_> = branches.iter().filter(|branch| !is_null(branch)).collect();
        if let [only] = branches[..] {
            return Ok(Field { nullable, ..self.parse(only, place)? });
        }
        self.count(place)?;
        let mut members = Vec::new();
        let mut tags = HashSet::new();
        for (index, branch) in branches.into_iter().enumerate() {
            let member = self.parse(branch, place.deeper())?;
            if !tags.insert(member.union_tag().to_owned()) {
                return Err(field_error(place.path, format!("has `{}` twice in a union", member.union_tag())));
            }
            members.push(Field { name: format!("member{index}"), nullable: true, ..member });
        }
        let ty = match members.iter().map(|member| &member.ty).collect::<Vec<_>>()[..] {
            [] => return Err(field_error(place.path, "can only be null, which Hudi cannot store")),
            [Type::Int, Type::Long] | [Type::Long, Type::Int] => Type::Long,
            [Type::Float, Type::Double] | [Type::Double, Type::Float] => Type::Double,
            _ => Type::Union(members),
        };
        Ok(Field::new("", ty, nullable))
    }
}

fn with_logical_type(base: Type, json: &Value, path: &str) -> Result<Type> {
    let Some(logical) = json["logicalType"].as_str() else { return Ok(base) };
    let timestamp = |unit| (Type::Timestamp { unit, local: logical.starts_with("local-") }, base == Type::Long);
    let (ty, suits_base) = match logical {
        "decimal" => (decimal(json, path)?, matches!(base, Type::Bytes | Type::Fixed(_))),
        "uuid" => (Type::Uuid, matches!(base, Type::String | Type::Fixed(16))),
        "date" => (Type::Date, base == Type::Int),
        "time-millis" => (Type::Time(TimeUnit::Millis), base == Type::Int),
        "time-micros" => (Type::Time(TimeUnit::Micros), base == Type::Long),
        "timestamp-millis" | "local-timestamp-millis" => timestamp(TimeUnit::Millis),
        "timestamp-micros" | "local-timestamp-micros" => timestamp(TimeUnit::Micros),
        "timestamp-nanos" | "local-timestamp-nanos" => timestamp(TimeUnit::Nanos),
        // Avro has readers ignore a logical type that they do not know.
        _ => return Ok(base),
    };
    if suits_base { Ok(ty) } else { Err(field_error(path, format!("cannot be {logical} on top of {base}"))) }
}

fn decimal(json: &Value, path: &str) -> Result<Type> {
    let scale = json.get("scale").map_or(Some(0), Value::as_u64);
    match (json["precision"].as_u64(), scale) {
        (Some(precision @ 1..=MAX_DECIMAL_PRECISION), Some(scale)) if scale <= precision => {
            Ok(Type::Decimal { precision: precision as u8, scale: scale as u8 })
        }
        _ => Err(field_error(
            path,
            format!("needs a precision from 1 to {MAX_DECIMAL_PRECISION}, and a scale from 0 to the precision"),
        )),
    }
}

/// Of a field or a named type. Unlike a name, an alias may be any text.
pub fn aliases(json: &Value) -> Vec<String> {
    json["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn symbols(json: &Value) -> Option<Arc<[String]>> {
    let symbols = json.as_array().filter(|symbols| !symbols.is_empty())?;
    symbols.iter().map(|symbol| symbol.as_str().map(str::to_owned)).collect()
}

fn required<'a, T>(json: &'a Value, attribute: &str, read: impl Fn(&'a Value) -> Option<T>, path: &str) -> Result<T> {
    json.get(attribute).and_then(read).ok_or_else(|| field_error(path, format!("needs a valid `{attribute}`")))
}

fn is_legal_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn too_deep(path: &str) -> crate::Error {
    field_error(path, format!("is nested past the limit of {MAX_DEPTH} levels"))
}
