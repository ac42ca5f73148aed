//! Writes stored rows again as a new base file, for compaction and clustering.

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use tributary_base::{Result, compute};
use tributary_hudi::config::Compression;
use tributary_hudi::file::{FileName, ParquetEncoder, Stamp, Upload};
use tributary_hudi::schema::TableSchema;
use tributary_ledger::{Ledger, Policy};

/// All that decides a file's bytes, beside its rows. A compaction's plan stores it.
#[derive(Serialize, Deserialize)]
pub(super) struct Shape {
    pub(super) schema: TableSchema,
    compression: Compression,
}

impl Shape {
    pub(super) fn of(ledger: &Ledger, policy: &Policy) -> Self {
        Self { schema: ledger.definition.schema.clone(), compression: policy.files.compression }
    }
}

/// Encodes the rows into the upload, and returns their number. The caller completes the upload.
pub(super) async fn copy_rows(
    mut rows: BoxStream<'_, tributary_hudi::Result<RecordBatch>>,
    shape: &Shape,
    partition: &str,
    name: &FileName,
    upload: &mut Upload,
) -> Result<u64> {
    let mut stamp = Stamp::new(&shape.schema, partition, name, 0);
    let mut encoder = ParquetEncoder::new(&shape.schema, shape.compression)?;
    while let Some(batch) = rows.try_next().await? {
        compute(|| encoder.write(&stamp.copied_rows(&batch)?))?;
        upload.append(encoder.drain()).await?;
    }
    let end = compute(|| encoder.finish())?;
    upload.append(end.bytes).await?;
    Ok(end.rows)
}
