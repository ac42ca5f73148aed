//! What a transformed row must have before the table can take it.

use std::collections::BTreeMap;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{Date32Type, Int32Type};
use tributary_decode::{ColumnPlan, ColumnRole, DecodeError, Halt, Ownership};
use tributary_hudi::config::TableConfig;
use tributary_hudi::kind::Layout;
use tributary_hudi::ordering::rows_with_nan;
use tributary_hudi::schema::DELETE_MARKER;

use crate::transformer::Transformed;

/// The checks that each row must pass before its table can take it.
pub struct Requirements {
    plans: Vec<ColumnPlan>,
    ordering_fields: Vec<String>,
    layout: Layout,
    is_global: bool,
}

/// The first fault that was found in each of the kept rows.
struct Faults<'a> {
    by_row: BTreeMap<usize, Halt>,
    rows: &'a Transformed,
}

impl Faults<'_> {
    fn add(&mut self, row: usize, fault: impl FnOnce() -> Halt) {
        if self.rows.is_kept.value(row) {
            self.by_row.entry(row).or_insert_with(fault);
        }
    }

    fn refuse(&mut self, row: usize, field: &str, why: &str) {
        self.add(row, || DecodeError::new(why).under(field).into());
    }

    fn is_delete(&self, row: usize) -> bool {
        self.rows.is_delete.value(row)
    }
}

impl Requirements {
    /// Makes the checks for one writer of a table.
    pub fn new(config: &TableConfig, ownership: &Ownership, plans: &[ColumnPlan]) -> Self {
        Self {
            plans: plans.to_vec(),
            ordering_fields: ownership.ordering_fields.clone(),
            layout: config.kind().layout,
            is_global: config.has_global_index(),
        }
    }

    /// Returns why each of the kept rows cannot be written, for those that cannot.
    pub fn faults(&self, rows: &Transformed) -> BTreeMap<usize, Halt> {
        let mut faults = Faults { by_row: BTreeMap::new(), rows };
        self.add_faults_of_decoding(&mut faults);
        self.add_missing_values(&mut faults);
        self.add_unwritable_deletes(&mut faults);
        self.add_unordered_values(&mut faults);
        faults.by_row
    }

    fn add_unordered_values(&self, faults: &mut Faults<'_>) {
        for field in &self.ordering_fields {
            let Some(column) = faults.rows.rows.column_by_name(field) else { continue };
            for row in rows_with_nan(column) {
                faults.refuse(row, field, "an ordering field cannot be NaN");
            }
        }
    }

    fn add_faults_of_decoding(&self, faults: &mut Faults<'_>) {
        let notes = &faults.rows.notes;
        for (row, fault) in &notes.faults {
            faults.add(*row, || fault.clone());
        }
        for (errors, is_delete) in [(&notes.faults_as_delete, true), (&notes.faults_as_upsert, false)] {
            for (row, error) in errors {
                if faults.is_delete(*row) == is_delete {
                    faults.add(*row, || error.clone().into());
                }
            }
        }
        for (row, columns) in &notes.unchanged {
            let taker = match self.layout {
                Layout::Log if !faults.is_delete(*row) => "a MergeOnRead log",
                Layout::NewFile => "an append table",
                _ => continue,
            };
            let why = format!(
                "the database left its unchanged value out, and {taker} needs whole rows: \
                 in PostgreSQL, set REPLICA IDENTITY FULL"
            );
            faults.refuse(*row, &self.plans[columns[0]].field.name, &why);
        }
    }

    fn add_missing_values(&self, faults: &mut Faults<'_>) {
        let Transformed { rows, forms, notes, .. } = faults.rows;
        for (index, ColumnPlan { field, role, .. }) in self.plans.iter().enumerate() {
            let why = match role {
                ColumnRole::Ignored => continue,
                ColumnRole::Data if field.nullable => continue,
                ColumnRole::Key => "the record key is null or empty",
                ColumnRole::Ordering => "an ordering field needs a value",
                ColumnRole::Identity | ColumnRole::Data => "a value is required, but it is missing or null",
            };
            let Some(missing) = rows.column(index).nulls().map(|nulls| !nulls.inner()) else { continue };
            for row in missing.set_indices() {
                let is_excused = match role {
                    ColumnRole::Data => {
                        faults.is_delete(row) || notes.unchanged.get(&row).is_some_and(|it| it.contains(&index))
                    }
                    ColumnRole::Ordering => {
                        let is_key_only = forms[row].is_key_only();
                        faults.is_delete(row) && (self.is_global || (is_key_only && self.layout != Layout::Log))
                    }
                    _ => false,
                };
                if !is_excused {
                    faults.refuse(row, &field.name, why);
                }
            }
        }
    }

    /// Refuses the deletes that this kind of table would apply wrongly.
    fn add_unwritable_deletes(&self, faults: &mut Faults<'_>) {
        let Transformed { rows, is_delete, .. } = faults.rows;
        if self.layout == Layout::NewFile {
            for row in is_delete.set_indices() {
                faults.refuse(row, DELETE_MARKER, "an append table cannot delete");
            }
        } else if self.layout == Layout::Log
            && let [field] = &self.ordering_fields[..]
            && let Some(column) = rows.column_by_name(field)
        {
            let ints = column.as_primitive_opt::<Int32Type>().map(|ints| ints.values());
            let ints = ints.or(column.as_primitive_opt::<Date32Type>().map(|dates| dates.values()));
            for row in is_delete.set_indices().filter(|&row| ints.is_some_and(|ints| ints[row] == 0)) {
                faults.refuse(row, field, "Hudi would apply a delete ordered by 0 to newer rows too");
            }
        }
    }
}
