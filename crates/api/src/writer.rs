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
    BadRecordPolicy, BadRecords, Format, InvalidSpec, NameRef, PodSettings, Position, Reset, Sasl, StreamWriterStatus,
    Tls, Tombstones, Transform, rules, units,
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

/// Where a writer's records come from.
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

/// A folder whose files a writer reads.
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

/// Whether commits carry a writer's offsets as Hudi Streamer reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum StreamerCheckpoint {
    Omit,
    Write,
}

/// The Kafka topics that a writer reads, and how to reach them.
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

/// What a writer does when Kafka no longer has the records at its checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum OnDataLoss {
    Stop,
    Skip,
}

/// When a writer commits its batch.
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

    /// Returns the name of the checkpoint. `name` is the resource's own.
    pub fn writer_id<'a>(&'a self, name: &'a str) -> &'a str {
        self.writer_id.as_deref().unwrap_or(name)
    }

    /// Returns the consumer group that offsets are mirrored to. The arguments name the resource.
    pub fn group_id(&self, namespace: &str, name: &str) -> String {
        let default = || format!("tributary.{namespace}.{}.{}", self.table_ref.name, self.writer_id(name));
        self.source.kafka.as_ref().and_then(|kafka| kafka.group_id.clone()).unwrap_or_else(default)
    }

    /// Returns the topics that are listed by name. A pattern or a files source has none.
    pub fn topics(&self) -> &[String] {
        self.source.kafka.as_ref().map_or(&[], |kafka| &kafka.topics)
    }

    /// Returns every folder that the writer names, beside the table's.
    pub fn locations(&self) -> impl Iterator<Item = &str> {
        let positions = [self.start_from.as_ref(), self.stop_at.as_ref(), self.reset.as_ref().map(|reset| &reset.to)];
        let connect_files =
            positions.into_iter().filter_map(|position| Some(&*position?.connect_files.as_ref()?.location));
        let source = self.source.files.as_ref().map(|files| &*files.location);
        connect_files.chain(source).chain(self.dead_letter_location())
    }

    /// Returns the folder for bad records, if the policy is to set them aside.
    pub fn dead_letter_location(&self) -> Option<&str> {
        self.bad_records.as_ref().filter(|it| it.policy == Some(BadRecordPolicy::DeadLetter))?.location.as_deref()
    }

    /// Returns the names of the Secrets that the writer refers to.
    pub fn secret_names(&self) -> BTreeSet<&str> {
        let kafka = self.source.kafka.as_ref();
        let registry = self.format.schema_registry.as_ref();
        let mut credentials = Vec::new();
        let mut secrets = Vec::new();
        if let Some(sasl) = kafka.and_then(|kafka| kafka.sasl.as_ref()) {
            credentials.push(&sasl.username);
            secrets.push(&sasl.password);
        }
        if let Some(registry) = registry {
            credentials.push(&registry.username);
            secrets.push(&registry.password);
        }
        let tls_settings =
            [kafka.and_then(|kafka| kafka.tls.as_ref()), registry.and_then(|registry| registry.tls.as_ref())];
        for tls in tls_settings.into_iter().flatten() {
            credentials.extend([&tls.ca, &tls.certificate]);
            secrets.push(&tls.key);
        }
        let credentials = credentials.into_iter().filter_map(|credential| credential.as_ref()?.secret_key_ref.as_ref());
        let secrets = secrets.into_iter().flatten().map(|secret| &secret.secret_key_ref);
        credentials.chain(secrets).map(|reference| reference.name.as_str()).collect()
    }

    /// Returns the longest time for which a batch is filled.
    pub fn commit_interval(&self) -> Result<Duration, InvalidSpec> {
        let interval = self.commit.as_ref().and_then(|commit| commit.interval.as_deref());
        interval
            .map_or(Some(Duration::from_secs(60)), units::duration)
            .ok_or_else(|| InvalidSpec::new(rules::writer::INTERVAL))
    }

    /// Returns how long records may wait with no commit. Waiting out a long commit interval is no fault.
    pub fn progress_deadline(&self) -> Result<Duration, InvalidSpec> {
        let deadline = self.progress_deadline.as_deref().map_or(Some(Duration::from_mins(10)), units::duration);
        let deadline = deadline.ok_or_else(|| InvalidSpec::new(rules::writer::PROGRESS_DEADLINE))?;
        match self.commit_interval() {
            Ok(interval) if interval >= deadline => Ok(interval + deadline),
            _ => Ok(deadline),
        }
    }

    /// Returns the most bytes of source records that a batch may have.
    pub fn commit_max_bytes(&self) -> Result<u64, InvalidSpec> {
        let size = self.commit.as_ref().and_then(|commit| commit.max_bytes.as_ref());
        size.map_or(Some(128 << 20), units::bytes).ok_or_else(|| InvalidSpec::new(rules::writer::MAX_BYTES))
    }

    /// Tells whether the whole run is published in one commit.
    pub fn is_atomic(&self) -> bool {
        self.commit.as_ref().is_some_and(|commit| commit.atomic == Some(true))
    }

    /// Returns how many pods share the source.
    pub fn replicas(&self) -> u32 {
        self.replicas.unwrap_or(1)
    }

    /// Tells whether the writer's own spec stops it. Its table's may do so too.
    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }
}
