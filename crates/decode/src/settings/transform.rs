//! A writer's `transform`. The `transform` crate applies it, but its settings are here, since they decide what is
//! decoded.

use std::sync::Arc;

use tributary_hudi::config::column_of;
use tributary_hudi::schema::Field;

use super::path::{OPTIONAL, Path, PathSegment, column_named};
use super::query::Query;
use crate::changes::Envelope;
use crate::fields::names::has_same_letters;

/// The rules by which a writer makes the table's rows of its records.
#[derive(Clone, Debug, Default)]
pub struct Transform {
    /// A record is kept if all hold.
    pub filter: Vec<Condition>,
    /// A record is a delete if there are some, and all hold.
    pub delete_when: Vec<Condition>,
    /// The columns that are filled from elsewhere than the field of their name.
    pub set: Vec<Assignment>,
    /// The fields that are never stored, as the spec writes them.
    pub drop: Vec<String>,
    /// The query that makes the rows. With one, the other rules are empty.
    pub query: Option<Arc<Query>>,
}

/// A test of one value in a message.
#[derive(Clone, Debug)]
pub struct Condition {
    /// Where the value is.
    pub path: Path,
    /// How it is tested.
    pub operator: Operator,
    /// What it is compared with.
    pub values: Vec<String>,
}

/// When a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// The value is one of those listed.
    In,
    /// The value is missing, or is none of those listed.
    NotIn,
    /// There is a value, and it is not null.
    Exists,
    /// The value is missing or null.
    DoesNotExist,
}

/// One entry of `set`.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// The column that is filled.
    pub field: String,
    /// What it is filled with.
    pub operand: Operand,
}

/// What `set` fills a column with.
#[derive(Clone, Debug)]
pub enum Operand {
    /// Every row gets this value.
    Constant(String),
    /// Each row gets what its message has at this path.
    Path(Path),
}

impl Transform {
    /// Lists the top-level fields of a record that the columns at these paths may be made from.
    pub(crate) fn sources_of(&self, paths: &[String]) -> Vec<String> {
        let mut sources: Vec<String> = paths.iter().map(|path| column_of(path).to_owned()).collect();
        for column in sources.clone() {
            if let Some(Operand::Path(Path::Value(fields))) = self.operand_of(&column) {
                sources.extend(fields.segments.first().map(|segment| segment.name.clone()));
            }
        }
        let mut definitions: Vec<_> = self.query.iter().flat_map(|query| &query.definitions).collect();
        while let Some(index) =
            definitions.iter().position(|(name, _)| sources.iter().any(|source| has_same_letters(source, name)))
        {
            sources.extend_from_slice(&definitions.swap_remove(index).1);
        }
        sources
    }

    /// Returns it with its names bound to the table's columns that they mean.
    pub(crate) fn for_columns(&self, columns: &[Field]) -> Self {
        let query = self.query.as_ref().map(|query| query.for_columns(columns).into());
        let mut bound = Self { query, ..self.clone() };
        for condition in bound.filter.iter_mut().chain(&mut bound.delete_when) {
            condition.path.bind(columns);
        }
        for Assignment { field, operand } in &mut bound.set {
            if let Some(column) = column_named(field, columns).filter(|it| self.operand_of(&it.name).is_none()) {
                field.clone_from(&column.name);
            }
            if let Operand::Path(path) = operand {
                path.bind(columns);
            }
        }
        bound
    }

    /// Lists the conditions of `filter`, and then those of `deleteWhen`.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.filter.iter().chain(&self.delete_when)
    }

    fn assigned_paths(&self) -> impl Iterator<Item = &Path> {
        self.set.iter().filter_map(|assignment| match &assignment.operand {
            Operand::Path(path) => Some(path),
            Operand::Constant(_) => None,
        })
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let of_query = self.query.iter().flat_map(|query| &query.metadata);
        self.conditions().map(|condition| &condition.path).chain(self.assigned_paths()).chain(of_query)
    }

    /// Lists the paths within a record's value from which columns are set.
    pub(crate) fn assigned_value_paths(&self) -> impl Iterator<Item = &[PathSegment]> {
        self.assigned_paths()
            .filter_map(|path| if let Path::Value(fields) = path { Some(&fields.segments[..]) } else { None })
    }

    pub(crate) fn operand_of(&self, field: &str) -> Option<&Operand> {
        self.set.iter().find(|assignment| assignment.field == field).map(|assignment| &assignment.operand)
    }
}

/// Returns the paths that an entry of `drop` can mean. It may start as the transform's other paths do, or with the
/// envelope that the user sees in the topic. A field's own name may also have dots.
pub(crate) fn readings_of_drop(written: &str, envelope: Option<Envelope>) -> Vec<Vec<String>> {
    let name = written.strip_suffix(OPTIONAL).unwrap_or(written);
    let starts: &[&str] = match envelope {
        None => &["", "value.", "payload."],
        Some(Envelope::Debezium) => {
            &["", "value.", "payload.", "after.", "before.", "debezium.after.", "debezium.before.", "event.after."]
        }
        Some(_) => &["", "value.", "data.", "event.data."],
    };
    let mut readings = Vec::new();
    for rest in starts.iter().filter_map(|start| name.strip_prefix(start)) {
        readings.push(rest.split('.').map(str::to_owned).collect());
        readings.push(vec![rest.to_owned()]);
    }
    readings.dedup();
    readings
}
