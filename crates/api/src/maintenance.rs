//! The settings of a table's services.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::maintenance::{not_a_period, not_a_size};
use crate::{InvalidSpec, units};

/// The settings of the services that the keeper runs on a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Maintenance {
    /// Merges logs into base files. MergeOnRead upserts only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compaction: Option<Compaction>,
    /// Rewrites small files as larger ones. Append tables only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clustering: Option<Clustering>,
    /// Deletes superseded files. Savepoints are always honoured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleaning: Option<Cleaning>,
    /// Moves instants older than the cleaning retention off the active timeline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archival: Option<Archival>,
    /// Memory for one compaction or clustering, whatever the size of its files. Default 256Mi, the least that holds.
    /// At most three quarters of the pod's memory limit is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_budget: Option<Quantity>,
}

/// When logs are merged into base files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Compaction {
    /// How old a log may grow, and so how stale read-optimized queries are. Default 10m.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<String>,
    /// A file group whose logs reach this size does not wait for the interval. Default 256Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_log_size: Option<Quantity>,
    /// Starts nothing new. What is planned is finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
}

/// When and how small files are rewritten as larger ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Clustering {
    /// Default 30m.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<String>,
    /// Columns by which each new file's rows are sorted.
    #[schemars(length(max = 8), inner(length(min = 1, max = 128)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sort_by: Vec<String>,
    /// Starts nothing new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
}

/// When superseded files are deleted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cleaning {
    /// How long a file stays once it is superseded. It must outlast the longest query. Default 1h.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retention: Option<String>,
    /// Starts nothing new. What is planned is finished. Archival stops at the first file that waits to be cleaned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
}

/// When instants leave the active timeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Archival {
    /// The writes that stay on the active timeline, however old. Default 20.
    #[schemars(range(min = 2, max = 100000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_commits: Option<u32>,
    /// How long archival waits after a write is aborted, beyond the cleaning's retention, so that its late files are swept
    /// first. Default 10m.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period: Option<String>,
    /// Starts nothing new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
}

/// Each accessor gives `None` for a setting that is left to its default.
impl Maintenance {
    /// Parses `compaction.interval`.
    pub fn compaction_interval(&self) -> Result<Option<Duration>, InvalidSpec> {
        period(self.compaction.as_ref().and_then(|service| service.interval.as_deref()), "compaction.interval")
    }

    /// Parses `compaction.maxLogSize` as bytes.
    pub fn max_log_size(&self) -> Result<Option<u64>, InvalidSpec> {
        size(self.compaction.as_ref().and_then(|service| service.max_log_size.as_ref()), "compaction.maxLogSize")
    }

    /// Parses `clustering.interval`.
    pub fn clustering_interval(&self) -> Result<Option<Duration>, InvalidSpec> {
        period(self.clustering.as_ref().and_then(|service| service.interval.as_deref()), "clustering.interval")
    }

    /// Parses `cleaning.retention`.
    pub fn retention(&self) -> Result<Option<Duration>, InvalidSpec> {
        period(self.cleaning.as_ref().and_then(|service| service.retention.as_deref()), "cleaning.retention")
    }

    /// Parses `archival.gracePeriod`.
    pub fn grace_period(&self) -> Result<Option<Duration>, InvalidSpec> {
        period(self.archival.as_ref().and_then(|service| service.grace_period.as_deref()), "archival.gracePeriod")
    }

    /// Parses `memoryBudget` as bytes.
    pub fn memory_budget(&self) -> Result<Option<u64>, InvalidSpec> {
        size(self.memory_budget.as_ref(), "memoryBudget")
    }
}

fn period(text: Option<&str>, field: &str) -> Result<Option<Duration>, InvalidSpec> {
    text.map(|text| units::period(text).ok_or_else(|| InvalidSpec::new(not_a_period(field)))).transpose()
}

fn size(quantity: Option<&Quantity>, field: &str) -> Result<Option<u64>, InvalidSpec> {
    quantity.map(|quantity| units::bytes(quantity).ok_or_else(|| InvalidSpec::new(not_a_size(field)))).transpose()
}
