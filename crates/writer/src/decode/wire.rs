//! How a producer has encoded its records: an Avro schema, with Kafka Connect's and Debezium's meanings.
//!
//! Protobuf, and Connect's JSON with schemas, are rewritten as Avro on the way in, so all have one of these.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use tributary_hudi::schema::TimeUnit;

pub(super) const MAX_DEPTH: usize = 32;
/// Counted with named types expanded, since a few lines of references can describe billions of fields.
pub(super) const MAX_TYPES: usize = 40_000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Wire {
    Null,
    Boolean,
    Int(Meaning),
    Long(Meaning),
    Float,
    Double,
    Text(Meaning),
    Bytes(Meaning),
    Fixed(usize, Meaning),
    Enum(Arc<[String]>),
    List(Arc<Wire>),
    Map(Arc<Wire>),
    Union(Arc<[Wire]>),
    Record(Arc<[(String, Wire)]>),
    /// A record of a scale and an unscaled value.
    VariableDecimal,
    /// Takes no bytes, and cannot become a column, for this reason.
    Unsupported(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Plain,
    Decimal {
        precision: u8,
        scale: i32,
    },
    Date,
    Time(TimeUnit),
    /// On text, RFC 3339.
    Timestamp(TimeUnit),
    Uuid,
}

impl Wire {
    /// `references` define the named types that `avro_json` uses, each before its own users.
    pub(crate) fn of_avro(avro_json: &str, references: &[String]) -> Result<Self, String> {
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
    pub(crate) fn present(&self) -> &Self {
        match self {
            Self::Union(members) if let [Self::Null, only] | [only, Self::Null] | [only] = &members[..] => only,
            other => other,
        }
    }

    pub(crate) fn fields(&self) -> &[(String, Self)] {
        if let Self::Record(fields) = self.present() { fields } else { &[] }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Self> {
        self.fields().iter().find(|(known, _)| known == name).map(|(_, wire)| wire)
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(child) | Self::Map(child) => vec![child],
            Self::Union(members) => members.iter().collect(),
            Self::Record(fields) => fields.iter().map(|(_, wire)| wire).collect(),
            _ => Vec::new(),
        }
    }
}

impl Meaning {
    /// From Avro's `logicalType`, or the name that Connect or Debezium gives a type.
    pub(super) fn named(name: &str, precision: Option<u64>, scale: i32) -> Self {
        let name = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data.", "local-"]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or(name);
        match name {
            "decimal" | "Decimal" => {
                Self::Decimal { precision: precision.map_or(38, |it| it.clamp(1, 38) as u8), scale }
            }
            "date" | "Date" => Self::Date,
            "time-millis" | "Time" => Self::Time(TimeUnit::Millis),
            "time-micros" | "MicroTime" => Self::Time(TimeUnit::Micros),
            "NanoTime" => Self::Time(TimeUnit::Nanos),
            "timestamp-millis" | "Timestamp" => Self::Timestamp(TimeUnit::Millis),
            "timestamp-micros" | "MicroTimestamp" | "ZonedTimestamp" | "IsoTimestamp" => {
                Self::Timestamp(TimeUnit::Micros)
            }
            "timestamp-nanos" | "NanoTimestamp" => Self::Timestamp(TimeUnit::Nanos),
            "uuid" | "Uuid" => Self::Uuid,
            _ => Self::Plain,
        }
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
        let scale = json["scale"].as_i64().and_then(|scale| scale.try_into().ok()).unwrap_or(0);
        let meaning = Meaning::named(name, json["precision"].as_u64(), scale);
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
        let wire = match kind {
            "record" if is_variable_decimal(&full_name) => Wire::VariableDecimal,
            "record" => {
                let fields = json["fields"].as_array().ok_or_else(|| lacks("fields"))?.iter().map(|field| {
                    let name = field["name"].as_str().ok_or_else(|| lacks("fields"))?;
                    Ok((name.to_owned(), self.parse(&field["type"], namespace, depth + 1)?))
                });
                Wire::Record(fields.collect::<Result<_, String>>()?)
            }
            "enum" => Wire::Enum(
                serde_json::from_value::<Vec<_>>(json["symbols"].clone()).map_err(|_| lacks("symbols"))?.into(),
            ),
            _ => Wire::Fixed(json["size"].as_u64().ok_or_else(|| lacks("size"))? as usize, meaning),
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
