//! Writes stored rows again as a new base file, for compaction and clustering.

use arrow::array::RecordBatch;
use futures::stream::{BoxStream, StreamExt};
use serde::{Deserialize, Serialize};
use tributary_hudi::Result;
use tributary_hudi::config::Compression;
use tributary_hudi::file::{FileName, FileWriter, ParquetEncoder, Stamp, Upload, WrittenFile};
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

    pub(super) fn with_schema(self, schema: &TableSchema) -> Self {
        Self { schema: schema.clone(), ..self }
    }
}

/// Writes stored rows to the base file `name`. The caller completes its upload.
pub(super) async fn copy_rows(
    rows: BoxStream<'_, Result<RecordBatch>>,
    shape: &Shape,
    partition: &str,
    name: &FileName,
    upload: Upload,
) -> Result<WrittenFile> {
    let mut stamp = Stamp::new(&shape.schema, partition, name, 0);
    let stamped = rows.map(move |batch| stamp.copied_rows(&batch?));
    FileWriter::new(ParquetEncoder::new(&shape.schema, shape.compression)?, upload).write_all(stamped.boxed()).await
}
