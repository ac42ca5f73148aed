//! A producer's schema, which says how its records are encoded. It is Avro's model of types, with the logical types of
//! Kafka Connect and Debezium.
//!
//! Protobuf, Parquet rows and Connect's JSON with schemas are rewritten as Avro on the way in, so all have one of
//! these.

use std::sync::Arc;

use serde_json::Value;
use tributary_hudi::schema::TimeUnit;

pub(crate) const MAX_DEPTH: usize = 32;
/// Named types count at each use, since a few lines of references can describe billions of fields.
pub(crate) const MAX_TYPES: usize = 40_000;

/// The type with which a value is encoded on the wire.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Wire {
    Null,
    Boolean,
    Int(LogicalType),
    Long(LogicalType),
    Float,
    Double,
    Text(LogicalType),
    Bytes(LogicalType),
    Fixed(Arc<Name>, usize, LogicalType),
    Enum(Arc<Name>, Arc<[String]>),
    List(Arc<Wire>),
    Map(Arc<Wire>),
    Union(Arc<[Wire]>),
    Record(Arc<Name>, Arc<[WireField]>),
    /// A record of a scale and an unscaled value.
    VariableDecimal,
    /// It takes no bytes, and cannot become a column, for this reason.
    Unsupported(&'static str),
}

/// What a producer calls a type or a field. Kafka Connect may leave a type's empty.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Name {
    /// A type's name includes its namespace.
    pub(crate) own: String,
    pub(crate) aliases: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct WireField {
    pub(crate) name: Name,
    pub(crate) wire: Wire,
    /// The default that the producer declares, unless that is null.
    pub(crate) default: Option<Value>,
}

impl WireField {
    pub(crate) fn new(name: Name, wire: Wire) -> Self {
        Self { name, wire, default: None }
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self { own: name.to_owned(), aliases: Vec::new() }
    }
}

/// What the values of a primitive type stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogicalType {
    Plain,
    Decimal {
        precision: u8,
        scale: i32,
    },
    Date,
    Time(TimeUnit),
    /// As text it is in RFC 3339. A local one is a wall clock's reading, in a zone that the producer does not state.
    Timestamp {
        unit: TimeUnit,
        local: bool,
    },
    Uuid,
}

impl Wire {
    pub(crate) fn nullable(self) -> Self {
        Self::Union([Self::Null, self].into())
    }

    /// Takes the null off a union that has one other member.
    pub(crate) fn present(&self) -> &Self {
        match self {
            Self::Union(members) if let [Self::Null, only] | [only, Self::Null] | [only] = &members[..] => only,
            other => other,
        }
    }

    pub(crate) fn fields(&self) -> &[WireField] {
        if let Self::Record(_, fields) = self.present() { fields } else { &[] }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Self> {
        self.fields().iter().find(|field| field.name.own == name).map(|field| &field.wire)
    }

    /// Tells whether it is the schema of Debezium's events for MongoDB.
    pub(crate) fn is_of_mongodb(&self) -> bool {
        self.field("updateDescription").is_some()
    }

    /// Returns the name of a record, an enum or a fixed type.
    pub(crate) fn name(&self) -> Option<&Name> {
        match self {
            Self::Record(name, _) | Self::Enum(name, _) | Self::Fixed(name, ..) if !name.own.is_empty() => Some(name),
            _ => None,
        }
    }

    /// Returns the fields of a Parquet group that stands for a union, as Avro's own Parquet writer and Hudi store one.
    pub(crate) fn stored_members(&self) -> Option<&[WireField]> {
        let Self::Record(name, fields) = self else { return None };
        let is_member = |(index, field): (usize, &WireField)| {
            field.name.own.strip_prefix("member") == Some(itoa::Buffer::new().format(index))
        };
        (name.own.is_empty() && fields.iter().enumerate().all(is_member)).then_some(fields)
    }

    /// Returns the types other than null that its values can have.
    pub(crate) fn branches(&self) -> Vec<&Self> {
        match self {
            Self::Null => Vec::new(),
            Self::Union(members) => members.iter().flat_map(Self::branches).collect(),
            other => vec![other],
        }
    }

    pub(crate) fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(child) | Self::Map(child) => vec![child],
            Self::Union(members) => members.iter().collect(),
            Self::Record(_, fields) => fields.iter().map(|field| &field.wire).collect(),
            _ => Vec::new(),
        }
    }
}

impl LogicalType {
    /// Looks up Avro's `logicalType`, or the name that Connect or Debezium gives a type.
    pub(crate) fn named(name: &str, precision: &Value, scale: &Value) -> Result<Self, String> {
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
    pub(crate) fn of_connect(name: &str, parameters: &Value, precision: &Value) -> Result<Self, String> {
        Self::named(name, parameters.get("connect.decimal.precision").unwrap_or(precision), &parameters["scale"])
    }
}

pub(crate) fn is_variable_decimal(name: &str) -> bool {
    name == "io.debezium.data.VariableScaleDecimal"
}

pub(crate) fn check_limits(depth: usize, types_seen: usize) -> Result<(), String> {
    if depth > MAX_DEPTH || types_seen > MAX_TYPES {
        return Err(format!("it is past the limits of {MAX_DEPTH} levels and {MAX_TYPES} types"));
    }
    Ok(())
}
