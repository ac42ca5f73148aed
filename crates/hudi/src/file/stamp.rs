//! Fills Hudi's five meta columns, which come before a table's own. This is called stamping the rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, StringBuilder};
use arrow::datatypes::SchemaRef;

use super::{FileKind, FileName};
use crate::schema::{META_COLUMNS, TableSchema};
use crate::{Error, Result};

const COMMIT_TIME: usize = 0;
pub(super) const SEQUENCE_NUMBER: usize = 1;
pub(super) const RECORD_KEY: usize = 2;
const PARTITION_PATH: usize = 3;
pub(super) const FILE_NAME: usize = 4;

/// Returns the `_hoodie_record_key` column of stored rows.
pub fn record_keys(batch: &RecordBatch) -> Result<&StringArray> {
    let keys = batch.column_by_name(META_COLUMNS[RECORD_KEY]).and_then(|column| column.as_string_opt());
    keys.ok_or_else(|| Error::encoding("the rows have no record key column"))
}

/// Fills the meta columns for the rows of one file.
pub struct Stamp {
    schema: SchemaRef,
    instant: Constant,
    partition: Constant,
    file_name: Constant,
    sequence_prefix: String,
    rows: usize,
}

impl Stamp {
    /// Starts at a file's first row. `task` numbers the file within its commit, which keeps sequence numbers unique.
    pub fn new(schema: &TableSchema, partition: &str, name: &FileName, task: usize) -> Self {
        let file_name = if name.kind == FileKind::Base { name.to_string() } else { name.file_id.clone() };
        Self {
            schema: schema.arrow_with_meta(),
            instant: Constant::new(name.instant.to_string()),
            partition: Constant::new(partition.to_owned()),
            file_name: Constant::new(file_name),
            sequence_prefix: format!("{}_{task}_", name.instant),
            rows: 0,
        }
    }

    /// Stamps rows that this commit writes. Without `keys`, the sequence number serves as the key, as in Hudi.
    pub fn new_rows(&mut self, keys: Option<ArrayRef>, data: Vec<ArrayRef>) -> Result<RecordBatch> {
        let rows = data.first().map_or(0, |column| column.len());
        let sequence = self.sequence_numbers(rows);
        let keys = keys.unwrap_or_else(|| Arc::clone(&sequence));
        let meta = [self.instant.take(rows), sequence, keys, self.partition.take(rows), self.file_name.take(rows)];
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), meta.into_iter().chain(data).collect())?)
    }

    /// Returns the columns that are the same in every new row, with their values.
    pub(super) fn constants(&self) -> [(usize, &str); 3] {
        [
            (COMMIT_TIME, &self.instant.value),
            (PARTITION_PATH, &self.partition.value),
            (FILE_NAME, &self.file_name.value),
        ]
    }

    /// Stamps rows that are copied from an earlier file. They keep their commit time, so incremental queries pass over them.
    pub fn copied_rows(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = batch.columns().to_vec();
        columns[FILE_NAME] = self.file_name.take(batch.num_rows());
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns)?)
    }

    /// Returns the sequence numbers of the next rows.
    pub(super) fn sequence_numbers(&mut self, rows: usize) -> ArrayRef {
        let mut numbers = StringBuilder::with_capacity(rows, rows * (self.sequence_prefix.len() + 7));
        let mut text = self.sequence_prefix.clone();
        let mut digits = itoa::Buffer::new();
        for row in self.rows..self.rows + rows {
            text.truncate(self.sequence_prefix.len());
            text.push_str(digits.format(row));
            numbers.append_value(&text);
        }
        self.rows += rows;
        Arc::new(numbers.finish())
    }
}

/// A column of one value, built once and sliced to length.
struct Constant {
    value: String,
    column: ArrayRef,
}

impl Constant {
    fn new(value: String) -> Self {
        Self { value, column: Arc::new(StringArray::new_null(0)) }
    }

    fn take(&mut self, rows: usize) -> ArrayRef {
        if self.column.len() < rows {
            self.column = Arc::new(StringArray::new_repeated(&self.value, rows));
        }
        self.column.slice(0, rows)
    }
}
