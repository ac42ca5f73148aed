//! A writer's `transform`, and the paths with which it points into a message.

use std::str::FromStr;

use crate::decode::{DecodeError, Node};

#[derive(Clone, Debug, Default)]
pub struct Transform {
    /// A record is kept if all hold.
    pub filter: Vec<Condition>,
    /// A record is a delete if there are some, and all hold.
    pub delete_when: Vec<Condition>,
    pub set: Vec<Assignment>,
    /// Top-level fields.
    pub drop: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub path: Path,
    pub operator: Operator,
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub field: String,
    pub operand: Operand,
}

#[derive(Clone, Debug)]
pub enum Operand {
    Constant(String),
    Path(Path),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Path {
    /// Within the row, which under an envelope is its `after`, or a delete's `before`.
    Value(Vec<String>),
    Key(Vec<String>),
    /// The last header of this name.
    Header(String),
    Topic,
    Partition,
    Offset,
    Timestamp,
    /// Within the envelope.
    Debezium(Vec<String>),
}

impl Transform {
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        let assigned =
            self.set.iter().filter_map(|it| if let Operand::Path(path) = &it.operand { Some(path) } else { None });
        self.filter.iter().chain(&self.delete_when).map(|condition| &condition.path).chain(assigned)
    }

    /// The paths within a record's value from which columns are set.
    pub(super) fn assigned_value_paths(&self) -> impl Iterator<Item = &[String]> {
        self.set.iter().filter_map(|assignment| match &assignment.operand {
            Operand::Path(Path::Value(fields)) => Some(&fields[..]),
            _ => None,
        })
    }

    pub(super) fn operand_of(&self, field: &str) -> Option<&Operand> {
        self.set.iter().find(|assignment| assignment.field == field).map(|assignment| &assignment.operand)
    }
}

impl Condition {
    /// `found` is what its path points at.
    pub(super) fn holds(&self, found: Option<Node<'_>>) -> Result<bool, DecodeError> {
        let is_listed = || {
            let text = found.map(Node::text).transpose()?.flatten();
            Ok(text.is_some_and(|text| self.values.iter().any(|value| *value == text)))
        };
        match self.operator {
            Operator::Exists => Ok(found.is_some()),
            Operator::DoesNotExist => Ok(found.is_none()),
            Operator::In => is_listed(),
            Operator::NotIn => is_listed().map(|is_listed| !is_listed),
        }
    }
}

impl Path {
    pub(super) fn is_of_kafka(&self) -> bool {
        matches!(self, Self::Topic | Self::Partition | Self::Offset | Self::Timestamp)
    }
}

impl FromStr for Path {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (root, rest) = text.split_once('.').map_or((text, None), |(root, rest)| (root, Some(rest)));
        let fields: Vec<String> = rest.into_iter().flat_map(|rest| rest.split('.')).map(str::to_owned).collect();
        let has_gap = fields.iter().any(String::is_empty);
        Ok(match (root, rest) {
            ("headers", Some(name)) if !name.is_empty() => Self::Header(name.to_owned()),
            ("value", Some(_)) if !has_gap => Self::Value(fields),
            ("debezium", Some(_)) if !has_gap => Self::Debezium(fields),
            ("key", _) if !has_gap => Self::Key(fields),
            ("kafka", Some("topic")) => Self::Topic,
            ("kafka", Some("partition")) => Self::Partition,
            ("kafka", Some("offset")) => Self::Offset,
            ("kafka", Some("timestamp")) => Self::Timestamp,
            _ => return Err(format!("{text} is not a path within value, key, headers, kafka or debezium")),
        })
    }
}
