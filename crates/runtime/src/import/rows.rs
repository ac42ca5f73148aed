//! The job's settings that decide rows and have a counterpart: keys, the operation, merging and the index.

use serde_json::{Value, json};
use tributary_api::WriteMode;
use tributary_hudi::config::{PartitionField, TableConfig};
use tributary_hudi::foreign::{self, ForeignTable, is_known_generator};
use tributary_hudi::properties::{Properties, payload_orders};

use super::deciding::WHOLE_ROWS;
use super::settings::{Settings, WRITE};

const DIFFERS: &str = "it differs from what the table records";
const INDEX_TYPE: &str = "hoodie.index.type";
const BUCKETS: &str = "hoodie.bucket.index.num.buckets";
const MERGE_MODES: [&str; 2] = ["hoodie.write.record.merge.mode", "hoodie.record.merge.mode"];
const DEFAULT_BUCKETS: u32 = 256;

/// Adds the partitions, the key, the write mode, the ordering and the index to a table's spec.
pub(super) fn describe(
    spec: &mut Value,
    table: &ForeignTable,
    config: &TableConfig,
    zone: &str,
    settings: &mut Settings,
) -> tributary_hudi::Result<()> {
    let partition_by = foreign::partition_fields(&settings.over(&table.properties), zone)?;
    if !partition_by.is_empty() {
        spec["partitionBy"] = partition_by.iter().map(partition_field).collect();
    }
    spec["partitionPath"] = json!({"hiveStyle": config.hive_style, "urlEncode": config.url_encode});
    check_identity(settings, config);
    if config.record_key.is_empty() {
        operation(settings);
        pass_over_merging(settings);
        return Ok(());
    }
    spec["recordKey"] = json!(config.record_key);
    if is_append(settings) {
        spec["writeMode"] = "Append".into();
        pass_over_merging(settings);
        return Ok(());
    }
    let ordering_fields = ordering_fields(settings, &table.properties);
    if !ordering_fields.is_empty() {
        spec["orderingFields"] = json!(ordering_fields);
    }
    spec["index"] = index(settings, &table.properties, table.has_buckets());
    Ok(())
}

fn partition_field(level: &PartitionField) -> Value {
    let mut field = json!({"field": level.field});
    if let Some(date) = &level.date {
        field["dateFormat"] = date.pattern.clone().into();
        field["timeZone"] = date.time_zone.clone().into();
        if let Some(unit) = date.epoch_unit {
            field["epochUnit"] = json!(unit);
        }
    }
    field
}

/// Takes the settings that make keys and partition paths, which the table records too.
fn check_identity(settings: &mut Settings, config: &TableConfig) {
    let partition_fields: Vec<_> = config.partition_by.iter().map(|level| level.field.clone()).collect();
    require_fields(settings, &format!("{WRITE}recordkey.field"), &config.record_key);
    require_fields(settings, &format!("{WRITE}partitionpath.field"), &partition_fields);
    let styles = [("hive_style_partitioning", config.hive_style), ("partitionpath.urlencode", config.url_encode)];
    for (name, recorded) in styles {
        let key = format!("{WRITE}{name}");
        let differs = settings.take(&key).is_some_and(|given| given.eq_ignore_ascii_case("true") != recorded);
        if differs && !partition_fields.is_empty() {
            settings.refuse(&key, DIFFERS);
        }
    }
    // Which of Hudi's generators it is shows in the stored rows, and the spec is held to those.
    for prefix in [WRITE, "hoodie.table."] {
        for key in ["class", "type"].map(|name| format!("{prefix}keygenerator.{name}")) {
            if settings.take(&key).is_some_and(|generator| !is_known_generator(&generator)) {
                settings.refuse(&key, "this key generator is not supported");
            }
        }
    }
    for key in ["hoodie.table.name", "hoodie.metadata.enable"] {
        settings.take(key);
    }
}

fn require_fields(settings: &mut Settings, key: &str, recorded: &[String]) {
    let Some(given) = settings.take(key) else { return };
    // The custom key generator puts a kind after each partition field's name.
    if !given.split(',').map(|field| field.split(':').next().unwrap_or(field).trim()).eq(recorded) {
        settings.refuse(key, DIFFERS);
    }
}

/// Takes the job's operation, if the properties name one that a writer has.
fn operation(settings: &mut Settings) -> Option<WriteMode> {
    let key = format!("{WRITE}operation");
    match settings.take(&key)?.to_lowercase().as_str() {
        "insert" | "bulk_insert" => Some(WriteMode::Append),
        "upsert" => Some(WriteMode::Upsert),
        _ => {
            settings.refuse(&key, "a writer only upserts or inserts");
            None
        }
    }
}

fn is_append(settings: &mut Settings) -> bool {
    match operation(settings) {
        Some(WriteMode::Append) => return true,
        Some(WriteMode::Upsert) => {}
        None => settings
            .note("writeMode: Upsert is assumed; if the job runs with --op INSERT or BULK_INSERT, set Append instead"),
    }
    // An upsert never reads it.
    settings.take("hoodie.combine.before.insert");
    false
}

/// Returns the fields that are to decide between a record and its key's stored row.
fn ordering_fields(settings: &mut Settings, table: &Properties) -> Vec<String> {
    let declared = table.declared_ordering_fields();
    let precombine = format!("{WRITE}precombine.field");
    for key in [&precombine, "hoodie.payload.ordering.field", "hoodie.table.ordering.fields"] {
        require_fields(settings, key, &declared);
    }
    let table_orders = !table.ordering_fields().is_empty();
    let mut job_orders = take_payload(settings);
    for key in MERGE_MODES {
        match settings.take(key).map(|mode| mode.to_uppercase()).as_deref() {
            None => {}
            Some("EVENT_TIME_ORDERING") => job_orders = true,
            Some("COMMIT_TIME_ORDERING") if !table_orders => job_orders = false,
            Some("COMMIT_TIME_ORDERING") => settings.refuse(key, DIFFERS),
            Some(_) => settings.refuse(key, WHOLE_ROWS),
        }
    }
    if table_orders && !job_orders {
        settings
            .note("orderingFields: they decide against stored rows too, which Streamer 0.x does only within a batch");
    }
    if table_orders || job_orders { declared } else { Vec::new() }
}

/// Takes the payload class, and tells whether it weighs a record against the stored row.
fn take_payload(settings: &mut Settings) -> bool {
    let mut orders = false;
    for key in [&format!("{WRITE}payload.class"), "hoodie.compaction.payload.class"] {
        match settings.take(key).map(|class| payload_orders(&class)) {
            None => {}
            Some(Some(is_ordered)) => orders |= is_ordered,
            Some(None) => settings.refuse(key, "this payload's way of merging is not supported"),
        }
    }
    orders
}

/// Takes the settings of merging, for a table that merges nothing. A payload of the user's may still change rows.
fn pass_over_merging(settings: &mut Settings) {
    take_payload(settings);
    let precombine = format!("{WRITE}precombine.field");
    for key in [&precombine, "hoodie.payload.ordering.field"].into_iter().chain(MERGE_MODES) {
        settings.take(key);
    }
}

/// Returns the spec's `index`. `has_buckets` tells whether the table's file groups are named as buckets are.
fn index(settings: &mut Settings, table: &Properties, has_buckets: bool) -> Value {
    let kind = of_job_or_table(settings, INDEX_TYPE, table).map(|kind| kind.to_uppercase());
    match kind.as_deref() {
        Some("BUCKET") => return bucket_index(settings, table),
        None | Some("SIMPLE" | "BLOOM") if has_buckets => return bucket_index(settings, table),
        Some("SIMPLE" | "BLOOM" | "RECORD_LEVEL_INDEX") => {}
        Some("GLOBAL_SIMPLE") => return global_index(settings, "hoodie.simple.index", true),
        Some("GLOBAL_BLOOM") => return global_index(settings, "hoodie.bloom.index", true),
        Some("RECORD_INDEX" | "GLOBAL_RECORD_LEVEL_INDEX") => {
            return global_index(settings, "hoodie.record.index", false);
        }
        Some("HBASE") => return global_index(settings, "hoodie.hbase.index", false),
        Some(_) => settings.refuse(INDEX_TYPE, "this index is not known, so neither is whether keys are global"),
        None if table.has_record_index() => settings.refuse(
            INDEX_TYPE,
            "it is not given, and the table has a record index, under which keys may be global: add it",
        ),
        None => settings.note(
            "index: keys are taken to be unique within a partition, as under Hudi's default index; if the job \
             sets hoodie.index.type elsewhere, such as with --hoodie-conf, add it to the properties",
        ),
    }
    json!({"type": "Simple"})
}

fn of_job_or_table(settings: &mut Settings, key: &str, table: &Properties) -> Option<String> {
    settings.take(key).or_else(|| Some(table.get(key)?.trim().to_owned()))
}

fn bucket_index(settings: &mut Settings, table: &Properties) -> Value {
    let buckets = of_job_or_table(settings, BUCKETS, table).map_or(Ok(DEFAULT_BUCKETS), |number| number.parse());
    if buckets.is_err() {
        settings.refuse(BUCKETS, "it is not a whole number");
    }
    let mut index = json!({"type": "Bucket", "buckets": buckets.ok()});
    if let Some(fields) = of_job_or_table(settings, "hoodie.bucket.index.hash.field", table) {
        index["hashFields"] = fields.split(',').map(str::trim).collect();
    }
    index
}

/// `moves_by_default` tells whether this index of Hudi's moves a row whose partition value has changed, as we do.
fn global_index(settings: &mut Settings, prefix: &str, moves_by_default: bool) -> Value {
    const MOVES: &str = "a row whose partition value changes moves to that partition here";
    let key = format!("{prefix}.update.partition.path");
    match settings.take(&key) {
        Some(moves) if !moves.eq_ignore_ascii_case("true") => settings.refuse(&key, MOVES),
        None if !moves_by_default => settings.note(format!("index: {MOVES}, as with {key}=true")),
        _ => {}
    }
    json!({"type": "Simple", "scope": "Global"})
}
