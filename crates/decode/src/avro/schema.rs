//! Derives a [`Wire`] from a producer's Avro schema. It accepts more than a table's schema may have, since a field that
//! no column could hold may still be skipped.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tributary_hudi::schema::avro::{Body, Definition, Kind, MAX_NAMESPACE_BYTES, Node, Parser, RecordField, Reference};

use crate::schema::wire::{LogicalType, Name, Wire, WireField, check_limits, is_variable_decimal};

/// Parses a schema. The `references` define the named types that it uses, each before its own users.
pub(crate) fn parse_schema(avro_json: &str, references: &[String]) -> Result<Wire, String> {
    let mut parser = Parser::default();
    let mut converter = Converter::default();
    let mut parse = |text: &str| {
        let json = serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
        converter.convert(&parser.parse(&json), 0)
    };
    for reference in references {
        parse(reference)?;
    }
    parse(avro_json)
}

#[derive(Default)]
struct Converter {
    /// The named types whose definitions are complete, by their ids.
    defined: HashMap<usize, Wire>,
    types_seen: usize,
}

impl Converter {
    fn convert(&mut self, node: &Node, depth: usize) -> Result<Wire, String> {
        self.count(depth)?;
        if let Kind::Wrapped(inner) = &node.kind {
            return self.convert(inner, depth + 1);
        }
        let logical = logical_type(node.attributes)?;
        Ok(match &node.kind {
            Kind::Null => Wire::Null,
            Kind::Boolean => Wire::Boolean,
            Kind::Int => Wire::Int(logical),
            Kind::Long => Wire::Long(logical),
            Kind::Float => Wire::Float,
            Kind::Double => Wire::Double,
            Kind::String => Wire::Text(logical),
            Kind::Bytes => Wire::Bytes(logical),
            Kind::Array(items) => Wire::List(self.convert(items, depth + 1)?.into()),
            Kind::Map(values) => Wire::Map(self.convert(values, depth + 1)?.into()),
            Kind::Union(branches) => {
                Wire::Union(branches.iter().map(|branch| self.convert(branch, depth + 1)).collect::<Result<_, _>>()?)
            }
            Kind::Definition(definition) => self.definition(definition, logical, depth)?,
            Kind::Reference(reference) => self.reference(reference, depth)?,
            Kind::Unnamed(keyword) => return Err(lacks(keyword, "name")),
            Kind::PastNamespaceLimit => {
                return Err(format!("it is past the limit of {} MiB of namespaces", MAX_NAMESPACE_BYTES >> 20));
            }
            Kind::Wrapped(_) | Kind::Missing(_) | Kind::Invalid => {
                return Err("it has a type that is none of Avro's".into());
            }
        })
    }

    fn reference(&mut self, Reference { name, lenient_target, .. }: &Reference, depth: usize) -> Result<Wire, String> {
        let id = lenient_target.ok_or_else(|| format!("it uses the unknown type `{name}`"))?;
        let Some(wire) = self.defined.get(&id).cloned() else {
            return Err(format!("its type `{name}` is recursive, which Hudi cannot store"));
        };
        self.count_expanded(&wire, depth)?;
        Ok(wire)
    }

    fn definition(&mut self, definition: &Definition, logical: LogicalType, depth: usize) -> Result<Wire, String> {
        // A dot at the start stands for the empty namespace.
        let own = definition.name.strip_prefix('.').filter(|rest| !rest.contains('.')).unwrap_or(&definition.name);
        let name = Arc::new(Name { own: own.to_owned(), aliases: definition.aliases.clone() });
        let wire = match &definition.body {
            Body::Record(_) if is_variable_decimal(own) => Wire::VariableDecimal,
            Body::Record(fields) => {
                let fields = fields.as_ref().ok_or_else(|| lacks("record", "fields"))?;
                Wire::Record(name, fields.iter().map(|field| self.field(field, depth)).collect::<Result<_, _>>()?)
            }
            Body::Enum(symbols) => Wire::Enum(name, symbols.clone().ok_or_else(|| lacks("enum", "symbols"))?),
            Body::Fixed(size) => Wire::Fixed(name, size.ok_or_else(|| lacks("fixed", "size"))?, logical),
        };
        self.defined.insert(definition.id, wire.clone());
        Ok(wire)
    }

    fn field(&mut self, field: &RecordField, depth: usize) -> Result<WireField, String> {
        let own = field.name.ok_or_else(|| lacks("record", "fields"))?.to_owned();
        let (name, wire) = (Name { own, aliases: field.aliases.clone() }, self.convert(&field.ty, depth + 1)?);
        Ok(WireField { name, wire, default: field.default.cloned() })
    }

    fn count(&mut self, depth: usize) -> Result<(), String> {
        self.types_seen += 1;
        // A nullable field is two levels here.
        check_limits(depth / 2, self.types_seen)
    }

    fn count_expanded(&mut self, wire: &Wire, depth: usize) -> Result<(), String> {
        self.count(depth)?;
        wire.children().into_iter().try_for_each(|child| self.count_expanded(child, depth + 1))
    }
}

fn logical_type(attributes: &Value) -> Result<LogicalType, String> {
    let name = attributes["logicalType"].as_str().or(attributes["connect.name"].as_str()).unwrap_or_default();
    match attributes.get("scale") {
        Some(scale) => LogicalType::named(name, &attributes["precision"], scale),
        None => LogicalType::of_connect(name, &attributes["connect.parameters"], &attributes["precision"]),
    }
}

fn lacks(keyword: &str, attribute: &str) -> String {
    format!("it has a {keyword} without valid {attribute}")
}
