//! A writer's `transform`, which makes the table's rows of a batch of decoded records.

mod names;
mod path;

use tributary_hudi::schema::Field;

pub(super) use self::names::{NameCheck, Root};
pub use self::path::{Fields, Path};
use crate::values::{Drops, Step, column_named};

#[derive(Clone, Debug, Default)]
pub struct Transform {
    /// A record is kept if all hold.
    pub filter: Vec<Condition>,
    /// A record is a delete if there are some, and all hold.
    pub delete_when: Vec<Condition>,
    pub set: Vec<Assignment>,
    /// As they are written.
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

impl Transform {
    /// With its names bound to the table's columns that they mean.
    pub fn for_columns(&self, columns: &[Field]) -> Self {
        let mut bound = self.clone();
        bound.filter.iter_mut().chain(&mut bound.delete_when).for_each(|condition| condition.path.meet(columns));
        for Assignment { field, operand } in &mut bound.set {
            if let Some(column) = column_named(field, columns).filter(|it| self.operand_of(&it.name).is_none()) {
                field.clone_from(&column.name);
            }
            if let Operand::Path(path) = operand {
                path.meet(columns);
            }
        }
        bound
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.filter.iter().chain(&self.delete_when)
    }

    fn assigned_paths(&self) -> impl Iterator<Item = &Path> {
        self.set.iter().filter_map(|assignment| match &assignment.operand {
            Operand::Path(path) => Some(path),
            Operand::Constant(_) => None,
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.conditions().map(|condition| &condition.path).chain(self.assigned_paths())
    }

    /// The paths within a record's value from which columns are set.
    pub fn assigned_value_paths(&self) -> impl Iterator<Item = &[Step]> {
        self.assigned_paths()
            .filter_map(|path| if let Path::Value(fields) = path { Some(&fields.steps[..]) } else { None })
    }

    pub fn operand_of(&self, field: &str) -> Option<&Operand> {
        self.set.iter().find(|assignment| assignment.field == field).map(|assignment| &assignment.operand)
    }

    /// What `drop` leaves out of a record's value.
    pub fn drops(&self, is_debezium: bool) -> Drops {
        Drops::new(self.drop.iter().flat_map(|written| readings_of_drop(written, is_debezium)))
    }
}

/// The paths that an entry of `drop` can mean. It may start as the transform's other paths do, or with the envelope
/// that the user sees in the topic. A field's own name may also have dots.
pub fn readings_of_drop(written: &str, is_debezium: bool) -> Vec<Vec<String>> {
    let name = written.strip_suffix(path::OPTIONAL).unwrap_or(written);
    let starts: &[&str] = match is_debezium {
        true => &["", "value.", "payload.", "after.", "before.", "debezium.after.", "debezium.before."],
        false => &["", "value.", "payload."],
    };
    let mut readings = Vec::new();
    for rest in starts.iter().filter_map(|start| name.strip_prefix(start)) {
        readings.push(rest.split('.').map(str::to_owned).collect());
        readings.push(vec![rest.to_owned()]);
    }
    readings.dedup();
    readings
}
