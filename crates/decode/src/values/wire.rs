//! How a producer has encoded its records: an Avro schema, with Kafka Connect's and Debezium's meanings.
//!
//! Protobuf, and Connect's JSON with schemas, are rewritten as Avro on the way in, so all have one of these.

use std::sync::Arc;

use serde_json::Value;
use tributary_hudi::schema::TimeUnit;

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

    pub(super) fn children(&self) -> Vec<&Self> {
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
    pub(super) fn named(name: &str, precision: &Value, scale: &Value) -> Result<Self, String> {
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

pub(super) fn check_limits(depth: usize, types_seen: usize) -> Result<(), String> {
    if depth > MAX_DEPTH || types_seen > MAX_TYPES {
        return Err(format!("it is past the limits of {MAX_DEPTH} levels and {MAX_TYPES} types"));
    }
    Ok(())
}
