//! Declared types, and the types that they are stored as.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{self, DataType};
use serde_json::Value;

/// A record that comes from a producer's schema, and is not in a union, is named by its path under this.
pub const GENERATED_NAMESPACE: &str = "tributary.record";

/// A record's field, a list's element, a map's value or a union's member.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// Its name. An element is called `element`, a value `value`, and a member by its index, as in `member0`.
    pub name: String,
    /// Other names by which a record may call it.
    pub aliases: Vec<String>,
    /// Its type, without the null.
    pub ty: Type,
    /// It is true if a value may be null.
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
    /// A value is true or false.
    Boolean,
    /// A value is a whole number of 32 bits.
    Int,
    /// A value is a whole number of 64 bits.
    Long,
    /// A value is a floating-point number of 32 bits.
    Float,
    /// A value is a floating-point number of 64 bits.
    Double,
    /// A value is UTF-8 text.
    String,
    /// A value is any number of bytes.
    Bytes,
    /// A value is a UUID, which is stored as text.
    Uuid,
    /// A value is one of these symbols, and is stored as text.
    Enum(Arc<[String]>),
    /// A value is exactly this many bytes.
    Fixed(usize),
    /// A value is an exact decimal number.
    Decimal {
        /// The number of digits in all, from 1 to 38.
        precision: u8,
        /// The number of digits after the point.
        scale: u8,
    },
    /// A value is a number of days since 1970.
    Date,
    /// A value is a time of day, which is stored as a count of this unit since midnight.
    Time(TimeUnit),
    /// A value is a point in time. It is stored in microseconds, unless its unit is nanoseconds.
    Timestamp {
        /// What a number in the input counts.
        unit: TimeUnit,
        /// It is true for a wall clock's reading, in no particular zone.
        local: bool,
    },
    /// A value is a list of these elements.
    List(Box<Field>),
    /// A value maps strings to these values.
    Map(Box<Field>),
    /// A value has these fields.
    Record(Vec<Field>),
    /// A value has one of these types. It is stored as a struct of `member0`, `member1` and so on, of which one is set.
    Union(Vec<Field>),
}

/// The unit of an Avro time or timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// A thousand make a second.
    Millis,
    /// A million make a second.
    Micros,
    /// A billion make a second.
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
    /// Makes a field without aliases, a default or a type name.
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

    /// Returns the Arrow field of its stored values.
    pub fn arrow(&self) -> datatypes::Field {
        datatypes::Field::new(&self.name, self.ty.arrow(), self.nullable)
    }

    /// Returns the name that tells this type from the others in an Avro union.
    pub fn union_tag(&self) -> &str {
        self.type_name.as_deref().unwrap_or(self.ty.avro_base())
    }

    /// Tells whether its type's name says nothing about the producer's. The first release named a union's members so.
    pub fn has_generated_type_name(&self) -> bool {
        self.type_name.as_ref().is_some_and(|name| name.starts_with(GENERATED_NAMESPACE))
    }
}

impl Type {
    /// Returns the fields of the record that it is, or that its lists and maps hold.
    pub fn fields_within(&self) -> &[Field] {
        match self {
            Self::Record(fields) => fields,
            Self::List(inner) | Self::Map(inner) => inner.ty.fields_within(),
            _ => &[],
        }
    }

    /// Returns the Arrow type of the stored values.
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

    /// Returns the type that its values are stored as.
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

    /// Returns the fields, members, element or value that it directly holds.
    pub fn children(&self) -> &[Field] {
        match self {
            Self::List(child) | Self::Map(child) => std::slice::from_ref(child),
            Self::Record(fields) | Self::Union(fields) => fields,
            _ => &[],
        }
    }

    /// Returns Avro's name for the type under any logical type.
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

/// Writes Avro's name for the type, or for its logical type.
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
    /// Returns how many of this unit make a second.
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

/// Returns the fewest bytes that hold every decimal of this precision, with its sign.
pub(crate) fn decimal_size(precision: u8) -> u32 {
    (10u128.pow(precision.into()).ilog2() + 2).div_ceil(8)
}
