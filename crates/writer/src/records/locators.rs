//! The key and partition fields that a record may leave out. An upsert then gets null or the default. A delete would
//! most likely miss its row without a word, so it must name them.

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use tributary_commit::Definition;
use tributary_hudi::schema::Field;

use super::{Operand, Path, RecordSettings};
use crate::decode::{DecodeError, Node, RowBuilder};

pub(crate) struct Locators(Vec<Locator>);

struct Locator {
    column: usize,
    name: String,
    origin: Origin,
    has_default: bool,
    is_key: bool,
}

/// Where a column gets its value.
enum Origin {
    /// The record's field that matches it.
    Field,
    Path(Vec<String>),
    /// From outside the record's value.
    Elsewhere,
}

impl Locators {
    pub(super) fn new(Definition { config, schema, .. }: &Definition, settings: &RecordSettings) -> Self {
        let locator = |(column, field): (usize, &Field)| {
            let is_key = config.record_key.contains(&field.name);
            let is_level = config.partition_by.iter().any(|level| *level.source() == field.name);
            // A record without its only key field is refused in any case.
            let locates = if is_key { config.record_key.len() > 1 } else { is_level && !config.has_global_index() };
            let has_default = field.default.as_ref().is_some_and(|default| !default.is_null());
            let origin = match settings.transform.operand_of(&field.name) {
                None => Origin::Field,
                Some(Operand::Path(Path::Value(fields))) => Origin::Path(fields.clone()),
                Some(_) => Origin::Elsewhere,
            };
            let has_default = has_default && !settings.assigns(&field.name);
            let is_optional = field.nullable || has_default;
            (locates && is_optional).then(|| Locator { column, name: field.name.clone(), origin, has_default, is_key })
        };
        let fields = schema.fields().iter().enumerate().filter(|_| !config.is_append());
        Self(fields.filter_map(locator).collect())
    }

    /// For the delete that `rows` has begun from `record`.
    pub(super) fn require_in(&self, rows: &mut RowBuilder, record: Option<Node<'_>>) -> Result<(), DecodeError> {
        for locator in &self.0 {
            let is_omitted = match (&locator.origin, record) {
                _ if !locator.has_default && !rows.is_null(locator.column) => false,
                (Origin::Field, Some(record)) => !record.has_field(|name| rows.is_filled_by(locator.column, name))?,
                (Origin::Path(path), Some(record)) => record.omits(path)?,
                _ => true,
            };
            if is_omitted {
                return Err(locator.omitted());
            }
        }
        Ok(())
    }

    /// The deletes of a columnar file that lacks one of the columns.
    pub(crate) fn lacking_in(&self, file: &RecordBatch, deletes: &BooleanBuffer) -> Vec<(usize, DecodeError)> {
        let Some(locator) = self.0.iter().find(|locator| file.column_by_name(&locator.name).is_none()) else {
            return Vec::new();
        };
        deletes.set_indices().map(|row| (row, locator.omitted())).collect()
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
