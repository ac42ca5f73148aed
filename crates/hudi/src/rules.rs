//! Which tables we write: the settings, schema and column groups that are right for every reader.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;

use crate::config::{ColumnGroup, Index, TableConfig, TableType, TableVersion};
use crate::keygen::KeyGenerator;
use crate::kind::Layout;
use crate::ordering::can_order_by;
use crate::schema::{TableSchema, Type, Widened};
use crate::{Error, Result};

fn refuse_if(refused: bool, why: impl std::fmt::Display) -> Result<()> {
    if refused { Err(Error::invalid(why)) } else { Ok(()) }
}

/// Refuses a table that some reader would get wrong, and says why.
pub fn check(config: &TableConfig, schema: &TableSchema, groups: &[ColumnGroup]) -> Result<()> {
    check_combination(config, groups)?;
    KeyGenerator::new(config, schema)?;
    for field in &config.ordering_fields {
        check_ordering_field(config, schema, field)?;
    }
    for field in schema.arrow().fields() {
        refuse_if(
            config.version < TableVersion::V9 && holds_local_timestamp(field.data_type()),
            format_args!("{} holds a local timestamp, which Hudi reads only on table version 9", field.name()),
        )?;
    }
    check_column_groups(config, schema, groups)
}

/// Refuses a new schema under which a stored key, partition or remembered delete would be spelled differently.
pub fn check_evolution(config: &TableConfig, old: &TableSchema, new: &TableSchema) -> Result<()> {
    for Widened { path, from, to, .. } in old.widened_in(new) {
        let is_spelled = config.identity_paths().any(|it| it == path) || config.ordering_fields.contains(&path);
        let keeps_spelling = match (&from, &to) {
            (Type::Int, Type::Long) => true,
            (Type::Decimal { scale: old, .. }, Type::Decimal { scale: new, .. }) => old == new,
            _ => false,
        };
        refuse_if(
            is_spelled && !keeps_spelling,
            format_args!("{path} cannot change from {from} to {to}, since it is a key, partition or ordering field"),
        )?;
    }
    Ok(())
}

/// Tells whether stored files must be written again before readers can take the `new` schema.
pub fn needs_rewrite(config: &TableConfig, old: &TableSchema, new: &TableSchema) -> bool {
    // A delete in a log has its ordering value in the old type, and Hudi throws when it compares two types.
    let orders_logs = |path: &String| config.kind().layout == Layout::Log && config.ordering_fields.contains(path);
    old.widened_in(new).iter().any(|field| !field.suits_old_files() || orders_logs(&field.path))
}

/// Refuses settings that do not go together, whatever the schema is.
fn check_combination(config: &TableConfig, groups: &[ColumnGroup]) -> Result<()> {
    let merge_on_read = config.table_type == TableType::MergeOnRead;
    refuse_if(merge_on_read && config.version == TableVersion::V6, "MergeOnRead needs table version 8 or 9")?;
    refuse_if(
        config.ordering_fields.len() > 1 && config.version < TableVersion::V9,
        "several ordering fields need table version 9",
    )?;
    refuse_if(merge_on_read && !groups.is_empty(), "column groups need a CopyOnWrite table")?;
    let Some(index) = &config.index else {
        let merges = !config.ordering_fields.is_empty() || !groups.is_empty();
        return refuse_if(merges, "an append table takes no ordering fields or column groups");
    };
    refuse_if(config.record_key.is_empty(), "an upsert table needs a record key")?;
    match index {
        Index::Simple { .. } => refuse_if(merge_on_read, "MergeOnRead upserts need the Bucket index"),
        Index::Bucket { buckets, .. } => refuse_if(!(1..100_000_000).contains(buckets), "buckets is out of range"),
    }
}

fn check_ordering_field(config: &TableConfig, schema: &TableSchema, field: &str) -> Result<()> {
    let data_type = type_of(schema, field)?;
    refuse_if(
        !can_order_by(&data_type),
        format_args!("ordering field {field} must be a number, string, date or timestamp"),
    )?;
    if config.kind().layout != Layout::Log {
        return Ok(());
    }
    refuse_if(
        matches!(data_type, DataType::Decimal128(..)),
        format_args!("ordering field {field} is a decimal, by which Hudi cannot order deletes on MergeOnRead"),
    )?;
    let is_safe_on_8 = matches!(data_type, DataType::Int64 | DataType::Date32 | DataType::Timestamp(..));
    refuse_if(
        config.version == TableVersion::V8 && !is_safe_on_8,
        format_args!("ordering field {field} must be a long, date or timestamp on MergeOnRead version 8"),
    )
}

fn check_column_groups(config: &TableConfig, schema: &TableSchema, groups: &[ColumnGroup]) -> Result<()> {
    if groups.is_empty() {
        return Ok(());
    }
    let identifies = |field: &str| config.identity_fields().any(|identity| identity == field);
    let mut names = BTreeSet::new();
    let mut grouped = BTreeSet::new();
    for ColumnGroup { name, fields, ordering_fields } in groups {
        refuse_if(!names.insert(name), format_args!("two column groups are named {name}"))?;
        for field in fields {
            type_of(schema, field)?;
            refuse_if(!grouped.insert(field), format_args!("{field} is in more than one column group"))?;
            refuse_if(
                identifies(field) || config.ordering_fields.contains(field),
                format_args!("column group {name} cannot hold {field}, a key, partition or table ordering field"),
            )?;
        }
        for field in ordering_fields {
            refuse_if(
                !fields.contains(field),
                format_args!("column group {name} must hold its ordering field {field}"),
            )?;
            check_ordering_field(config, schema, field)?;
        }
    }
    for field in schema.fields() {
        refuse_if(
            !field.nullable && !identifies(&field.name),
            format_args!("{} must be nullable, since with column groups any stream may bring a row first", field.name),
        )?;
    }
    Ok(())
}

/// Returns the stored type of a column, and fails if the schema has none of this name.
fn type_of(schema: &TableSchema, field: &str) -> Result<DataType> {
    let found = schema.field(field).ok_or_else(|| Error::invalid(format!("{field} is not in the schema")))?;
    Ok(found.ty.arrow())
}

fn holds_local_timestamp(data_type: &DataType) -> bool {
    match data_type {
        DataType::Timestamp(_, zone) => zone.is_none(),
        DataType::List(item) | DataType::Map(item, _) => holds_local_timestamp(item.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| holds_local_timestamp(field.data_type())),
        _ => false,
    }
}
