//! Compares the columns of a file with those of its table, before any row is read.

use std::sync::Arc;

use tributary_base::{Problem, Reason};
use tributary_hudi::schema::{DELETE_MARKER, Field};

use crate::chunk::{Chunk, RowSchema};
use crate::fields::names::Names;
use crate::plan::column::{ColumnPlan, Origin};
use crate::schema::wire::{LogicalType, Wire, WireField};

/// The columns of the table that a file's own columns can fill.
pub(super) struct FileColumns {
    names: Names,
    are_none: bool,
}

impl FileColumns {
    pub(super) fn new(plans: &[ColumnPlan]) -> Self {
        let filled =
            plans.iter().filter(|plan| matches!(plan.origin, Origin::Field) && plan.field.name != DELETE_MARKER);
        let fields: Vec<Field> = filled.map(|plan| plan.field.clone()).collect();
        Self { names: Names::new(&fields, &[]), are_none: fields.is_empty() }
    }

    fn has(&self, field: &WireField) -> bool {
        self.names.look_up(&field.name.own).column().is_some()
    }

    /// Lets a Parquet column that has only nulls fit the table's column of any type. If its own type may be a guess, it
    /// also makes no new column yet: pandas writes an empty column as doubles, and DuckDB as ints.
    pub(super) fn untype_nulls(&self, chunk: &mut Chunk) {
        let null_columns = std::mem::take(&mut chunk.null_columns);
        let Some(RowSchema(wire)) = &mut chunk.row_schema else { return };
        let has_values = null_columns.len() < wire.fields().len();
        let waits = |field: &WireField| {
            has_values && matches!(field.wire.present(), Wire::Double | Wire::Int(LogicalType::Plain))
        };
        let is_untyped =
            |field: &WireField| null_columns.contains(&field.name.own) && (self.has(field) || waits(field));
        if let Wire::Record(name, fields) = &**wire
            && fields.iter().any(is_untyped)
        {
            let untyped = |field: &WireField| WireField {
                name: field.name.clone(),
                wire: if is_untyped(field) { Wire::Null.nullable() } else { field.wire.clone() },
                default: field.default.clone(),
            };
            *wire = Arc::new(Wire::Record(Arc::clone(name), fields.iter().map(untyped).collect()));
        }
    }

    /// A CSV file whose first row names none of the columns most likely has no header. That row would be lost, and its
    /// values would become the names of new columns.
    pub(super) fn refusal_of_header(&self, chunk: &Chunk) -> Option<Problem> {
        let RowSchema(header) = chunk.header.as_ref()?;
        let is_known = self.are_none || header.fields().iter().any(|field| self.has(field));
        (!is_known).then(|| {
            Reason::BadRecord.because(
                "its file's first row names none of the table's columns: set format.csv.header to whether that is a header",
            )
        })
    }
}
