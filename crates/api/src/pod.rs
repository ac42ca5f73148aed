//! What flows down to a pod: its settings, its configuration file, and where it finds things.
//!
//! A pod runs `tributary keeper --config FILE` or `tributary worker --config FILE`. A `volumeClaimName` is mounted at
//! the location's own path.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, LocalObjectReference, ResourceRequirements, Toleration, TopologySpreadConstraint,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HudiTableSpec, LedgerFeatures, StreamWriterSpec};

/// The environment variable that holds the pod's name.
pub const POD_NAME_VARIABLE: &str = "POD_NAME";
/// The folder at which a pod's ConfigMap is mounted.
pub const CONFIG_DIR: &str = "/var/run/tributary/config";
/// The name of the [`PodConfig`] in that folder.
pub const CONFIG_FILE: &str = "config.json";
/// The folder of the storage Secret, with one file per key. It is empty while the Secret does not exist.
pub const STORAGE_SECRET_DIR: &str = "/var/run/tributary/storage";
/// The folder of the Secrets that a writer refers to. Each has a folder of its name in it.
pub const SECRETS_DIR: &str = "/var/run/tributary/secrets";
/// This path serves Prometheus metrics.
pub const METRICS_PATH: &str = "/metrics";
/// The port on which a pod serves its report, health and metrics.
pub const STATUS_PORT: u16 = 8080;
/// This path serves a [`KeeperReport`](crate::KeeperReport) or a [`WorkerReport`](crate::WorkerReport) as JSON.
pub const REPORT_PATH: &str = "/report";
/// This path answers 200 while the process lives, also when it is stalled.
pub const HEALTH_PATH: &str = "/healthz";
/// How long a table's commit Lease outlives its holder.
pub const COMMIT_LEASE_DURATION: std::time::Duration = std::time::Duration::from_secs(15);
/// The annotation of a table's commit Lease that holds the operator's [`upgrade_permit`].
pub const UPGRADE_PERMIT_ANNOTATION: &str = "tributary.dev/ledger-upgrade";

/// Returns the permit that lets one keeper give the ledger these features. If it is left behind, it is of no use to
/// another pod or another release.
pub fn upgrade_permit(keeper_pod: &str, features: &LedgerFeatures) -> String {
    format!("{keeper_pod}:{}", features.iter().map(String::as_str).collect::<Vec<_>>().join(","))
}

/// The JSON file given to `--config`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodConfig {
    /// The namespace of the table, its writers and their pods.
    pub namespace: String,
    /// The name of the `HudiTable`.
    pub table_name: String,
    /// The table's spec, without the parts that do not concern this pod.
    pub table: HudiTableSpec,
    /// The table's commit Lease, in `namespace`.
    pub lease_name: String,
    /// What a worker writes. A keeper has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<WorkerConfig>,
}

/// The part of a [`PodConfig`] that only a worker has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerConfig {
    /// The name of the `StreamWriter`.
    pub writer_name: String,
    /// The writer's spec, without the parts that only the operator acts on.
    pub writer: StreamWriterSpec,
    /// Which of the writer's replicas this is, from 0 to `shard_count - 1`.
    pub shard: u32,
    /// How many replicas share the source.
    pub shard_count: u32,
}

/// What a user may choose about the pods of a table or a writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PodSettings {
    /// Your own service account, if the chart's allowedServiceAccounts lists it. It is bound to the table's Lease.
    /// Default: one that the operator makes for the table.
    #[schemars(length(min = 1, max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The container's requests and limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// Added to the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeMap<String, String>>,
    /// Added to the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
    /// As in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// As in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<Toleration>>,
    /// As in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// As in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    /// As in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// As in a Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
}

impl PodSettings {
    /// Returns a writer's settings, with its table's in each unset field except `resources`.
    pub fn inheriting(self, table: Self) -> Self {
        Self {
            service_account_name: self.service_account_name.or(table.service_account_name),
            resources: self.resources,
            labels: self.labels.or(table.labels),
            annotations: self.annotations.or(table.annotations),
            node_selector: self.node_selector.or(table.node_selector),
            tolerations: self.tolerations.or(table.tolerations),
            affinity: self.affinity.or(table.affinity),
            topology_spread_constraints: self.topology_spread_constraints.or(table.topology_spread_constraints),
            priority_class_name: self.priority_class_name.or(table.priority_class_name),
            image_pull_secrets: self.image_pull_secrets.or(table.image_pull_secrets),
        }
    }
}
