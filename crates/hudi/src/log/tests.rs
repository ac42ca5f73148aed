//! What a log is given must be what we, and an Avro library, read from it.

use std::sync::Arc;

use apache_avro::reader::datum::GenericDatumReader;
use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, new_null_array};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field};
use bytes::{Buf, Bytes};
use fastrand::Rng;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use serde_json::{Value, json};

use super::*;
use crate::arbitrary::{any_array, any_record};
use crate::config::{Compression, LogFormat, TableConfig};
use crate::file::{FileName, Stamp};
use crate::ordering::OrderingValue;
use crate::schema::{META_COLUMNS, TableSchema};
use crate::timeline::InstantTime;

/// A log in a store of its own.
struct Log {
    storage: Storage,
    blocks: Vec<Block>,
}

fn name() -> FileName {
    FileName::log("id", InstantTime::from_millis(5))
}

fn record_of(fields: Value) -> TableSchema {
    TableSchema::parse(&json!({"type": "record", "name": "r", "fields": fields}).to_string()).unwrap()
}

fn stamped(schema: &TableSchema, keys: ArrayRef, data: Vec<ArrayRef>) -> RecordBatch {
    Stamp::new(schema, "", &name(), 2).new_rows(Some(keys), data).unwrap()
}

fn numbered_keys(rows: usize) -> ArrayRef {
    Arc::new(StringArray::from_iter_values((0..rows).map(|row| row.to_string())))
}

impl Log {
    async fn write(schema: &TableSchema, format: LogFormat, steps: &[RecordBatch], deletes: &[Delete]) -> Self {
        let config = json!({
            "name": "t", "type": "MergeOnRead", "version": 9, "recordKey": [], "orderingFields": [], "partitionBy": [],
            "hiveStyle": true, "urlEncode": true,
        });
        let config: TableConfig = serde_json::from_value(config).unwrap();
        let layout = LogLayout::new(&config, schema).unwrap().with_format(format, Compression::Snappy).unwrap();
        let storage = Storage::new(Arc::new(InMemory::new()), Default::default(), "memory:///");
        let mut log = LogWriter::new(&storage, &layout, "", &name(), 2);
        for rows in steps {
            log.push_rows(Some(rows.column(2).clone()), rows.columns()[META_COLUMNS.len()..].to_vec()).await.unwrap();
        }
        log.push_deletes(deletes).await.unwrap();
        let upload = log.finish().await.unwrap();
        let size = upload.size();
        upload.complete().await.unwrap();
        Self { blocks: read_blocks(&storage, &name().to_string(), size).await.unwrap(), storage }
    }

    /// The same schema around other content.
    async fn with_content(&self, content: Bytes) -> Self {
        let Block { path, kind, instant, schema, .. } = &self.blocks[0];
        let bytes = frame(*kind, *instant, schema.as_ref().unwrap(), vec![content]).concat();
        let (storage, size) = (Storage::new(Arc::new(InMemory::new()), Default::default(), "memory:///"), bytes.len());
        storage.put(path, bytes).await.unwrap();
        Self { blocks: read_blocks(&storage, path, size as u64).await.unwrap(), storage }
    }

    async fn content(&self, block: &Block) -> Bytes {
        self.storage.get_range(&block.path, block.content.clone()).await.unwrap()
    }

    async fn batches(&self, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
        let mut batches = Vec::new();
        for block in self.blocks.iter().filter(|block| block.kind != BlockKind::Delete) {
            batches.extend(block.rows(&self.storage, schema.clone()).await?.try_collect::<Vec<_>>().await?);
        }
        Ok(batches)
    }

    async fn rows(&self, schema: SchemaRef) -> RecordBatch {
        concat_batches(&schema, &self.batches(&schema).await.unwrap()).unwrap()
    }
}

#[tokio::test]
async fn any_rows_of_any_schema_read_back_whole_and_by_column() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let schema = TableSchema::parse(&any_record(random, 0).to_string()).unwrap();
        let rows = [1, 9, 200][random.usize(..3)];
        let sliced = |field| any_array(random, field, rows + 3).slice(3, rows);
        let data = schema.arrow().fields().iter().map(AsRef::as_ref).map(sliced).collect();
        let expected = stamped(&schema, any_array(random, &Field::new("key", DataType::Utf8, false), rows), data);
        let cut = random.usize(..rows);
        let format = if seed % 4 == 0 { LogFormat::Parquet } else { LogFormat::Avro };
        let log = Log::write(&schema, format, &[expected.slice(0, cut), expected.slice(cut, rows - cut)], &[]).await;

        assert!(log.rows(expected.schema()).await == expected, "seed {seed}");
        let some = expected.project(&[2, random.usize(META_COLUMNS.len()..expected.num_columns())]).unwrap();
        assert!(log.rows(some.schema()).await == some, "seed {seed}");
        if format == LogFormat::Avro {
            let block = &log.blocks[0];
            let header = apache_avro::Schema::parse_str(block.schema.as_ref().unwrap()).unwrap();
            let (reader, mut content) =
                (GenericDatumReader::builder(&header).build().unwrap(), log.content(block).await);
            assert_eq!((content.get_u32(), content.get_u32()), (3, rows as u32));
            while !content.is_empty() {
                let length = content.get_u32() as usize;
                let datum = &mut &content.split_to(length)[..];
                assert!(reader.read_value(datum).is_ok() && datum.is_empty(), "seed {seed}");
            }
        }
    }
}

#[tokio::test]
async fn an_older_block_is_read_in_the_schema_of_today() {
    let before = record_of(json!([{"name": "n", "type": "int"}]));
    let after = record_of(json!([{"name": "n", "type": "long"}, {"name": "added", "type": ["null", "string"]}]));
    let rows = stamped(&before, numbered_keys(1), vec![Arc::new(arrow::array::Int32Array::from(vec![-7]))]);
    let log = Log::write(&before, LogFormat::Avro, &[rows], &[]).await;
    let expected: Vec<ArrayRef> = vec![Arc::new(Int64Array::from(vec![-7])), new_null_array(&DataType::Utf8, 1)];
    assert_eq!(log.rows(after.arrow()).await.columns(), expected);
    assert_eq!(log.rows(after.arrow().project(&[1]).unwrap().into()).await.columns(), &expected[1..]);
}

#[tokio::test]
async fn blocks_are_bounded_and_one_larger_than_a_request_is_read_in_several() {
    const VALUE_BYTES: usize = 700 << 10;
    let schema = record_of(json!([{"name": "text", "type": "string"}]));
    let texts = StringArray::from_iter_values((0..30).map(|row| format!("{row:02}").repeat(VALUE_BYTES / 2)));
    let expected = stamped(&schema, numbered_keys(30), vec![Arc::new(texts)]);
    let delete = |row| Delete { key: format!("{row:02}").repeat(VALUE_BYTES / 2), ordering: OrderingValue::Null };
    let deletes: Vec<_> = (0..14).map(delete).collect();
    let log = Log::write(&schema, LogFormat::Avro, std::slice::from_ref(&expected), &deletes).await;

    let kinds: Vec<_> = log.blocks.iter().map(|block| block.kind).collect();
    assert_eq!(kinds, [&[BlockKind::AvroData; 3][..], &[BlockKind::Delete; 2]].concat());
    assert!(log.blocks.iter().all(|it| it.content.end - it.content.start < (BLOCK_BYTES + VALUE_BYTES + 99) as u64));
    assert!(log.rows(expected.schema()).await == expected);
    let (mut read, mut whole) = (Vec::new(), [3_u32, 30].map(u32::to_be_bytes).concat());
    for block in &log.blocks {
        match block.kind {
            BlockKind::Delete => read.extend(block.deletes(&log.storage).await.unwrap()),
            _ => whole.extend_from_slice(&log.content(block).await[8..]),
        }
    }
    assert!(read == deletes);
    assert!(log.with_content(whole.into()).await.rows(expected.schema()).await == expected);
}

#[tokio::test]
async fn a_batch_is_sized_by_what_its_nulls_decode_to() {
    let money = json!({"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 0});
    let fields: Value = (0..500).map(|index| json!({"name": format!("c{index}"), "type": money})).collect();
    let item = json!(["null", {"type": "record", "name": "wide", "fields": fields}]);
    let schema = record_of(json!([{"name": "items", "type": {"type": "array", "items": item}}]));
    let DataType::List(item) = schema.arrow().field(0).data_type().clone() else { unreachable!() };
    let offsets = arrow::buffer::OffsetBuffer::from_lengths([100]);
    let list = arrow::array::ListArray::new(item.clone(), offsets, new_null_array(item.data_type(), 100), None);
    // A row is about 200 bytes in the block, and 800 kB in memory.
    let rows = vec![stamped(&schema, numbered_keys(1), vec![Arc::new(list)]); 25];
    let batches = Log::write(&schema, LogFormat::Avro, &rows, &[]).await.batches(&schema.arrow()).await.unwrap();
    let items: Vec<_> = batches.iter().map(|batch| batch.column(0).as_list::<i32>().values().len()).collect();
    assert!(items.iter().sum::<usize>() == 2500 && items.iter().all(|items| items * 500 * 16 < 17 << 20), "{items:?}");
}

#[tokio::test]
async fn a_block_that_lost_or_gained_records_is_damaged() {
    let schema = record_of(json!([{"name": "n", "type": "long"}]));
    let rows = stamped(&schema, numbered_keys(2), vec![Arc::new(Int64Array::from(vec![1, 2]))]);
    let log = Log::write(&schema, LogFormat::Avro, &[rows], &[]).await;
    let content = log.content(&log.blocks[0]).await;
    let doubled = Bytes::from([&content[..], &content[8..]].concat());
    for mangled in (0..content.len()).map(|cut| content.slice(..cut)).chain([doubled]) {
        let outcome = log.with_content(mangled).await.batches(&schema.arrow()).await;
        assert!(matches!(outcome, Err(crate::Error::Damaged { .. })));
    }
}
