//! Log files: blocks of rows and deletes that readers merge over a base file.

mod avro_rows;
mod block;
mod deletes;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
pub use block::{Block, BlockKind, frame, read_blocks};
pub use deletes::{Delete, encode_deletes};
use futures::stream::{self, BoxStream, StreamExt};

use crate::file::ParquetFile;
use crate::{Result, Storage, compute};

/// The version of the contents of Avro and delete blocks.
pub(crate) const CONTENT_VERSION: u32 = 3;

impl Block {
    /// The rows of a data block, with just the columns of `schema`.
    pub async fn rows(&self, storage: &Storage, schema: SchemaRef) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        if self.kind == BlockKind::ParquetData {
            return ParquetFile::open(storage, &self.path, self.content.clone()).await?.read(schema);
        }
        let content = storage.get_range(&self.path, self.content.clone()).await?;
        let mut rows = avro_rows::AvroRows::new(self, content, schema)?;
        Ok(stream::iter(std::iter::from_fn(move || compute(|| rows.next_batch()).transpose())).boxed())
    }

    pub async fn deletes(&self, storage: &Storage) -> Result<Vec<Delete>> {
        let content = storage.get_range(&self.path, self.content.clone()).await?;
        compute(|| deletes::decode_deletes(&self.path, &content))
    }
}
