//! Finds a key's or a partition's field, which may lie within records, as `user.id` does.

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::buffer::NullBuffer;

use super::refusal::setting_error;
use crate::Result;
use crate::schema::{Field, TableSchema, Type};

/// Where a field is among a batch's columns.
#[derive(Clone, Debug)]
pub(super) struct ColumnPath {
    column: usize,
    /// The field's index in each record on the way down.
    within: Vec<usize>,
}

impl ColumnPath {
    /// Finds the field at a dotted path, or refuses it in its `role`.
    pub(super) fn find<'a>(schema: &'a TableSchema, role: &str, path: &str) -> Result<(Self, &'a Field)> {
        let missing = || setting_error(role, path, "is not a field of the schema");
        let mut names = path.split('.');
        let column = names.next().and_then(|name| schema.position(name)).ok_or_else(missing)?;
        let mut field = &schema.fields()[column];
        let mut within = Vec::new();
        for name in names {
            let Type::Record(fields) = &field.ty else { return Err(missing()) };
            let index = fields.iter().position(|field| field.name == name).ok_or_else(missing)?;
            within.push(index);
            field = &fields[index];
        }
        Ok((Self { column, within }, field))
    }

    /// Returns the field's values. One is null wherever a record around it is.
    pub(super) fn values(&self, columns: &[ArrayRef]) -> ArrayRef {
        let mut values = columns[self.column].clone();
        for &index in &self.within {
            let field = values.as_struct().column(index);
            let nulls = NullBuffer::union(values.nulls(), field.nulls());
            let data = field.to_data().into_builder().nulls(nulls).build();
            values = make_array(data.expect("a struct is as long as its fields"));
        }
        values
    }
}
