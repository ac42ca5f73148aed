//! How a producer has encoded its records: an Avro schema, with Kafka Connect's and Debezium's meanings.
//!
//! Protobuf, and Connect's JSON with schemas, are rewritten as Avro on the way in, so all have one of these.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tributary_hudi::schema::{TimeUnit, aliases};

pub(super) const MAX_DEPTH: usize = 32;
/// Counted with named types expanded, since a few lines of references can describe billions of fields.
pub(super) const MAX_TYPES: usize = 40_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Wire {
    Null,
    Boolean,
    Int(Meaning),
    Long(Meaning),
    Float,
    Double,
    Text(Meaning),
    Bytes(Meaning),
    Fixed(Arc<Name>, usize, Meaning),
    Enum(Arc<Name>, Arc<[String]>),
    List(Arc<Wire>),
    Map(Arc<Wire>),
    Union(Arc<[Wire]>),
    Record(Arc<Name>, Arc<[WireField]>),
    /// A record of a scale and an unscaled value.
    VariableDecimal,
    /// Takes no bytes, and cannot become a column, for this reason.
    Unsupported(&'static str),
}

/// What a producer calls a type or a field. Kafka Connect may leave a type's empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    /// A type's has its namespace.
    pub own: String,
    pub aliases: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct WireField {
    pub name: Name,
    pub wire: Wire,
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self { own: name.to_owned(), aliases: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Plain,
    Decimal {
        precision: u8,
        scale: i32,
    },
    Date,
    Time(TimeUnit),
    /// On text, RFC 3339. A local one is a wall clock's reading, in a zone that the producer does not state.
    Timestamp {
        unit: TimeUnit,
        local: bool,
    },
    Uuid,
}

impl Wire {
    /// `references` define the named types that `avro_json` uses, each before its own users.
    pub fn of_avro(avro_json: &str, references: &[String]) -> Result<Self, String> {
        let mut parser = Parser::default();
        let mut parse = |text: &str| {
            let json = serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
            parser.parse(&json, "", 0)
        };
        references.iter().try_for_each(|reference| parse(reference).map(drop))?;
        parse(avro_json)
    }

    pub(super) fn nullable(self) -> Self {
        Self::Union([Self::Null, self].into())
    }

    /// Without the null of a union that has one other member.
    pub fn present(&self) -> &Self {
        match self {
            Self::Union(members) if let [Self::Null, only] | [only, Self::Null] | [only] = &members[..] => only,
            other => other,
        }
    }

    pub fn fields(&self) -> &[WireField] {
        if let Self::Record(_, fields) = self.present() { fields } else { &[] }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.fields().iter().find(|field| field.name.own == name).map(|field| &field.wire)
    }

    /// Of a record, an enum or a fixed type.
    pub(super) fn name(&self) -> Option<&Name> {
        match self {
            Self::Record(name, _) | Self::Enum(name, _) | Self::Fixed(name, ..) if !name.own.is_empty() => Some(name),
            _ => None,
        }
    }

    /// The fields of a Parquet group that stands for a union, as Avro's own Parquet writer and Hudi store one.
    pub(super) fn stored_members(&self) -> Option<&[WireField]> {
        let Self::Record(name, fields) = self else { return None };
        let is_member = |(place, field): (usize, &WireField)| field.name.own == format!("member{place}");
        (name.own.is_empty() && fields.iter().enumerate().all(is_member)).then_some(fields)
    }

    /// The types other than null that its values can have.
    pub fn branches(&self) -> Vec<&Self> {
        match self {
            Self::Null => Vec::new(),
            Self::Union(members) => members.iter().flat_map(Self::branches).collect(),
            other => vec![other],
        }
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(child) | Self::Map(child) => vec![child],
            Self::Union(members) => members.iter().collect(),
            Self::Record(_, fields) => fields.iter().map(|field| &field.wire).collect(),
            _ => Vec::new(),
        }
    }
}

impl Meaning {
    /// From Avro's `logicalType`, or the name that Connect or Debezium gives a type.
    fn named(name: &str, precision: &Value, scale: &Value) -> Result<Self, String> {
        let local = name.starts_with("local-") || (name.starts_with("io.debezium.") && !name.contains("Zoned"));
        let name = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data.", "local-"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or(name);
        // Kafka Connect spells its numbers as text.
        let number = |json: &Value| json.as_i64().or_else(|| json.as_str()?.parse().ok());
        Ok(match name {
            "decimal" | "Decimal" => {
                let scale = if scale.is_null() { Some(0) } else { number(scale).and_then(|it| it.try_into().ok()) };
                Self::Decimal {
                    precision: number(precision).map_or(38, |digits| digits.clamp(1, 38) as u8),
                    scale: scale.ok_or("it has a decimal whose scale is not a whole number")?,
                }
            }
            "date" | "Date" => Self::Date,
            "time-millis" | "Time" => Self::Time(TimeUnit::Millis),
            "time-micros" | "MicroTime" => Self::Time(TimeUnit::Micros),
            "NanoTime" => Self::Time(TimeUnit::Nanos),
            "timestamp-millis" | "Timestamp" => Self::Timestamp { unit: TimeUnit::Millis, local },
            "timestamp-micros" | "MicroTimestamp" | "ZonedTimestamp" | "IsoTimestamp" => {
                Self::Timestamp { unit: TimeUnit::Micros, local }
            }
            "timestamp-nanos" | "NanoTimestamp" => Self::Timestamp { unit: TimeUnit::Nanos, local },
            "uuid" | "Uuid" => Self::Uuid,
            _ => Self::Plain,
        })
    }

    /// `precision` counts where Kafka Connect's `parameters` have none.
    pub(super) fn of_connect(name: &str, parameters: &Value, precision: &Value) -> Result<Self, String> {
        Self::named(name, parameters.get("connect.decimal.precision").unwrap_or(precision), &parameters["scale"])
    }
}

pub(super) fn is_variable_decimal(name: &str) -> bool {
    name == "io.debezium.data.VariableScaleDecimal"
}

#[derive(Default)]
struct Parser {
    /// `None` while the type's own definition is being read.
    named: HashMap<String, Option<Wire>>,
    types_seen: usize,
}

impl Parser {
    fn parse(&mut self, json: &Value, namespace: &str, depth: usize) -> Result<Wire, String> {
        self.count(depth)?;
        if let Value::Array(members) = json {
            let members = members.iter().map(|member| self.parse(member, namespace, depth + 1));
            return members.collect::<Result<_, _>>().map(Wire::Union);
        }
        let Some(kind) = json.get("type").unwrap_or(json).as_str() else {
            return self.parse(json.get("type").ok_or("it has a type that is none of Avro's")?, namespace, depth + 1);
        };
        let name = json["logicalType"].as_str().or(json["connect.name"].as_str()).unwrap_or_default();
        let meaning = match json.get("scale") {
            Some(scale) => Meaning::named(name, &json["precision"], scale)?,
            None => Meaning::of_connect(name, &json["connect.parameters"], &json["precision"])?,
        };
        Ok(match kind {
            "null" => Wire::Null,
            "boolean" => Wire::Boolean,
            "int" => Wire::Int(meaning),
            "long" => Wire::Long(meaning),
            "float" => Wire::Float,
            "double" => Wire::Double,
            "string" => Wire::Text(meaning),
            "bytes" => Wire::Bytes(meaning),
            "array" => Wire::List(self.parse(&json["items"], namespace, depth + 1)?.into()),
            "map" => Wire::Map(self.parse(&json["values"], namespace, depth + 1)?.into()),
            "record" | "enum" | "fixed" if json.is_object() => self.define(kind, json, meaning, namespace, depth)?,
            name => {
                let known = self.named.get(&format!("{namespace}.{name}")).or_else(|| self.named.get(name));
                let known = known.ok_or_else(|| format!("it uses the unknown type `{name}`"))?.clone();
                let wire = known.ok_or_else(|| format!("its type `{name}` is recursive, which Hudi cannot store"))?;
                self.count_again(&wire, depth).map(|()| wire)?
            }
        })
    }

    fn define(
        &mut self,
        kind: &str,
        json: &Value,
        meaning: Meaning,
        outer: &str,
        depth: usize,
    ) -> Result<Wire, String> {
        let lacks = |what: &str| format!("it has a {kind} without valid {what}");
        let name = json["name"].as_str().ok_or_else(|| lacks("name"))?;
        let (namespace, name) = name.rsplit_once('.').unwrap_or((json["namespace"].as_str().unwrap_or(outer), name));
        let full_name = if namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") };
        self.named.insert(full_name.clone(), None);
        let name = Arc::new(Name { own: full_name.clone(), aliases: aliases(json) });
        let wire = match kind {
            "record" if is_variable_decimal(&full_name) => Wire::VariableDecimal,
            "record" => {
                let fields = json["fields"].as_array().ok_or_else(|| lacks("fields"))?.iter().map(|field| {
                    let own = field["name"].as_str().ok_or_else(|| lacks("fields"))?.to_owned();
                    let wire = self.parse(&field["type"], namespace, depth + 1)?;
                    Ok(WireField { name: Name { own, aliases: aliases(field) }, wire })
                });
                Wire::Record(name, fields.collect::<Result<_, String>>()?)
            }
            "enum" => {
                let symbols: Vec<_> = serde_json::from_value(json["symbols"].clone()).map_err(|_| lacks("symbols"))?;
                Wire::Enum(name, symbols.into())
            }
            _ => Wire::Fixed(name, json["size"].as_u64().ok_or_else(|| lacks("size"))? as usize, meaning),
        };
        self.named.insert(full_name, Some(wire.clone()));
        Ok(wire)
    }

    fn count(&mut self, depth: usize) -> Result<(), String> {
        self.types_seen += 1;
        // A nullable field is two levels here.
        check_limits(depth / 2, self.types_seen)
    }

    fn count_again(&mut self, wire: &Wire, depth: usize) -> Result<(), String> {
        self.count(depth)?;
        wire.children().into_iter().try_for_each(|child| self.count_again(child, depth + 1))
    }
}

pub(super) fn check_limits(depth: usize, types_seen: usize) -> Result<(), String> {
    if depth > MAX_DEPTH || types_seen > MAX_TYPES {
        return Err(format!("it is past the limits of {MAX_DEPTH} levels and {MAX_TYPES} types"));
    }
    Ok(())
}
