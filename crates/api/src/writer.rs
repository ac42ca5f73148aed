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
    Tls, Tombstones, Transform, Truncations, rules, units,
};

/// One stream into a HudiTable, with a checkpoint of its own. Deleting the resource keeps the checkpoint.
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
    /// The HudiTable to write to. The writer waits until it exists. This field cannot change.
    pub table_ref: NameRef,
    /// The name under which the table stores this writer's checkpoint. The default is the resource's name. A second
    /// writer with the same id stalls. This field cannot change.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writer_id: Option<String>,
    /// Where the records come from. Set exactly one of kafka and files. You cannot switch between them later.
    pub source: Source,
    /// How a record's value is encoded.
    pub format: Format,
    /// Rules that change each record before it is stored. They run in the order filter, deleteWhen, set, drop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transform: Option<Transform>,
    /// What to do with a Kafka message whose value is null. Skip (the default) ignores it. Delete deletes the row that
    /// its Kafka key names, but spares a newer row if transform.set fills the ordering fields from the message.
    /// MergeOnRead allows Delete only if they are filled from `kafka.*` paths.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tombstones: Option<Tombstones>,
    /// What to do with a change event that truncates its source table. With Refuse (the default), it is a bad record.
    /// Delete deletes the older rows of its topic, and adds the column `_event_source_topic` to tell which those are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncations: Option<Truncations>,
    /// Set this to true if several source tables fill the table, and one key means one row whichever of them it is
    /// from. Otherwise the writer stalls rather than merge their change events.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_keys: Option<bool>,
    /// If true, the writer stalls at a change event whose own key has other columns than the table's recordKey, as
    /// after a change of the source table's primary key. Unless it is false, the writer also stalls at a delete whose
    /// key PostgreSQL seems not to have logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_source_key: Option<bool>,
    /// What becomes of a record that cannot be written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_records: Option<BadRecords>,
    /// The name of one of the table's columnGroups. The writer fills only that group's columns, and its deletes set
    /// them to null. By default, the writer fills all columns that are in no group.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column_group: Option<String>,
    /// Where to start reading if the writer has no checkpoint yet. The position is committed at once. If this is unset,
    /// the writer starts at Earliest, but stalls if the table has any other checkpoint for the topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_from: Option<Position>,
    /// Where to stop reading. The position is resolved once and stored in the table. When the writer reaches it, the
    /// pods are removed and the Complete condition turns True. With Offsets, unlisted partitions are not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_at: Option<Position>,
    /// A request to move the existing checkpoint once. You do not need to suspend the writer first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reset: Option<Reset>,
    /// With Write, every commit to the table also stores this writer's offsets in Hudi Streamer's format, so that you
    /// can go back to Streamer. With Omit (the default), it does not. Write needs a single topic, and is for only one
    /// writer of a table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streamer_checkpoint: Option<StreamerCheckpoint>,
    /// When to commit. A batch is committed at interval or maxBytes, whichever comes first. An idle writer commits
    /// nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Commit>,
    /// How long records may wait without a commit before Ready turns False. The default is 10m. If commit.interval is
    /// at least this long, the deadline counts from the end of the interval.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_deadline: Option<String>,
    /// The number of worker pods, which share the source's partitions.
    #[schemars(range(min = 0, max = 256), extend("default" = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
    /// If true, the workers commit what they hold and then stop. This also works while the writer is stalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
    /// Settings for the workers' pods. Each unset field, except resources, takes its value from the table's pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodSettings>,
}

/// Where a writer's records come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The Kafka topics to read. Records of uncommitted transactions are not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaSource>,
    /// A folder of files to read. The writer identifies each file by its path, and reads it once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<FileSource>,
}

/// A folder whose files a writer reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSource {
    /// The folder that holds the files. It is read with the table's storage settings.
    #[schemars(length(min = 1, max = 1024))]
    pub location: String,
    /// A glob that selects files by their path within the folder, where `**` matches across folders. The default is all
    /// files. Hidden and temporary files never match.
    #[schemars(length(min = 1, max = 256))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
}

/// Whether commits also store a writer's offsets in Hudi Streamer's format.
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
    /// The brokers' addresses, as `host:port` separated by commas. You can change them, but if the cluster's id or a
    /// topic's id then differs, the writer stalls until you reset it.
    #[schemars(length(min = 1, max = 4096))]
    pub bootstrap_servers: String,
    /// The topics to read. A topic or partition that is added later is read from its beginning.
    #[schemars(length(min = 1, max = 256), inner(length(min = 1, max = 249)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<String>,
    /// A regular expression that selects the topics whose whole name it matches. A new topic is read from its
    /// beginning. Set exactly one of topics and topicPattern.
    #[schemars(length(min = 1, max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_pattern: Option<String>,
    /// If this is set, the writer connects over TLS. Set it to `{}` to trust the system's root certificates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// How the writer logs in to Kafka with SASL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sasl: Option<Sasl>,
    /// The consumer group to which the writer copies its committed offsets, for lag tools and KEDA. The writer never
    /// reads them back. The default is `tributary.<namespace>.<table>.<writerId>`.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_id: Option<String>,
    /// What to do when unread offsets have expired or a partition's log was truncated. Stop (the default) stalls the
    /// writer. Skip goes on with the records that Kafka still has, and records the skip in a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_data_loss: Option<OnDataLoss>,
    /// Tuning properties for librdkafka, the Kafka client. Only those on an allow-list are accepted. The values are
    /// strings.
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
    /// The longest time for which a batch collects records, such as 30s. The default is 60s. After a start, the first
    /// batch is committed as soon as the worker has caught up.
    #[schemars(length(max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<String>,
    /// The most bytes of source records in one batch. The default is 128Mi. A batch ends sooner if the pod's memory
    /// limit requires it. A pod without a limit keeps within 512Mi of memory, or within eight times the value that you
    /// set here if that is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Quantity>,
    /// If true, everything up to stopAt is published in a single commit, or not at all. This needs stopAt and one
    /// replica.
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

    /// Returns every folder that the writer's spec names, which does not include the table's location.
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

    /// Returns how long records may wait without a commit. A commit interval that is at least as long as the deadline
    /// is added to it.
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

    /// Tells whether the writer's own spec suspends it. Its table's spec can suspend it too.
    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }
}
