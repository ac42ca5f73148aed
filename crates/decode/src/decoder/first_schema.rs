//! The schema of a table that is created without one.
//!
//! A registry can say what it is. Otherwise the first records are read for a *draft* of the table, which has no columns
//! yet and grows as any table would.

use tributary_base::{Reason, Result};
use tributary_hudi::config::Index;
use tributary_hudi::config::{TableConfig, TableType, column_of};
use tributary_hudi::rules;
use tributary_hudi::schema::TimeUnit;
use tributary_hudi::schema::{DELETE_MARKER, Field, TableSchema, Type};
use tributary_ledger::Definition;

use crate::changes::columns::event_type;
use crate::changes::columns::{event_value, with_event_columns};
use crate::fields::spelling::respell;
use crate::schema::evolution::{adding, assigned_columns, incompatible, with_producer_fields};
use crate::settings::record::RecordSettings;

/// Returns the schema that the registry's latest for the topic gives, if there is one. A query's result shows only once
/// it has run.
pub async fn registered_schema(
    settings: &RecordSettings,
    topic: &str,
    config: &TableConfig,
) -> Result<Option<TableSchema>> {
    let (Some(registry), None) = (&settings.registry, &settings.transform.query) else { return Ok(None) };
    let Some(schema) = registry.latest_of_topic(topic).await? else { return Ok(None) };
    if schema.is_of_mongodb() {
        return Ok(None);
    }
    let fields = adding(&with_producer_fields(&[], &schema, settings)?, assigned_columns(settings), settings);
    Ok(Some(with_event_columns(TableSchema::from_fields(&fields).map_err(incompatible)?, config)?))
}

/// Refuses the settings with which a table could not be created, whatever schema its records brought. They are tried on
/// one that has the most suitable type for each field that they name.
pub fn check_first_settings(config: &TableConfig) -> Result<()> {
    let mut config = config.clone();
    let mut fields: Vec<Field> = Vec::new();
    let mut add = |path: &mut String, ty: Type| {
        *path = path.replace('.', "_");
        fields.extend(fields.iter().all(|known| known.name != *path).then(|| Field::new(path, ty, true)));
    };
    for level in &mut config.partition_by {
        let is_timestamp = level.date.as_ref().is_some_and(|date| date.epoch_unit.is_none());
        let ty = if is_timestamp { Type::Timestamp { unit: TimeUnit::Micros, local: false } } else { Type::Long };
        match &mut level.from {
            Some(from) => {
                add(from, ty);
                add(&mut level.field.clone(), Type::String);
            }
            None => add(&mut level.field.clone(), ty),
        }
    }
    for path in &mut config.record_key {
        add(path, Type::Long);
    }
    for field in &config.ordering_fields {
        add(&mut field.clone(), event_type(field).unwrap_or(Type::Long));
    }
    if let Some(Index::Bucket { hash_fields, .. }) = &mut config.index {
        hash_fields.clear();
    }
    if !fields.is_empty() {
        rules::check(&config, &TableSchema::from_fields(&fields)?, &[])?;
    }
    Ok(())
}

/// Returns the draft of a table with these settings, and the settings under which records are read for it.
pub fn draft_table(config: &TableConfig, settings: &RecordSettings) -> Result<(Definition, RecordSettings)> {
    let without_keys = TableConfig {
        table_type: TableType::CopyOnWrite,
        record_key: Vec::new(),
        ordering_fields: Vec::new(),
        partition_by: Vec::new(),
        index: None,
        ..config.clone()
    };
    // A schema cannot be empty, and no record's field ever becomes this column.
    let schema = TableSchema::from_fields(&[Field::new(DELETE_MARKER, Type::Boolean, true)])?;
    let settings = RecordSettings {
        first_schema_of: Some(config.clone()),
        follows_data: true,
        is_schema_fixed: false,
        deletes_on_tombstone: false,
        requires_source_key: false,
        ..settings.clone()
    };
    Ok((Definition::new(without_keys, schema), settings))
}

/// Returns the table's first schema, from what its draft has grown to. It fails while that lacks a field which the
/// table's settings name.
pub fn schema_of_draft(draft: &TableSchema, config: &TableConfig, settings: &RecordSettings) -> Result<TableSchema> {
    let mut fields: Vec<Field> = draft.fields().iter().filter(|field| field.name != DELETE_MARKER).cloned().collect();
    if fields.iter().all(|field| settings.assigns(&field.name))
        && settings.transform.assigned_value_paths().next().is_none()
    {
        return Err(
            Reason::AwaitingSchema.because("the table has no schema.avro, and no record has brought a column yet")
        );
    }
    fields.sort_by_key(|field| (settings.assigns(&field.name), settings.transform.operand_of(&field.name).is_some()));
    if let Some(query) = settings.transform.query.as_ref().filter(|query| !query.has_wildcard) {
        let place = |field: &Field| query.named_columns.iter().position(|name| *name == field.name);
        fields.sort_by_key(|field| place(field).unwrap_or(usize::MAX));
    }
    let derived: Vec<&str> =
        config.partition_by.iter().filter(|it| it.from.is_some()).map(|it| it.field.as_str()).collect();
    let named = config.identity_paths().chain(config.ordering_fields.iter().map(String::as_str));
    let needed: Vec<&str> = named.filter(|path| !derived.contains(path) && event_value(path).is_none()).collect();
    respell(&mut fields, &needed.iter().flat_map(|path| path.split('.')).map(str::to_owned).collect::<Vec<_>>());

    let schema = TableSchema::from_fields(&fields).map_err(incompatible)?;
    if let Some(path) = needed.iter().find(|path| schema.field_at(path).is_none()) {
        let is_envelope =
            ["op", "source"].iter().all(|name| schema.field(name).is_some()) && column_of(path) != "after";
        let hint = if is_envelope { ". They look like Debezium's change events: set format.envelope" } else { "" };
        return Err(Reason::InvalidSpec.because(format_args!(
            "the table is keyed, ordered or partitioned by {path}, and none of the first records has a value for it{hint}"
        )));
    }
    Ok(with_event_columns(schema, config)?)
}
