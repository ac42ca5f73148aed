//! The `TableSet` resource, and the tables and writers that it stands for.
//!
//! A [`Blueprint`] is a spec that has been compiled. It places a topic by the topic's name alone. A pod finds the topics
//! and their keys, and [`expand`] makes whole specs of both. The operator and `tributary run` share all of that.

mod assignment;
mod blueprint;
mod defaults;
mod expansion;
mod names;
mod pattern;
mod status;
mod template;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::assignment::*;
pub use self::blueprint::{Blueprint, Placement, Variant};
pub use self::expansion::{Existing, Expansion, Member, expand};
pub use self::names::digest;
pub use self::status::*;
pub use self::template::Template;
use crate::rules::Validator;
use crate::{InvalidSpec, rules};

/// The label that names the `TableSet` which has made an object.
pub const SET_LABEL: &str = "tributary.dev/set";

/// A table and a writer for each topic that a pattern matches. Deleting the resource never deletes data.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tributary.dev", version = "v1alpha1", kind = "TableSet", namespaced)]
#[kube(status = "TableSetStatus", shortname = "tset", category = "tributary", derive = "PartialEq")]
#[kube(doc = "A HudiTable and a StreamWriter for each topic that a pattern matches, in a few shared pods.")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TableSetSpec {
    /// The number of pods that the tables share. Each table runs in one of them.
    #[schemars(range(min = 0, max = 256), extend("default" = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
    /// The spec of each HudiTable. In its location and in the names of its catalog entries, `{table}` stands for the
    /// pattern's group of that name, and so does any other named group. Topics that give one location fill one table.
    pub table: Template,
    /// The spec of each StreamWriter, without tableRef. Its source.kafka.topicPattern selects the topics, and needs a
    /// group named `table`. Its groupId and its locations take the same placeholders as the table's location.
    pub writer: Template,
    /// Changes for some of the tables. Each entry that matches is applied, in the order of the list.
    #[schemars(length(max = 256))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    /// While the pattern matches more topics than this, the set makes no new table. The default is 1000.
    #[schemars(range(min = 1, max = 5000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tables: Option<u32>,
}

/// Changes for some of a set's tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Override {
    /// A regular expression that must match the whole of `{table}`, or the whole name of the topic.
    #[schemars(length(min = 1, max = 1024))]
    #[serde(rename = "match")]
    pub pattern: String,
    /// Fields to merge into the table's spec. A list replaces the earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Template>,
    /// Fields to merge into the writer's spec. A list replaces the earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer: Option<Template>,
    /// The name of the HudiTable, which takes placeholders. The default is the set's name, a dash, and `{table}`.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// If true, the topic gets no table. The resources that it had are deleted, and its data stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclude: Option<bool>,
    /// If true, the table and its writers run in pods of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dedicated: Option<bool>,
}

impl TableSetSpec {
    /// Refuses what the API server would refuse in a new resource. [`Blueprint::new`] finds the other faults.
    pub fn validate(&self) -> Result<(), InvalidSpec> {
        static VALIDATOR: LazyLock<Validator> = LazyLock::new(|| Validator::new::<TableSetSpec>(rules::set::rules()));
        VALIDATOR.check(self, &[])
    }

    /// Returns how many pods the tables share.
    pub fn replicas(&self) -> u32 {
        self.replicas.unwrap_or(1)
    }

    /// Says that the override at this place matches no topic. A misspelled one may have been meant to keep data out.
    pub fn unused_override(&self, index: usize) -> Option<String> {
        let pattern = &self.overrides.get(index)?.pattern;
        Some(format!("overrides[{index}].match is {pattern:?}, which matches no topic so far"))
    }

    /// Returns the most topics that the pattern may match.
    pub fn max_tables(&self) -> usize {
        self.max_tables.unwrap_or(1000) as usize
    }
}
