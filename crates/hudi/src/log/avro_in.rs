//! Decodes the records of an Avro data block, a bounded share of it at a time.

use std::error::Error as StdError;
use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, SchemaStore};
use bytes::{Buf, Bytes};
use serde_json::Value;
use tributary_base::compute;
use tributary_storage::Storage;

use super::{BLOCK_BYTES, Block};
use crate::file::BATCH_ROWS;
use crate::schema::conform;
use crate::{Error, Result};

/// One request reads a block of ours. Java's are up to 256 MiB, and take several.
const WINDOW_BYTES: u64 = BLOCK_BYTES as u64 + (1 << 20);
/// A batch ends when its rows may have decoded to this much.
const BATCH_BYTES: usize = 16 << 20;

/// Any failure to decode means that the block is damaged, so only its message matters.
type DecodeResult<T> = Result<T, Box<dyn StdError>>;

/// Reads the rows of one Avro data block, through a window of bytes that moves along it.
pub(super) struct AvroBlockReader {
    storage: Storage,
    path: String,
    decoder: Decoder,
    schema: SchemaRef,
    decoded_size: DecodedSize,
    /// Where the records that are still to be decoded lie in the file. Each is a length and a bare datum.
    unread: Range<u64>,
    /// The first of those bytes.
    window: Bytes,
    /// How many records the block says are still to come.
    records_left: u32,
}

impl AvroBlockReader {
    /// Starts to read a block, whose rows are to have the columns of `schema`.
    pub(super) async fn open(storage: &Storage, block: &Block, schema: SchemaRef) -> Result<Self> {
        let Block { path, content, .. } = block;
        let written_as = block.schema.as_deref().ok_or_else(|| Error::damaged(path, "a data block has no schema"))?;
        let decoder = compute(|| decoder_for(written_as, &schema).map_err(|error| Error::damaged(path, error)))?;
        let mut window = storage.get_range(path, content.start..content.end.min(content.start + WINDOW_BYTES)).await?;
        // The version of the content comes first, and then the count.
        let records_left = window.try_get_u64().map_err(|error| Error::damaged(path, error))? as u32;
        Ok(Self {
            storage: storage.clone(),
            path: path.clone(),
            decoded_size: DecodedSize::of([&decoder.schema(), &schema]),
            decoder,
            schema,
            unread: content.start + 8..content.end,
            window,
            records_left,
        })
    }

    /// Returns the next rows, or `None` at the end of the block.
    pub(super) async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        while !self.unread.is_empty() && self.window.len() < self.next_record_bytes() {
            let start = self.unread.start;
            let wanted = self.next_record_bytes() as u64;
            if wanted > self.unread.end - start {
                return Err(Error::damaged(&self.path, "a record runs past its block"));
            }
            // The old window is freed before the new one is read.
            self.window = Bytes::new();
            let end = self.unread.end.min(start + wanted.max(WINDOW_BYTES));
            self.window = self.storage.get_range(&self.path, start..end).await?;
            if self.window.len() as u64 != end - start {
                return Err(Error::damaged(&self.path, "it is cut short"));
            }
        }
        if self.unread.is_empty() && self.records_left > 0 {
            return Err(Error::damaged(&self.path, "a block has fewer records than it says"));
        }
        compute(|| self.decode_window().map_err(|error| Error::damaged(&self.path, error)))
    }

    /// Returns the size of the next record with its length, or of that length alone if the window ends within it.
    fn next_record_bytes(&self) -> usize {
        4 + self.window.first_chunk().map_or(0, |length| u32::from_be_bytes(*length) as usize)
    }

    /// Decodes the records that lie whole in the window, up to one batch of them.
    fn decode_window(&mut self) -> DecodeResult<Option<RecordBatch>> {
        let mut decoded_bytes = 0;
        while !self.decoder.batch_is_full() && decoded_bytes < BATCH_BYTES {
            let bytes = self.next_record_bytes();
            let Some(datum) = self.window.get(4..bytes) else { break };
            self.records_left = self.records_left.checked_sub(1).ok_or("a block has more records than it says")?;
            self.decoder.decode(datum)?;
            decoded_bytes += self.decoded_size.per_row + self.decoded_size.per_byte * bytes;
            self.window.advance(bytes);
            self.unread.start += bytes as u64;
        }
        let Some(batch) = self.decoder.flush()? else { return Ok(None) };
        Ok(Some(conform(&batch, &self.schema)?))
    }
}

/// Returns a decoder of the fields that are `wanted`.
fn decoder_for(written_as: &str, wanted: &Schema) -> DecodeResult<Decoder> {
    let mut record: Value = serde_json::from_str(written_as)?;
    let fields = record.get_mut("fields").and_then(Value::as_array_mut).ok_or("a block's schema is not a record")?;
    let names: foldhash::HashSet<_> = wanted.fields().iter().map(|field| field.name().to_ascii_lowercase()).collect();
    let is_wanted = |field: &Value| field["name"].as_str().is_some_and(|it| names.contains(&it.to_ascii_lowercase()));
    let projection: Vec<usize> = (0..fields.len()).filter(|index| is_wanted(&fields[*index])).collect();
    // A record's length leads to the next one, so nothing after the last wanted field needs even to be skipped.
    fields.truncate(projection.last().map_or(1, |last| last + 1));
    let skips_fields = !projection.is_empty() && projection.len() < fields.len();

    let builder = || -> DecodeResult<ReaderBuilder> {
        let mut store = SchemaStore::new();
        let fingerprint = store.register(AvroSchema::new(record.to_string()))?;
        Ok(ReaderBuilder::new()
            .with_decoder_mode(DecoderMode::UnframedDatum)
            .with_batch_size(BATCH_ROWS)
            .with_writer_schema_store(store)
            .with_active_fingerprint(fingerprint))
    };
    // A projection fails if a skipped field defines a type that a wanted one names.
    if skips_fields && let Ok(decoder) = builder()?.with_projection(projection).build_decoder() {
        return Ok(decoder);
    }
    Ok(builder()?.build_decoder()?)
}

/// The most that a record takes in Arrow, where a null, which is one byte in Avro, is as wide as a value.
struct DecodedSize {
    /// What it takes however short it is.
    per_row: usize,
    /// What it takes for each encoded byte.
    per_byte: usize,
}

impl DecodedSize {
    /// Returns a bound that holds both for the schema that a record is decoded in and for the one it is conformed to.
    fn of(schemas: [&Schema; 2]) -> Self {
        let mut size = Self { per_row: 0, per_byte: 1 };
        for fields in schemas.map(Schema::fields) {
            size.per_row = size.per_row.max(fields.iter().map(|field| slot_bytes(field.data_type())).sum());
            size.per_byte =
                fields.iter().map(|field| bytes_per_item_byte(field, false)).fold(size.per_byte, usize::max);
        }
        size
    }
}

/// Returns what one value takes, apart from its text or its items.
fn slot_bytes(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(fields) => fields.iter().map(|field| slot_bytes(field.data_type())).sum(),
        other => other.primitive_width().unwrap_or(size_of::<i32>()),
    }
}

/// Returns the most that one byte of an item of any list in `field` can stand for.
fn bytes_per_item_byte(field: &Field, is_in_list: bool) -> usize {
    let within = match field.data_type() {
        DataType::List(item) | DataType::Map(item, _) => bytes_per_item_byte(item, true),
        DataType::Struct(fields) => fields.iter().map(|it| bytes_per_item_byte(it, is_in_list)).fold(0, usize::max),
        _ => 0,
    };
    let may_be_one_byte = field.is_nullable() || !matches!(field.data_type(), DataType::Struct(_));
    if is_in_list && may_be_one_byte { within.max(slot_bytes(field.data_type())) } else { within }
}
