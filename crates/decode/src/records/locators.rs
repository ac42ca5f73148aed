//! The key and partition fields that a record may leave out. An upsert then gets null or the default. A delete would
//! most likely miss its row without a word, so it must name them.

use arrow::datatypes::Schema;
use tributary_hudi::config::TableConfig;

use super::Path;
use super::columns::{ColumnPlan, Origin};
use super::folders::FolderFields;
use crate::values::{DecodeError, Node, RowBuilder};

pub(super) struct Locators(Vec<Locator>);

struct Locator {
    /// Among the decoded fields.
    place: usize,
    name: String,
    origin: Origin,
    has_default: bool,
    is_key: bool,
}

impl Locators {
    pub(super) fn new(config: &TableConfig, plans: &[ColumnPlan], decoded: &Schema) -> Self {
        let locator = |plan: &ColumnPlan| {
            let ColumnPlan { field, origin, .. } = plan;
            let is_key = config.record_key.contains(&field.name);
            let is_level = config.partition_by.iter().any(|level| *level.source() == field.name);
            // A record without its only key field is refused in any case.
            let locates = if is_key { config.record_key.len() > 1 } else { is_level && !config.has_global_index() };
            let has_default = matches!(origin, Origin::Field) && field.default.as_ref().is_some_and(|it| !it.is_null());
            let place = plan.place_in(decoded).filter(|_| locates && (field.nullable || has_default))?;
            Some(Locator { place, name: field.name.clone(), origin: origin.clone(), has_default, is_key })
        };
        Self(plans.iter().filter(|_| !config.is_append()).filter_map(locator).collect())
    }

    /// For the delete that `rows` has begun from `record`.
    pub(super) fn require_in(
        &self,
        rows: &mut RowBuilder,
        record: Option<Node<'_>>,
        folders: &FolderFields,
    ) -> Result<(), DecodeError> {
        for locator in &self.0 {
            let is_omitted = match (&locator.origin, record) {
                _ if !locator.has_default && !rows.is_null(locator.place) => false,
                (Origin::Field, Some(record)) => {
                    let fills = |name: &str| rows.is_filled_by(locator.place, name);
                    !folders.names().any(fills) && !record.has_field(fills)?
                }
                (Origin::Path(Path::Value(path)), Some(record)) => {
                    folders.value_of(path).is_none() && record.omits(&path.steps)?
                }
                _ => true,
            };
            if is_omitted {
                return Err(locator.omitted());
            }
        }
        Ok(())
    }
}

impl Locator {
    fn omitted(&self) -> DecodeError {
        let why = match self.is_key {
            true => "a delete must name every key field, also one that is null",
            false => "a delete must name its row's partition, also if that is null, unless index.scope is Global",
        };
        DecodeError::new(why).under(&self.name)
    }
}
