//! Each parser, reached as the product reaches it. An error is a right answer to bad input; a panic is not.

#[path = "messages.rs"]
mod messages;

use std::error::Error;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use tributary_decode::Encoding;
use tributary_hudi::config::TableVersion;
use tributary_hudi::file::{FileName, ParquetFile, bucket_of_file_id};
use tributary_hudi::keygen::KeyGenerator;
use tributary_hudi::log::{BlockKind, read_blocks};
use tributary_hudi::metadata::{CleanPlan, CommitMetadata, CompactionPlan};
use tributary_hudi::properties::{self, Properties};
use tributary_hudi::rules;
use tributary_hudi::schema::TableSchema;
use tributary_hudi::streamer::KafkaOffsets;
use tributary_hudi::timeline::{Action, Instant};
use tributary_ledger::LEDGER_PATH;
use tributary_storage::Storage;
use tributary_table::{history, read_checkpoints, read_ledger};

pub type Parser = fn(&[u8]);
type Outcome = Result<(), Box<dyn Error>>;

/// Each is named as its folder of seeds is.
pub const ALL: [(&str, Parser); 16] = [
    ("avro", |input| run(messages::registered(Encoding::Avro, input))),
    ("bloom", |input| run(bloom(input))),
    ("checkpoints", |input| run(checkpoints(input))),
    ("commit", |input| run(commit(input))),
    ("events", |input| run(messages::change_events(input))),
    ("inferred", |input| run(messages::inferred(input))),
    ("ledger", |input| run(ledger(input))),
    ("log", |input| run(log(input))),
    ("names", names),
    ("plan", plan),
    ("properties", properties),
    ("protobuf", |input| run(messages::registered(Encoding::Protobuf, input))),
    ("query", |input| run(messages::query(input))),
    ("records", |input| run(messages::json(input))),
    ("schema", |input| _ = schema(input)),
    ("streamer", streamer),
];

const COMMIT_PATH: &str = ".hoodie/timeline/20260101000000000_20260101000000001.commit";
const FILE: &str = "file";

fn run(parse: impl Future<Output = Outcome>) {
    _ = tokio::runtime::Builder::new_current_thread().enable_time().build().expect("a runtime").block_on(parse);
}

async fn table_with(path: &str, content: &[u8]) -> Storage {
    let storage = Storage::new(Arc::new(InMemory::new()), "table".into(), "memory:///table");
    for (path, content) in [(properties::PATH, &b"hoodie.table.version=9"[..]), (path, content)] {
        storage.put_if_absent(path, content.to_vec()).await.expect("memory takes any file");
    }
    storage
}

async fn bloom(input: &[u8]) -> Outcome {
    let batch = RecordBatch::try_from_iter([("n", Arc::new(Int32Array::from(vec![1])) as ArrayRef)])?;
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None)?;
    writer.append_key_value_metadata(KeyValue::new("org.apache.hudi.bloomfilter".into(), STANDARD.encode(input)));
    writer.write(&batch)?;
    let storage = table_with(FILE, &writer.into_inner()?).await;
    let keys = ParquetFile::open_whole(&storage, FILE).await.expect("the file itself is sound").key_summary();
    _ = ["", "k1", "clé"].map(|key| keys.might_contain(key));
    Ok(())
}

async fn checkpoints(input: &[u8]) -> Outcome {
    let mut metadata = CommitMetadata::default();
    metadata.extra_metadata.insert("tributary.checkpoints".into(), str::from_utf8(input)?.into());
    commit(&serde_json::to_vec(&metadata)?).await
}

async fn commit(input: &[u8]) -> Outcome {
    let storage = table_with(COMMIT_PATH, input).await;
    history(&storage).await?;
    read_checkpoints(&storage).await?;
    // As archival does.
    CommitMetadata::decode(FILE, input)?.encode(TableVersion::V9, Action::ReplaceCommit)?;
    Ok(())
}

async fn ledger(input: &[u8]) -> Outcome {
    let storage = table_with(LEDGER_PATH, input).await;
    // A ledger that is cut short counts as none.
    let Some(ledger) = read_ledger(&storage).await? else { return Ok(()) };
    let written = tributary_ledger::encode_ledger(&ledger).expect("what was read can be written");
    tributary_ledger::decode_ledger(written.as_bytes()).expect("and read again");
    _ = ledger.pending.keys().filter(|time| ledger.is_queued(**time)).count();
    let definition = &ledger.definition;
    _ = rules::check(&definition.config, &definition.schema, &definition.column_groups);
    _ = KeyGenerator::new(&definition.config, &definition.schema);
    read_checkpoints(&storage).await?;
    Ok(())
}

async fn log(input: &[u8]) -> Outcome {
    let storage = table_with(FILE, input).await;
    for block in read_blocks(&storage, FILE, input.len() as u64).await? {
        match block.kind {
            BlockKind::Rollback => {}
            BlockKind::Delete => _ = block.deletes(&storage).await?,
            BlockKind::AvroData | BlockKind::ParquetData => {
                let schema = TableSchema::parse(block.schema.as_deref().unwrap_or_default())?;
                let mut batches = block.rows(&storage, schema.arrow_with_meta()).await?;
                while batches.try_next().await?.is_some() {}
            }
        }
    }
    Ok(())
}

fn names(input: &[u8]) {
    let name = String::from_utf8_lossy(input);
    if let Some(instant) = Instant::parse(&name) {
        let path = instant.path(TableVersion::V9);
        assert_eq!(path.rsplit('/').next().and_then(Instant::parse), Some(instant));
        instant.time.next();
    }
    if let Some(file) = FileName::parse(&name) {
        bucket_of_file_id(&file.file_id);
        assert_eq!(FileName::parse(&file.to_string()), Some(file));
    }
}

fn plan(input: &[u8]) {
    _ = CompactionPlan::decode(FILE, input).map(|plan| plan.encode());
    _ = CleanPlan::decode(FILE, input).map(|plan| plan.encode_result(plan.retain_from, plan.last_commit));
}

fn properties(input: &[u8]) {
    let properties = Properties::parse(&String::from_utf8_lossy(input));
    _ = (properties.version(), properties.ordering_fields());
    assert_eq!(Properties::parse(&properties.to_text()), properties);
}

fn schema(input: &[u8]) -> Outcome {
    let schema = TableSchema::parse(str::from_utf8(input)?)?;
    let stored = TableSchema::parse(&schema.stored_avro("table", true)).expect("a stored schema reads back");
    assert_eq!(stored.arrow(), schema.arrow());
    let in_ledger = serde_json::to_string(&schema).expect("a ledger can hold it");
    assert_eq!(serde_json::from_str::<TableSchema>(&in_ledger).expect("and give it back"), schema);
    schema.parquet_with_meta().expect("it has a Parquet form");
    schema.covers(&stored).expect("it covers its stored form");
    Ok(())
}

fn streamer(input: &[u8]) {
    if let Ok(offsets) = String::from_utf8_lossy(input).parse::<KafkaOffsets>() {
        assert_eq!(offsets.to_string().parse(), Ok(offsets));
    }
}
