//! Encodes rows as Parquet, in the physical types and with the footer that Hudi needs.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression as Codec;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::{
    BLOOM_FILTER, BloomFilter, Layout, MAX_KEY, MIN_KEY, ROW_GROUP_BYTES, RowGroup, Stamp, WIDEST_ROW, java_order,
    record_keys,
};
use crate::config::Compression;
use crate::schema::TableSchema;
use crate::sizes::RowSizes;
use crate::{Error, Result};

/// Pages and row groups end only between steps of about this many bytes.
const STEP_BYTES: usize = 1 << 20;

pub struct ParquetEncoder {
    writer: Writer,
    index: Option<KeyIndex>,
    /// The size of the widest row so far, by which a reader sizes its batches.
    widest_row: usize,
}

enum Writer {
    Table { file: Box<SerializedFileWriter<Vec<u8>>>, layout: Layout, open: Option<RowGroup> },
    Plain(Box<ArrowWriter<Vec<u8>>>),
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
        let layout = Layout::new(schema, compression)?;
        let writer = Writer::Table { file: layout.start_file()?.into(), layout, open: None };
        Ok(Self { writer, index: None, widest_row: 0 })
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
        Ok(Self { writer: Writer::Plain(writer.map_err(Error::encoding)?.into()), index: None, widest_row: 0 })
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
        let sizes = RowSizes::of_batch(batch);
        self.widest_row = (0..batch.num_rows()).map(|row| sizes.row(row)).fold(self.widest_row, usize::max);
        for step in sizes.steps(batch.num_rows(), STEP_BYTES) {
            match &mut self.writer {
                Writer::Table { file, layout, open } => {
                    let rows: Vec<u32> = step.map(|row| row as u32).collect();
                    open.get_or_insert_with(|| RowGroup::new(layout)).push(batch.columns(), &rows)?;
                    if let Some(full) = open.take_if(|group| group.is_full(ROW_GROUP_BYTES)) {
                        full.append_to(file)?;
                    }
                }
                Writer::Plain(writer) => writer.write(&batch.slice(step.start, step.len())).map_err(Error::encoding)?,
            }
        }
        Ok(())
    }

    /// Adds rows that were encoded without their meta columns. A file with a key index cannot take them.
    pub fn write_unstamped(&mut self, mut group: RowGroup, stamp: &mut Stamp) -> Result<()> {
        let (Writer::Table { file, open: None, .. }, None) = (&mut self.writer, &self.index) else {
            return Err(Error::encoding("this file takes only whole rows"));
        };
        self.widest_row = self.widest_row.max(group.widest_row());
        group.stamp(stamp)?;
        group.append_to(file)
    }

    /// Takes the bytes encoded so far, so that a large file need not be held whole.
    pub fn drain(&mut self) -> Bytes {
        std::mem::take(match &mut self.writer {
            Writer::Table { file, .. } => file.inner_mut(),
            Writer::Plain(writer) => writer.inner_mut(),
        })
        .into()
    }

    pub fn finish(self) -> Result<Encoded> {
        let mut file = match self.writer {
            Writer::Table { mut file, open, .. } => {
                open.map(|group| group.append_to(&mut file)).transpose()?;
                *file
            }
            Writer::Plain(writer) => writer.into_serialized_writer().map_err(Error::encoding)?.0,
        };
        file.append_key_value_metadata(KeyValue::new(WIDEST_ROW.to_owned(), self.widest_row.to_string()));
        if let Some(KeyIndex { bloom, range }) = self.index {
            let range = range.into_iter().flat_map(|(min, max)| [(MIN_KEY, min), (MAX_KEY, max)]);
            for (key, value) in range.chain([(BLOOM_FILTER, bloom.to_base64())]) {
                file.append_key_value_metadata(KeyValue::new(key.to_owned(), value));
            }
        }
        let footer = file.finish().map_err(Error::encoding)?;
        file.flush().map_err(Error::encoding)?;
        Ok(Encoded {
            bytes: std::mem::take(file.inner_mut()).into(),
            rows: footer.file_metadata().num_rows().unsigned_abs(),
        })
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
