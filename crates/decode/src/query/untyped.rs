//! Gives the contents of empty lists and objects Arrow's type of nulls, which suits every function of a query.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, NullArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, FieldRef};
use arrow::error::ArrowError;

use crate::schema::inference::UNTYPED;

/// `rows` must have been read from JSON for a query.
pub(super) fn with_null_types(rows: RecordBatch) -> tributary_hudi::Result<RecordBatch> {
    Ok(in_record(&rows.into())?.into())
}

fn in_values(values: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    Ok(match values.data_type() {
        DataType::Struct(_) => Arc::new(in_record(values.as_struct())?),
        DataType::List(_) => {
            let (element, offsets, elements, nulls) = values.as_list::<i32>().clone().into_parts();
            let elements = in_values(&elements)?;
            Arc::new(ListArray::try_new(field_for(&element, &elements), offsets, elements, nulls)?)
        }
        other if *other == UNTYPED.arrow() => Arc::new(NullArray::new(values.len())),
        _ => Arc::clone(values),
    })
}

fn in_record(records: &StructArray) -> Result<StructArray, ArrowError> {
    let columns: Vec<ArrayRef> = records.columns().iter().map(in_values).collect::<Result<_, _>>()?;
    let fields = records.fields().iter().zip(&columns).map(|(field, values)| field_for(field, values));
    StructArray::try_new_with_length(fields.collect(), columns, records.nulls().cloned(), records.len())
}

fn field_for(field: &FieldRef, values: &ArrayRef) -> FieldRef {
    field.as_ref().clone().with_data_type(values.data_type().clone()).into()
}
