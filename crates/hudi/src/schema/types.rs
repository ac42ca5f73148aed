//! Declared types, and the types that they are stored as.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{self, DataType};
use serde_json::Value;

/// A record's field, a list's element, a map's value or a union's member.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub name: String,
    /// Other names by which a record may call it.
    pub aliases: Vec<String>,
    pub ty: Type,
    pub nullable: bool,
    /// Avro's default, in Avro's notation. A default of null is `None`.
    pub default: Option<Arc<Value>>,
    /// The full name of a record, enum or fixed type.
    pub type_name: Option<Arc<str>>,
    /// Other names by which a producer may call that type.
    pub type_aliases: Vec<String>,
}

/// A type as declared, which says how input is read.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    Bytes,
    Uuid,
    Enum(Arc<[String]>),
    Fixed(usize),
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Time(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        local: bool,
    },
    List(Box<Field>),
    Map(Box<Field>),
    Record(Vec<Field>),
    /// Stored as a struct of `member0`, `member1` and so on, of which one is set.
    Union(Vec<Field>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Millis,
    Micros,
    Nanos,
}

/// A type that every Hudi release can read and rewrite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stored<'a> {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    Bytes,
    Decimal { precision: u8, scale: u8 },
    Date,
    Micros { local: bool },
    List(&'a Field),
    Map(&'a Field),
    Struct(&'a [Field]),
}

impl Field {
    pub fn new(name: &str, ty: Type, nullable: bool) -> Self {
        Self {
            name: name.to_owned(),
            aliases: Vec::new(),
            ty,
            nullable,
            default: None,
            type_name: None,
            type_aliases: Vec::new(),
        }
    }

    pub fn arrow(&self) -> datatypes::Field {
        datatypes::Field::new(&self.name, self.ty.arrow(), self.nullable)
    }

    /// The name that tells this type from the others in an Avro union.
    pub fn union_tag(&self) -> &str {
        self.type_name.as_deref().unwrap_or(self.ty.avro_base())
    }
}

impl Type {
    /// The fields of the record that it is, or that its lists and maps hold.
    pub fn fields_within(&self) -> &[Field] {
        match self {
            Self::Record(fields) => fields,
            Self::List(inner) | Self::Map(inner) => inner.ty.fields_within(),
            _ => &[],
        }
    }

    /// The Arrow type of the stored values.
    pub fn arrow(&self) -> DataType {
        match self.stored() {
            Stored::Boolean => DataType::Boolean,
            Stored::Int => DataType::Int32,
            Stored::Long => DataType::Int64,
            Stored::Float => DataType::Float32,
            Stored::Double => DataType::Float64,
            Stored::String => DataType::Utf8,
            Stored::Bytes => DataType::Binary,
            Stored::Decimal { precision, scale } => DataType::Decimal128(precision, scale.cast_signed()),
            Stored::Date => DataType::Date32,
            Stored::Micros { local } => {
                DataType::Timestamp(datatypes::TimeUnit::Microsecond, (!local).then(|| "UTC".into()))
            }
            Stored::List(element) => DataType::List(Arc::new(element.arrow())),
            Stored::Map(value) => {
                let entry = vec![datatypes::Field::new("key", DataType::Utf8, false), value.arrow()];
                DataType::Map(Arc::new(datatypes::Field::new_struct("key_value", entry, false)), false)
            }
            Stored::Struct(fields) => DataType::Struct(fields.iter().map(Field::arrow).collect()),
        }
    }

    pub(super) fn stored(&self) -> Stored<'_> {
        match self {
            Self::Boolean => Stored::Boolean,
            Self::Int | Self::Time(TimeUnit::Millis) => Stored::Int,
            Self::Long | Self::Time(_) | Self::Timestamp { unit: TimeUnit::Nanos, .. } => Stored::Long,
            Self::Float => Stored::Float,
            Self::Double => Stored::Double,
            Self::String | Self::Uuid | Self::Enum(_) => Stored::String,
            Self::Bytes | Self::Fixed(_) => Stored::Bytes,
            &Self::Decimal { precision, scale } => Stored::Decimal { precision, scale },
            Self::Date => Stored::Date,
            &Self::Timestamp { local, .. } => Stored::Micros { local },
            Self::List(element) => Stored::List(element),
            Self::Map(value) => Stored::Map(value),
            Self::Record(fields) | Self::Union(fields) => Stored::Struct(fields),
        }
    }

    pub(super) fn children(&self) -> &[Field] {
        match self {
            Self::List(child) | Self::Map(child) => std::slice::from_ref(child),
            Self::Record(fields) | Self::Union(fields) => fields,
            _ => &[],
        }
    }

    /// Avro's name for the type under any logical type.
    pub(super) fn avro_base(&self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Int | Self::Date | Self::Time(TimeUnit::Millis) => "int",
            Self::Long | Self::Time(_) | Self::Timestamp { .. } => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::String | Self::Uuid => "string",
            Self::Bytes | Self::Decimal { .. } => "bytes",
            Self::Enum(_) => "enum",
            Self::Fixed(_) => "fixed",
            Self::List(_) => "array",
            Self::Map(_) => "map",
            Self::Record(_) => "record",
            Self::Union(_) => "union",
        }
    }
}

/// Avro's name for the type, or for its logical type.
impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uuid => formatter.write_str("uuid"),
            Self::Date => formatter.write_str("date"),
            Self::Fixed(size) => write!(formatter, "fixed({size})"),
            Self::Decimal { precision, scale } => write!(formatter, "decimal({precision},{scale})"),
            Self::Time(unit) => write!(formatter, "time-{}", unit.avro_suffix()),
            Self::Timestamp { unit, local: false } => write!(formatter, "timestamp-{}", unit.avro_suffix()),
            Self::Timestamp { unit, local: true } => write!(formatter, "local-timestamp-{}", unit.avro_suffix()),
            _ => formatter.write_str(self.avro_base()),
        }
    }
}

impl TimeUnit {
    pub fn per_second(self) -> i64 {
        match self {
            Self::Millis => 1_000,
            Self::Micros => 1_000_000,
            Self::Nanos => 1_000_000_000,
        }
    }

    fn avro_suffix(self) -> &'static str {
        match self {
            Self::Millis => "millis",
            Self::Micros => "micros",
            Self::Nanos => "nanos",
        }
    }
}

/// The fewest bytes that hold every decimal of this precision, with its sign.
pub(crate) fn decimal_size(precision: u8) -> u32 {
    (10u128.pow(precision.into()).ilog2() + 2).div_ceil(8)
}
