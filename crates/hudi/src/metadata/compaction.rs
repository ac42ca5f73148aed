//! The plan of a compaction: which logs it merges into which base files.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use apache_avro::Schema;
use serde::{Deserialize, Serialize};

use super::avro::{self, embedded_schema};
use super::null_as_default;
use crate::Result;
use crate::slice::FileSlice;

static PLAN: LazyLock<Schema> = LazyLock::new(|| embedded_schema(include_str!("schemas/compaction_plan.avsc")));

/// The content of a compaction's requested file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompactionPlan {
    /// The work on each file group.
    #[serde(deserialize_with = "null_as_default")]
    pub operations: Vec<CompactionOperation>,
    /// Whatever the engine that made the plan keeps in it.
    #[serde(deserialize_with = "null_as_default")]
    pub extra_metadata: BTreeMap<String, String>,
}

/// The compaction of one file group. Files are named without their folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompactionOperation {
    base_instant_time: Option<String>,
    /// The names of the logs.
    #[serde(deserialize_with = "null_as_default")]
    pub delta_file_paths: Vec<String>,
    /// The name of the base file, if the group has one.
    pub data_file_path: Option<String>,
    /// The group's id.
    #[serde(deserialize_with = "null_as_default")]
    pub file_id: String,
    /// The path of the group's partition.
    #[serde(deserialize_with = "null_as_default")]
    pub partition_path: String,
    #[serde(deserialize_with = "null_as_default")]
    metrics: BTreeMap<String, f64>,
}

impl CompactionOperation {
    /// Describes the compaction of all of a slice.
    pub fn of(partition: &str, file_id: &str, slice: &FileSlice) -> Self {
        let megabytes = |bytes: u64| (bytes >> 20) as f64;
        let base_bytes = slice.base.as_ref().map_or(0, |base| base.size);
        // Hudi may run a plan that it finds pending, and throws without these.
        let metrics = [
            ("TOTAL_LOG_FILES", slice.logs.len() as f64),
            ("TOTAL_LOG_FILES_SIZE", slice.log_bytes() as f64),
            ("TOTAL_IO_READ_MB", megabytes(base_bytes + slice.log_bytes())),
            ("TOTAL_IO_WRITE_MB", megabytes(base_bytes)),
            ("TOTAL_IO_MB", megabytes(2 * base_bytes + slice.log_bytes())),
        ];
        Self {
            base_instant_time: slice.files().next().map(|first| first.name.instant.to_string()),
            delta_file_paths: slice.logs.iter().map(|log| log.name.to_string()).collect(),
            data_file_path: slice.base.as_ref().map(|base| base.name.to_string()),
            file_id: file_id.to_owned(),
            partition_path: partition.to_owned(),
            metrics: metrics.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
        }
    }
}

impl CompactionPlan {
    /// Returns the plan as Avro.
    pub fn encode(&self) -> Result<Vec<u8>> {
        avro::encode(&PLAN, self)
    }

    /// Returns whether we wrote the plan.
    pub fn is_ours(bytes: &[u8]) -> bool {
        Self::decode("", bytes).is_ok_and(|plan| plan.extra_metadata.keys().any(|key| key.starts_with("tributary.")))
    }

    /// Reads a plan. An error names `file`.
    pub fn decode(file: &str, bytes: &[u8]) -> Result<Self> {
        avro::decode(file, bytes)
    }
}
