//! From a `StreamWriter`'s format, transform and bad records to its worker's settings.

use std::sync::Arc;

use tributary_api as api;
use tributary_base::Result;
use tributary_decode::{
    Assignment, Condition, Decimals, Encoding, Operand, Operator, Placeholder, RecordSettings, Registry,
    RegistrySettings, TimeSettings, TimestampUnit, Timestamps, Transform,
};
use tributary_writer::dead_letters::DeadLetterSettings;

use crate::config::invalid;
use crate::security::Secrets;
use crate::stores::Stores;

const DEFAULT_MAX_PERCENT: u32 = 5;

pub(crate) fn settings(
    spec: &api::StreamWriterSpec,
    table: &api::HudiTableSpec,
    secrets: &Secrets,
) -> Result<RecordSettings> {
    let registry = spec.format.schema_registry.as_ref().map(|registry| {
        let tls = registry.tls.as_ref().map(|tls| secrets.tls(tls)).transpose()?.unwrap_or_default();
        let login = secrets.login(&registry.username, &registry.password)?;
        Registry::new(RegistrySettings { url: registry.url.clone(), tls, login }).map(Arc::new)
    });
    Ok(RecordSettings { registry: registry.transpose()?, ..without_registry(spec, table)? })
}

/// Translates all but the registry, and so needs no Secret.
pub(crate) fn without_registry(spec: &api::StreamWriterSpec, table: &api::HudiTableSpec) -> Result<RecordSettings> {
    let format = &spec.format;
    Ok(RecordSettings {
        encoding: match format.format_type {
            api::FormatType::Json | api::FormatType::Parquet => Encoding::Json,
            api::FormatType::Avro => Encoding::Avro,
            api::FormatType::Protobuf => Encoding::Protobuf,
        },
        registry: None,
        is_debezium: format.is_debezium(),
        decimals: match format.decimals {
            Some(api::Decimals::Bytes) => Decimals::Bytes,
            None if format.is_debezium() => Decimals::Either,
            Some(api::Decimals::Text) | None => Decimals::Text,
        },
        timestamps: format.timestamps.as_ref().map(timestamps).transpose()?.unwrap_or_default(),
        placeholder: format.unavailable_value_placeholder.as_deref().map(placeholder).transpose()?.unwrap_or_default(),
        keeps_original: spec.bad_records.as_ref().is_some_and(|it| it.keep_original == Some(true)),
        transform: spec.transform.as_ref().map(transform).transpose()?.unwrap_or_default(),
        deletes_on_tombstone: spec.tombstones == Some(api::Tombstones::Delete),
        is_schema_fixed: table.schema.as_ref().is_some_and(|it| it.evolution == Some(api::Evolution::None)),
    })
}

pub(crate) fn dead_letters(spec: &api::StreamWriterSpec, stores: &Stores) -> Result<Option<DeadLetterSettings>> {
    let Some(location) = spec.dead_letter_location() else { return Ok(None) };
    let max_percent = spec.bad_records.as_ref().and_then(|it| it.max_percent).unwrap_or(DEFAULT_MAX_PERCENT);
    Ok(Some(DeadLetterSettings { folder: stores.beside("badRecords.location", location)?, max_percent }))
}

fn placeholder(setting: &str) -> Result<Placeholder> {
    Placeholder::new(setting)
        .ok_or_else(|| invalid("format.unavailableValuePlaceholder needs pairs of digits after hex:"))
}

fn timestamps(spec: &api::Timestamps) -> Result<Timestamps> {
    let mut fields = Vec::new();
    for api::FieldTimestamps { field, unit, time_zone } in &spec.fields {
        if fields.iter().any(|(known, _)| known == field) {
            return Err(invalid(format!("format.timestamps.fields names {field} twice")));
        }
        fields.push((field.clone(), time_settings(*unit, time_zone.as_deref())?));
    }
    Ok(Timestamps { usual: time_settings(spec.unit, spec.time_zone.as_deref())?, fields })
}

fn time_settings(unit: Option<api::TimestampUnit>, zone: Option<&str>) -> Result<TimeSettings> {
    let unknown = |name| invalid(format!("format.timestamps: {name} is not an IANA time zone, such as Europe/Oslo"));
    Ok(TimeSettings {
        unit: unit.map(|unit| match unit {
            api::TimestampUnit::Seconds => TimestampUnit::Seconds,
            api::TimestampUnit::Milliseconds => TimestampUnit::Milliseconds,
            api::TimestampUnit::Microseconds => TimestampUnit::Microseconds,
            api::TimestampUnit::Nanoseconds => TimestampUnit::Nanoseconds,
        }),
        zone: zone.map(|name| name.parse().map_err(|_| unknown(name))).transpose()?,
    })
}

fn transform(spec: &api::Transform) -> Result<Transform> {
    let condition = |it: &api::RecordCondition| {
        let operator = match it.operator {
            api::Operator::In => Operator::In,
            api::Operator::NotIn => Operator::NotIn,
            api::Operator::Exists => Operator::Exists,
            api::Operator::DoesNotExist => Operator::DoesNotExist,
        };
        Ok(Condition { path: it.path.parse().map_err(invalid)?, operator, values: it.values.clone() })
    };
    let assignment = |it: &api::Assignment| {
        let operand = match &it.path {
            Some(path) => Operand::Path(path.parse().map_err(invalid)?),
            None => Operand::Constant(it.value.clone().unwrap_or_default()),
        };
        Ok(Assignment { field: it.field.clone(), operand })
    };
    Ok(Transform {
        filter: spec.filter.iter().map(condition).collect::<Result<_>>()?,
        delete_when: spec.delete_when.iter().map(condition).collect::<Result<_>>()?,
        set: spec.set.iter().map(assignment).collect::<Result<_>>()?,
        drop: spec.drop.clone(),
    })
}
