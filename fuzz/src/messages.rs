//! Messages of every format, taken as a writer takes them: decoded, transformed, and redacted if they are bad.

use std::sync::{Arc, LazyLock};

use serde_json::json;
use tributary_base::Memory;
use tributary_decode::changes::Envelope;
use tributary_decode::{
    Chunk, Condition, Decimals, Encoding, Message, Operator, RecordSettings, Registry, RegistrySettings, Transform,
};
use tributary_hudi::config::{Index, TableConfig, TableType, TableVersion};
use tributary_hudi::schema::TableSchema;
use tributary_ledger::{Definition, Offset, Partition};
use tributary_writer::parse_query;
use tributary_writer::preview::{Sampler, Trial};

use super::Outcome;

const TOPIC: &str = "topic";
/// A zero byte and the id of the only schema.
const FRAME: &[u8] = b"\0\0\0\0\x01";
/// Parts the schema from the messages, and those from each other. A binary message may well hold a line break.
const SEPARATOR: &str = "\n--\n";
/// A table that grows by what its records bring.
const BARE: &str = r#"{"type": "record", "name": "row", "fields": [{"name": "id", "type": ["null", "long"]}]}"#;

/// It is never asked, since it is given the schema of every frame.
static REGISTRY: LazyLock<Arc<Registry>> = LazyLock::new(|| {
    let settings = RegistrySettings { url: "http://127.0.0.1:9".into(), ..RegistrySettings::default() };
    Arc::new(Registry::new(settings).expect("the URL is valid"))
});

/// A table's schema on the first line, and a message on each of the others.
pub async fn json(input: &[u8]) -> Outcome {
    let mut lines = input.split(|byte| *byte == b'\n');
    let table = table(str::from_utf8(lines.next().unwrap_or_default())?, None)?;
    take(table, RecordSettings::default(), b"", lines).await
}

/// Messages without a schema, one on each line, for a table that follows its data.
pub async fn inferred(input: &[u8]) -> Outcome {
    let table = Definition { is_inferred: true, ..table(BARE, None)? };
    take(table, RecordSettings::default(), b"", input.split(|byte| *byte == b'\n')).await
}

/// A query on the first line, and a message on each of the others.
pub async fn query(input: &[u8]) -> Outcome {
    let mut lines = input.split(|byte| *byte == b'\n');
    let query = parse_query(str::from_utf8(lines.next().unwrap_or_default())?)?;
    let transform = Transform { query: Some(query.into()), ..Transform::default() };
    take_as(table(BARE, None)?, RecordSettings { transform, ..RecordSettings::default() }, b"", &Vec::from_iter(lines))
        .await
}

/// A producer's schema, and then its messages without their frames.
pub async fn registered(encoding: Encoding, input: &[u8]) -> Outcome {
    let mut parts = parts(input);
    REGISTRY.assume(TOPIC, 1, str::from_utf8(parts.next().unwrap_or_default())?)?;
    let settings = RecordSettings { encoding, registry: Some(Arc::clone(&REGISTRY)), ..RecordSettings::default() };
    take(table(BARE, None)?, settings, FRAME, parts).await
}

/// Debezium's JSON, with or without schemas. The first byte chooses the ordering column.
pub async fn change_events(input: &[u8]) -> Outcome {
    let (choice, events) = input.split_first().ok_or("it is empty")?;
    let orderings = [("_event_seq", "string"), ("_event_lsn", "long"), ("_event_origin_ts_ms", "long")];
    let (ordering, ty) = orderings[usize::from(*choice) % orderings.len()];
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 3});
    let columns = [("id", json!("long")), ("body", json!("string")), ("price", price), (ordering, json!(ty))];
    let fields = columns.map(|(name, ty)| json!({"name": name, "type": ["null", ty]}));
    let table = table(&json!({"type": "record", "name": "row", "fields": fields}).to_string(), Some(ordering))?;
    let settings =
        RecordSettings { envelope: Some(Envelope::Debezium), decimals: Decimals::Either, ..RecordSettings::default() };
    take(table, settings, b"", parts(events)).await
}

fn parts(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let input = rest?;
        let end = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR.as_bytes());
        rest = end.map(|end| &input[end + SEPARATOR.len()..]);
        Some(&input[..end.unwrap_or(input.len())])
    })
}

/// It is keyed if it is ordered.
fn table(schema: &str, ordering: Option<&str>) -> Result<Definition, Box<dyn std::error::Error>> {
    let config = TableConfig {
        name: "fuzz".into(),
        table_type: TableType::CopyOnWrite,
        version: TableVersion::V9,
        record_key: Vec::from_iter(ordering.map(|_| "id".into())),
        ordering_fields: Vec::from_iter(ordering.map(Into::into)),
        partition_by: Vec::new(),
        hive_style: false,
        url_encode: false,
        index: ordering.map(|_| Index::Simple { global: false }),
        inherited: None,
    };
    Ok(Definition::new(config, TableSchema::parse(schema)?))
}

async fn take(table: Definition, plain: RecordSettings, frame: &[u8], values: impl Iterator<Item = &[u8]>) -> Outcome {
    let values: Vec<&[u8]> = values.collect();
    let filter = Condition { path: "value.inner.skip?".parse()?, operator: Operator::NotIn, values: vec!["1".into()] };
    let transform = Transform { filter: vec![filter], drop: vec!["inner.secret?".into()], ..Transform::default() };
    take_as(table.clone(), plain.clone(), frame, &values).await?;
    take_as(table, RecordSettings { transform, ..plain }, frame, &values).await
}

async fn take_as(table: Definition, records: RecordSettings, frame: &[u8], values: &[&[u8]]) -> Outcome {
    let mut chunk = Chunk::default();
    for (offset, value) in (0..).map(Offset::at).zip(values) {
        let start = chunk.bytes.len();
        chunk.bytes.extend([frame, value].concat());
        chunk.messages.push(Message { offset, value: Some(start..chunk.bytes.len()), ..Message::default() });
    }
    let unnests = records.transform.query.as_ref().is_some_and(|query| query.unnests);
    let partitions = vec![Partition { stream: TOPIC.into(), number: 0 }];
    let mut sampler =
        Sampler::new(Trial { records, column_group: None, memory: Memory::default(), partitions }, table)?;
    if let Err(problem) = sampler.take(chunk).await {
        assert_ne!(problem.reason, tributary_base::Reason::Internal, "{problem}");
        return Ok(());
    }
    let sample = sampler.finish();
    let outcomes = sample.row_count + sample.filtered + sample.bad.len();
    assert!(outcomes == sample.records || (unnests && outcomes > sample.records), "a record is not accounted for");
    for column in sample.rows.iter().flat_map(|rows| rows.columns()) {
        column.to_data().validate_full().expect("a sound column");
    }
    Ok(())
}
