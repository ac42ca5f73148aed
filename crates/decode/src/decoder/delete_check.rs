//! Requires a delete to name the key and partition fields that a record may leave out. An upsert then gets null or the
//! default, but a delete would most likely miss its row without a word.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tributary_hudi::config::TableConfig;
use tributary_hudi::config::column_of;
use tributary_hudi::kind::Layout;

use super::folders::FolderFields;
use crate::error::DecodeError;
use crate::node::Node;
use crate::plan::column::{ColumnPlan, Origin};
use crate::row_builder::RowBuilder;
use crate::settings::path::Path;

const KEY_OMITTED: &str = "a delete must name every key field, also one that is null";
const NULL_IN_QUERY: &str = "a query's delete needs a value in every field that locates its row";
const PARTITION_OMITTED: &str =
    "a delete must name its row's partition, also if that is null, unless index.scope is Global";

/// The fields that a delete must name, although an upsert need not.
pub(crate) struct DeleteCheck(Vec<OptionalField>);

struct OptionalField {
    /// Its index among the decoded fields.
    index: usize,
    origin: Origin,
    has_default: bool,
    /// The fault of a delete that leaves it out.
    refusal: DecodeError,
}

impl DeleteCheck {
    pub(crate) fn new(config: &TableConfig, plans: &[ColumnPlan], decoded: &Schema) -> Self {
        let mut fields = Vec::new();
        if config.kind().layout == Layout::NewFile {
            return Self(fields);
        }
        for plan in plans {
            let ColumnPlan { field, origin, .. } = plan;
            let is_key = config.is_in_key(&field.name);
            let is_level = config.partition_by.iter().any(|level| column_of(level.source()) == field.name);
            // A record without its only key field is refused in any case.
            let locates = if is_key { config.record_key.len() > 1 } else { is_level && !config.has_global_index() };
            let has_default = matches!(origin, Origin::Field) && field.default.as_ref().is_some_and(|it| !it.is_null());
            if locates
                && (field.nullable || has_default)
                && let Some(index) = plan.index_in(decoded)
            {
                let refusal = DecodeError::new(if is_key { KEY_OMITTED } else { PARTITION_OMITTED }).under(&field.name);
                fields.push(OptionalField { index, origin: origin.clone(), has_default, refusal });
            }
        }
        Self(fields)
    }

    /// Returns the faults that a query's `rows` have as deletes. There, a null cannot be told from a missing field.
    pub(crate) fn faults_of_nulls(&self, rows: &RecordBatch) -> BTreeMap<usize, DecodeError> {
        let mut faults = BTreeMap::new();
        for OptionalField { index, refusal, .. } in &self.0 {
            let Some(missing) = rows.column(*index).nulls().map(|nulls| !nulls.inner()) else { continue };
            let refusal = DecodeError { why: NULL_IN_QUERY.into(), ..refusal.clone() };
            faults.extend(missing.set_indices().map(|row| (row, refusal.clone())));
        }
        faults
    }

    /// Checks the delete that `rows` has begun from `record`.
    pub(crate) fn require_in(
        &self,
        rows: &mut RowBuilder,
        record: Option<Node<'_>>,
        folders: &FolderFields,
    ) -> Result<(), DecodeError> {
        for field in &self.0 {
            let is_omitted = match (&field.origin, record) {
                _ if !field.has_default && !rows.is_null(field.index) => false,
                (Origin::Field, Some(record)) => {
                    let names = &rows.record().names;
                    let fills = |name: &str| names.look_up(name).column() == Some(field.index);
                    !folders.names().any(fills) && !record.has_field(fills)?
                }
                (Origin::Path(Path::Value(path)), Some(record)) => {
                    folders.value_of(path).is_none() && record.omits(&path.segments)?
                }
                _ => true,
            };
            if is_omitted {
                return Err(field.refusal.clone());
            }
        }
        Ok(())
    }
}
