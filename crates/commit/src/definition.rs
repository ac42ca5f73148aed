//! What a table is, as stored; and what its resource says it should be.

use serde::{Deserialize, Serialize};
use tributary_hudi::config::{ColumnGroup, Index, TableConfig};
use tributary_hudi::rules;
use tributary_hudi::schema::TableSchema;
use tributary_hudi::timeline::Zone;

use crate::{Adoption, Reason, Result};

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
    /// If set, the table must exist, and may be another tool's.
    pub adoption: Option<Adoption>,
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

impl Definition {
    /// The next definition, with what `proposed` adds to the schema; `None` if it adds nothing.
    pub fn widened(&self, proposed: &TableSchema) -> Result<Option<Self>> {
        self.with_schema(self.schema.evolve(proposed))
    }

    /// As [`Self::widened`], for a schema that another engine has committed already.
    pub fn absorbing(&self, stored: &TableSchema) -> Result<Option<Self>> {
        self.with_schema(self.schema.absorb(stored))
    }

    fn with_schema(&self, schema: tributary_hudi::Result<TableSchema>) -> Result<Option<Self>> {
        let widen = || {
            let schema = schema?;
            rules::check_evolution(&self.config, &self.schema, &schema)?;
            rules::check(&self.config, &schema, &self.column_groups).map(|()| schema)
        };
        let schema = widen().map_err(|error| Reason::SchemaIncompatible.because(error))?;
        Ok((schema != self.schema).then(|| Self { schema, revision: self.revision + 1, ..self.clone() }))
    }
}

impl TableSpec {
    /// What a new table would be.
    pub fn define(&self) -> Result<Definition> {
        let lacking =
            || Reason::AwaitingSchema.because("a new table needs schema.avro, or records that bring a schema");
        let schema = self.schema.as_ref().ok_or_else(lacking)?.with_derived_columns(&self.config)?;
        rules::check(&self.config, &schema, &self.column_groups)?;
        Ok(Definition { config: self.config.clone(), schema, column_groups: self.column_groups.clone(), revision: 0 })
    }

    /// The stored definition with the columns and groups that this spec adds; `None` if it adds none.
    pub fn extend(&self, stored: &Definition) -> Result<Option<Definition>> {
        self.check_fixed_settings(&stored.config)?;
        let widened = self.schema.as_ref().map(|proposed| stored.widened(proposed)).transpose()?.flatten();
        let mut extended = widened.unwrap_or_else(|| stored.clone());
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

    /// The spec's index, on a table with this key. The spec need not repeat the key.
    pub(crate) fn index_for(&self, record_key: &[String]) -> Option<Index> {
        let mut index = self.config.index.clone();
        if let Some(Index::Bucket { hash_fields, .. }) = &mut index
            && hash_fields.is_empty()
        {
            *hash_fields = record_key.to_vec();
        }
        index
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
            (Setting::Index, "index or writeMode", self.index_for(&stored.record_key) == stored.index),
        ];
        let zone = self.adoption.as_ref().and_then(|adoption| Zone::named(adoption.timeline_zone.as_ref()?));
        if zone.is_some_and(|zone| zone != stored.timeline_zone()) {
            return Err(Reason::InvalidSpec.because("adopt.timelineTimeZone differs from the table's, and is fixed"));
        }
        match settings.into_iter().find(|(setting, _, same)| !same && !self.unset.contains(setting)) {
            Some((_, field, _)) => Err(Reason::InvalidSpec
                .because(format_args!("{field} differs from the existing table's, and is fixed once a table exists"))),
            None => Ok(()),
        }
    }
}
