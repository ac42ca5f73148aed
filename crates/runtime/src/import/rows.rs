//! The job's settings that decide rows and have a counterpart: keys, the operation, merging and the index.

use serde_json::{Value, json};
use tributary_api::WriteMode;
use tributary_hudi::config::TableConfig;
use tributary_hudi::foreign::is_known_generator;
use tributary_hudi::properties::{Properties, payload_orders};

use super::settings::{Settings, WRITE};

const DIFFERS: &str = "it differs from what the table records";
const INDEX_TYPE: &str = "hoodie.index.type";
const BUCKETS: &str = "hoodie.bucket.index.num.buckets";
const DEFAULT_BUCKETS: u32 = 256;

impl Settings {
    /// Takes the settings that make keys and partition paths, which the table records too.
    pub(super) fn check_identity(&mut self, config: &TableConfig) {
        let partition_fields: Vec<_> = config.partition_by.iter().map(|level| level.field.clone()).collect();
        self.require_fields(&format!("{WRITE}recordkey.field"), &config.record_key);
        self.require_fields(&format!("{WRITE}partitionpath.field"), &partition_fields);
        let styles = [("hive_style_partitioning", config.hive_style), ("partitionpath.urlencode", config.url_encode)];
        for (name, recorded) in styles {
            let key = format!("{WRITE}{name}");
            let differs = self.take(&key).is_some_and(|given| given.eq_ignore_ascii_case("true") != recorded);
            if differs && !partition_fields.is_empty() {
                self.refuse(&key, DIFFERS);
            }
        }
        // Which of Hudi's generators it is shows in the stored rows, and the spec is held to those.
        for prefix in [WRITE, "hoodie.table."] {
            for key in ["class", "type"].map(|name| format!("{prefix}keygenerator.{name}")) {
                if self.take(&key).is_some_and(|generator| !is_known_generator(&generator)) {
                    self.refuse(&key, "this key generator is not supported");
                }
            }
        }
        for key in ["hoodie.table.name", "hoodie.metadata.enable"] {
            self.take(key);
        }
    }

    fn require_fields(&mut self, key: &str, recorded: &[String]) {
        let Some(given) = self.take(key) else { return };
        // The custom key generator puts a kind after each partition field's name.
        if !given.split(',').map(|field| field.split(':').next().unwrap_or(field).trim()).eq(recorded) {
            self.refuse(key, DIFFERS);
        }
    }

    /// Takes the job's operation, if the properties name one that a writer has.
    pub(super) fn operation(&mut self) -> Option<WriteMode> {
        let key = format!("{WRITE}operation");
        match self.take(&key)?.to_lowercase().as_str() {
            "insert" | "bulk_insert" => Some(WriteMode::Append),
            "upsert" => Some(WriteMode::Upsert),
            _ => {
                self.refuse(&key, "a writer only upserts or inserts");
                None
            }
        }
    }

    pub(super) fn is_append(&mut self) -> bool {
        match self.operation() {
            Some(WriteMode::Append) => return true,
            Some(WriteMode::Upsert) => {}
            None => self.note(
                "writeMode: Upsert is assumed; if the job runs with --op INSERT or BULK_INSERT, set Append instead",
            ),
        }
        // An upsert never reads it.
        self.take("hoodie.combine.before.insert");
        false
    }

    /// The fields that are to decide between a record and its key's stored row.
    pub(super) fn ordering_fields(&mut self, table: &Properties) -> Vec<String> {
        let declared = table.declared_ordering_fields();
        let precombine = format!("{WRITE}precombine.field");
        for key in [&precombine, "hoodie.payload.ordering.field", "hoodie.table.ordering.fields"] {
            self.require_fields(key, &declared);
        }
        let table_orders = !table.ordering_fields().is_empty();
        let mut job_orders = self.payload_orders();
        for key in ["hoodie.write.record.merge.mode", "hoodie.record.merge.mode"] {
            match self.take(key).map(|mode| mode.to_uppercase()).as_deref() {
                None => {}
                Some("EVENT_TIME_ORDERING") => job_orders = true,
                Some("COMMIT_TIME_ORDERING") if !table_orders => job_orders = false,
                Some("COMMIT_TIME_ORDERING") => self.refuse(key, DIFFERS),
                Some(_) => self.refuse(key, "only whole rows replace each other here, by orderingFields"),
            }
        }
        if table_orders && !job_orders {
            self.note(
                "orderingFields: they decide against stored rows too, which Streamer 0.x does only within a batch",
            );
        }
        if table_orders || job_orders { declared } else { Vec::new() }
    }

    /// Takes the payload class, and tells whether it weighs a record against the stored row.
    fn payload_orders(&mut self) -> bool {
        let mut orders = false;
        for key in [&format!("{WRITE}payload.class"), "hoodie.compaction.payload.class"] {
            match self.take(key).map(|class| payload_orders(&class)) {
                None => {}
                Some(Some(is_ordered)) => orders |= is_ordered,
                Some(None) => self.refuse(key, "this payload's way of merging is not supported"),
            }
        }
        orders
    }

    /// Takes the settings of merging, for a table that merges nothing. A payload of the user's may still change rows.
    pub(super) fn pass_over_merging(&mut self) {
        self.payload_orders();
        let precombine = format!("{WRITE}precombine.field");
        let modes = ["hoodie.write.record.merge.mode", "hoodie.record.merge.mode"];
        for key in [&precombine, "hoodie.payload.ordering.field"].into_iter().chain(modes) {
            self.take(key);
        }
    }

    /// `has_buckets` tells whether the table's file groups are named as buckets are.
    pub(super) fn index(&mut self, table: &Properties, has_buckets: bool) -> Value {
        let kind = self.of_job_or_table(INDEX_TYPE, table).map(|kind| kind.to_uppercase());
        match kind.as_deref() {
            Some("BUCKET") => return self.bucket_index(table),
            None | Some("SIMPLE" | "BLOOM") if has_buckets => return self.bucket_index(table),
            Some("SIMPLE" | "BLOOM" | "RECORD_LEVEL_INDEX") => {}
            Some("GLOBAL_SIMPLE") => return self.global_index("hoodie.simple.index", true),
            Some("GLOBAL_BLOOM") => return self.global_index("hoodie.bloom.index", true),
            Some("RECORD_INDEX" | "GLOBAL_RECORD_LEVEL_INDEX") => {
                return self.global_index("hoodie.record.index", false);
            }
            Some("HBASE") => return self.global_index("hoodie.hbase.index", false),
            Some(_) => self.refuse(INDEX_TYPE, "this index is not known, so neither is whether keys are global"),
            None if table.has_record_index() => self.refuse(
                INDEX_TYPE,
                "it is not given, and the table has a record index, under which keys may be global: add it",
            ),
            None => self.note(
                "index: keys are taken to be unique within a partition, as under Hudi's default index; if the job \
                 sets hoodie.index.type elsewhere, such as with --hoodie-conf, add it to the properties",
            ),
        }
        json!({"type": "Simple"})
    }

    fn of_job_or_table(&mut self, key: &str, table: &Properties) -> Option<String> {
        self.take(key).or_else(|| Some(table.get(key)?.trim().to_owned()))
    }

    fn bucket_index(&mut self, table: &Properties) -> Value {
        let buckets = self.of_job_or_table(BUCKETS, table).map_or(Ok(DEFAULT_BUCKETS), |number| number.parse());
        if buckets.is_err() {
            self.refuse(BUCKETS, "it is not a whole number");
        }
        let mut index = json!({"type": "Bucket", "buckets": buckets.ok()});
        if let Some(fields) = self.of_job_or_table("hoodie.bucket.index.hash.field", table) {
            index["hashFields"] = fields.split(',').map(str::trim).collect();
        }
        index
    }

    /// `moves_by_default` tells whether this index of Hudi's moves a row whose partition value has changed, as we do.
    fn global_index(&mut self, prefix: &str, moves_by_default: bool) -> Value {
        const MOVES: &str = "a row whose partition value changes moves to that partition here";
        let key = format!("{prefix}.update.partition.path");
        match self.take(&key) {
            Some(moves) if !moves.eq_ignore_ascii_case("true") => self.refuse(&key, MOVES),
            None if !moves_by_default => self.note(format!("index: {MOVES}, as with {key}=true")),
            _ => {}
        }
        json!({"type": "Simple", "scope": "Global"})
    }
}
