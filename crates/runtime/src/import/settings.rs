//! A Streamer job's properties. Each is either taken, or ends up in a note. No value is quoted, as some are secrets.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tributary_api::KAFKA_PROPERTIES;
use tributary_hudi::config::TableConfig;
use tributary_hudi::foreign::{ForeignTable, TIMESTAMP_PREFIXES};
use tributary_hudi::properties::Properties;

const WRITE: &str = "hoodie.datasource.write.";

/// Why settings that hold one of these words are not carried over.
const REASONS: [(&[&str], &str); 8] = [
    (&["transformer"], "SQL and Java transformers do not run here"),
    (&["hive_sync", "meta.sync", "meta_sync"], "catalog sync is not carried over"),
    (&["schemaprovider"], "the table's own schema is used; spec.schema.avro adds columns to it"),
    (&["clean"], "cleaning goes by time: set maintenance.cleaning.retention"),
    (&["compact", "clustering", "archiv", "hoodie.keep."], "the keeper runs this service: see spec.maintenance"),
    (&["lock", "concurrency"], "writers share a table through its Lease; for Spark, see externalWriters"),
    (&["ssl.", "sasl.", "security.protocol"], "credentials are never copied"),
    (&["parallelism", "memory", "maxEvents", "embed.timeline"], "it tunes Spark; see replicas and commit.maxBytes"),
];

pub(super) struct Settings {
    job: Properties,
    taken: BTreeSet<String>,
    notes: Vec<String>,
}

impl Settings {
    pub(super) fn new(job: Properties) -> Self {
        Self { job, taken: BTreeSet::new(), notes: Vec::new() }
    }

    pub(super) fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    fn take(&mut self, key: &str) -> Option<String> {
        self.taken.insert(key.to_owned());
        self.job.get(key).map(|value| value.trim().to_owned())
    }

    /// Takes a setting of Streamer's own, under its old prefix or its new.
    fn take_own(&mut self, name: &str) -> Option<String> {
        let old = self.take(&format!("hoodie.deltastreamer.{name}"));
        self.take(&format!("hoodie.streamer.{name}")).or(old)
    }

    /// The table's properties, with the key generator's settings that only the job has.
    pub(super) fn over(&mut self, table: &Properties) -> Properties {
        let mut merged = table.clone();
        for (key, value) in self.job.entries() {
            if TIMESTAMP_PREFIXES.iter().any(|it| key.starts_with(it)) || key == format!("{WRITE}partitionpath.field") {
                merged.set(key, value);
                self.taken.insert(key.to_owned());
            }
        }
        merged
    }

    /// Takes the settings that the table records too, and notes where the two differ.
    pub(super) fn check_against(&mut self, config: &TableConfig, table: &Properties) {
        let recorded = [
            ("recordkey.field", config.record_key.join(",")),
            ("precombine.field", table.declared_ordering_fields().join(",")),
            ("hive_style_partitioning", config.hive_style.to_string()),
            ("partitionpath.urlencode", config.url_encode.to_string()),
        ];
        for (name, value) in recorded {
            if self.take(&format!("{WRITE}{name}")).is_some_and(|given| given.replace(' ', "") != value) {
                self.note(format!("{WRITE}{name}: it differs from the table's own, which is used"));
            }
        }
        // The stored rows have been held to these.
        for key in ["hoodie.table.name", "hoodie.metadata.enable", "hoodie.datasource.write.keygenerator.class"] {
            self.take(key);
        }
    }

    pub(super) fn is_append(&mut self) -> bool {
        let operation = self.take(&format!("{WRITE}operation")).map(|name| name.to_lowercase());
        if operation.is_none() {
            self.note(
                "writeMode: Upsert is assumed; if the job runs with --op INSERT or BULK_INSERT, set Append instead",
            );
        }
        matches!(operation.as_deref(), Some("insert" | "bulk_insert"))
    }

    pub(super) fn orders_against_stored_rows(&mut self, table_says: bool, fields: &[String]) -> bool {
        let key = format!("{WRITE}payload.class");
        let payload = self.take(&key);
        let is_ordered = match payload.as_deref().and_then(|class| class.rsplit('.').next()) {
            Some("DefaultHoodieRecordPayload" | "EventTimeAvroPayload") => true,
            Some("OverwriteWithLatestAvroPayload") | None => table_says,
            Some(_) => {
                self.note(format!(
                    "{key}: this payload's way of merging is not supported; whole rows replace each other"
                ));
                table_says
            }
        };
        if is_ordered && !fields.is_empty() && payload.is_none_or(|class| class.contains("Overwrite")) {
            self.note(
                "orderingFields: they decide against stored rows too, which Streamer 0.x does only within a batch",
            );
        }
        is_ordered
    }

    pub(super) fn index(&mut self, table: &ForeignTable) -> Value {
        let mut setting = |key: &str| self.take(key).or(table.properties.get(key).map(str::to_owned));
        let (kind, buckets) = (setting("hoodie.index.type"), setting("hoodie.bucket.index.num.buckets"));
        let hashed = setting("hoodie.bucket.index.hash.field");
        match kind.as_deref() {
            _ if table.has_buckets() || kind.as_deref() == Some("BUCKET") => {
                let buckets: u32 = buckets.and_then(|number| number.parse().ok()).unwrap_or(256);
                let mut index = json!({"type": "Bucket", "buckets": buckets});
                if let Some(fields) = hashed {
                    index["hashFields"] = fields.split(',').map(str::trim).collect();
                }
                index
            }
            Some("GLOBAL_BLOOM" | "GLOBAL_SIMPLE" | "RECORD_INDEX" | "HBASE") => {
                json!({"type": "Simple", "scope": "Global"})
            }
            _ => json!({"type": "Simple"}),
        }
    }

    pub(super) fn describe_services(&mut self, spec: &mut Value) {
        let number = |text: Option<String>| text.and_then(|text| text.parse::<u64>().ok());
        if let Some(bytes) = number(self.take("hoodie.parquet.max.file.size")) {
            spec["files"]["targetSize"] = bytes.to_string().into();
        }
        match self.take("hoodie.parquet.compression.codec").map(|codec| codec.to_lowercase()).as_deref() {
            Some("snappy") => spec["files"]["compression"] = "Snappy".into(),
            Some("gzip") => spec["files"]["compression"] = "Gzip".into(),
            Some("zstd") | None => {}
            Some(_) => self.note("hoodie.parquet.compression.codec: new files get Zstd instead"),
        }
        if let Some(hours) = number(self.take("hoodie.cleaner.hours.retained")) {
            spec["maintenance"]["cleaning"]["retention"] = format!("{hours}h").into();
        }
    }

    /// `checkpointed` is the topic of the table's Streamer checkpoint.
    pub(super) fn describe_writer(&mut self, table: &str, checkpointed: Option<String>) -> Option<Value> {
        let Some(topic) = self.take_own("source.kafka.topic").or(checkpointed.clone()) else {
            self.note("no StreamWriter is given: neither the properties nor the table name a Kafka topic");
            return None;
        };
        let servers = self.take("bootstrap.servers").unwrap_or_else(|| {
            self.note("source.kafka.bootstrapServers: fill it in");
            "kafka:9092".into()
        });
        let mut kafka = json!({"bootstrapServers": servers, "topics": [topic]});
        let tuning = KAFKA_PROPERTIES.iter().filter_map(|key| Some(((*key).to_owned(), self.take(key)?.into())));
        if let Some(tuning) = Some(tuning.collect::<Map<_, _>>()).filter(|tuning| !tuning.is_empty()) {
            kafka["config"] = tuning.into();
        }
        let is_earliest = self.take("auto.offset.reset").is_some_and(|start| start.eq_ignore_ascii_case("earliest"));
        let start = match checkpointed {
            Some(theirs) if theirs == topic => "HudiStreamer",
            _ => {
                self.note("startFrom: the table has no Streamer checkpoint for this topic, so check where to start");
                if is_earliest { "Earliest" } else { "Latest" }
            }
        };
        self.note("format: Json is assumed, since the job's --source-class is not among its properties");
        Some(json!({
            "tableRef": {"name": table},
            "source": {"kafka": kafka},
            "format": {"type": "Json"},
            "startFrom": {"type": start},
            "streamerCheckpoint": "Write",
        }))
    }

    pub(super) fn into_notes(mut self) -> Vec<String> {
        for (key, _) in self.job.entries().filter(|(key, _)| !self.taken.contains(*key)) {
            let reason = REASONS.iter().find(|(words, _)| words.iter().any(|word| key.contains(word)));
            self.notes.push(format!("{key}: {}", reason.map_or("it has no counterpart", |(_, why)| why)));
        }
        self.notes
    }
}
