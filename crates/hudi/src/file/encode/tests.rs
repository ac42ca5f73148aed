//! The `parquet` crate must read back what went in, and its own writer must find the same statistics.

use arrow::array::*;
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder as Reader};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::data_type::AsBytes;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::statistics::Statistics;

use super::*;
use crate::arbitrary::{any_array, any_record};
use crate::file::{Bounds, ColumnStatistics, Encoded, FileName, ParquetEncoder};
use crate::schema::conform;
use crate::timeline::InstantTime;

fn read(file: Bytes, schema: &TableSchema) -> (RecordBatch, Vec<Option<Statistics>>) {
    let reader = Reader::try_new(file).unwrap();
    let columns = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
    let statistics = columns.map(|column| column.statistics().cloned()).collect();
    let batches = reader.build().unwrap().map(|batch| conform(&batch.unwrap(), &schema.arrow_with_meta()).unwrap());
    (concat_batches(&schema.arrow_with_meta(), &batches.collect::<Vec<_>>()).unwrap(), statistics)
}

fn written_by_the_library(rows: &RecordBatch, schema: &TableSchema) -> Bytes {
    let properties = WriterProperties::builder().set_coerce_types(true).set_statistics_truncate_length(None).build();
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_parquet_schema(schema.parquet_with_meta().unwrap());
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), rows.schema(), options.with_skip_arrow_metadata(true)).unwrap();
    writer.write(rows).unwrap();
    writer.into_inner().unwrap().into()
}

fn assert_bounds(ours: &Statistics, exact: &Statistics, seed: u64) {
    assert_eq!(ours.null_count_opt(), exact.null_count_opt(), "seed {seed}");
    assert_eq!(ours.nan_count_opt().unwrap_or(0), exact.nan_count_opt().unwrap_or(0), "seed {seed}");
    let [ours_range, exact_range] = [ours, exact].map(|it| it.min_bytes_opt().zip(it.max_bytes_opt()));
    assert!(ours.nan_count_opt().unwrap_or(0) == 0 || ours_range.is_none(), "seed {seed}: a range hides NaNs");
    match (ours, ours_range.zip(exact_range)) {
        (Statistics::ByteArray(_), Some(((least, most), (lowest, highest)))) => {
            assert!(least <= lowest && most >= highest && most.len() < 70, "seed {seed}");
            assert_eq!((ours.min_is_exact(), ours.max_is_exact()), (least == lowest, most == highest), "seed {seed}");
            assert!(str::from_utf8(least).is_ok() && str::from_utf8(most).is_ok(), "seed {seed}");
        }
        (_, Some((ours, exact))) => assert_eq!(ours, exact, "seed {seed}"),
        (_, None) => {
            let is_unbounded = ours.nan_count_opt() > Some(0) || exact_range.is_none_or(|(_, most)| most.len() > 64);
            assert!(ours_range.is_none() && is_unbounded, "seed {seed}");
        }
    }
}

fn page_bounds(index: &ColumnIndexMetaData, page: usize) -> Option<(&[u8], &[u8])> {
    macro_rules! bounds {
        ($index:expr) => {
            Some(($index.min_value(page)?.as_bytes(), $index.max_value(page)?.as_bytes()))
        };
    }
    match index {
        ColumnIndexMetaData::BOOLEAN(index) => bounds!(index),
        ColumnIndexMetaData::INT32(index) => bounds!(index),
        ColumnIndexMetaData::INT64(index) => bounds!(index),
        ColumnIndexMetaData::FLOAT(index) => bounds!(index),
        ColumnIndexMetaData::DOUBLE(index) => bounds!(index),
        ColumnIndexMetaData::BYTE_ARRAY(index) | ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(index) => bounds!(index),
        other => panic!("{other:?}"),
    }
}

/// Finds a random page through the offset index, and compares its rows and its entry in the column index.
fn assert_a_page(file: Bytes, rows: &RecordBatch, schema: &TableSchema, random: &mut Rng, seed: u64) {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    let reader = Reader::try_new_with_options(file, options).unwrap();
    let footer = reader.metadata().clone();
    let indexes = footer.page_index_for_row_group(0);
    let leaf = random.usize(RECORD_KEY..footer.row_group(0).num_columns());
    let pages = indexes.page_locations(leaf).unwrap();
    let page = random.usize(..pages.len());
    let start = pages[page].first_row_index as usize;
    let count = pages.get(page + 1).map_or(rows.num_rows(), |next| next.first_row_index as usize) - start;

    let expected = rows.slice(start, count);
    let found = reader.with_offset(start).with_limit(count).with_batch_size(count).build().unwrap().next().unwrap();
    assert!(conform(&found.unwrap(), &rows.schema()).unwrap() == expected, "seed {seed}");

    let of_chunk = footer.row_group(0).column(leaf).statistics().unwrap();
    let Some(index) = indexes.column_index(leaf) else {
        let is_unbounded = matches!(of_chunk, Statistics::ByteArray(_)) || of_chunk.nan_count_opt() > Some(0);
        return assert!(is_unbounded, "seed {seed}: there is no column index");
    };
    assert_eq!(of_chunk.nan_count_opt().unwrap_or(0), 0, "seed {seed}: the index hides NaNs");
    let exact = read(written_by_the_library(&expected, schema), schema).1.swap_remove(leaf).unwrap();
    assert_eq!(index.null_count(page).map(i64::unsigned_abs), exact.null_count_opt(), "seed {seed}");
    let exact_bounds = exact.min_bytes_opt().zip(exact.max_bytes_opt());
    assert_eq!(index.is_null_page(page), exact_bounds.is_none(), "seed {seed}");
    if let Some(((min, max), (lowest, highest))) = page_bounds(index, page).zip(exact_bounds) {
        let enclosing = Bounds::of(exact.physical_type(), [min, max, lowest, highest].into_iter());
        assert_eq!(enclosing, Some(Bounds { min, max }), "seed {seed}");
        let may_be_wider = matches!(exact, Statistics::ByteArray(_));
        assert!(may_be_wider || (min, max) == (lowest, highest), "seed {seed}");
    }
}

#[test]
fn any_rows_of_any_schema_read_back_with_true_statistics() {
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let schema = TableSchema::parse(&any_record(random, 0).to_string()).unwrap();
        let rows = [1, 9, 300, 4000][random.usize(..4)];
        let sliced = |field| any_array(random, field, rows + 3).slice(3, rows);
        let data: Vec<ArrayRef> = schema.arrow().fields().iter().map(AsRef::as_ref).map(sliced).collect();
        let keys = random.bool().then(|| any_array(random, &Field::new("key", DataType::Utf8, false), rows));
        let chosen: Vec<u32> = (0..rows as u32).filter(|row| *row == 0 || random.u8(..4) > 0).collect();
        let compression = [Compression::Zstd, Compression::Snappy, Compression::Gzip][random.usize(..3)];
        let stamp = || Stamp::new(&schema, "a=b", &FileName::base("id", InstantTime::from_millis(5)), 2);

        let mut group = RowGroup::new(&ParquetLayout::new(&schema, compression).unwrap());
        let page_bytes = [200, 20_000, PAGE_BYTES][random.usize(..3)];
        for some in chosen.chunks(random.usize(1..=rows)) {
            group.push_unstamped(keys.as_deref(), &data, some, page_bytes).unwrap();
        }
        let mut late = ParquetEncoder::new(&schema, compression).unwrap();
        late.write_unstamped(group, &mut stamp()).unwrap();

        let indices = UInt32Array::from(chosen);
        let taken = take_record_batch(&RecordBatch::try_new(schema.arrow(), data).unwrap(), &indices).unwrap();
        let keys = keys.map(|keys| arrow::compute::take(&keys, &indices, None).unwrap());
        let expected = stamp().new_rows(keys, taken.columns().to_vec()).unwrap();
        let mut whole = ParquetEncoder::new(&schema, compression).unwrap();
        whole.write(&expected).unwrap();

        let (_, exact) = read(written_by_the_library(&expected, &schema), &schema);
        for encoder in [late, whole] {
            let file = encoder.finish().unwrap().bytes;
            let (found, statistics) = read(file.clone(), &schema);
            assert!(found == expected, "seed {seed}");
            for leaf in (0..exact.len()).filter(|leaf| *leaf != SEQUENCE_NUMBER) {
                assert_bounds(statistics[leaf].as_ref().unwrap(), exact[leaf].as_ref().unwrap(), seed);
            }
            for _ in 0..3 {
                assert_a_page(file.clone(), &expected, &schema, random, seed);
            }
        }
    }
}

#[test]
fn a_files_statistics_cover_all_its_row_groups() {
    let schema = r#"{"type": "record", "name": "r", "fields": [
        {"name": "n", "type": ["null", "int"]}, {"name": "x", "type": "double"}]}"#;
    let schema = TableSchema::parse(schema).unwrap();
    let mut stamp = Stamp::new(&schema, "", &FileName::base("id", InstantTime::from_millis(5)), 0);
    let mut encoder = ParquetEncoder::new(&schema, Compression::Zstd).unwrap();
    for (n, x) in [([Some(256), Some(7)], [1.0, 2.0]), ([None, None], [f64::NAN, 0.0]), ([Some(-1), None], [3.0, 4.0])]
    {
        let columns: [ArrayRef; 2] = [Arc::new(Int32Array::from_iter(n)), Arc::new(Float64Array::from_iter_values(x))];
        let mut group = RowGroup::new(&ParquetLayout::new(&schema, Compression::Zstd).unwrap());
        group.push_unstamped(None, &columns, &[0, 1], PAGE_BYTES).unwrap();
        encoder.write_unstamped(group, &mut stamp).unwrap();
    }
    let Encoded { footer, .. } = encoder.finish().unwrap();
    let [.., n, x] = &ColumnStatistics::of_file(&footer)[..] else { panic!() };
    assert_eq!((n.column.name(), n.values, n.nulls, n.nans), ("n", 6, Some(3), None));
    assert_eq!(n.bounds, Some(Bounds { min: (-1_i32).to_le_bytes().into(), max: 256_i32.to_le_bytes().into() }));
    assert_eq!((x.nulls, x.nans, &x.bounds), (Some(0), Some(1), &None));
}

#[test]
fn a_null_in_a_required_column_or_another_type_is_refused() {
    let schema =
        TableSchema::parse(r#"{"type": "record", "name": "r", "fields": [{"name": "n", "type": "int"}]}"#).unwrap();
    let columns: [(ArrayRef, _); 2] = [
        (Arc::new(Int32Array::from(vec![None])), "n is required"),
        (Arc::new(Int64Array::from(vec![1])), "n is Int64"),
    ];
    for (column, why) in columns {
        let mut group = RowGroup::new(&ParquetLayout::new(&schema, Compression::Zstd).unwrap());
        assert!(group.push_unstamped(None, &[column], &[0], PAGE_BYTES).unwrap_err().to_string().contains(why));
    }
}
