//! The lines of `hoodie.properties` that make Hudi's own writers generate the keys and paths that we do.

use super::date::{DateFormatter, Unit};
use super::refusal::setting_error;
use crate::Result;
use crate::config::{PartitionField, TableConfig, TableVersion};
use crate::schema::TableSchema;

/// The key generators of Hudi's that we can follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generator {
    NonPartitioned,
    Simple,
    Complex,
    Timestamp,
    /// Each partition field says whether it is a time.
    Custom,
}

impl Generator {
    /// Returns the one that makes the keys and paths of a table that we create.
    pub(super) fn of(config: &TableConfig) -> Self {
        let has_timestamp = config.partition_by.iter().any(is_formatted_in_place);
        let needs_text = config.partition_by.iter().any(must_be_read_as_text);
        match (config.record_key.len(), config.partition_by.len()) {
            (_, 0) => Self::NonPartitioned,
            (0 | 1, 1) if needs_text => Self::Timestamp,
            // Under the timestamp generator Spark reads the column as text, and throws if it is a timestamp.
            _ if has_timestamp => Self::Custom,
            (0 | 1, 1) => Self::Simple,
            // Before version 9, releases disagree on whether the complex generator names a lone key field.
            (1, _) if config.version < TableVersion::V9 => Self::Custom,
            _ => Self::Complex,
        }
    }

    fn class_and_type(self) -> (&'static str, &'static str) {
        match self {
            Self::NonPartitioned => ("NonpartitionedKeyGenerator", "NON_PARTITION"),
            Self::Simple => ("SimpleKeyGenerator", "SIMPLE"),
            Self::Complex => ("ComplexKeyGenerator", "COMPLEX"),
            Self::Timestamp => ("TimestampBasedKeyGenerator", "TIMESTAMP"),
            Self::Custom => ("CustomKeyGenerator", "CUSTOM"),
        }
    }
}

/// Tells whether the path holds a date while the column keeps the full value.
fn is_formatted_in_place(partition: &PartitionField) -> bool {
    partition.date.is_some() && partition.from.is_none()
}

/// Tells whether the field needs the timestamp generator. Under any other, Spark casts a folder's name to its column's
/// type, and throws if the column is a number and the name is not.
fn must_be_read_as_text(partition: &PartitionField) -> bool {
    let is_number = |pattern: &str| pattern.len() <= "yyyyMMddHH".len() && pattern.chars().all(char::is_alphabetic);
    is_formatted_in_place(partition)
        && partition.date.as_ref().is_some_and(|date| date.epoch_unit.is_some() && !is_number(&date.pattern))
}

/// Refuses the date partitions under which Spark could not read the column's true values.
pub(super) fn check_readable(config: &TableConfig) -> Result<()> {
    for partition in config.partition_by.iter().filter(|partition| is_formatted_in_place(partition)) {
        let why = if config.version == TableVersion::V6 {
            "on table version 6, Hudi 0.15 returns the folder's name in place of the column's value"
        } else if must_be_read_as_text(partition) && Generator::of(config) != Generator::Timestamp {
            "with several key or partition fields, Spark cannot read a number under a date with separators"
        } else {
            continue;
        };
        return Err(setting_error("partition", &partition.field, format!("needs `from`, to be a new column: {why}")));
    }
    Ok(())
}

/// Returns the key generator's properties, for settings that [`super::KeyGenerator::new`] accepts.
pub(crate) fn properties(config: &TableConfig, schema: &TableSchema) -> Vec<(String, String)> {
    let mut lines = Vec::new();
    let mut set = |key: &str, value: &str| lines.push((format!("hoodie.{key}"), value.to_owned()));

    let generator = Generator::of(config);
    let (class, kind) = generator.class_and_type();
    match config.version {
        TableVersion::V6 => set("table.keygenerator.class", &format!("org.apache.hudi.keygen.{class}")),
        TableVersion::V8 | TableVersion::V9 => set("table.keygenerator.type", kind),
    }
    if !config.record_key.is_empty() {
        set("table.recordkey.fields", &config.record_key.join(","));
    }
    if !config.partition_by.is_empty() {
        // Hudi 1.x would store the kinds here too, but hudi-rs then takes them for part of the names.
        set("table.partition.fields", &partition_fields(config, false));
        if generator == Generator::Custom {
            set("datasource.write.partitionpath.field", &partition_fields(config, true));
        }
    }
    set("datasource.write.hive_style_partitioning", &config.hive_style.to_string());
    set("datasource.write.partitionpath.urlencode", &config.url_encode.to_string());

    if let Some(partition) = config.partition_by.iter().find(|partition| is_formatted_in_place(partition))
        && let (Some(format), Some(field)) = (&partition.date, schema.field(&partition.field))
        && let Ok(date) = DateFormatter::new(format, &field.ty)
    {
        let (kind, scalar_unit) = match date.unit {
            Unit::Seconds => ("UNIX_TIMESTAMP", None),
            Unit::Milliseconds => ("EPOCHMILLISECONDS", None),
            Unit::Days => ("SCALAR", Some("days")),
            Unit::Microseconds => ("SCALAR", Some("microseconds")),
            Unit::Nanoseconds => ("SCALAR", Some("nanoseconds")),
        };
        set("keygen.timebased.timestamp.type", kind);
        if let Some(unit) = scalar_unit {
            set("keygen.timebased.timestamp.scalar.time.unit", unit);
        }
        set("keygen.timebased.output.dateformat", &format.pattern);
        set("keygen.timebased.timezone", date.zone.name());
        if config.record_key.is_empty() {
            // Spark writes a table without keys by its row writer, which cannot format a timestamp column.
            set("datasource.write.row.writer.enable", "false");
        }
    }
    lines
}

/// Lists the partition fields with commas. The custom generator wants each `with_kinds`, as in `city:SIMPLE`.
fn partition_fields(config: &TableConfig, with_kinds: bool) -> String {
    let fields = config.partition_by.iter().map(|partition| {
        let kind = if is_formatted_in_place(partition) { "TIMESTAMP" } else { "SIMPLE" };
        if with_kinds { format!("{}:{kind}", partition.field) } else { partition.field.clone() }
    });
    fields.collect::<Vec<_>>().join(",")
}
