//! Single values, read and written for a query's functions as they are for a column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray};
use arrow::datatypes::Field;
use chrono_tz::Tz;
use tributary_hudi::schema::TimeUnit;

use crate::avro::to_json::avro_as_json;
use crate::columns::literal::PlainNumber;
use crate::columns::number;
use crate::columns::time::{self, Finer};
use crate::error::DecodeError;
use crate::parquet::ColumnarRows;
use crate::settings::formats::TimeSettings;

/// Reads text that a query computes with.
pub fn text_as_double(text: &str) -> Result<f64, DecodeError> {
    if PlainNumber::parse(text).is_some_and(|number| !number.fits_a_double()) {
        return Err(DecodeError::new(
            "transform.sql computes with text that has more digits than a double: CAST it first",
        ));
    }
    number::float(text).map_err(|_| DecodeError::new("transform.sql computes with text that is not a number"))
}

/// Reads text that a query takes for a time. Without an offset or a zone in the `settings`, it is in UTC.
pub fn text_as_micros(text: &str, settings: TimeSettings) -> Result<i64, DecodeError> {
    if settings.unit.is_none() && PlainNumber::parse(text.trim()).is_some() {
        return Err(DecodeError::new(
            "transform.sql takes a number for a time without its unit: use to_timestamp() for seconds, \
             to_timestamp_millis(), or strptime() for digits such as 20260304",
        ));
    }
    let settings = TimeSettings { zone: settings.zone.or(Some(Tz::UTC)), ..settings };
    let read = time::timestamp(text.trim(), TimeUnit::Micros, false, settings, Finer::Cut);
    read.map_err(|why| DecodeError::new(format!("transform.sql takes a value for a time, but {why}")))
}

/// Writes each value as the JSON that a column of its type reads.
pub fn values_as_json(values: &ArrayRef) -> Result<Vec<String>, DecodeError> {
    let rows = StructArray::from(vec![(Field::new("", values.data_type().clone(), true).into(), Arc::clone(values))]);
    let rows = ColumnarRows::new(&rows).map_err(DecodeError::new)?;
    let as_json = |row| {
        let mut bytes = Vec::new();
        rows.append_as_avro(row, &mut bytes);
        avro_as_json(&rows.wire().fields()[0].wire, &bytes, usize::MAX)
    };
    (0..values.len()).map(as_json).collect()
}
