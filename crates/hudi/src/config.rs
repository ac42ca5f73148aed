//! The settings that a table is created with, and keeps.
//!
//! The ledger stores these types as JSON, so their serialised names are a stored format.

use serde::{Deserialize, Serialize};

use crate::timeline::Zone;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TableConfig {
    /// Hudi's name for the table: letters, digits and underscores.
    pub name: String,
    #[serde(rename = "type")]
    pub table_type: TableType,
    pub version: TableVersion,
    /// Empty for a table without keys.
    pub record_key: Vec<String>,
    pub ordering_fields: Vec<String>,
    pub partition_by: Vec<PartitionField>,
    pub hive_style: bool,
    pub url_encode: bool,
    /// How a key's row is found. `None` makes an append table, which never de-duplicates.
    pub index: Option<Index>,
    /// Set for a table that Hudi created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Inherited>,
}

/// What an adopted table does in another way than a table of ours would.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Inherited {
    /// Whether a key of one field is spelled `field:value`.
    pub names_key_field: bool,
    /// The IANA zone whose wall clock the timeline shows.
    pub timeline_zone: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TableType {
    CopyOnWrite,
    MergeOnRead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum TableVersion {
    V6 = 6,
    V8 = 8,
    V9 = 9,
}

impl From<TableVersion> for u8 {
    fn from(version: TableVersion) -> Self {
        version as u8
    }
}

impl TryFrom<u8> for TableVersion {
    type Error = String;

    fn try_from(number: u8) -> Result<Self, String> {
        match number {
            6 => Ok(Self::V6),
            8 => Ok(Self::V8),
            9 => Ok(Self::V9),
            _ => Err(format!("table version {number} is not supported; 6, 8 and 9 are")),
        }
    }
}

impl TableVersion {
    /// Whether writes must complete in the order they began, since readers know no completion times.
    pub fn completes_in_order(self) -> bool {
        self == Self::V6
    }

    /// Whether a log's name has its slice's instant, and only its blocks that of their commit.
    pub(crate) fn names_logs_by_slice(self) -> bool {
        self == Self::V6
    }
}

/// One level of the partition path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartitionField {
    pub field: String,
    /// The column that `field` is derived from, as a new string column.
    pub from: Option<String>,
    /// Unset, the value is taken as it is.
    pub date: Option<DateFormat>,
}

impl PartitionField {
    /// The column whose value decides this level.
    pub fn source(&self) -> &String {
        self.from.as_ref().unwrap_or(&self.field)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DateFormat {
    /// `yyyy`, `MM`, `dd`, `HH` and separators.
    pub pattern: String,
    /// An IANA name.
    pub time_zone: String,
    /// Required when the source column is a plain number.
    pub epoch_unit: Option<EpochUnit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EpochUnit {
    Seconds,
    Milliseconds,
    Microseconds,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase")]
pub enum Index {
    /// A key's hash names its file group within its partition.
    Bucket { buckets: u32, hash_fields: Vec<String> },
    /// Keys are looked up in the base files: of one partition, or of all.
    Simple { global: bool },
}

/// Columns that only some writers fill, under an ordering of their own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ColumnGroup {
    pub name: String,
    pub fields: Vec<String>,
    pub ordering_fields: Vec<String>,
}

/// How new files are written. Unlike [`TableConfig`], these may change at any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileOptions {
    pub target_size: u64,
    pub compression: Compression,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self { target_size: 128 << 20, compression: Compression::Zstd }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    Zstd,
    Snappy,
    Gzip,
}

/// How the rows in new logs are encoded. Each block says which it is, so one file slice may hold both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogFormat {
    #[default]
    Avro,
    Parquet,
}

impl TableConfig {
    pub fn is_append(&self) -> bool {
        self.index.is_none()
    }

    /// Whether upserts go to log files, rather than rewrite base files.
    pub fn writes_logs(&self) -> bool {
        self.table_type == TableType::MergeOnRead && !self.is_append()
    }

    /// Whether a key has one row in the whole table, rather than one in each partition.
    pub fn has_global_index(&self) -> bool {
        self.index == Some(Index::Simple { global: true })
    }

    pub fn timeline_zone(&self) -> Zone {
        self.inherited.as_ref().and_then(|inherited| Zone::named(&inherited.timeline_zone)).unwrap_or_default()
    }

    /// The columns that make a row's key and partition path.
    pub fn identity_fields(&self) -> impl Iterator<Item = &str> {
        let partitioning = self.partition_by.iter().flat_map(|level| level.from.iter().chain([&level.field]));
        self.record_key.iter().chain(partitioning).map(String::as_str)
    }
}
