//! Tables that Hudi created: what they are, and whether we can write them as Hudi would. Nothing here writes.

mod layout;
mod rows;
mod types;

use tributary_storage::Storage;

pub use self::layout::{TIMESTAMP_PREFIXES, is_known_generator, partition_fields};
use crate::config::{Index, Inherited, TableConfig};
use crate::file::parent_folders;
use crate::metadata::CommitMetadata;
use crate::properties::Properties;
use crate::schema::TableSchema;
use crate::slice::Detail;
use crate::timeline::{Instant, Timeline};
use crate::view::TableView;
use crate::{Error, Result};

/// The folder of Hudi's metadata table.
pub const METADATA_TABLE_FOLDER: &str = ".hoodie/metadata";

/// A table that another engine created, as it was when it was opened.
pub struct ForeignTable {
    storage: Storage,
    /// The content of its `hoodie.properties`.
    pub properties: Properties,
    view: TableView,
}

impl ForeignTable {
    /// Lists the table. It fails, naming the setting, if the table uses a feature of Hudi's that our commits would
    /// break.
    pub async fn open(storage: &Storage) -> Result<Self> {
        let properties = Properties::require(storage).await?;
        let version = properties.version()?;
        properties.require_readable()?;
        properties.require_writable()?;
        let features = [(".hoodie/.schema", "schema on read"), (".hoodie/.bucket_index", "resizable buckets")];
        for (folder, feature) in features {
            if !storage.list_all(folder).await?.is_empty() {
                return Err(Error::invalid(format!("it uses {feature} ({folder}), which is not supported")));
            }
        }
        let view = TableView::load_whole(storage.clone(), version, Detail::Slices).await?;
        Ok(Self { storage: storage.clone(), properties, view })
    }

    /// Returns its active timeline.
    pub fn timeline(&self) -> &Timeline {
        self.view.timeline()
    }

    /// Returns whether it says that its instants are in UTC.
    pub fn has_utc_timeline(&self) -> bool {
        self.properties.get("hoodie.table.timeline.timezone") == Some("UTC")
    }

    /// Returns its schema, or `None` if it has never been given one.
    pub async fn schema(&self) -> Result<Option<TableSchema>> {
        let schema_of = |_: &Instant, metadata: &CommitMetadata| metadata.record_schema().map(str::to_owned);
        let committed = CommitMetadata::find_latest(&self.storage, self.timeline(), schema_of).await?;
        let Some(text) = committed.as_deref().or(self.properties.get("hoodie.table.create.schema")) else {
            return Ok(None);
        };
        let schema = TableSchema::parse(text)?;
        types::require_stored_as_ours(text)?;
        Ok(Some(schema))
    }

    /// Returns the settings that the table records. It records no index, and its partition fields' formats only
    /// sometimes.
    pub fn config(&self, timeline_zone: &str) -> Result<TableConfig> {
        let properties = &self.properties;
        let name = properties.get("hoodie.table.name").ok_or_else(|| Error::invalid("it has no hoodie.table.name"))?;
        let names_key_field = layout::names_key_field(properties)?;
        Ok(TableConfig {
            name: name.to_owned(),
            table_type: properties.table_type(),
            version: properties.version()?,
            record_key: properties.record_key(),
            ordering_fields: properties.ordering_fields(),
            partition_by: partition_fields(properties, timeline_zone)?,
            hive_style: properties.is_true("hoodie.datasource.write.hive_style_partitioning"),
            url_encode: properties.is_true("hoodie.datasource.write.partitionpath.urlencode"),
            index: None,
            inherited: Some(Inherited { names_key_field, timeline_zone: timeline_zone.to_owned() }),
        })
    }

    /// Returns whether the file groups are named as a bucket index names them.
    pub fn has_buckets(&self) -> bool {
        let mut ids = self.view.file_groups().map(|group| group.file_id).peekable();
        self.properties.get("hoodie.index.type") == Some("BUCKET")
            || (ids.peek().is_some() && ids.all(rows::is_bucket_id))
    }

    /// Returns whether any file group has logs that are not compacted.
    pub fn has_logs(&self) -> bool {
        self.view.file_groups().any(|group| !group.slice.logs.is_empty())
    }

    /// Checks `config` against the stored rows, to which we must give the keys, paths and buckets that they have. It
    /// returns `config` with the spelling of keys that the rows show.
    pub async fn confirm(&self, mut config: TableConfig, schema: &TableSchema) -> Result<TableConfig> {
        self.require_no_nested_partitions()?;
        match &config.index {
            Some(Index::Bucket { buckets, .. }) => rows::require_buckets(&self.view, *buckets)?,
            _ if self.has_buckets() => {
                return Err(Error::invalid("its files are buckets, so index.type must be Bucket"));
            }
            _ => {}
        }
        let samples = rows::sample(&self.storage, &self.view, schema).await?;
        let Err(mismatch) = rows::compare(&config, schema, &samples) else { return Ok(config) };
        // Hudi's releases disagree on whether the complex generator names a lone key field.
        if let Some(inherited) = &mut config.inherited {
            inherited.names_key_field = !inherited.names_key_field;
        }
        if rows::compare(&config, schema, &samples).is_ok() { Ok(config) } else { Err(mismatch) }
    }

    fn require_no_nested_partitions(&self) -> Result<()> {
        let is_partition = |folder: &&str| self.view.partition(folder).is_some_and(|it| it.slices().next().is_some());
        for (inner, _) in self.view.partitions().filter(|(path, _)| is_partition(path)) {
            if let Some(outer) = parent_folders(inner).find(is_partition) {
                return Err(Error::invalid(format!(
                    "its partition {inner:?} lies in the partition {outer:?}, where only a metadata table finds it"
                )));
            }
        }
        Ok(())
    }
}
