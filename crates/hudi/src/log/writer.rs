//! Writes log files. Their names, the framing of their blocks and the encoding of their rows are known only in here.

use std::mem::take;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef};
use bytes::Bytes;
use tributary_base::compute;
use tributary_storage::Storage;

use super::avro_out::Records;
use super::deletes::DeleteList;
use super::{BLOCK_BYTES, BlockKind, CONTENT_VERSION, Delete, frame};
use crate::Result;
use crate::config::{Compression, FileOptions, LogFormat, TableConfig};
use crate::file::{FileKind, FileName, PAGE_BYTES, ParquetEncoder, ParquetLayout, RowGroup, Stamp, Upload, join};
use crate::schema::TableSchema;
use crate::timeline::InstantTime;

/// What all the logs of one write have in common.
pub struct LogLayout {
    schema: TableSchema,
    /// Every block's header holds it.
    avro_schema: String,
    ordering_types: Vec<DataType>,
    /// It is set if rows go to Parquet blocks.
    parquet: Option<ParquetLayout>,
    compression: Compression,
}

impl LogLayout {
    /// Returns the layout of logs with Avro data blocks.
    pub fn new(config: &TableConfig, schema: &TableSchema) -> Result<Self> {
        let columns = schema.arrow();
        let types = config.ordering_fields.iter().map(|field| Ok(columns.field_with_name(field)?.data_type().clone()));
        Ok(Self {
            schema: schema.clone(),
            avro_schema: schema.stored_avro(&config.name, true),
            ordering_types: types.collect::<Result<_>>()?,
            parquet: None,
            compression: FileOptions::default().compression,
        })
    }

    /// Chooses the kind of data block. Only Parquet blocks are compressed. A schema with a union gets them whatever
    /// `format` is.
    pub fn with_format(self, format: LogFormat, compression: Compression) -> Result<Self> {
        let has_union = self.schema.arrow().fields().iter().any(|field| holds_union(field.data_type()));
        let is_parquet = format == LogFormat::Parquet || has_union;
        let parquet = is_parquet.then(|| ParquetLayout::new(&self.schema, compression)).transpose()?;
        Ok(Self { parquet, compression, ..self })
    }

    /// Returns the name of a log that the write at `instant` adds to a file group, after `earlier` others.
    pub fn file_name(&self, file_id: &str, instant: InstantTime, earlier: u32) -> FileName {
        FileName { kind: FileKind::Log { version: earlier + 1 }, ..FileName::log(file_id, instant) }
    }
}

/// Spark takes a struct of nullable `member0`, `member1` and so on for an Avro union. Hudi 1.0.2 then misreads it in an
/// Avro block, and its JVM crashes.
fn holds_union(data_type: &DataType) -> bool {
    let is_member = |field: &FieldRef| {
        field.is_nullable() && field.name().strip_prefix("member").is_some_and(|number| number.parse::<u32>().is_ok())
    };
    match data_type {
        DataType::List(item) | DataType::Map(item, _) => holds_union(item.data_type()),
        DataType::Struct(fields) => {
            fields.iter().all(is_member) || fields.iter().any(|field| holds_union(field.data_type()))
        }
        _ => false,
    }
}

/// One log file, which goes to the store a block at a time. Readers apply its changes in the order they were pushed.
pub struct LogWriter<'a> {
    layout: &'a LogLayout,
    partition: &'a str,
    instant: InstantTime,
    stamp: Stamp,
    open: OpenBlock,
    /// The blocks that the upload has not been given yet.
    closed: Vec<Bytes>,
    upload: Upload,
}

#[derive(Default)]
enum OpenBlock {
    #[default]
    None,
    Avro(AvroBlock),
    Parquet(RowGroup),
    Deletes(DeleteList),
}

#[derive(Default)]
struct AvroBlock {
    count: u32,
    bytes: usize,
    records: Vec<Bytes>,
}

impl<'a> LogWriter<'a> {
    /// Starts a log. `task` numbers the file within its commit.
    pub fn new(storage: &Storage, layout: &'a LogLayout, partition: &'a str, name: &FileName, task: usize) -> Self {
        Self {
            layout,
            partition,
            instant: name.instant,
            stamp: Stamp::new(&layout.schema, partition, name, task),
            open: OpenBlock::None,
            closed: Vec::new(),
            upload: Upload::new(storage, join(partition, name)),
        }
    }

    /// Adds rows, of which `columns` are the data columns. A Parquet block ends only between calls, so each should
    /// bring about a megabyte.
    pub async fn push_rows(&mut self, keys: Option<ArrayRef>, columns: Vec<ArrayRef>) -> Result<()> {
        compute(|| match &self.layout.parquet {
            Some(layout) => self.push_parquet(layout, keys, &columns),
            None => self.stamp.new_rows(keys, columns).and_then(|rows| self.push_avro(&rows)),
        })?;
        self.send_closed().await
    }

    /// Adds deletes, in as many blocks as they need.
    pub async fn push_deletes(&mut self, mut deletes: &[Delete]) -> Result<()> {
        while !deletes.is_empty() {
            compute(|| self.fill_delete_block(&mut deletes))?;
            self.send_closed().await?;
        }
        Ok(())
    }

    /// Ends the last block. Nothing is visible until the caller completes the upload.
    pub async fn finish(mut self) -> Result<Upload> {
        let last = take(&mut self.open);
        compute(|| self.close(last))?;
        self.send_closed().await?;
        Ok(self.upload)
    }

    fn push_avro(&mut self, rows: &RecordBatch) -> Result<()> {
        let records = Records::of(rows)?;
        let mut next = 0;
        // Arrow's offsets and whole numbers make up for Avro's lengths and branches, so this is seldom outgrown.
        let row_bytes = rows.get_array_memory_size() / rows.num_rows().max(1) + rows.num_columns();
        while next < rows.num_rows() {
            let mut block = match take(&mut self.open) {
                OpenBlock::Avro(block) => block,
                other => self.close(other).map(|()| AvroBlock::default())?,
            };
            let room = BLOCK_BYTES - block.bytes;
            let mut encoded = Vec::with_capacity(row_bytes * (rows.num_rows() - next).min(room / row_bytes + 1));
            while next < rows.num_rows() && encoded.len() < room {
                records.put(next, &mut encoded);
                next += 1;
                block.count += 1;
            }
            encoded.shrink_to_fit();
            block.bytes += encoded.len();
            block.records.push(encoded.into());
            self.keep_open(block.bytes < BLOCK_BYTES, OpenBlock::Avro(block))?;
        }
        Ok(())
    }

    /// The meta columns are added last, which costs less than encoding them as arrays.
    fn push_parquet(&mut self, layout: &ParquetLayout, keys: Option<ArrayRef>, columns: &[ArrayRef]) -> Result<()> {
        let mut group = match take(&mut self.open) {
            OpenBlock::Parquet(group) => group,
            other => self.close(other).map(|()| RowGroup::new(layout))?,
        };
        let all = Vec::from_iter(0..columns.first().map_or(0, |column| column.len() as u32));
        group.push_unstamped(keys.as_deref(), columns, &all, PAGE_BYTES)?;
        self.keep_open(!group.is_full(BLOCK_BYTES), OpenBlock::Parquet(group))
    }

    /// Takes as many of `deletes` as the block has room for.
    fn fill_delete_block(&mut self, deletes: &mut &[Delete]) -> Result<()> {
        let mut list = match take(&mut self.open) {
            OpenBlock::Deletes(list) => list,
            other => self.close(other).map(|()| DeleteList::default())?,
        };
        while list.bytes() < BLOCK_BYTES
            && let Some(delete) = deletes.split_off_first()
        {
            list.push(delete, self.partition, &self.layout.ordering_types)?;
        }
        self.keep_open(list.bytes() < BLOCK_BYTES, OpenBlock::Deletes(list))
    }

    fn keep_open(&mut self, has_room: bool, block: OpenBlock) -> Result<()> {
        if !has_room {
            return self.close(block);
        }
        self.open = block;
        Ok(())
    }

    fn close(&mut self, block: OpenBlock) -> Result<()> {
        let (kind, content) = match block {
            OpenBlock::None => return Ok(()),
            OpenBlock::Avro(AvroBlock { count, mut records, .. }) => {
                records.insert(0, [CONTENT_VERSION.to_be_bytes(), count.to_be_bytes()].concat().into());
                (BlockKind::AvroData, records)
            }
            OpenBlock::Parquet(group) => {
                let mut encoder = ParquetEncoder::new(&self.layout.schema, self.layout.compression)?;
                encoder.write_unstamped(group, &mut self.stamp)?;
                (BlockKind::ParquetData, vec![encoder.finish()?.bytes])
            }
            OpenBlock::Deletes(list) => (BlockKind::Delete, list.into_content()),
        };
        self.closed.extend(frame(kind, self.instant, &self.layout.avro_schema, content));
        Ok(())
    }

    async fn send_closed(&mut self) -> Result<()> {
        for bytes in take(&mut self.closed) {
            self.upload.append(bytes).await?;
        }
        Ok(())
    }
}
