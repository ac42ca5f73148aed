//! Binds the names in a transform's path to columns, by the rules under which fields meet columns.

use tributary_hudi::schema::{Field, only_member};

use super::names::{has_same_letters, is_same_name};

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
pub(crate) fn column_named<'a>(name: &str, columns: &'a [Field]) -> Option<&'a Field> {
    let is_alike = |column: &Field| is_same_name(name, &column.name) || column.aliases.iter().any(|it| it == name);
    let exact = columns.iter().position(|column| column.name == name);
    Some(&columns[exact.or_else(|| only_member(columns.iter(), is_alike))?])
}
