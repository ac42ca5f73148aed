//! Notices a change of a source table's columns that gives its rows new values, and sends no event for them.

use std::collections::BTreeSet;

use tributary_hudi::schema::TableSchema;

/// What a change event that brings new columns shows of its source table.
pub(crate) struct SourceChange {
    /// The columns that the table has lost since the event before.
    pub(crate) lost_columns: BTreeSet<String>,
    /// The columns that have a default.
    pub(crate) with_defaults: Vec<String>,
}

impl SourceChange {
    /// Says why a snapshot may be needed now that the schema has grown, unless none is.
    pub(crate) fn snapshot_advice(&self, earlier: &TableSchema, grown: &TableSchema) -> Option<String> {
        let names = grown.fields().iter().map(|field| field.name.as_str());
        let added: Vec<&str> = names.filter(|name| earlier.field(name).is_none()).collect();
        let has_default = |name: &&str| self.with_defaults.iter().any(|own| own.eq_ignore_ascii_case(name));
        let defaulted: Vec<&str> = added.iter().copied().filter(has_default).collect();
        // Change events do not tell a rename from a drop and an add, so only a person can know which it was.
        let cause = if !added.is_empty() && !self.lost_columns.is_empty() {
            let lost = self.lost_columns.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            format!("has lost {lost} and gained {}, which may be a rename", added.join(", "))
        } else if !defaulted.is_empty() {
            format!("has gained {} with a default", defaulted.join(", "))
        } else {
            return None;
        };
        Some(format!(
            "the source table {cause}. The database sends no event for its existing rows, so the new column is null \
             in them until they change: take an incremental snapshot to fill it"
        ))
    }
}
