//! The plan of a compaction: which logs it merges into which base files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::avro::{self, Container};
use super::null_as_default;
use crate::Result;
use crate::slice::FileSlice;

static PLAN: Container = Container::new(|| include_str!("schemas/compaction_plan.avsc").into());

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompactionPlan {
    #[serde(deserialize_with = "null_as_default")]
    pub operations: Vec<CompactionOperation>,
    #[serde(deserialize_with = "null_as_default")]
    pub extra_metadata: BTreeMap<String, String>,
}

/// Files are named without their folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompactionOperation {
    base_instant_time: Option<String>,
    #[serde(deserialize_with = "null_as_default")]
    pub delta_file_paths: Vec<String>,
    pub data_file_path: Option<String>,
    #[serde(deserialize_with = "null_as_default")]
    pub file_id: String,
    #[serde(deserialize_with = "null_as_default")]
    pub partition_path: String,
    #[serde(deserialize_with = "null_as_default")]
    metrics: BTreeMap<String, f64>,
}

impl CompactionOperation {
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
    pub fn encode(&self) -> Result<Vec<u8>> {
        PLAN.encode(self)
    }

    /// Whether we wrote the plan.
    pub fn is_ours(bytes: &[u8]) -> bool {
        Self::decode("", bytes).is_ok_and(|plan| plan.extra_metadata.keys().any(|key| key.starts_with("tributary.")))
    }

    pub fn decode(file: &str, bytes: &[u8]) -> Result<Self> {
        avro::decode(file, bytes)
    }
}
