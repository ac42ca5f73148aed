//! Reads a Parquet file, or one embedded in a log file, a row group at a time.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use parquet::DecodeResult;
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};

use super::{BATCH_ROWS, BLOOM_FILTER, BloomFilter, MAX_KEY, MIN_KEY, java_order};
use crate::schema::conform;
use crate::{Error, Result, Storage, compute};

/// Read from the file's end at first. It holds most footers, and small files whole.
const TAIL_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub struct ParquetFile {
    storage: Storage,
    path: String,
    /// Where the Parquet bytes start in the object.
    start: u64,
    /// The bytes, if they are few.
    whole: Option<Bytes>,
    footer: Arc<ParquetMetaData>,
}

/// What a footer says of the keys in its file.
#[derive(Debug)]
pub struct KeySummary {
    pub rows: u64,
    range: Option<(String, String)>,
    bloom: Option<BloomFilter>,
}

impl KeySummary {
    pub fn might_contain(&self, key: &str) -> bool {
        let in_range = |(min, max): &(String, String)| java_order(min, key).is_le() && java_order(key, max).is_le();
        self.rows > 0
            && self.range.as_ref().is_none_or(in_range)
            && self.bloom.as_ref().is_none_or(|bloom| bloom.might_contain(key))
    }

    pub fn size_in_bytes(&self) -> usize {
        let keys = self.range.as_ref().map_or(0, |(min, max)| min.len() + max.len());
        size_of::<Self>() + keys + self.bloom.as_ref().map_or(0, BloomFilter::size_in_bytes)
    }
}

impl ParquetFile {
    /// Reads the footer of the Parquet file that lies at `span` in the object.
    pub async fn open(storage: &Storage, path: &str, span: Range<u64>) -> Result<Self> {
        let last = |bytes: u64| span.end.saturating_sub(bytes).max(span.start)..span.end;
        let mut tail = storage.get_range(path, last(TAIL_BYTES)).await?;
        let Some([length @ .., b'P', b'A', b'R', b'1']) = tail.last_chunk::<8>().copied() else {
            return Err(Error::damaged(path, "it does not end as a Parquet file does"));
        };
        let footer_bytes = u32::from_le_bytes(length) as usize + 8;
        if footer_bytes as u64 > span.end - span.start {
            return Err(Error::damaged(path, "its footer is longer than the file"));
        }
        if footer_bytes > tail.len() {
            tail = storage.get_range(path, last(footer_bytes as u64)).await?;
        }
        let footer = ParquetMetaDataReader::decode_metadata(&tail[tail.len() - footer_bytes..tail.len() - 8]);
        let footer = Arc::new(footer.map_err(|error| Error::damaged(path, error))?);
        let whole = (tail.len() as u64 == span.end - span.start).then_some(tail);
        Ok(Self { storage: storage.clone(), path: path.to_owned(), start: span.start, whole, footer })
    }

    /// As [`Self::open`], for an object of unknown size.
    pub async fn open_whole(storage: &Storage, path: &str) -> Result<Self> {
        let object = storage.head_if_present(path).await?.ok_or_else(|| Error::damaged(path, "it is missing"))?;
        Self::open(storage, path, 0..object.size).await
    }

    pub fn rows(&self) -> u64 {
        self.footer.file_metadata().num_rows().unsigned_abs()
    }

    pub fn key_summary(&self) -> KeySummary {
        let entries = self.footer.file_metadata().key_value_metadata().map_or(&[][..], Vec::as_slice);
        let value = |key: &str| entries.iter().find(|entry| entry.key == key)?.value.as_deref();
        KeySummary {
            rows: self.rows(),
            range: value(MIN_KEY).map(str::to_owned).zip(value(MAX_KEY).map(str::to_owned)),
            bloom: value(BLOOM_FILTER).and_then(BloomFilter::from_base64),
        }
    }

    /// Leaves out the row groups whose bounds show that the text column holds none of `values`.
    pub fn only_where(self, column: &str, values: &BTreeSet<&str>) -> Self {
        let may_hold = |group: &RowGroupMetaData| {
            let chunk = group.columns().iter().find(|chunk| chunk.column_descr().name() == column);
            let statistics = chunk.and_then(|chunk| chunk.statistics());
            let bounds = statistics.and_then(|it| Some(it.min_bytes_opt()?..=it.max_bytes_opt()?));
            bounds.is_none_or(|bounds| values.iter().any(|value| bounds.contains(&value.as_bytes())))
        };
        let groups = self.footer.row_groups().iter().filter(|group| may_hold(group)).cloned().collect();
        Self { footer: Arc::new(ParquetMetaData::new(self.footer.file_metadata().clone(), groups)), ..self }
    }

    /// The file's rows as they are stored, in a file of any origin.
    pub fn read_as_stored(self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let schema = parquet_to_arrow_schema(self.footer.file_metadata().schema_descr(), None);
        let schema = Arc::new(schema.map_err(|error| Error::damaged(&self.path, error))?);
        self.read(schema)
    }

    /// The file's rows, with just the columns of `schema` and in its types.
    pub fn read(self, schema: SchemaRef) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let columns = self.footer.file_metadata().schema_descr();
        let roots = columns.root_schema().get_fields().iter().enumerate();
        let wanted = roots.filter(|(_, root)| schema.column_with_name(root.name()).is_some()).map(|(index, _)| index);
        let projection = ProjectionMask::roots(columns, wanted);
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let decoder = ParquetPushDecoderBuilder::try_new_decoder_with_options(Arc::clone(&self.footer), options)
            .and_then(|builder| builder.with_projection(projection).with_batch_size(self.batch_rows()).build())
            .map_err(|error| Error::damaged(&self.path, error))?;
        let batches = stream::try_unfold((self, decoder, schema), async |(file, mut decoder, schema)| {
            let Some(batch) = file.next_batch(&mut decoder).await? else { return Ok(None) };
            let batch = conform(&batch, &schema).map_err(|error| Error::damaged(&file.path, error))?;
            Ok(Some((batch, (file, decoder, schema))))
        });
        Ok(batches.boxed())
    }

    /// Fewer rows at a time where they are large.
    fn batch_rows(&self) -> usize {
        let groups = self.footer.row_groups().iter();
        let row_bytes = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max().unwrap_or(1);
        ((8 << 20) / row_bytes.max(1) as usize).clamp(1, BATCH_ROWS)
    }

    async fn next_batch(&self, decoder: &mut ParquetPushDecoder) -> Result<Option<RecordBatch>> {
        let damaged = |error| Error::damaged(&self.path, error);
        loop {
            match compute(|| decoder.try_decode()).map_err(damaged)? {
                DecodeResult::Data(batch) => return Ok(Some(batch)),
                DecodeResult::Finished => return Ok(None),
                DecodeResult::NeedsData(ranges) => {
                    let bytes = self.fetch(&ranges).await?;
                    decoder.push_ranges(ranges, bytes).map_err(damaged)?;
                }
            }
        }
    }

    async fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let Some(whole) = &self.whole else {
            let shift = |range: &Range<u64>| range.start + self.start..range.end + self.start;
            return self.storage.get_ranges(&self.path, &ranges.iter().map(shift).collect::<Vec<_>>()).await;
        };
        let slice = |range: &Range<u64>| Some(whole.slice_ref(whole.get(range.start as usize..range.end as usize)?));
        let slices: Option<Vec<Bytes>> = ranges.iter().map(slice).collect();
        slices.ok_or_else(|| Error::damaged(&self.path, "a column lies outside the file"))
    }
}
