//! Files that are small as they are stored, and large once they are decoded.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, DictionaryArray, Int64Array, ListArray, RecordBatch, StringArray, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Int32Type, Schema};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use object_store::memory::InMemory;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression as Codec, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion};
use tributary_storage::Storage;

use super::{MAX_FETCHED_BYTES, ReadLimits};
use crate::config::Compression;
use crate::file::{BATCH_BYTES, BATCH_ROWS, FileName, ParquetEncoder, ParquetFile, Stamp};
use crate::schema::TableSchema;
use crate::sizes::RowSizes;
use crate::timeline::InstantTime;
use crate::{Error, Result};

const LONG: usize = 100_000;

/// Text of these lengths, each held once.
fn texts(lengths: &[usize]) -> ArrayRef {
    let mut distinct = lengths.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let keys = lengths.iter().map(|length| distinct.partition_point(|it| it < length) as i32).collect();
    let values = StringArray::from_iter_values(distinct.iter().map(|length| "x".repeat(*length)));
    Arc::new(DictionaryArray::<Int32Type>::new(keys, Arc::new(values)))
}

fn lists(elements: ArrayRef, lengths: impl IntoIterator<Item = usize>) -> ArrayRef {
    let element = Field::new("element", elements.data_type().clone(), true);
    Arc::new(ListArray::new(element.into(), OffsetBuffer::from_lengths(lengths), elements, None))
}

fn without_statistics() -> WriterPropertiesBuilder {
    WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None)
}

fn written_by_another(column: ArrayRef, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([("v", column)]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

async fn open(bytes: Vec<u8>) -> Result<ParquetFile> {
    let storage = Storage::new(Arc::new(InMemory::new()), "table".into(), "memory:///table");
    storage.put("file", bytes).await?;
    ParquetFile::open_whole(&storage, "file").await
}

/// The rows and the bytes of each batch.
async fn sizes(batches: BoxStream<'static, Result<RecordBatch>>) -> Result<(Vec<usize>, Vec<usize>)> {
    let size = |batch: RecordBatch| (batch.num_rows(), RowSizes::of_batch(&batch).bytes(0..batch.num_rows()));
    batches.map_ok(size).try_collect().await
}

#[tokio::test]
async fn batches_are_sized_by_what_they_decode_to() {
    let skewed = [vec![1; 9000], vec![LONG; 120], vec![1; 9000]].concat();
    let by_prefix = without_statistics().set_dictionary_enabled(false).set_encoding(Encoding::DELTA_BYTE_ARRAY);
    let plain = without_statistics().set_dictionary_enabled(false).set_compression(Codec::SNAPPY);
    let nulls = new_null_array(&DataType::Int64, 1_500_000);
    let cases = [
        ("a dictionary", texts(&skewed), without_statistics(), 18_120 * 8 + 18_000 + 120 * LONG),
        ("prefixes", texts(&[LONG; 120]), by_prefix.set_writer_version(WriterVersion::PARQUET_2_0), 120 * (8 + LONG)),
        ("plain pages", texts(&skewed), plain, 18_120 * 8 + 18_000 + 120 * LONG),
        ("lists of text", lists(texts(&[1000; 12_000]), [100; 120]), without_statistics(), 120 * 8 + 12_000 * 1008),
        ("lists of nulls", lists(nulls, [10_000; 150]), without_statistics(), 150 * 8 + 1_500_000 * 8),
    ];
    for (name, column, properties, total) in cases {
        let file = open(written_by_another(column.clone(), properties)).await.unwrap();
        let (rows, bytes) = sizes(file.read_as_stored(ReadLimits::NONE).unwrap()).await.unwrap();
        assert_eq!((rows.iter().sum::<usize>(), bytes.iter().sum::<usize>()), (column.len(), total), "{name}");
        let largest = bytes.into_iter().max().unwrap();
        assert!((BATCH_BYTES / 2..BATCH_BYTES + 2 * LONG).contains(&largest), "{name}: {largest}");
    }
}

#[tokio::test]
async fn one_wide_row_does_not_make_every_batch_small() {
    let lengths = [vec![1; BATCH_ROWS], vec![BATCH_BYTES + 1], vec![1; BATCH_ROWS - 1]].concat();
    let file = open(written_by_another(texts(&lengths), without_statistics())).await.unwrap();
    assert_eq!(sizes(file.read_as_stored(ReadLimits::NONE).unwrap()).await.unwrap().0, [BATCH_ROWS; 2]);
}

#[tokio::test]
async fn the_columns_that_a_file_lacks_count_too() {
    let file = open(written_by_another(Arc::new(Int64Array::new_null(5000)), without_statistics())).await.unwrap();
    let added = (0..999).map(|number| format!("c{number}"));
    let fields: Vec<_> = added.chain(["v".into()]).map(|name| Field::new(name, DataType::Int64, true)).collect();
    let (rows, bytes) = sizes(file.read(Schema::new(fields).into()).unwrap()).await.unwrap();
    assert_eq!(rows.iter().sum::<usize>(), 5000);
    assert!(bytes.iter().all(|bytes| *bytes <= 2 * BATCH_BYTES), "{bytes:?}");
}

#[tokio::test]
async fn our_own_files_say_how_wide_their_rows_are() {
    let schema = r#"{"type": "record", "name": "r", "fields": [{"name": "v", "type": "string"}]}"#;
    let schema = TableSchema::parse(schema).unwrap();
    let mut stamp = Stamp::new(&schema, "", &FileName::base("id", InstantTime::from_millis(0)), 0);
    let mut encoder = ParquetEncoder::new(&schema, Compression::Snappy).unwrap();
    for (length, rows) in [(1, 100), (10_000, 1000)] {
        let column = Arc::new(StringArray::new_repeated("x".repeat(length), rows));
        encoder.write(&stamp.new_rows(None, vec![column]).unwrap()).unwrap();
    }
    let file = open(encoder.finish().unwrap().bytes.into()).await.unwrap();
    assert!((10_000..10_200).contains(&file.widest_row().unwrap()));
    let (rows, bytes) = sizes(file.read(schema.arrow_with_meta()).unwrap()).await.unwrap();
    assert_eq!((rows.len(), rows.iter().sum::<usize>()), (3, 1100));
    assert!(bytes.iter().all(|bytes| *bytes <= BATCH_BYTES), "{bytes:?}");
}

#[tokio::test]
async fn a_large_row_group_is_fetched_in_windows() {
    let rows = MAX_FETCHED_BYTES as usize / LONG + 20;
    let text = |row: usize| format!("{row:05}").repeat(LONG / 5);
    let column = Arc::new(StringArray::from_iter_values((0..rows).map(text)));
    let properties = without_statistics().set_dictionary_enabled(false).set_write_batch_size(7);
    let file = open(written_by_another(column, properties)).await.unwrap();
    let (storage, mut batches) = (file.storage.clone(), file.clone().read_as_stored(ReadLimits::NONE).unwrap());
    let mut read = 0;
    while let Some(batch) = batches.try_next().await.unwrap() {
        assert!(batch.column(0).as_string::<i32>().iter().zip(read..).all(|(it, row)| it == Some(&text(row))));
        read += batch.num_rows();
    }
    assert_eq!(read, rows);

    // It is not held whole, so its loss shows half way, as the store reports it.
    let mut batches = file.read_as_stored(ReadLimits::NONE).unwrap();
    batches.try_next().await.unwrap();
    storage.delete(["file"]).await.unwrap();
    assert_eq!(sizes(batches).await.unwrap_err().to_string(), "file is damaged: it is missing");
}

#[tokio::test]
async fn what_cannot_be_held_is_refused_by_name() {
    let limits = ReadLimits { row_bytes: 1 << 20, page_bytes: 2 << 20 };
    let one_page = || without_statistics().set_dictionary_enabled(false).set_data_page_size_limit(usize::MAX);
    let cases = [
        (texts(&[LONG; 30]), one_page(), "v: the pages that must be read together take more than the limit of 2 MiB"),
        (lists(texts(&[LONG; 30]), [30]), without_statistics(), "a row decodes to more than the limit of 1 MiB"),
        (lists(new_null_array(&DataType::Int64, 300_000), [300_000]), one_page(), "a page decodes to more than"),
    ];
    for (column, properties, expected) in cases {
        let file = open(written_by_another(column, properties)).await.unwrap();
        let error = sizes(file.read_as_stored(limits).unwrap()).await.unwrap_err();
        assert!(matches!(&error, Error::Invalid(why) if why.starts_with("file, column v") && why.contains(expected)));
    }
}

#[tokio::test]
async fn a_mangled_file_is_read_or_refused() {
    let (mut random, limits) = (fastrand::Rng::with_seed(1), ReadLimits { row_bytes: 1 << 20, page_bytes: 2 << 20 });
    let mut refused = 0;
    for properties in [without_statistics(), without_statistics().set_dictionary_enabled(false)] {
        let sound = written_by_another(lists(texts(&[1, 2, 3, 2, 1, 1]), [2, 0, 4]), properties);
        for _ in 0..500 {
            let mut bytes = sound.clone();
            bytes[random.usize(..250.min(sound.len()))] = random.u8(..);
            let read = async { sizes(open(bytes).await?.read_as_stored(limits)?).await };
            refused += usize::from(read.await.is_err());
        }
    }
    assert!(refused > 200, "{refused}");
}
