//! The settings of Hudi and its Streamer that decide which rows a table has, and that manifests cannot carry over.

const OFF: &[&str] = &["false"];
const NEVER: &[&str] = &[];
/// Merging by event time, by commit time, and by the payload class, which is checked apart.
const PLAIN_STRATEGIES: &[&str] = &[
    "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5",
    "ce9acb64-bde0-424c-9b91-f6ebba25356d",
    "00000000-0000-0000-0000-000000000000",
];
const PLAIN_MERGERS: &[&str] = &[
    "org.apache.hudi.common.model.HoodieAvroRecordMerger",
    "org.apache.hudi.HoodieSparkRecordMerger",
    "org.apache.hudi.DefaultSparkRecordMerger",
];
const PLAIN_HANDLES: &[&str] = &[
    "org.apache.hudi.io.FileGroupReaderBasedMergeHandle",
    "org.apache.hudi.io.HoodieWriteMergeHandle",
    "org.apache.hudi.io.HoodieConcatHandle",
];

pub(super) const WHOLE_ROWS: &str = "only whole rows replace each other here, by orderingFields";
const OWN_CODE: &str = "Java and SQL transforms do not run here; see the writer's transform";
const KEEPS_DUPLICATES: &str = "a table either appends every record or upserts; see writeMode";
const FIXED_BUCKETS: &str = "every partition has the same, fixed number of buckets here";

/// Every setting whose name has one of `words`.
struct Family {
    words: &'static [&'static str],
    /// The values under which Hudi does what we do.
    harmless: &'static [&'static str],
    why: &'static str,
}

const fn family(words: &'static [&'static str], harmless: &'static [&'static str], why: &'static str) -> Family {
    Family { words, harmless, why }
}

/// The first that matches counts. They go by words, so that a setting of a later release is caught with its kin.
const FAMILIES: &[Family] = &[
    family(&["merger.strategy", "merge.strategy"], PLAIN_STRATEGIES, WHOLE_ROWS),
    family(&["merger.impls", "merge.custom.implementation"], PLAIN_MERGERS, WHOLE_ROWS),
    family(&[".handle.class"], PLAIN_HANDLES, WHOLE_ROWS),
    family(&["payload.delete."], NEVER, "use the writer's transform.deleteWhen"),
    family(&["partial.update.mode"], &["NONE"], WHOLE_ROWS),
    family(&["payload.", "record.merge", "partial.update."], NEVER, WHOLE_ROWS),
    family(&["transformer", "processor", "schemaconverter"], NEVER, OWN_CODE),
    family(&["insert.drop.duplicates", "combine.before.insert"], OFF, KEEPS_DUPLICATES),
    family(&["insert.dup.policy"], &["none"], KEEPS_DUPLICATES),
    family(&["overwrite", "partitions.to.delete"], NEVER, "a writer never replaces or drops a partition"),
    family(&["partition.ttl.inline"], OFF, "partitions do not expire here"),
    family(&["hoodie.index.class"], NEVER, "an index of your own does not run here; give hoodie.index.type instead"),
    family(&["index.bucket.engine"], &["SIMPLE"], FIXED_BUCKETS),
    family(&["bucket.index.partition.expressions"], NEVER, FIXED_BUCKETS),
    family(&["keygen", "slash.separated"], OFF, "keys and partitions would be spelled differently"),
    family(&["drop.partition.columns"], OFF, "files hold their partition columns here"),
    family(&["populate.meta.fields"], &["true"], "files hold their meta columns here"),
    family(&["allow.operation.metadata.field"], OFF, "the column _hoodie_operation is not filled here"),
    family(&["kafka.append.offsets"], OFF, "fill such columns with the writer's transform.set"),
    family(&["sanitize.invalid.schema.field.names"], OFF, "fill renamed columns with the writer's transform.set"),
    family(&["checkpoint.force.skip"], OFF, "the table's checkpoint is not where the job has read to"),
    family(&[".configFile"], NEVER, "it names one table's own settings: pass that file, and include this one in it"),
];

/// These have one of the words above, and change no row.
const HARMLESS: &[&str] =
    &["payload.event.time.field", "keygen.validation", "keygen.new.encoding", "consistent.logical.timestamp"];

/// Why the table would get other rows without this setting; `None` if it would not.
pub(super) fn objection(key: &str, value: &str) -> Option<&'static str> {
    if key == "include" {
        return Some("Hudi follows it only as `include=FILE` at the start of a line");
    }
    if !key.starts_with("hoodie.") || value.is_empty() || HARMLESS.iter().any(|word| key.contains(word)) {
        return None;
    }
    let family = FAMILIES.iter().find(|family| family.words.iter().any(|word| key.contains(word)))?;
    let is_harmless = |item: &str| family.harmless.iter().any(|harmless| harmless.eq_ignore_ascii_case(item.trim()));
    (!value.split(',').all(is_harmless)).then_some(family.why)
}
