//! The `StreamWriter` resource.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::Validator;
use crate::{
    BadRecordPolicy, BadRecords, Credential, Format, InvalidSpec, NameRef, PodSettings, Position, Reset, Sasl,
    SecretKeyRef, StreamWriterStatus, Tls, Tombstones, Transform, rules, units,
};

/// One stream into a HudiTable, with a checkpoint of its own. Deleting it keeps the checkpoint.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tributary.dev", version = "v1alpha1", kind = "StreamWriter", namespaced)]
#[kube(status = "StreamWriterStatus", shortname = "sw", category = "tributary", derive = "PartialEq")]
#[kube(doc = "One stream into a HudiTable, with a checkpoint of its own.", selectable = ".spec.tableRef.name")]
#[kube(scale(
    spec_replicas_path = ".spec.replicas",
    status_replicas_path = ".status.replicas",
    label_selector_path = ".status.selector"
))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StreamWriterSpec {
    /// The HudiTable to write. While it is missing the writer waits. Immutable.
    pub table_ref: NameRef,
    /// Names the checkpoint in the table. Default: the resource's name. A second user of it stalls. Immutable.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_id: Option<String>,
    /// Where records come from: exactly one kind, which is immutable.
    pub source: Source,
    /// How a record's value is encoded.
    pub format: Format,
    /// Applied to each record, in the order filter, deleteWhen, set, drop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transform: Option<Transform>,
    /// Null values: Skip (the default), or Delete the row of their Kafka key. Where the ordering fields are set from the
    /// message, a newer row is spared. MergeOnRead allows Delete only if they are set from `kafka.*`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tombstones: Option<Tombstones>,
    /// What becomes of a record that cannot be written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_records: Option<BadRecords>,
    /// Writes only this group of the table's columnGroups, and its deletes null it. Unset: all ungrouped columns.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column_group: Option<String>,
    /// Used only while there is no checkpoint, and committed at once. Unset means Earliest, but stalls if the table
    /// has anyone's checkpoint for the topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_from: Option<Position>,
    /// Where to stop, resolved once and stored in the table. Then the pods go and Complete is True. With Offsets,
    /// unlisted partitions are not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_at: Option<Position>,
    /// Moves an existing checkpoint, once, with no need to suspend.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset: Option<Reset>,
    /// Write makes every commit of the table also carry this writer's offsets as Hudi Streamer reads them: the way
    /// back. It needs one topic, and is for one writer of a table. Default Omit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streamer_checkpoint: Option<StreamerCheckpoint>,
    /// A batch is committed at whichever limit comes first. An idle writer commits nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// Ready turns False when records have waited this long with no commit. Default 10m. If commit.interval is as long
    /// or longer, it counts from the end of that.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_deadline: Option<String>,
    /// Pods that share the source's partitions.
    #[schemars(range(min = 0, max = 256), extend("default" = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
    /// Commits what the pods hold, then stops them. Also works while stalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
    /// The workers' pods. Unset fields, except resources, are the table's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodSettings>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// Kafka topics. Only committed transactions are read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaSource>,
    /// The files of a folder. Each is read once, and known by its path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<FileSource>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSource {
    /// The folder. It is reached with the table's storage settings.
    #[schemars(length(min = 1, max = 1024))]
    pub location: String,
    /// A glob over paths within it, where `**` crosses folders. Default all. Hidden and temporary files never match.
    #[schemars(length(min = 1, max = 256))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum StreamerCheckpoint {
    Omit,
    Write,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KafkaSource {
    /// `host:port`, separated by commas. It may change, but another cluster id or topic id stalls until a reset.
    #[schemars(length(min = 1, max = 4096))]
    pub bootstrap_servers: String,
    /// An added topic or partition is read from its beginning.
    #[schemars(length(min = 1, max = 256), inner(length(min = 1, max = 249)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<String>,
    /// In place of topics, a regular expression that whole names match. Topics that appear are read from their beginning.
    #[schemars(length(min = 1, max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_pattern: Option<String>,
    /// Connects over TLS. `{}` trusts the system's roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// Logs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sasl: Option<Sasl>,
    /// The consumer group that committed offsets are mirrored to, for lag tools and KEDA. They are never read back.
    /// Default `tributary.<namespace>.<table>.<writerId>`.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_id: Option<String>,
    /// When offsets have expired or a log was truncated: Stop (the default), or Skip, which records that in a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_data_loss: Option<OnDataLoss>,
    /// librdkafka tuning properties, from an allow-list. Values are strings.
    #[schemars(extend("maxProperties" = 32))]
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub config: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnDataLoss {
    #[default]
    Stop,
    Skip,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Commit {
    /// A duration such as 30s. Default 60s. The first batch after a start commits as soon as it has caught up.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<String>,
    /// Bytes of source records in a batch. Default 128Mi. A batch is smaller if the pod's memory limit calls for it.
    /// A pod without a limit keeps within 512Mi, or within eight times a value that is set here if that is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Quantity>,
    /// With stopAt and one replica: publishes the whole run in one commit, or nothing of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub atomic: Option<bool>,
}

impl StreamWriterSpec {
    /// Refuses what the API server would refuse in a new resource.
    pub fn validate(&self) -> Result<(), InvalidSpec> {
        static VALIDATOR: LazyLock<Validator> =
            LazyLock::new(|| Validator::new::<StreamWriterSpec>(rules::of_writer()));
        VALIDATOR.check(self, &rules::writer::malformed_timestamps(self))
    }

    /// `name` is the resource's.
    pub fn writer_id<'a>(&'a self, name: &'a str) -> &'a str {
        self.writer_id.as_deref().unwrap_or(name)
    }

    pub fn group_id(&self, namespace: &str, name: &str) -> String {
        let default = || format!("tributary.{namespace}.{}.{}", self.table_ref.name, self.writer_id(name));
        self.source.kafka.as_ref().and_then(|kafka| kafka.group_id.clone()).unwrap_or_else(default)
    }

    pub fn on_data_loss(&self) -> OnDataLoss {
        self.source.kafka.as_ref().and_then(|kafka| kafka.on_data_loss).unwrap_or_default()
    }

    pub fn topics(&self) -> &[String] {
        self.source.kafka.as_ref().map_or(&[], |kafka| &kafka.topics)
    }

    pub fn writes_streamer_checkpoint(&self) -> bool {
        self.streamer_checkpoint == Some(StreamerCheckpoint::Write)
    }

    pub fn positions(&self) -> impl Iterator<Item = &Position> {
        self.start_from.iter().chain(&self.stop_at).chain(self.reset.iter().map(|reset| &reset.to))
    }

    /// Every folder that it names, beside the table's.
    pub fn locations(&self) -> impl Iterator<Item = &str> {
        let connect_files = self.positions().filter_map(|position| Some(&position.connect_files.as_ref()?.location));
        connect_files
            .chain(self.source.files.iter().map(|files| &files.location))
            .map(String::as_str)
            .chain(self.dead_letter_location())
    }

    pub fn dead_letter_location(&self) -> Option<&str> {
        self.bad_records.as_ref().filter(|it| it.policy == Some(BadRecordPolicy::DeadLetter))?.location.as_deref()
    }

    pub fn sasl(&self) -> Option<&Sasl> {
        self.source.kafka.as_ref()?.sasl.as_ref()
    }

    /// Kafka's and the registry's.
    fn tls_settings(&self) -> impl Iterator<Item = &Tls> {
        let kafka = self.source.kafka.iter().flat_map(|kafka| &kafka.tls);
        kafka.chain(self.format.schema_registry.iter().flat_map(|registry| &registry.tls))
    }

    fn credentials(&self) -> impl Iterator<Item = &Credential> {
        let registry = self.format.schema_registry.iter().flat_map(|registry| &registry.username);
        let certificates = self.tls_settings().flat_map(|tls| tls.ca.iter().chain(&tls.certificate));
        certificates.chain(registry).chain(self.sasl().and_then(|sasl| sasl.username.as_ref()))
    }

    /// The Secrets that it refers to.
    pub fn secret_names(&self) -> BTreeSet<&str> {
        let registry = self.format.schema_registry.iter().flat_map(|registry| &registry.password);
        let hidden = self.tls_settings().flat_map(|tls| &tls.key).chain(registry);
        let hidden = hidden.chain(self.sasl().and_then(|sasl| sasl.password.as_ref())).map(|it| &it.secret_key_ref);
        let all = self.credentials().flat_map(|credential| &credential.secret_key_ref).chain(hidden);
        all.map(|SecretKeyRef { name, .. }| name.as_str()).collect()
    }

    pub fn commit_interval(&self) -> Result<Duration, InvalidSpec> {
        let interval = self.commit.as_ref().and_then(|commit| commit.interval.as_deref());
        interval
            .map_or(Some(Duration::from_secs(60)), units::duration)
            .ok_or_else(|| InvalidSpec::new(rules::writer::INTERVAL))
    }

    /// How long records may wait with no commit. Waiting out a long commit interval is no fault.
    pub fn progress_deadline(&self) -> Result<Duration, InvalidSpec> {
        let deadline = self.progress_deadline.as_deref().map_or(Some(Duration::from_mins(10)), units::duration);
        let deadline = deadline.ok_or_else(|| InvalidSpec::new(rules::writer::PROGRESS_DEADLINE))?;
        Ok(deadline + self.commit_interval().ok().filter(|interval| *interval >= deadline).unwrap_or_default())
    }

    pub fn commit_max_bytes(&self) -> Result<u64, InvalidSpec> {
        let size = self.commit.as_ref().and_then(|commit| commit.max_bytes.as_ref());
        size.map_or(Some(128 << 20), units::bytes).ok_or_else(|| InvalidSpec::new(rules::writer::MAX_BYTES))
    }

    pub fn is_atomic(&self) -> bool {
        self.commit.as_ref().is_some_and(|commit| commit.atomic == Some(true))
    }

    pub fn replicas(&self) -> u32 {
        self.replicas.unwrap_or(1)
    }

    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }
}
