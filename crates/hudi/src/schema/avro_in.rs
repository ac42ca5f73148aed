//! Derives a table's fields from an Avro schema, and refuses by name what a table cannot hold.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use super::avro::{Body, Definition, Kind, MAX_NAMESPACE_BYTES, Node, Parser, RecordField, Reference};
use super::{DELETE_MARKER, Field, META_COLUMNS, TimeUnit, Type, child_path, field_error};
use crate::{Error, Result};

/// This counts the levels from the record itself down to a plain value, both included.
const MAX_DEPTH: usize = 32;
/// Named types count at each use, since a few lines of references can describe billions of fields.
const MAX_TYPES: usize = 20_000;
const MAX_NAME_BYTES: usize = 255;
const MAX_DECIMAL_PRECISION: u64 = 38;
const ONLY_NULL: &str = "can only be null, which Hudi cannot store";

/// Returns the data columns that an Avro record schema declares.
pub(super) fn parse(avro_json: &str) -> Result<Vec<Field>> {
    let json: Value = serde_json::from_str(avro_json).map_err(|error| {
        if error.to_string().starts_with("recursion limit") {
            too_deep("")
        } else {
            field_error("", format!("is not valid JSON: {error}"))
        }
    })?;
    let top = Converter::default().convert(&Parser::default().parse(&json), Location { path: "", depth: 1 })?;
    let (Type::Record(mut fields), false) = (top.ty, top.nullable) else {
        return Err(field_error("", "must be an Avro record"));
    };
    fields.retain(|field| !META_COLUMNS.contains(&field.name.as_str()));
    if fields.is_empty() {
        return Err(field_error("", "has no fields"));
    }
    for field in &fields {
        if field.name == DELETE_MARKER && field.ty != Type::Boolean {
            return Err(field_error(&field.name, "must be a boolean"));
        }
        if field.name != DELETE_MARKER && field.name.to_ascii_lowercase().starts_with("_hoodie_") {
            return Err(field_error(&field.name, "has a name that Hudi reserves"));
        }
    }
    Ok(fields)
}

/// Where in the schema a type is.
#[derive(Clone, Copy)]
struct Location<'a> {
    /// The dotted path of record fields.
    path: &'a str,
    depth: usize,
}

impl Location<'_> {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    /// Refuses the type here for a missing or malformed attribute.
    fn lacks(self, attribute: &str) -> Error {
        self.error(format!("needs a valid `{attribute}`"))
    }

    fn error(self, problem: impl Display) -> Error {
        field_error(self.path, problem)
    }
}

/// Turns the parsed types of one schema into fields, and holds them to the limits.
#[derive(Default)]
struct Converter {
    /// The named types whose definitions are complete, by their ids.
    defined: HashMap<usize, Field>,
    types_seen: usize,
}

impl Converter {
    /// Converts one type to a field that has no name yet.
    fn convert(&mut self, node: &Node, at: Location) -> Result<Field> {
        let ty = match &node.kind {
            Kind::Boolean => Type::Boolean,
            Kind::Int => Type::Int,
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::String => Type::String,
            Kind::Bytes => Type::Bytes,
            Kind::Array(items) => Type::List(self.contents(items, "element", at)?),
            Kind::Map(values) => Type::Map(self.contents(values, "value", at)?),
            Kind::Union(branches) => return self.union(branches, at),
            Kind::Definition(definition) => return self.definition(definition, node.attributes, at),
            Kind::Reference(reference) => return self.reference(reference, at),
            Kind::Null => return Err(at.error(ONLY_NULL)),
            Kind::Missing(attribute) => return Err(at.lacks(attribute)),
            Kind::Unnamed(_) => {
                self.count(at)?;
                return Err(at.lacks("name"));
            }
            Kind::PastNamespaceLimit => {
                let mib = MAX_NAMESPACE_BYTES >> 20;
                return Err(at.error(format!("takes the schema past the limit of {mib} MiB of namespaces")));
            }
            Kind::Wrapped(_) | Kind::Invalid => {
                return Err(at.error("has a type that is not a name, a union or a type definition"));
            }
        };
        self.count(at)?;
        Ok(Field::new("", with_logical_type(ty, node.attributes, at.path)?, false))
    }

    /// Counts one more type against the limits.
    fn count(&mut self, at: Location) -> Result<()> {
        self.types_seen += 1;
        if at.depth > MAX_DEPTH {
            return Err(too_deep(at.path));
        }
        if self.types_seen > MAX_TYPES {
            return Err(at.error(format!("takes the schema past the limit of {MAX_TYPES} fields")));
        }
        Ok(())
    }

    /// Counts a named type at another place that uses it, with all that it holds.
    fn count_expanded(&mut self, ty: &Type, at: Location) -> Result<()> {
        self.count(at)?;
        ty.children().iter().try_for_each(|child| self.count_expanded(&child.ty, at.deeper()))
    }

    /// Converts the elements of a list or the values of a map, and calls them `name`.
    fn contents(&mut self, node: &Node, name: &str, at: Location) -> Result<Box<Field>> {
        Ok(Box::new(Field { name: name.to_owned(), ..self.convert(node, at.deeper())? }))
    }

    fn reference(&mut self, Reference { name, target, .. }: &Reference, at: Location) -> Result<Field> {
        let id = target.ok_or_else(|| at.error(format!("has the unknown type `{name}`")))?;
        let Some(field) = self.defined.get(&id).cloned() else {
            return Err(at.error(format!("makes `{name}` recursive, which Hudi cannot store")));
        };
        self.count_expanded(&field.ty, at)?;
        Ok(field)
    }

    fn definition(&mut self, definition: &Definition, attributes: &Value, at: Location) -> Result<Field> {
        self.count(at)?;
        if definition.is_repeated {
            return Err(at.error(format!("defines the type `{}` a second time", definition.name)));
        }
        let ty = match &definition.body {
            Body::Record(Some(fields)) => Type::Record(self.record_fields(fields, at)?),
            Body::Enum(Some(symbols)) if !symbols.is_empty() => Type::Enum(Arc::clone(symbols)),
            Body::Fixed(Some(size)) => Type::Fixed(*size),
            Body::Record(None) => return Err(at.lacks("fields")),
            Body::Enum(_) => return Err(at.lacks("symbols")),
            Body::Fixed(None) => return Err(at.lacks("size")),
        };
        let field = Field {
            type_name: Some(definition.name.as_str().into()),
            type_aliases: definition.aliases.clone(),
            ..Field::new("", with_logical_type(ty, attributes, at.path)?, false)
        };
        self.defined.insert(definition.id, field.clone());
        Ok(field)
    }

    fn record_fields(&mut self, entries: &[RecordField], at: Location) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        let mut names = HashSet::new();
        for entry in entries {
            let name = entry.name.filter(|name| !name.is_empty());
            let name = name.ok_or_else(|| at.error("has a field with no name"))?;
            let path = child_path(at.path, name);
            if !is_legal_name(name) {
                let rule = format!("up to {MAX_NAME_BYTES} ASCII letters, digits and underscores, and no digit first");
                return Err(field_error(&path, format!("has an illegal name: use {rule}")));
            }
            if !names.insert(name.to_ascii_lowercase()) {
                return Err(field_error(&path, "is declared twice; Hudi's readers ignore the case of names"));
            }
            let field = self.convert(&entry.ty, Location { path: &path, ..at.deeper() })?;
            let default = entry.default.cloned().map(Arc::new);
            fields.push(Field { name: name.to_owned(), aliases: entry.aliases.clone(), default, ..field });
        }
        if fields.is_empty() {
            return Err(at.error("has no fields, and Parquet cannot store an empty record"));
        }
        Ok(fields)
    }

    /// Maps a union as Spark does.
    fn union(&mut self, branches: &[Node], at: Location) -> Result<Field> {
        if branches.iter().any(|branch| matches!(branch.kind, Kind::Union(_))) {
            return Err(at.error("has a union directly inside a union"));
        }
        let present: Vec<_> = branches.iter().filter(|branch| !matches!(branch.kind, Kind::Null)).collect();
        let nullable = present.len() < branches.len();
        if let [only] = present[..] {
            return Ok(Field { nullable, ..self.convert(only, at)? });
        }
        self.count(at)?;
        let mut members = Vec::new();
        let mut tags = HashSet::new();
        for (index, branch) in present.into_iter().enumerate() {
            let member = self.convert(branch, at.deeper())?;
            if !tags.insert(member.union_tag().to_owned()) {
                return Err(at.error(format!("has `{}` twice in a union", member.union_tag())));
            }
            members.push(Field { name: format!("member{index}"), nullable: true, ..member });
        }
        let ty = match members.iter().map(|member| &member.ty).collect::<Vec<_>>()[..] {
            [] => return Err(at.error(ONLY_NULL)),
            [Type::Int, Type::Long] | [Type::Long, Type::Int] => Type::Long,
            [Type::Float, Type::Double] | [Type::Double, Type::Float] => Type::Double,
            _ => Type::Union(members),
        };
        Ok(Field::new("", ty, nullable))
    }
}

/// Applies the `logicalType` attribute in `json` to the type that it annotates.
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
    if let (Some(precision @ 1..=MAX_DECIMAL_PRECISION), Some(scale)) = (json["precision"].as_u64(), scale)
        && scale <= precision
    {
        return Ok(Type::Decimal { precision: precision as u8, scale: scale as u8 });
    }
    let why = format!("needs a precision from 1 to {MAX_DECIMAL_PRECISION}, and a scale from 0 to the precision");
    Err(field_error(path, why))
}

fn is_legal_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn too_deep(path: &str) -> Error {
    field_error(path, format!("is nested past the limit of {MAX_DEPTH} levels"))
}
