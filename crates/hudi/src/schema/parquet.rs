//! The Parquet schema, in the physical forms that Java's copy-on-write upsert rewrites without damage.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};

use super::types::decimal_size;

/// Returns the Parquet schema of a file with these stored columns.
pub(super) fn descriptor(fields: &[FieldRef]) -> Result<SchemaDescriptor> {
    let root = Node::group_type_builder("record").with_fields(nodes(fields)?).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

fn nodes(fields: &[FieldRef]) -> Result<Vec<TypePtr>> {
    fields.iter().map(|field| node(field).map(Arc::new)).collect()
}

fn node(field: &Field) -> Result<Node> {
    let repetition = if field.is_nullable() { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let leaf = |physical, logical| {
        Node::primitive_type_builder(field.name(), physical).with_repetition(repetition).with_logical_type(logical)
    };
    let group = Node::group_type_builder(field.name()).with_repetition(repetition);
    match field.data_type() {
        DataType::Boolean => leaf(Physical::BOOLEAN, None).build(),
        DataType::Int32 => leaf(Physical::INT32, None).build(),
        DataType::Int64 => leaf(Physical::INT64, None).build(),
        DataType::Float32 => leaf(Physical::FLOAT, None).build(),
        DataType::Float64 => leaf(Physical::DOUBLE, None).build(),
        DataType::Utf8 => leaf(Physical::BYTE_ARRAY, Some(LogicalType::String)).build(),
        DataType::Binary => leaf(Physical::BYTE_ARRAY, None).build(),
        DataType::Date32 => leaf(Physical::INT32, Some(LogicalType::Date)).build(),
        DataType::Timestamp(_, zone) => {
            leaf(Physical::INT64, Some(LogicalType::timestamp(zone.is_some(), TimeUnit::MICROS))).build()
        }
        // Java multiplies a decimal that is stored as an integer by 10^scale.
        &DataType::Decimal128(precision, scale) => {
            leaf(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale.into(), precision.into())))
                .with_length(decimal_size(precision).cast_signed())
                .with_precision(precision.into())
                .with_scale(scale.into())
                .build()
        }
        DataType::List(element) => {
            let list = repeated("list", std::slice::from_ref(element))?;
            group.with_logical_type(Some(LogicalType::List)).with_fields(list).build()
        }
        DataType::Map(entry, _) if let DataType::Struct(key_and_value) = entry.data_type() => {
            group.with_logical_type(Some(LogicalType::Map)).with_fields(repeated("key_value", key_and_value)?).build()
        }
        DataType::Struct(fields) => group.with_fields(nodes(fields)?).build(),
        other => unreachable!("no declared type is stored as {other}"),
    }
}

/// Returns the one child of a list or a map, which is a repeated group of these fields.
fn repeated(name: &str, fields: &[FieldRef]) -> Result<Vec<TypePtr>> {
    let group = Node::group_type_builder(name).with_repetition(Repetition::REPEATED);
    Ok(vec![Arc::new(group.with_fields(nodes(fields)?).build()?)])
}
