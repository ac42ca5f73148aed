//! The rows of an Avro data block, which is what Hudi's own writers log.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, SchemaStore};
use bytes::{Buf, Bytes};

use super::Block;
use crate::file::BATCH_ROWS;
use crate::schema::conform;
use crate::{Error, Result};

pub(super) struct AvroRows {
    path: String,
    decoder: Decoder,
    /// Each record is a length and a bare datum.
    records: Bytes,
    schema: SchemaRef,
}

impl AvroRows {
    pub(super) fn new(block: &Block, mut content: Bytes, schema: SchemaRef) -> Result<Self> {
        let path = block.path.clone();
        let written_as = block.schema.clone().ok_or_else(|| Error::damaged(&path, "a data block has no schema"))?;
        let mut store = SchemaStore::new();
        let decoder = store.register(AvroSchema::new(written_as)).and_then(|fingerprint| {
            ReaderBuilder::new()
                .with_decoder_mode(DecoderMode::UnframedDatum)
                .with_batch_size(BATCH_ROWS)
                .with_writer_schema_store(store)
                .with_active_fingerprint(fingerprint)
                .build_decoder()
        });
        let decoder = decoder.map_err(|error| Error::damaged(&path, error))?;
        let _version_and_count = content.try_get_u64().map_err(|error| Error::damaged(&path, error))?;
        Ok(Self { path, decoder, records: content, schema })
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.decode().map_err(|error| Error::damaged(&self.path, error))
    }

    fn decode(&mut self) -> Result<Option<RecordBatch>, Box<dyn std::error::Error>> {
        while !self.records.is_empty() && !self.decoder.batch_is_full() {
            let length = self.records.try_get_u32()? as usize;
            self.decoder.decode(self.records.get(..length).ok_or("a record runs past its block")?)?;
            self.records.advance(length);
        }
        Ok(self.decoder.flush()?.map(|batch| conform(&batch, &self.schema)).transpose()?)
    }
}
