//! Messages go through all three steps, as a writer takes them.

mod inference;
mod order;
mod queries;
mod redaction;
mod transform;

use arrow::json::writer::{JsonArray, WriterBuilder};
use serde_json::{Value, json};
use tributary_base::{Memory, Result};
use tributary_decode::{Chunk, Message, RecordSettings};
use tributary_hudi::config::{Index, TableConfig, TableType, TableVersion};
use tributary_hudi::schema::TableSchema;
use tributary_ledger::{Definition, Offset, Partition};

use crate::preview::{Sample, Sampler, Trial};

fn record(name: &str, types: Value) -> Value {
    let fields = types.as_object().unwrap().iter().map(|(name, ty)| json!({"name": name, "type": ty}));
    json!({"type": "record", "name": name, "fields": fields.collect::<Value>()})
}

fn optional(ty: impl Into<Value>) -> Value {
    json!(["null", ty.into()])
}

/// A copy-on-write table that is keyed by `id`.
pub(crate) fn table(columns: Value, ordering_fields: &[&str]) -> Definition {
    let config = TableConfig {
        name: "test".into(),
        table_type: TableType::CopyOnWrite,
        version: TableVersion::V9,
        record_key: vec!["id".into()],
        ordering_fields: ordering_fields.iter().map(|field| (*field).to_owned()).collect(),
        partition_by: Vec::new(),
        hive_style: false,
        url_encode: false,
        index: Some(Index::Simple { global: false }),
        inherited: None,
    };
    let schema = TableSchema::parse(&record("row", columns).to_string()).unwrap();
    Definition::new(config, schema)
}

fn chunk_of(values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Chunk {
    let mut chunk = Chunk::default();
    for (offset, value) in (0..).map(Offset::at).zip(values) {
        let start = chunk.bytes.len();
        chunk.bytes.extend(value.as_ref());
        chunk.messages.push(Message { offset, value: Some(start..chunk.bytes.len()), ..Message::default() });
    }
    chunk
}

fn take(table: &Definition, records: RecordSettings, chunk: Chunk) -> Result<Sample> {
    let partitions = vec![Partition { stream: "topic".into(), number: 0 }];
    let trial = Trial { records, column_group: None, memory: Memory::default(), partitions };
    let mut sampler = Sampler::new(trial, table.clone())?;
    futures::executor::block_on(sampler.take(chunk))?;
    Ok(sampler.finish())
}

fn take_json(table: &Definition, records: RecordSettings, messages: &[Value]) -> Result<Sample> {
    take(table, records, chunk_of(messages.iter().map(Value::to_string)))
}

/// Returns the rows as JSON, without their nulls.
fn rows_of(sample: &Sample) -> Vec<Value> {
    let mut writer = WriterBuilder::new().build::<_, JsonArray>(Vec::new());
    sample.rows.iter().for_each(|rows| writer.write(rows).unwrap());
    writer.finish().unwrap();
    serde_json::from_slice(&writer.into_inner()).unwrap()
}
