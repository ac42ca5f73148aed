mod messages;
mod quick;
mod sizes;
mod values;

use arrow::array::RecordBatch;
use arrow::json::writer::{JsonArray, WriterBuilder};
use serde_json::{Value, json};
use tributary_hudi::schema::TableSchema;

use super::{ColumnRole, RowBuilder};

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
    let schema = TableSchema::parse(&avro.to_string()).unwrap();
    RowBuilder::new(&schema, &vec![ColumnRole::Data; schema.fields().len()])
}

/// The rows as Arrow prints them: without nulls, and with bytes in hexadecimal.
fn printed(batch: &RecordBatch) -> String {
    let mut writer = WriterBuilder::new().build::<_, JsonArray>(Vec::new());
    writer.write(batch).unwrap();
    writer.finish().unwrap();
    String::from_utf8(writer.into_inner()).unwrap()
}
