//! The `HudiTable` resource.

use std::sync::LazyLock;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::Validator;
use crate::{Catalog, HudiTableStatus, InvalidSpec, Maintenance, PodSettings, rules, units};

/// An Apache Hudi table that any number of StreamWriters fill. Deleting it never deletes data.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tributary.dev", version = "v1alpha1", kind = "HudiTable", namespaced)]
#[kube(status = "HudiTableStatus", shortname = "ht", category = "tributary", derive = "PartialEq")]
#[kube(doc = "An Apache Hudi table that any number of StreamWriters fill.")]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct HudiTableSpec {
    /// The table's folder: `s3://`, `gs://`, `abfss://` or `file://`. One HudiTable per location. Fixed.
    #[schemars(length(max = 1024))]
    pub location: String,
    /// How to reach the location. The table's writers inherit it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
    /// Set, the table must exist, and is taken over if Hudi created it. Unset, another tool's table is refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopt: Option<Adopt>,
    /// A new table is CopyOnWrite unless this says otherwise. Fixed.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub table_type: Option<TableType>,
    /// Hudi's table version: 9 (a new table's default), 8, or 6 (CopyOnWrite only). Fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_version: Option<u8>,
    /// Required to create the table. Unset, an existing table keeps its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<TableSchema>,
    /// The columns that identify a row. Omit it for an append table. Fixed.
    #[schemars(length(max = 16), inner(length(min = 1, max = 128)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub record_key: Vec<String>,
    /// Upsert (the default with a recordKey) keeps one row per key. Append never de-duplicates. Fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub write_mode: Option<WriteMode>,
    /// Of two rows with one key the highest wins, and a tie goes to the later write. Several need version 9. Fixed.
    #[schemars(length(max = 16), inner(length(min = 1, max = 128)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ordering_fields: Vec<String>,
    /// The levels of the partition path. Fixed.
    #[schemars(length(max = 8))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition_by: Vec<PartitionField>,
    /// How partition folders are spelled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition_path: Option<PartitionPath>,
    /// Writers stall rather than make more new partitions than this within a day, since a partition field with too
    /// many values cannot be changed later. Default 10000.
    #[schemars(range(min = 1, max = 1000000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_new_partitions_per_day: Option<u32>,
    /// How an upsert finds a key's row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<Index>,
    /// Sets of columns that different streams fill in one row. CopyOnWrite only. Groups can only be appended.
    #[schemars(length(max = 16))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub column_groups: Vec<ColumnGroup>,
    /// How long a delete goes on hiding the older records of its key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletes: Option<Deletes>,
    /// How new files are written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Files>,
    /// The keeper's table services. All of them run unless suspended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maintenance: Option<Maintenance>,
    /// Refuse (the default): writers stall while another engine's write is unfinished. StorageLock: they go on, and
    /// take Hudi's storage-based lock as it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_writers: Option<ExternalWriters>,
    /// Where the keeper registers the table, its columns and its partitions. A failing catalog never blocks commits.
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub catalogs: Vec<Catalog>,
    /// Drains every writer and service: a window for another engine's backfill or restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
    /// The keeper's pod. Writers inherit it field by field, except resources.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodSettings>,
}

/// How to reach a table's location.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Storage {
    /// The bucket's region, for S3.
    #[schemars(length(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The URL of a compatible store, such as MinIO.
    #[schemars(length(max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
    /// Exactly one of its fields, for a cloud location. Ambient credentials are never a fallback.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Credentials>,
    /// For a `file://` location on a cluster: the PersistentVolumeClaim to mount at the location's path.
    #[schemars(length(min = 1, max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_claim_name: Option<String>,
    /// For S3 buckets whose policy demands SSE-KMS on every PUT.
    #[schemars(length(min = 1, max = 2048))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kms_key_id: Option<String>,
}

/// Where the credentials for a cloud location come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Credentials {
    /// Use the pod's workload identity, such as IRSA, through pod.serviceAccountName.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ambient: Option<bool>,
    /// A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the cloud's own keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
}

/// How long a table remembers its deletes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Deletes {
    /// Such as 90d. An older record that arrives later than this brings its key back. Unset, deletes are remembered for good.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<String>,
}

/// How a table that Hudi created is taken over.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Adopt {
    /// Hudi's metadata table would hide our commits from readers. Refuse (the default) stalls; Disable removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata_table: Option<MetadataTable>,
    /// The IANA zone of the JVMs that wrote the table. Required unless the table says that its timeline is in UTC. Fixed.
    #[schemars(length(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeline_time_zone: Option<String>,
}

/// What adoption does about Hudi's metadata table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum MetadataTable {
    Refuse,
    Disable,
}

/// What writers do while another engine writes to the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum ExternalWriters {
    Refuse,
    StorageLock,
}

/// A reference to another object in the same namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NameRef {
    /// Its name, in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

/// Hudi's two ways to store a change to a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum TableType {
    #[default]
    CopyOnWrite,
    MergeOnRead,
}

/// What becomes of two records with one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum WriteMode {
    Upsert,
    Append,
}

/// A table's columns, and whether writers may change them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableSchema {
    /// An Avro record schema, as JSON text: the least that the table has. Default: the table's own, or else that of
    /// the first writer whose records bring one.
    #[schemars(length(min = 1, max = 262144))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub avro: Option<String>,
    /// Additive (the default): writers add nullable columns and widen types. None: such a writer stalls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evolution: Option<Evolution>,
}

/// How writers may change a table's schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Evolution {
    Additive,
    None,
}

/// One level of a table's partition path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PartitionField {
    /// The column that names this level.
    #[schemars(length(min = 1, max = 128))]
    pub field: String,
    /// Derives `field`, as a new column, from this one. Needs dateFormat.
    #[schemars(length(min = 1, max = 128))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Formats a time with `yyyy`, `MM`, `dd`, `HH` and separators. Unset, the value is taken as it is.
    #[schemars(length(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date_format: Option<String>,
    /// The IANA time zone for dateFormat. Default UTC.
    #[schemars(length(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Required with dateFormat when the source is a plain number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch_unit: Option<EpochUnit>,
}

/// What a number in a partition's source column counts since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum EpochUnit {
    Seconds,
    Milliseconds,
    Microseconds,
}

/// How partition folders are spelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PartitionPath {
    /// Name folders `field=value`. Default true. Fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hive_style: Option<bool>,
    /// Escape special characters in values. Default true. Fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url_encode: Option<bool>,
}

/// How an upsert finds the row of a key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Index {
    /// Simple looks keys up, and is CopyOnWrite's default. Bucket hashes them, and is MergeOnRead's. Fixed.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub index_type: Option<IndexType>,
    /// Partition (the default), or Global (Simple only): one row per key across partitions, which key-only deletes
    /// and rows that change partition need. Fixed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<IndexScope>,
    /// File groups per partition. Required for Bucket. Fixed.
    #[schemars(range(min = 1, max = 65536))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buckets: Option<u32>,
    /// The part of recordKey that Bucket hashes. Default all of it. Fixed.
    #[schemars(length(max = 16), inner(length(min = 1, max = 128)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hash_fields: Vec<String>,
}

/// The ways to find a key's file group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum IndexType {
    Simple,
    Bucket,
}

/// Where a key is unique.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum IndexScope {
    Partition,
    Global,
}

/// A set of columns that one stream fills, in rows that it shares with others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ColumnGroup {
    /// Only writers that name this group change its fields.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The group's columns.
    #[schemars(length(min = 1, max = 256), inner(length(min = 1, max = 128)))]
    pub fields: Vec<String>,
    /// The group's own clock, among its fields, so that a slow stream does not lose to a fast one.
    #[schemars(length(max = 4), inner(length(min = 1, max = 128)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ordering_fields: Vec<String>,
}

/// How a table's new files are written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Files {
    /// The size that base files grow to. Default 128Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_size: Option<Quantity>,
    /// Parquet's codec. Default Zstd.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compression: Option<Compression>,
    /// How a MergeOnRead table's new logs hold their rows. Avro (the default) is what every engine reads. Parquet is
    /// compressed, but Hudi 1.2.0 leaks S3 connections on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_format: Option<LogFormat>,
}

/// How a log file holds its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum LogFormat {
    #[default]
    Avro,
    Parquet,
}

/// The codecs for Parquet files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Compression {
    #[default]
    Zstd,
    Snappy,
    Gzip,
}

/// The accessors give a new table's settings, with defaults applied.
impl HudiTableSpec {
    /// Refuses what the API server would refuse in a new resource.
    pub fn validate(&self) -> Result<(), InvalidSpec> {
        static VALIDATOR: LazyLock<Validator> = LazyLock::new(|| Validator::new::<HudiTableSpec>(rules::of_table()));
        VALIDATOR.check(self, &[])
    }

    /// Returns the table's type.
    pub fn table_type(&self) -> TableType {
        self.table_type.unwrap_or_default()
    }

    /// Returns Hudi's table version.
    pub fn table_version(&self) -> u8 {
        self.table_version.unwrap_or(9)
    }

    /// Returns the text of the schema, if the spec gives one.
    pub fn avro_schema(&self) -> Option<&str> {
        self.schema.as_ref()?.avro.as_deref()
    }

    /// Returns the write mode, which by default follows from whether the table has a key.
    pub fn write_mode(&self) -> WriteMode {
        // An adopted table has a key of its own.
        let is_keyed = !self.record_key.is_empty() || (self.adopt.is_some() && self.index.is_some());
        self.write_mode.unwrap_or(if is_keyed { WriteMode::Upsert } else { WriteMode::Append })
    }

    /// Tells whether the table's writers and services must stop.
    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }

    /// Returns the type of the index. An append table has none.
    pub fn index_type(&self) -> Option<IndexType> {
        let default = match self.table_type() {
            TableType::CopyOnWrite => IndexType::Simple,
            TableType::MergeOnRead => IndexType::Bucket,
        };
        let chosen = self.index.as_ref().and_then(|index| index.index_type);
        (self.write_mode() == WriteMode::Upsert).then_some(chosen.unwrap_or(default))
    }

    /// Returns the columns that a bucket index hashes.
    pub fn hash_fields(&self) -> &[String] {
        match &self.index {
            Some(index) if !index.hash_fields.is_empty() => &index.hash_fields,
            _ => &self.record_key,
        }
    }

    /// Tells whether partition folders are named `field=value`.
    pub fn hive_style(&self) -> bool {
        self.partition_path.as_ref().and_then(|path| path.hive_style).unwrap_or(true)
    }

    /// Tells whether special characters in partition values are escaped.
    pub fn url_encode(&self) -> bool {
        self.partition_path.as_ref().and_then(|path| path.url_encode).unwrap_or(true)
    }

    /// Returns how long deletes are remembered, or `None` if that is for good.
    pub fn delete_retention(&self) -> Result<Option<Duration>, InvalidSpec> {
        let text = self.deletes.as_ref().and_then(|deletes| deletes.retention.as_deref());
        text.map(|text| units::period(text).ok_or_else(|| InvalidSpec::new(rules::table::DELETE_RETENTION))).transpose()
    }

    /// Returns how many partitions the writers may make within a day.
    pub fn max_new_partitions_per_day(&self) -> u32 {
        self.max_new_partitions_per_day.unwrap_or(10_000)
    }

    /// Returns the size in bytes that base files grow to.
    pub fn target_file_size(&self) -> Result<u64, InvalidSpec> {
        let size = self.files.as_ref().and_then(|files| files.target_size.as_ref());
        size.map_or(Some(128 << 20), units::bytes).ok_or_else(|| InvalidSpec::new(rules::table::TARGET_SIZE))
    }

    /// Returns the codec of new Parquet files.
    pub fn compression(&self) -> Compression {
        self.files.as_ref().and_then(|files| files.compression).unwrap_or_default()
    }

    /// Returns how new logs hold their rows.
    pub fn log_format(&self) -> LogFormat {
        self.files.as_ref().and_then(|files| files.log_format).unwrap_or_default()
    }

    /// Returns the path of a `file://` location.
    pub fn local_path(&self) -> Option<&str> {
        self.location.strip_prefix("file://")
    }

    /// Tells whether the store is reached with the pod's own identity.
    pub fn uses_ambient_credentials(&self) -> bool {
        self.credentials().is_some_and(|credentials| credentials.ambient == Some(true))
    }

    /// Returns the name of the Secret that holds the store's keys.
    pub fn storage_secret(&self) -> Option<&str> {
        Some(&self.credentials()?.secret_ref.as_ref()?.name)
    }

    /// Returns the name of the PersistentVolumeClaim that holds a `file://` location.
    pub fn volume_claim_name(&self) -> Option<&str> {
        self.storage.as_ref()?.volume_claim_name.as_deref()
    }

    fn credentials(&self) -> Option<&Credentials> {
        self.storage.as_ref()?.credentials.as_ref()
    }
}

impl PartitionField {
    /// Returns the IANA name of the zone in which times are formatted.
    pub fn time_zone(&self) -> &str {
        self.time_zone.as_deref().unwrap_or("UTC")
    }
}
