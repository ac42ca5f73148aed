//! What the operator gives a pod: its settings, its configuration file, and the paths and ports that it uses.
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
/// How long a table's commit Lease stays held after its holder stops renewing it.
pub const COMMIT_LEASE_DURATION: std::time::Duration = std::time::Duration::from_secs(15);
/// The annotation of a table's commit Lease that holds the operator's [`upgrade_permit`].
pub const UPGRADE_PERMIT_ANNOTATION: &str = "tributary.dev/ledger-upgrade";

/// Returns the permit that lets one keeper add these features to the ledger. It names the pod and the features, so
/// another pod or another release cannot use a permit that was left behind.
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
    /// The settings that only a worker has. They are absent for a keeper.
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
    /// The service account that the pods run as, which the chart's allowedServiceAccounts must list. The operator gives
    /// it access to the table's Lease. By default, the operator creates an account for the table.
    #[schemars(length(min = 1, max = 253))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account_name: Option<String>,
    /// The container's requests and limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// Labels to add to the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<BTreeMap<String, String>>,
    /// Annotations to add to the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<BTreeMap<String, String>>,
    /// The labels that a node must have to run the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<BTreeMap<String, String>>,
    /// The pods' tolerations, written as in a Pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tolerations: Option<Vec<Toleration>>,
    /// The pods' affinity rules, written as in a Pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,
    /// The pods' topology spread constraints, written as in a Pod's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology_spread_constraints: Option<Vec<TopologySpreadConstraint>>,
    /// The name of the pods' PriorityClass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_class_name: Option<String>,
    /// The Secrets that are used to pull the pods' image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
}

impl PodSettings {
    /// Returns a writer's settings, in which each unset field except `resources` takes the table's value.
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
