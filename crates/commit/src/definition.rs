//! What a table is, as stored; and what its resource says it should be.

use serde::{Deserialize, Serialize};
use tributary_hudi::config::{ColumnGroup, TableConfig};
use tributary_hudi::rules;
use tributary_hudi::schema::TableSchema;

use crate::{Reason, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Definition {
    pub config: TableConfig,
    /// With derived partition columns.
    pub schema: TableSchema,
    pub column_groups: Vec<ColumnGroup>,
    /// Rises with each change of the schema or the groups. A batch decoded under an older one cannot commit.
    pub revision: u64,
}

#[derive(Clone, Debug)]
pub struct TableSpec {
    /// The resource's `namespace/name`.
    pub owner: String,
    /// With the defaults that a new table gets.
    pub config: TableConfig,
    /// The settings that the resource leaves out. An existing table keeps its own.
    pub unset: Vec<Setting>,
    pub schema: Option<TableSchema>,
    pub column_groups: Vec<ColumnGroup>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Type,
    Version,
    RecordKey,
    OrderingFields,
    PartitionBy,
    HiveStyle,
    UrlEncode,
    Index,
}

impl TableSpec {
    pub(crate) fn define(&self) -> Result<Definition> {
        let schema =
            self.schema.as_ref().ok_or_else(|| Reason::InvalidSpec.because("a new table needs schema.avro"))?;
        let schema = schema.with_derived_columns(&self.config)?;
        rules::check(&self.config, &schema, &self.column_groups)?;
        Ok(Definition { config: self.config.clone(), schema, column_groups: self.column_groups.clone(), revision: 0 })
    }

    /// The stored definition with the columns and groups that this spec adds; `None` if it adds none.
    pub fn extend(&self, stored: &Definition) -> Result<Option<Definition>> {
        self.check_fixed_settings(&stored.config)?;
        let mut extended = stored.clone();
        if let Some(proposed) = &self.schema {
            let evolve = || {
                let schema = stored.schema.evolve(proposed)?;
                rules::check_evolution(&stored.config, &stored.schema, &schema).map(|()| schema)
            };
            extended.schema = evolve().map_err(|error| Reason::SchemaIncompatible.because(error))?;
        }
        if self.column_groups.starts_with(&stored.column_groups) {
            extended.column_groups.clone_from(&self.column_groups);
        } else if !stored.column_groups.starts_with(&self.column_groups) {
            return Err(Reason::InvalidSpec.because("columnGroups differs from the table's, and may only be added to"));
        }
        if extended == *stored {
            return Ok(None);
        }
        rules::check(&extended.config, &extended.schema, &extended.column_groups)?;
        Ok(Some(Definition { revision: stored.revision + 1, ..extended }))
    }

    fn check_fixed_settings(&self, stored: &TableConfig) -> Result<()> {
        let wanted = &self.config;
        let settings = [
            (Setting::Type, "type", wanted.table_type == stored.table_type),
            (Setting::Version, "tableVersion", wanted.version == stored.version),
            (Setting::RecordKey, "recordKey", wanted.record_key == stored.record_key),
            (Setting::OrderingFields, "orderingFields", wanted.ordering_fields == stored.ordering_fields),
            (Setting::PartitionBy, "partitionBy", wanted.partition_by == stored.partition_by),
            (Setting::HiveStyle, "partitionPath.hiveStyle", wanted.hive_style == stored.hive_style),
            (Setting::UrlEncode, "partitionPath.urlEncode", wanted.url_encode == stored.url_encode),
            (Setting::Index, "index or writeMode", wanted.index == stored.index),
        ];
        match settings.into_iter().find(|(setting, _, same)| !same && !self.unset.contains(setting)) {
            Some((_, field, _)) => Err(Reason::InvalidSpec
                .because(format_args!("{field} differs from the existing table's, and is fixed once a table exists"))),
            None => Ok(()),
        }
    }
}
