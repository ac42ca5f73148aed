//! Translates the settings of Hudi's key generators into ours.

use crate::config::{DateFormat, EpochUnit, PartitionField, TableVersion};
use crate::keygen::Generator;
use crate::properties::Properties;
use crate::{Error, Result};

/// The timestamp generator's settings start with either of these.
pub const TIMESTAMP_PREFIXES: [&str; 2] = ["hoodie.keygen.timebased.", "hoodie.deltastreamer.keygen.timebased."];

/// Returns the key generator that the table names. Hudi's default is the simple one.
fn generator(properties: &Properties) -> Result<Generator> {
    let class = properties.get("hoodie.table.keygenerator.class");
    generator_named(class.or(properties.get("hoodie.table.keygenerator.type")).unwrap_or("SIMPLE"))
}

/// Returns whether we can make keys as this generator does. `name` is its class, or its type.
pub fn is_known_generator(name: &str) -> bool {
    generator_named(name).is_ok()
}

fn generator_named(named: &str) -> Result<Generator> {
    let kind = named.strip_prefix("org.apache.hudi.keygen.").unwrap_or(named).to_uppercase().replace('_', "");
    match kind.trim_end_matches("KEYGENERATOR").trim_end_matches("AVRO") {
        "NONPARTITIONED" | "NONPARTITION" => Ok(Generator::NonPartitioned),
        "SIMPLE" => Ok(Generator::Simple),
        "COMPLEX" => Ok(Generator::Complex),
        "TIMESTAMPBASED" | "TIMESTAMP" => Ok(Generator::Timestamp),
        "CUSTOM" => Ok(Generator::Custom),
        _ => Err(Error::invalid(format!("its key generator, {named}, is not supported"))),
    }
}

/// Returns whether the settings suggest that a lone key field is named in the key. The stored rows have the last word.
pub(super) fn names_key_field(properties: &Properties) -> Result<bool> {
    let is_bare =
        properties.version()? < TableVersion::V9 && properties.is_true("hoodie.write.complex.keygen.new.encoding");
    Ok(generator(properties)? == Generator::Complex && !is_bare)
}

/// Returns the table's partition fields. A time field whose format is not among the properties is given as a plain one.
/// `local_zone` is the time zone of the JVM that writes the table.
pub fn partition_fields(properties: &Properties, local_zone: &str) -> Result<Vec<PartitionField>> {
    let generator = generator(properties)?;
    if generator == Generator::NonPartitioned {
        return Ok(Vec::new());
    }
    let kinds = properties.list("hoodie.datasource.write.partitionpath.field");
    let mut fields = Vec::new();
    for entry in properties.list("hoodie.table.partition.fields") {
        let name = entry.split(':').next().unwrap_or_default().to_owned();
        let says_time = |entry: &String| entry.eq_ignore_ascii_case(&format!("{name}:TIMESTAMP"));
        let is_time = generator == Generator::Timestamp || says_time(&entry) || kinds.iter().any(says_time);
        let date = if is_time { date_format(properties, local_zone)? } else { None };
        fields.push(PartitionField { field: name, from: None, date });
    }
    Ok(fields)
}

/// Returns the format of the table's time fields, or `None` if the properties do not have it.
fn date_format(properties: &Properties, local_zone: &str) -> Result<Option<DateFormat>> {
    let get = |name: &str| TIMESTAMP_PREFIXES.iter().find_map(|prefix| properties.get(&format!("{prefix}{name}")));
    let (Some(kind), Some(pattern)) = (get("timestamp.type"), get("output.dateformat")) else { return Ok(None) };
    let unit = get("timestamp.scalar.time.unit").unwrap_or("seconds").to_lowercase();
    let epoch_unit = match (kind, unit.as_str()) {
        ("UNIX_TIMESTAMP", _) | ("SCALAR", "seconds") => Some(EpochUnit::Seconds),
        ("EPOCHMILLISECONDS", _) | ("SCALAR", "milliseconds") => Some(EpochUnit::Milliseconds),
        ("EPOCHMICROSECONDS", _) | ("SCALAR", "microseconds") => Some(EpochUnit::Microseconds),
        ("SCALAR", "days") => None,
        _ => return Err(Error::invalid(format!("its key generator's timestamp.type, {kind}, is not supported"))),
    };
    let time_zone = match get("timezone").or(get("output.timezone")).unwrap_or(local_zone) {
        "GMT" | "GMT+0:00" | "GMT+00:00" => "UTC",
        zone => zone,
    };
    Ok(Some(DateFormat { pattern: pattern.to_owned(), time_zone: time_zone.to_owned(), epoch_unit }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_custom_generators_time_field_gets_the_tables_format() {
        let properties = Properties::parse(
            "hoodie.table.keygenerator.class=org.apache.hudi.keygen.CustomAvroKeyGenerator
             hoodie.table.partition.fields=city:SIMPLE,ts:timestamp
             hoodie.deltastreamer.keygen.timebased.timestamp.type=EPOCHMILLISECONDS
             hoodie.keygen.timebased.output.dateformat=yyyyMMdd",
        );
        let fields = partition_fields(&properties, "Asia/Tokyo").unwrap();
        let epoch_unit = Some(EpochUnit::Milliseconds);
        let date = DateFormat { pattern: "yyyyMMdd".into(), time_zone: "Asia/Tokyo".into(), epoch_unit };
        let found: Vec<_> = fields.iter().map(|level| (level.field.as_str(), level.date.clone())).collect();
        assert_eq!(found, [("city", None), ("ts", Some(date))]);
    }

    #[test]
    fn a_users_own_generator_is_refused_by_name() {
        let properties = Properties::parse("hoodie.table.keygenerator.class=com.example.SimpleKeyGenerator");
        assert!(partition_fields(&properties, "UTC").unwrap_err().to_string().contains("com.example.Simple"));
    }
}
