//! Which columns belong to a writer, in a table that has column groups.

use tributary_base::{Reason, Result};
use tributary_ledger::Definition;

/// The columns that one writer fills, and the ordering that decides for them.
#[derive(Clone, Debug)]
pub struct Ownership {
    /// Whether the writer fills it, for each column of the schema.
    pub columns: Vec<bool>,
    /// The fields that decide which of two records wins.
    pub ordering_fields: Vec<String>,
    /// Its column group. A group's writer never removes or moves a row that another writer has filled.
    pub group: Option<String>,
}

impl Ownership {
    /// Returns what the writer of this column group owns. A writer without one owns the columns that are in no group.
    pub fn new(definition: &Definition, column_group: Option<&str>) -> Result<Self> {
        let groups = &definition.column_groups;
        let missing = |name| Reason::InvalidSpec.because(format_args!("the table has no column group {name}"));
        let named = |name| groups.iter().find(|group| group.name == name).ok_or_else(|| missing(name));
        let own = column_group.map(named).transpose()?;
        let group_of = |field: &String| groups.iter().find(|group| group.fields.contains(field));
        Ok(Self {
            columns: definition.schema.fields().iter().map(|field| group_of(&field.name) == own).collect(),
            ordering_fields: own.map_or(&definition.config.ordering_fields, |group| &group.ordering_fields).clone(),
            group: own.map(|group| group.name.clone()),
        })
    }
}
