//! The `parquet` crate must read back what went in, and its own writer must find the same statistics.

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, concat_batches, take_record_batch};
use arrow::datatypes::{DataType, Field};
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder as Reader;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::file::statistics::Statistics;
use serde_json::{Value, json};

use super::*;
use crate::file::{FileName, ParquetEncoder};
use crate::schema::conform;
use crate::timeline::InstantTime;

fn any_type(random: &mut Rng, depth: usize) -> Value {
    let ty = match random.usize(..if depth < 3 { 14 } else { 10 }) {
        kind @ ..7 => ["boolean", "int", "long", "float", "double", "string", "bytes"][kind].into(),
        7 => json!({"type": "int", "logicalType": "date"}),
        8 => json!({"type": "long", "logicalType": "timestamp-micros"}),
        9 => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": ([4, 18, 38][random.usize(..3)]), "scale": 2})
        }
        10 => json!({"type": "array", "items": any_type(random, depth + 1)}),
        11 => json!({"type": "map", "values": any_type(random, depth + 1)}),
        _ => any_record(random, depth + 1),
    };
    if random.bool() { json!(["null", ty]) } else { ty }
}

fn any_record(random: &mut Rng, depth: usize) -> Value {
    let fields: Value =
        (0..random.usize(1..4)).map(|it| json!({"name": format!("f{it}"), "type": any_type(random, depth)})).collect();
    json!({"type": "record", "name": format!("r{}", random.u64(..)), "fields": fields})
}

fn any_array(random: &mut Rng, field: &Field, rows: usize) -> ArrayRef {
    // From constant to unique, and sometimes one after the other.
    let kinds = [0, 0].map(|_| [1, 3, 900, i64::MAX][random.usize(..4)]);
    let numbers: Vec<i64> = (0..rows).map(|row| random.i64(0..kinds[2 * row / rows]) - 1).collect();
    let share = if field.is_nullable() { [0.0, 0.3, 1.0][random.usize(..3)] } else { 0.0 };
    let nulls = (share > 0.0).then(|| (0..rows).map(|_| random.f32() >= share).collect::<NullBuffer>());
    let offsets = OffsetBuffer::<i32>::from_lengths((0..rows).map(|_| random.usize(..3)));
    let elements = offsets[rows] as usize;
    let float =
        |it: &i64| [f64::NAN, -0.0, 0.0, f64::INFINITY].get(*it as usize % 64).copied().unwrap_or(*it as f64 - 50.0);
    let text =
        |it: &i64| format!("{}{it}", ["", "é", "\u{10ffff}", "k"][*it as usize % 4].repeat(*it as usize % 3 * 35));
    let ty = field.data_type();
    let values: ArrayRef = match ty {
        DataType::Struct(fields) => {
            let columns = fields.iter().map(|field| any_array(random, field, rows)).collect();
            return Arc::new(StructArray::new(fields.clone(), columns, nulls));
        }
        DataType::List(it) => {
            return Arc::new(ListArray::new(it.clone(), offsets, any_array(random, it, elements), nulls));
        }
        DataType::Map(it, _) => {
            let entries = any_array(random, it, elements).as_struct().clone();
            return Arc::new(MapArray::new(it.clone(), offsets, entries, nulls, false));
        }
        DataType::Boolean => Arc::new(numbers.iter().map(|it| Some(it % 2 == 0)).collect::<BooleanArray>()),
        DataType::Int32 | DataType::Date32 => Arc::new(numbers.iter().map(|it| *it as i32).collect::<Int32Array>()),
        DataType::Float32 | DataType::Float64 => Arc::new(numbers.iter().map(float).collect::<Float64Array>()),
        DataType::Utf8 | DataType::Binary => Arc::new(StringArray::from_iter_values(numbers.iter().map(text))),
        DataType::Decimal128(precision, _) => {
            let unscaled =
                numbers.iter().map(|it| i128::from(*it) * i128::from(it % 7 - 3) % 10_i128.pow((*precision).into()));
            Arc::new(unscaled.collect::<Decimal128Array>().with_data_type(ty.clone()))
        }
        _ => Arc::new(Int64Array::from(numbers)),
    };
    make_array(cast(&values, ty).unwrap().into_data().into_builder().nulls(nulls).build().unwrap())
}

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

        let mut group = RowGroup::new(&Layout::new(&schema, compression).unwrap());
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
            let (found, statistics) = read(encoder.finish().unwrap().bytes, &schema);
            assert!(found == expected, "seed {seed}");
            let compared = statistics.iter().zip(&exact).enumerate().filter(|(column, _)| *column != SEQUENCE_NUMBER);
            compared
                .for_each(|(_, (ours, exact))| assert_bounds(ours.as_ref().unwrap(), exact.as_ref().unwrap(), seed));
        }
    }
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
        let mut group = RowGroup::new(&Layout::new(&schema, Compression::Zstd).unwrap());
        assert!(group.push_unstamped(None, &[column], &[0], PAGE_BYTES).unwrap_err().to_string().contains(why));
    }
}
