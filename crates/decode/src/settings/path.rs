//! The paths with which a transform points into a message. Their names are bound to columns by the rules under which
//! fields meet columns.

use std::fmt::{self, Display};
use std::ops::Deref;
use std::str::FromStr;

use tributary_hudi::schema::{Field, only_member};

use crate::fields::names::{has_same_letters, is_same_name};

/// This ends a name that the records' schemas need not have.
pub(crate) const OPTIONAL: char = '?';

/// What a transform points at. It is parsed from text such as `value.customer.id`.
#[derive(Clone, Debug, PartialEq)]
pub enum Path {
    /// It lies within the row, which under an envelope is its `after`, or a delete's `before`.
    Value(Fields),
    /// It is the message's key, or lies within that.
    Key(Fields),
    /// It is the last header of this name.
    Header(String),
    /// It is the message's topic.
    Topic,
    /// It is the number of the message's partition.
    Partition,
    /// It is the message's offset.
    Offset,
    /// It is the message's time.
    Timestamp,
    /// It lies within the envelope of a change event.
    Event(Fields),
    /// It is the path of the message's file, within the source's folder.
    File,
}

/// The names of a path, in which each field lies within the one before it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fields {
    names: Vec<String>,
    pub(crate) is_optional: bool,
    /// There is one for each name.
    pub(crate) segments: Vec<PathSegment>,
}

impl From<Vec<String>> for Fields {
    fn from(names: Vec<String>) -> Self {
        Self { segments: PathSegment::along(&names, &[]), names, is_optional: true }
    }
}

impl Deref for Fields {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.names
    }
}

impl Path {
    /// From now on, a name that means one of the table's columns also finds whatever fills that column.
    pub(crate) fn bind(&mut self, columns: &[Field]) {
        if let Self::Value(fields) = self {
            fields.segments = PathSegment::along(&fields.names, columns);
        }
    }

    pub(crate) fn is_of_kafka(&self) -> bool {
        matches!(self, Self::Topic | Self::Partition | Self::Offset | Self::Timestamp)
    }
}

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (root, rest) = text.split_once('.').map_or((text, None), |(root, rest)| (root, Some(rest)));
        let names = rest.into_iter().flat_map(|rest| rest.strip_suffix(OPTIONAL).unwrap_or(rest).split('.'));
        let names: Vec<String> = names.map(str::to_owned).collect();
        let fields = Fields { segments: PathSegment::along(&names, &[]), names, is_optional: text.ends_with(OPTIONAL) };
        let has_gap = fields.iter().any(String::is_empty);
        Ok(match (root, rest) {
            ("headers", Some(name)) if !name.is_empty() => Self::Header(name.to_owned()),
            ("value", Some(_)) if !has_gap => Self::Value(fields),
            ("debezium" | "event", Some(_)) if !has_gap => Self::Event(fields),
            ("key", _) if !has_gap => Self::Key(fields),
            ("kafka", Some("topic")) => Self::Topic,
            ("kafka", Some("partition")) => Self::Partition,
            ("kafka", Some("offset")) => Self::Offset,
            ("kafka", Some("timestamp")) => Self::Timestamp,
            _ => return Err(format!("{text} is not a path within value, key, headers, kafka or event")),
        })
    }
}

impl Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (root, fields): (&str, &[String]) = match self {
            Self::Value(fields) => ("value", fields),
            Self::Key(fields) => ("key", fields),
            Self::Event(fields) => ("debezium", fields),
            Self::Header(name) => ("headers", std::slice::from_ref(name)),
            Self::File => ("file", &[]),
            Self::Topic => ("kafka.topic", &[]),
            Self::Partition => ("kafka.partition", &[]),
            Self::Offset => ("kafka.offset", &[]),
            Self::Timestamp => ("kafka.timestamp", &[]),
        };
        formatter.write_str(root)?;
        fields.iter().try_for_each(|field| write!(formatter, ".{field}"))
    }
}

/// One name of a path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PathSegment {
    pub(crate) name: String,
    /// The table's column that it means, if there is one. Whatever fills that column is meant too.
    pub(crate) column: Option<Field>,
}

impl PathSegment {
    /// Binds each of the `names`. The `columns` are those of the record at which the path starts.
    pub(crate) fn along(names: &[String], mut columns: &[Field]) -> Vec<Self> {
        let mut segments = Vec::new();
        for name in names {
            let column = column_named(name, columns);
            columns = column.map_or(&[], |column| column.ty.fields_within());
            segments.push(Self { name: name.clone(), column: column.cloned() });
        }
        segments
    }

    /// Tells whether it means a field that does not have exactly its name.
    pub(crate) fn is_met_by(&self, field: &str) -> bool {
        let fills =
            |column: &Field| has_same_letters(&column.name, field) || column.aliases.iter().any(|it| it == field);
        is_same_name(&self.name, field) || self.column.as_ref().is_some_and(fills)
    }
}

/// Returns the column of exactly this name, else the only one that has it as an alias or is spelled alike.
pub fn column_named<'a>(name: &str, columns: &'a [Field]) -> Option<&'a Field> {
    let is_alike = |column: &Field| is_same_name(name, &column.name) || column.aliases.iter().any(|it| it == name);
    let exact = columns.iter().position(|column| column.name == name);
    Some(&columns[exact.or_else(|| only_member(columns.iter(), is_alike))?])
}
