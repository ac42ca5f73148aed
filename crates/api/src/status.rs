//! The status of both resources. Only the operator writes it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::Bounds;
use crate::{ColumnGroup, Index, PartitionField, PartitionPath, TableType, WriteMode};

/// How often `observedTime` is written while nothing else changes.
pub const FRESHNESS_INTERVAL: std::time::Duration = std::time::Duration::from_mins(10);

/// What the table's keeper reads from storage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HudiTableStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// When the keeper last answered, refreshed every 10 minutes at least. Conditions turn Unknown when it stops answering.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_time: Option<Time>,
    /// Ready, Stalled (somebody must act), MaintenanceCurrent (no service is failing), LedgerCurrent (no upgrade of
    /// the ledger is waiting), Suspended (all is drained) and, with catalogs, CatalogsSynced.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// As found in storage.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub table_type: Option<TableType>,
    /// As found in storage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_version: Option<u8>,
    /// The other fixed settings, as found in storage. The API server refuses an edit that contradicts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<TableSettings>,
    /// The random id that the table got when it was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_id: Option<String>,
    /// The format of the table's ledger.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger_version: Option<u32>,
    /// What the ledger holds beyond format 1. A release that lacks one of these cannot write to the table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ledger_features: Vec<String>,
    /// The ledger step that this status shows. For one tableId it never goes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger_sequence: Option<u64>,
    /// The latest completed commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_commit: Option<LastCommit>,
    /// Unfinished instants, oldest first, at most 10.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<PendingInstant>,
    /// Every checkpoint in the table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writers: Vec<TableWriter>,
    /// When each service last completed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maintenance: Option<MaintenanceStatus>,
}

/// The fixed settings of a stored table, in the words of a spec.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableSettings {
    /// Absent for a table without keys.
    #[schemars(length(max = 16), inner(length(max = 128)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub record_key: Vec<String>,
    /// Whether the table keeps one row per key.
    pub write_mode: WriteMode,
    /// Absent if the later write always wins.
    #[schemars(length(max = 16), inner(length(max = 128)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ordering_fields: Vec<String>,
    /// Absent for a table without partitions.
    #[schemars(length(max = 8))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partition_by: Vec<PartitionField>,
    /// How partition folders are spelled.
    pub partition_path: PartitionPath,
    /// Absent for an append table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<Index>,
    /// Every group that the table has been given.
    #[schemars(length(max = 16))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub column_groups: Vec<ColumnGroup>,
    /// The IANA zone whose clock the timeline shows.
    #[schemars(length(max = 64))]
    pub timeline_time_zone: String,
}

impl TableSettings {
    /// Tells whether the API server would store them. An adopted table may have more key columns than a spec can name.
    pub fn fit_in_status(&self) -> bool {
        static BOUNDS: LazyLock<Bounds> = LazyLock::new(Bounds::of::<TableSettings>);
        serde_json::to_value(self).is_ok_and(|settings| BOUNDS.check(&settings).is_ok())
    }
}

/// When each table service last completed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MaintenanceStatus {
    /// Absent until it has had something to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_compaction_time: Option<Time>,
    /// Absent until it has had something to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_clustering_time: Option<Time>,
    /// Absent until it has had something to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_cleaning_time: Option<Time>,
    /// Absent until it has had something to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_archival_time: Option<Time>,
}

/// A table's latest completed commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastCommit {
    /// Its instant on Hudi's timeline.
    pub instant: String,
    /// When it completed.
    pub time: Time,
}

/// A write or a table service that has begun, and has not finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingInstant {
    /// Its instant on Hudi's timeline.
    pub instant: String,
    /// Hudi's action.
    pub action: String,
    /// The writer that began it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_id: Option<String>,
    /// The pod that began it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The partitions and buckets that it has to itself, or queues for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims: Option<String>,
}

/// One of the checkpoints in a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableWriter {
    /// The checkpoint's name.
    pub writer_id: String,
    /// Its StreamWriter. Absent when that is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// When it last committed.
    pub last_commit_time: Time,
}

/// Conditions are written at once. Numbers follow at the commit interval, or every 30 s if that is sooner.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StreamWriterStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// When the table's keeper last answered, refreshed every 10 minutes at least.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_time: Option<Time>,
    /// Ready, Stalled (somebody must act), Suspended and, with stopAt, Complete.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Worker pods that exist.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
    /// Worker pods that run the current spec and answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<u32>,
    /// The workers' label selector, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// The checkpoint's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_id: Option<String>,
    /// The Kafka consumer group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_id: Option<String>,
    /// What is published in storage, as the keeper reads it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
    /// How far the checkpoint is behind the source. Absent when unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<Lag>,
    /// Whose claim a worker waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<BlockedBy>,
    /// The latest reset that took effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_reset: Option<LastReset>,
    /// The records that were set aside.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letters: Option<DeadLetters>,
    /// What became of the records that were read, since the checkpoint began to count them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub records: Option<RecordCounts>,
    /// By path, how often a record's field has reached no column. `*` stands for all beyond the first 32.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unknown_fields: BTreeMap<String, u64>,
}

/// What became of the records that a writer has read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecordCounts {
    /// Written as a row or a delete. On MergeOnRead, readers may still find a newer row of the key.
    pub applied: u64,
    /// Lost to a newer record of the key, or to a delete.
    pub outdated: u64,
    /// Discarded by transform.filter, or passed over since they change no row.
    pub filtered: u64,
    /// Set aside as bad.
    pub dead_lettered: u64,
    /// The records of the commits since the last one that applied any.
    pub since_applied: u64,
}

/// How many records a writer has set aside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetters {
    /// Since the checkpoint began.
    pub count: u64,
    /// When the latest was committed.
    pub last_time: Time,
}

/// How far a writer has committed its source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    /// The offsets, shortened beyond about 50 characters.
    pub summary: String,
    /// How many batches this writer has committed.
    pub batch: u64,
    /// The instant of its latest commit.
    pub instant: String,
    /// When that commit completed.
    pub time: Time,
    /// The Kafka cluster that the offsets belong to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,
    /// Beyond 256 partitions only the most lagging are listed; `tributary checkpoints` has all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<TopicCheckpoint>,
    /// Of a files source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<FilesCheckpoint>,
}

/// How far a writer has read a folder of files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FilesCheckpoint {
    /// The files that have been read to their end.
    pub count: u64,
    /// The file read last, within the source's location.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_path: Option<String>,
}

/// How far a writer has read one topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopicCheckpoint {
    /// The topic's name.
    pub name: String,
    /// Kafka's id, which changes when a topic is recreated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Its partitions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<PartitionCheckpoint>,
}

/// How far a writer has read one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionCheckpoint {
    /// The partition's number.
    pub partition: i32,
    /// The next offset to read.
    pub offset: i64,
    /// Offsets from there to the partition's end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<i64>,
}

/// How far a checkpoint is behind its source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lag {
    /// Offsets not committed yet, over all partitions.
    pub records: i64,
    /// The age of the oldest record not committed yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<i64>,
}

/// The write whose claim a worker waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BlockedBy {
    /// The writer that holds the claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_id: Option<String>,
    /// Its pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// When the wait began.
    pub since: Time,
}

/// The latest reset that has taken effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastReset {
    /// Its spec.reset.sequence.
    pub sequence: u64,
    /// When it was committed.
    pub time: Time,
}
