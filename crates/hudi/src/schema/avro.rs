//! The one parser of Avro schemas. It turns JSON into a tree of [`Node`]s, and resolves the names in it.
//!
//! A table's schema and a producer's schema are both derived from that tree. They accept different things, and word
//! their errors for different readers. So the parser never fails: what is missing or malformed is marked in the tree,
//! for its user to report. `apache-avro` would accept what a table cannot hold, and its errors name no field.
//!
//! The tree grows only with the JSON, since a reference is not expanded. Whoever expands one must limit the result.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::child_path;

/// Each name is joined with the namespace around it. So a small schema with a long namespace could take any amount of
/// time and memory, if the bytes of all those namespaces together had no limit.
pub const MAX_NAMESPACE_BYTES: usize = 16 << 20;

/// One type, as the schema spells it.
pub struct Node<'a> {
    /// What type it is.
    pub kind: Kind<'a>,
    /// Its JSON, for attributes such as `logicalType`.
    pub attributes: &'a Value,
}

/// The forms that a type can take in a schema.
pub enum Kind<'a> {
    /// The primitive `null`.
    Null,
    /// The primitive `boolean`.
    Boolean,
    /// The primitive `int`.
    Int,
    /// The primitive `long`.
    Long,
    /// The primitive `float`.
    Float,
    /// The primitive `double`.
    Double,
    /// The primitive `string`.
    String,
    /// The primitive `bytes`.
    Bytes,
    /// An array of this type.
    Array(Box<Node<'a>>),
    /// A map from strings to this type.
    Map(Box<Node<'a>>),
    /// A union of these branches.
    Union(Vec<Node<'a>>),
    /// A record, an enum or a fixed type.
    Definition(Box<Definition<'a>>),
    /// The name of a type that is defined elsewhere.
    Reference(Reference<'a>),
    /// An object whose `type` is no name, but this type. Avro does not allow that, but some producers write it.
    Wrapped(Box<Node<'a>>),
    /// The definition lacks a name. This is its keyword, such as `record`.
    Unnamed(&'a str),
    /// The attribute of this name should have held the type, and is absent.
    Missing(&'static str),
    /// The names so far have used up [`MAX_NAMESPACE_BYTES`], so this one is not resolved.
    PastNamespaceLimit,
    /// The JSON is no type at all.
    Invalid,
}

/// The definition of a named type.
pub struct Definition<'a> {
    /// It tells this definition from all others that its [`Parser`] has read.
    pub id: usize,
    /// The name, with its namespace.
    pub name: String,
    /// Other names of the type.
    pub aliases: Vec<String>,
    /// It is true if an earlier definition has the same name.
    pub is_repeated: bool,
    /// What is defined.
    pub body: Body<'a>,
}

/// What a named type consists of. It holds `None` if the attribute that says so is missing or malformed.
pub enum Body<'a> {
    /// A record has fields.
    Record(Option<Vec<RecordField<'a>>>),
    /// An enum has symbols.
    Enum(Option<Arc<[String]>>),
    /// A fixed type has a size in bytes.
    Fixed(Option<usize>),
}

/// One field of a record.
pub struct RecordField<'a> {
    /// Its name, unless it has none.
    pub name: Option<&'a str>,
    /// Its other names. Unlike a name, an alias may be any text.
    pub aliases: Vec<String>,
    /// Its default, unless that is null.
    pub default: Option<&'a Value>,
    /// Its type.
    pub ty: Node<'a>,
}

/// A use of a named type. It may lie within the very definition that it means.
pub struct Reference<'a> {
    /// The name as it is written.
    pub name: &'a str,
    /// The id of the definition that it means by Avro's rules, if there is one so far.
    pub target: Option<usize>,
    /// The same, if a name with dots may also be relative to the namespace around it.
    pub lenient_target: Option<usize>,
}

/// Parses schemas. Each may use the names that the earlier ones have defined.
#[derive(Default)]
pub struct Parser {
    ids_by_name: HashMap<String, usize>,
    next_id: usize,
    namespace_bytes: usize,
}

impl Parser {
    /// Parses one schema. The JSON parser has already bounded its depth.
    pub fn parse<'a>(&mut self, json: &'a Value) -> Node<'a> {
        self.node(json, "")
    }

    fn node<'a>(&mut self, json: &'a Value, namespace: &str) -> Node<'a> {
        let kind = match (json, json.get("type")) {
            (Value::Array(branches), _) => Kind::Union(branches.iter().map(|it| self.node(it, namespace)).collect()),
            (Value::String(name), _) | (_, Some(Value::String(name))) => self.named(name, json, namespace),
            (_, Some(inner)) => Kind::Wrapped(self.node(inner, namespace).into()),
            (_, None) => Kind::Invalid,
        };
        Node { kind, attributes: json }
    }

    /// Parses a type that is given by a keyword or a name, either alone or as the `type` of an object.
    fn named<'a>(&mut self, name: &'a str, json: &'a Value, namespace: &str) -> Kind<'a> {
        match name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "int" => Kind::Int,
            "long" => Kind::Long,
            "float" => Kind::Float,
            "double" => Kind::Double,
            "string" => Kind::String,
            "bytes" => Kind::Bytes,
            "array" => Kind::Array(self.child(json, "items", namespace).into()),
            "map" => Kind::Map(self.child(json, "values", namespace).into()),
            _ => self.definition_or_reference(name, json, namespace),
        }
    }

    fn definition_or_reference<'a>(&mut self, name: &'a str, json: &'a Value, namespace: &str) -> Kind<'a> {
        self.namespace_bytes += namespace.len();
        if self.namespace_bytes > MAX_NAMESPACE_BYTES {
            Kind::PastNamespaceLimit
        } else if matches!(name, "record" | "enum" | "fixed") && json.is_object() {
            self.definition(name, json, namespace)
        } else {
            Kind::Reference(self.reference(name, namespace))
        }
    }

    /// Parses the type that an attribute of `json` holds.
    fn child<'a>(&mut self, json: &'a Value, attribute: &'static str, namespace: &str) -> Node<'a> {
        match json.get(attribute) {
            Some(child) => self.node(child, namespace),
            None => Node { kind: Kind::Missing(attribute), attributes: &Value::Null },
        }
    }

    fn reference<'a>(&self, name: &'a str, namespace: &str) -> Reference<'a> {
        let id_of = |name: &str| self.ids_by_name.get(name).copied();
        let target = id_of(&full_name(name, namespace)).or_else(|| id_of(name));
        // A definition may spell out its empty namespace, as `.name`.
        let lenient_target = id_of(&format!("{namespace}.{name}")).or(target).or_else(|| id_of(&format!(".{name}")));
        Reference { name, target, lenient_target }
    }

    fn definition<'a>(&mut self, keyword: &'a str, json: &'a Value, outer_namespace: &str) -> Kind<'a> {
        let Some(name) = json["name"].as_str() else { return Kind::Unnamed(keyword) };
        let name = full_name(name, json["namespace"].as_str().unwrap_or(outer_namespace));
        let id = self.next_id;
        self.next_id += 1;
        let is_repeated = self.ids_by_name.insert(name.clone(), id).is_some();

        let namespace = name.rsplit_once('.').map_or("", |(namespace, _)| namespace);
        let body = match keyword {
            "record" => Body::Record(self.fields(&json["fields"], namespace)),
            "enum" => Body::Enum(symbols(&json["symbols"])),
            _ => Body::Fixed(json["size"].as_u64().and_then(|size| size.try_into().ok())),
        };
        // A type within the body may have taken the same name.
        self.ids_by_name.insert(name.clone(), id);
        Kind::Definition(Box::new(Definition { id, name, aliases: aliases(json), is_repeated, body }))
    }

    fn fields<'a>(&mut self, json: &'a Value, namespace: &str) -> Option<Vec<RecordField<'a>>> {
        let fields = json.as_array()?.iter().map(|field| RecordField {
            name: field["name"].as_str(),
            aliases: aliases(field),
            default: field.get("default").filter(|default| !default.is_null()),
            ty: self.child(field, "type", namespace),
        });
        Some(fields.collect())
    }
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') { name.to_owned() } else { child_path(namespace, name) }
}

fn aliases(json: &Value) -> Vec<String> {
    json["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

fn symbols(json: &Value) -> Option<Arc<[String]>> {
    json.as_array()?.iter().map(|symbol| symbol.as_str().map(str::to_owned)).collect()
}
