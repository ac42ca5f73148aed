//! Encodes rows as Parquet, in the physical types and with the footer that Hudi needs.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression as Codec;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::{BLOOM_FILTER, BloomFilter, MAX_KEY, MIN_KEY, java_order, record_keys};
use crate::config::Compression;
use crate::schema::{META_COLUMNS, TableSchema};
use crate::{Error, Result};

/// A row group is held in memory while it is written, and again when it is read.
const ROW_GROUP_BYTES: usize = 32 << 20;
/// A column with more distinct values than fit gives up its dictionary, having wasted little on it.
const DICTIONARY_BYTES: usize = 128 << 10;

pub struct ParquetEncoder {
    writer: ArrowWriter<Vec<u8>>,
    index: Option<KeyIndex>,
}

/// The end of a file.
pub struct Encoded {
    /// Whatever [`ParquetEncoder::drain`] has not taken.
    pub bytes: Bytes,
    /// As counted by the footer.
    pub rows: u64,
}

struct KeyIndex {
    bloom: BloomFilter,
    range: Option<(String, String)>,
}

impl ParquetEncoder {
    pub fn new(schema: &TableSchema, compression: Compression) -> Result<Self> {
        let codec = match compression {
            Compression::Zstd => Codec::ZSTD(Default::default()),
            Compression::Snappy => Codec::SNAPPY,
            Compression::Gzip => Codec::GZIP(Default::default()),
        };
        let [_, sequence_number, record_key, ..] = META_COLUMNS;
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_coerce_types(true)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_column_dictionary_enabled(sequence_number.into(), false)
            .set_column_statistics_enabled(sequence_number.into(), EnabledStatistics::None)
            .set_column_dictionary_enabled(record_key.into(), false)
            .build();
        let options = ArrowWriterOptions::new()
            .with_properties(properties)
            .with_parquet_schema(schema.parquet_with_meta()?)
            .with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema.arrow_with_meta(), options);
        Ok(Self { writer: writer.map_err(Error::encoding)?, index: None })
    }

    /// For files that are not a table's data, and have no meta columns.
    pub fn plain(schema: SchemaRef) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Codec::ZSTD(Default::default()))
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .set_dictionary_enabled(false)
            .build();
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema, options);
        Ok(Self { writer: writer.map_err(Error::encoding)?, index: None })
    }

    /// Adds the key range and bloom filter that key lookups read, sized for `rows` keys.
    pub fn with_key_index(self, rows: usize) -> Self {
        Self { index: Some(KeyIndex { bloom: BloomFilter::with_capacity(rows), range: None }), ..self }
    }

    /// `batch` has the meta columns.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(index) = &mut self.index {
            record_keys(batch)?.iter().flatten().for_each(|key| index.insert(key));
        }
        self.writer.write(batch).map_err(Error::encoding)
    }

    /// Takes the bytes encoded so far, so that a large file need not be held whole.
    pub fn drain(&mut self) -> Bytes {
        std::mem::take(self.writer.inner_mut()).into()
    }

    pub fn finish(mut self) -> Result<Encoded> {
        if let Some(KeyIndex { bloom, range }) = self.index.take() {
            let range = range.into_iter().flat_map(|(min, max)| [(MIN_KEY, min), (MAX_KEY, max)]);
            for (key, value) in range.chain([(BLOOM_FILTER, bloom.to_base64())]) {
                self.writer.append_key_value_metadata(KeyValue::new(key.to_owned(), value));
            }
        }
        let footer = self.writer.finish().map_err(Error::encoding)?;
        self.writer.sync().map_err(Error::encoding)?;
        Ok(Encoded { bytes: self.drain(), rows: footer.file_metadata().num_rows().unsigned_abs() })
    }
}

impl KeyIndex {
    fn insert(&mut self, key: &str) {
        self.bloom.insert(key);
        let (min, max) = self.range.get_or_insert_with(|| (key.to_owned(), key.to_owned()));
        if java_order(key, min).is_lt() {
            key.clone_into(min);
        } else if java_order(key, max).is_gt() {
            key.clone_into(max);
        }
    }
}
