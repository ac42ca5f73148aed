//! Values of every type and format go through a [`RowBuilder`].

mod fast_reader;
mod messages;
mod names;
mod schemas;
mod sizes;
mod spelling;
mod unions;
mod values;

use arrow::array::RecordBatch;
use arrow::json::writer::{JsonArray, WriterBuilder};
use serde_json::{Value, json};
use tributary_hudi::schema::TableSchema;

use crate::avro::schema::parse_schema;
use crate::error::DecodeError;
use crate::json::syntax::json_text;
use crate::node::Node;
use crate::row_builder::{RowBuilder, RowColumns};
use crate::schema::proposal;

fn record(name: &str, types: Value) -> Value {
    let fields = types.as_object().unwrap().iter().map(|(name, ty)| json!({"name": name, "type": ty}));
    json!({"type": "record", "name": name, "fields": fields.collect::<Value>()})
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

fn decimal(precision: u32, scale: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

fn decoder_for(avro: &Value) -> RowBuilder {
    builder_for(&schema(avro))
}

fn builder_for(table: &TableSchema) -> RowBuilder {
    RowBuilder::new(RowColumns { read: table.fields().to_vec(), ..RowColumns::default() })
}

impl RowBuilder {
    /// Adds a JSON object as a row, or nothing.
    fn push(&mut self, message: &[u8]) -> Result<(), DecodeError> {
        let read = json_text(message).and_then(|text| self.read(Node::Json(text), false));
        read.and_then(|()| self.end()).inspect_err(|_| self.abandon())
    }
}

/// What the table's schema becomes for a producer's. With no table, it is the new one's.
fn evolved(table: Option<&TableSchema>, producer: &Value) -> Result<TableSchema, String> {
    let wire = parse_schema(&producer.to_string(), &[])?;
    let known = table.map_or(&[][..], TableSchema::fields);
    let fields = proposal::merge(known, wire.fields(), &|_| true).map_err(|error| error.to_string())?;
    let proposed = TableSchema::from_fields(&fields).map_err(|error| error.to_string())?;
    table.map_or(Ok(proposed.clone()), |table| table.evolve(&proposed)).map_err(|error| error.to_string())
}

fn schema(avro: &Value) -> TableSchema {
    TableSchema::parse(&avro.to_string()).unwrap()
}

/// The printed row of one Avro message, for which the table's schema must need no change.
#[track_caller]
fn read_avro(table: &TableSchema, producer: &Value, message: &[u8]) -> Result<String, DecodeError> {
    assert_eq!(evolved(Some(table), producer).as_ref(), Ok(table));
    let wire = parse_schema(&producer.to_string(), &[]).unwrap();
    let mut rows = builder_for(table);
    rows.read(Node::Avro(&wire, message), false)?;
    rows.end()?;
    Ok(printed(&rows.finish().unwrap()))
}

/// The rows as Arrow prints them: without nulls, and with bytes in hexadecimal.
fn printed(batch: &RecordBatch) -> String {
    let mut writer = WriterBuilder::new().build::<_, JsonArray>(Vec::new());
    writer.write(batch).unwrap();
    writer.finish().unwrap();
    String::from_utf8(writer.into_inner()).unwrap()
}
