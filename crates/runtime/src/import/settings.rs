//! A Streamer job's properties. Each is taken, refused because it decides rows, or ends up in a note. No value is
//! quoted, as some are secrets.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::{Map, Value, json};
use tributary_api::KAFKA_PROPERTIES;
use tributary_base::Result;
use tributary_hudi::foreign::TIMESTAMP_PREFIXES;
use tributary_hudi::properties::Properties;

use super::deciding::objection;
use crate::config::invalid;

pub(super) const WRITE: &str = "hoodie.datasource.write.";

/// Why settings that hold one of these words are not carried over.
const REASONS: [(&[&str], &str); 8] = [
    (&["errortable"], "a bad record stalls the writer, unless badRecords sets it aside"),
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
    /// The settings without which the table would get other rows, each with why.
    refusals: Vec<String>,
}

impl Settings {
    pub(super) fn new(job: Properties) -> Self {
        Self { job, taken: BTreeSet::new(), notes: Vec::new(), refusals: Vec::new() }
    }

    pub(super) fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    pub(super) fn refuse(&mut self, key: &str, why: impl Display) {
        self.refusals.push(format!("{key}: {why}"));
    }

    /// Fails with every setting that decides rows and has not been carried over.
    pub(super) fn require_same_rows(&self) -> Result<()> {
        let left = self.job.entries().filter(|(key, _)| !self.taken.contains(*key));
        let objections = left.filter_map(|(key, value)| Some(format!("{key}: {}", objection(key, value.trim())?)));
        let all: Vec<String> = self.refusals.iter().cloned().chain(objections).collect();
        if all.is_empty() {
            return Ok(());
        }
        Err(invalid(format_args!(
            "the table would get other rows than the job gives it. Settle each of these in a copy of the properties, \
             and import that:\n- {}",
            all.join("\n- ")
        )))
    }

    pub(super) fn take(&mut self, key: &str) -> Option<String> {
        self.taken.insert(key.to_owned());
        self.job.get(key).map(|value| value.trim().to_owned())
    }

    /// Unless the properties name an operation, it is that of the job's last commit.
    pub(super) fn assume_operation(&mut self, committed: Option<&str>) {
        let key = format!("{WRITE}operation");
        if let Some(name) = committed
            && !matches!(name, "" | "UNKNOWN")
            && self.job.get(&key).is_none()
        {
            self.job.set(&key, name);
            self.note(format!("writeMode: it follows Streamer's last commit, whose operation is {name}"));
        }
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
        if self.take("hoodie.logfile.data.block.format").is_some_and(|it| it.eq_ignore_ascii_case("parquet")) {
            spec["files"]["logFormat"] = "Parquet".into();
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
        let tuning: Map<_, _> = tuning.collect();
        if !tuning.is_empty() {
            kafka["config"] = tuning.into();
        }
        let start = self.start(checkpointed == Some(topic));
        self.note("format: Json is assumed, since the job's --source-class is not among its properties");
        Some(json!({
            "tableRef": {"name": table},
            "source": {"kafka": kafka},
            "format": {"type": "Json"},
            "startFrom": start,
            "streamerCheckpoint": "Write",
        }))
    }

    fn start(&mut self, has_checkpoint: bool) -> Value {
        const RESET: &str = "auto.offset.reset";
        let reset = self.take(RESET).map(|start| start.to_lowercase());
        if has_checkpoint {
            return json!({"type": "HudiStreamer"});
        }
        self.note("startFrom: the table has no Streamer checkpoint for this topic, so check where to start");
        match (reset.as_deref(), self.job.get("group.id")) {
            (None | Some("latest"), _) => json!({"type": "Latest"}),
            (Some("earliest"), _) => json!({"type": "Earliest"}),
            (Some("group"), Some(_)) => json!({"type": "ConsumerGroup", "consumerGroup": self.take("group.id")}),
            _ => {
                self.refuse(RESET, "it must be earliest, latest, or group with a group.id");
                Value::Null
            }
        }
    }

    pub(super) fn into_notes(mut self) -> Vec<String> {
        for (key, _) in self.job.entries().filter(|(key, _)| !self.taken.contains(*key)) {
            let reason = REASONS.iter().find(|(words, _)| words.iter().any(|word| key.contains(word)));
            self.notes.push(format!("{key}: {}", reason.map_or("it has no counterpart", |(_, why)| why)));
        }
        self.notes
    }
}
