//! Encodes rows as a Parquet file in memory, in the physical types and with the footer that Hudi needs.

use std::mem::take;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression as Codec;
use parquet::file::metadata::{KeyValue, ParquetMetaData};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::{
    BLOOM_FILTER, BloomFilter, Bounds, MAX_KEY, MIN_KEY, ParquetLayout, ROW_GROUP_BYTES, RowGroup, Stamp, WIDEST_ROW,
    java_order, record_keys,
};
use crate::config::Compression;
use crate::schema::TableSchema;
use crate::sizes::RowSizes;
use crate::{Error, Result};

/// Pages and row groups end only between steps of about this many bytes.
const STEP_BYTES: usize = 1 << 20;

/// Turns rows into the bytes of one Parquet file. A [`FileWriter`](super::FileWriter) sends them to the store.
pub struct ParquetEncoder {
    writer: Writer,
    key_index: Option<KeyIndex>,
    /// The size of the widest row so far, by which a reader sizes its batches.
    widest_row: usize,
}

enum Writer {
    Table { file: Box<SerializedFileWriter<Vec<u8>>>, layout: ParquetLayout, open: Option<RowGroup> },
    Plain(Box<ArrowWriter<Vec<u8>>>),
}

/// The end of a file.
pub struct Encoded {
    /// The bytes that have not been taken yet. They are the whole file, unless a file writer has sent some.
    pub bytes: Bytes,
    pub(super) footer: ParquetMetaData,
}

struct KeyIndex {
    bloom: BloomFilter,
    bounds: Option<Bounds<String>>,
}

impl ParquetEncoder {
    /// Starts a file of a table's rows, with their meta columns.
    pub fn new(schema: &TableSchema, compression: Compression) -> Result<Self> {
        let layout = ParquetLayout::new(schema, compression)?;
        let writer = Writer::Table { file: layout.start_file()?.into(), layout, open: None };
        Ok(Self { writer, key_index: None, widest_row: 0 })
    }

    /// Starts a file that is not a table's data, and has no meta columns.
    pub fn plain(schema: SchemaRef) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Codec::ZSTD(Default::default()))
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .set_dictionary_enabled(false)
            .build();
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(Vec::new(), schema, options).map_err(Error::encoding)?;
        Ok(Self { writer: Writer::Plain(writer.into()), key_index: None, widest_row: 0 })
    }

    /// Adds the key range and the bloom filter that key lookups read, sized for `rows` keys.
    pub fn with_key_index(self, rows: usize) -> Self {
        Self { key_index: Some(KeyIndex { bloom: BloomFilter::with_capacity(rows), bounds: None }), ..self }
    }

    /// Adds rows that have all of the file's columns.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(index) = &mut self.key_index {
            for key in record_keys(batch)?.iter().flatten() {
                index.insert(key);
            }
        }
        let sizes = RowSizes::of_batch(batch);
        self.widest_row = (0..batch.num_rows()).map(|row| sizes.row(row)).fold(self.widest_row, usize::max);
        for step in sizes.steps(batch.num_rows(), STEP_BYTES) {
            match &mut self.writer {
                Writer::Table { file, layout, open } => {
                    let rows: Vec<u32> = step.map(|row| row as u32).collect();
                    let mut group = open.take().unwrap_or_else(|| RowGroup::new(layout));
                    group.push(batch.columns(), &rows)?;
                    if group.is_full(ROW_GROUP_BYTES) {
                        group.append_to(file)?;
                    } else {
                        *open = Some(group);
                    }
                }
                Writer::Plain(writer) => writer.write(&batch.slice(step.start, step.len())).map_err(Error::encoding)?,
            }
        }
        Ok(())
    }

    /// Adds rows that were encoded without their meta columns. A file with a key index cannot take them.
    pub(crate) fn write_unstamped(&mut self, mut group: RowGroup, stamp: &mut Stamp) -> Result<()> {
        let (Writer::Table { file, open: None, .. }, None) = (&mut self.writer, &self.key_index) else {
            return Err(Error::encoding("this file takes only whole rows"));
        };
        self.widest_row = self.widest_row.max(group.widest_row());
        group.stamp(stamp)?;
        group.append_to(file)
    }

    /// Takes the bytes that are encoded so far, so that a large file need not be held whole.
    pub(super) fn drain(&mut self) -> Bytes {
        match &mut self.writer {
            Writer::Table { file, .. } => take(file.inner_mut()).into(),
            Writer::Plain(writer) => take(writer.inner_mut()).into(),
        }
    }

    /// Ends the last row group, and writes the page indexes and the footer.
    pub fn finish(self) -> Result<Encoded> {
        let mut file = match self.writer {
            Writer::Table { mut file, open, .. } => {
                if let Some(group) = open {
                    group.append_to(&mut file)?;
                }
                *file
            }
            Writer::Plain(writer) => writer.into_serialized_writer().map_err(Error::encoding)?.0,
        };
        let mut add_to_footer =
            |key: &str, value: String| file.append_key_value_metadata(KeyValue::new(key.into(), value));
        add_to_footer(WIDEST_ROW, self.widest_row.to_string());
        if let Some(KeyIndex { bloom, bounds }) = self.key_index {
            if let Some(Bounds { min, max }) = bounds {
                add_to_footer(MIN_KEY, min);
                add_to_footer(MAX_KEY, max);
            }
            add_to_footer(BLOOM_FILTER, bloom.to_base64());
        }
        let footer = file.finish().map_err(Error::encoding)?;
        file.flush().map_err(Error::encoding)?;
        Ok(Encoded { bytes: take(file.inner_mut()).into(), footer })
    }
}

impl KeyIndex {
    fn insert(&mut self, key: &str) {
        self.bloom.insert(key);
        let Bounds { min, max } = self.bounds.get_or_insert_with(|| Bounds { min: key.into(), max: key.into() });
        if java_order(key, min).is_lt() {
            key.clone_into(min);
        } else if java_order(key, max).is_gt() {
            key.clone_into(max);
        }
    }
}
