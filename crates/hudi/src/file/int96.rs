//! Parquet's old timestamps, which Spark and Hive still write: a Julian day and the nanoseconds within it.
//!
//! The `parquet` crate reads them as nanoseconds since 1970, which wrap round outside the years 1677 to 2262. So a
//! source's are read as their 12 bytes.

use std::sync::Arc;

use arrow::datatypes::Field;
use chrono::{DateTime, SecondsFormat, TimeDelta};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::basic::Type as PhysicalType;
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};

/// The field id that marks such a column. Those that writers give are not negative.
const MARK: i32 = -96;
const JULIAN_DAY_OF_1970: i64 = 2_440_588;

pub(super) fn with_int96_as_bytes(ty: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match &**ty {
        Type::GroupType { basic_info, fields } => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(with_int96_as_bytes).collect::<Result<_>>()?,
        },
        Type::PrimitiveType { basic_info, physical_type: PhysicalType::INT96, .. } => {
            let bytes = Type::primitive_type_builder(basic_info.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY);
            bytes.with_length(12).with_repetition(basic_info.repetition()).with_id(Some(MARK)).build()?
        }
        other => other.clone(),
    }))
}

/// For a field of [`super::ParquetFile::read_as_stored`].
pub fn is_int96(field: &Field) -> bool {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY).is_some_and(|id| id.parse() == Ok(MARK))
}

/// In RFC 3339. It is empty for bytes that stand for no time.
pub fn int96_text(bytes: &[u8]) -> String {
    let time = || {
        let (nanos, day) = bytes.split_first_chunk()?;
        let days = i64::from(i32::from_le_bytes(day.try_into().ok()?)) - JULIAN_DAY_OF_1970;
        DateTime::from_timestamp(days * 86_400, 0)?
            .checked_add_signed(TimeDelta::nanoseconds(i64::from_le_bytes(*nanos)))
    };
    time().map(|time| time.to_rfc3339_opts(SecondsFormat::AutoSi, true)).unwrap_or_default()
}
