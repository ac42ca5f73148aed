//! The status of a `TableSet`. Only the operator writes it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Lag;

/// A summary of the set's tables. Each table and writer has a status of its own too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TableSetStatus {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The conditions are Ready (every table is ready, suspended or without records) and Stalled (a person must act on
    /// the set, on a table or on a topic).
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The number of shared pods that exist.
    pub replicas: u32,
    /// The number of shared pods that answer the operator.
    pub ready_replicas: u32,
    /// The shared pods' label selector, for autoscalers.
    pub selector: String,
    /// The number of tables that the set has made.
    pub tables: u32,
    /// The number of those tables that are ready, together with the writers that the set has made for them.
    pub ready_tables: u32,
    /// The number of tables on which a person must act, and of topics that get no table until a person acts.
    pub stalled_tables: u32,
    /// The number of tables and topics that wait for their first record.
    pub waiting_tables: u32,
    /// The highest lag among the set's writers, in records and in seconds. These may be of different writers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worst_lag: Option<Lag>,
    /// The resources that are not ready and the topics that have no table, with the stalled ones first. At most 20 are
    /// listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attention: Vec<Attention>,
}

/// A part of a set that is not ready.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attention {
    /// What it is, as `table/NAME`, `writer/NAME`, `topic/NAME` or `override/INDEX`.
    pub name: String,
    /// Why it is not ready, as the reason of a condition.
    pub reason: String,
    /// The cause in words.
    pub message: String,
    /// Whether a person must act.
    pub stalled: bool,
}
