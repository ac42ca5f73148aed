//! What the operator tells one of a set's shared pods, and what that pod reports.
//!
//! The assignment is in a ConfigMap that the pod watches, so it changes without a restart.

use std::collections::BTreeMap;
use std::io::{self, Read};

use serde::{Deserialize, Serialize};

use super::TableSetSpec;
use crate::{KeeperReport, ProblemReport, WorkerReport};

/// The key of the assignment among its ConfigMap's binary data.
pub const ASSIGNMENT_KEY: &str = "assignment.json.zst";
/// The environment variable that holds the name of a shared pod's ConfigMap.
pub const ASSIGNMENT_VARIABLE: &str = "TRIBUTARY_ASSIGNMENT";
const MAX_ASSIGNMENT_BYTES: u64 = 256 << 20;

/// All that one shared pod is to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetAssignment {
    /// One pod of each set has this, and looks for topics.
    pub search: Option<Search>,
    /// The keepers and workers to run, by the names that their own Deployments would have.
    pub units: BTreeMap<String, Unit>,
}

/// The set whose topics a pod looks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// The set's name.
    pub name: String,
    /// The generation of its spec.
    pub generation: i64,
    /// That spec.
    pub spec: TableSetSpec,
}

/// One keeper or worker in a shared pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unit {
    /// The name of its `HudiTable`.
    pub table: String,
    /// Whether it is a worker.
    pub is_worker: bool,
    /// A [`PodConfig`](crate::PodConfig) as JSON. Each is read apart, so one that the pod cannot read stops no other.
    pub config: String,
    /// Whether all of the table's writers are in this pod, so that it need not look for others' commits often.
    pub may_rest: bool,
}

impl SetAssignment {
    /// Compresses it. The units are nearly alike, and a ConfigMap holds only 1 MiB.
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        zstd::encode_all(&*serde_json::to_vec(self)?, zstd::DEFAULT_COMPRESSION_LEVEL)
    }

    /// Undoes [`Self::encode`].
    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let mut json = Vec::new();
        zstd::Decoder::new(bytes)?.take(MAX_ASSIGNMENT_BYTES).read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// A shared pod's report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetReport {
    /// Whether the pod has read an assignment.
    pub is_assigned: bool,
    /// Why it cannot read its latest assignment.
    pub problem: Option<ProblemReport>,
    /// What it has found, if it looks for topics.
    pub discovery: Option<Discovery>,
    /// The keepers and workers that it runs, also those that it is still stopping.
    pub units: BTreeMap<String, UnitReport>,
}

/// The report of one keeper or worker in a shared pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UnitReport {
    /// The name of its `HudiTable`.
    pub table: String,
    /// The [`digest`](crate::digest) of the configuration that it runs.
    pub config_hash: String,
    /// What it would report from a pod of its own.
    pub report: RoleReport,
}

/// The report of a keeper or of a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RoleReport {
    /// It is a keeper's.
    Keeper(Box<KeeperReport>),
    /// It is a worker's.
    Worker(Box<WorkerReport>),
}

/// The topics that a pod has found for a set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Discovery {
    /// The generation of the set's spec that it has gone by.
    pub generation: i64,
    /// Why the topics cannot be listed, or are too many.
    pub problem: Option<ProblemReport>,
    /// The topics that the set wants.
    pub topics: BTreeMap<String, TopicFinding>,
    /// The places of the overrides that match no topic.
    pub unused_overrides: Vec<usize>,
}

/// What is known of one topic. It has neither field if it needs no key, or has not been looked at yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TopicFinding {
    /// Its table's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<FoundKey>,
    /// Why that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<ProblemReport>,
}

/// A table's key, as it was found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundKey {
    /// Its columns. A source table without a primary key has none.
    pub columns: Vec<String>,
    /// Whether it is that of a table that exists, and so must be taken as it is.
    pub is_stored: bool,
}
