//! The stored rows that move to another partition, and take with them the values that their records lack.
//!
//! A small record can move a large row. So only the first rows are held, and the rest are read again when needed.

use std::collections::BTreeMap;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use foldhash::HashMap;
use tributary_base::Result;
use tributary_hudi::Error;
use tributary_hudi::sizes::RowSizes;

use super::stored::StoredFile;
use crate::rows::Row;
use crate::write::job::Job;

/// The most that is held, and the most that is read again at once.
pub(super) const MOVED_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Moves<'a> {
    sources: Vec<SourceFile<'a>>,
    by_record: HashMap<Row, MovedRow>,
    bytes: usize,
}

/// A stored row that is to move, and the record that moves it.
pub(super) struct MovingRow {
    pub(super) position: usize,
    pub(super) record: Row,
}

/// A file that rows leave.
struct SourceFile<'a> {
    stored: StoredFile<'a>,
    /// The positions of those rows, which rise.
    positions: Vec<usize>,
    held: Option<RecordBatch>,
}

struct MovedRow {
    source: usize,
    /// Its index among the rows that leave that file.
    index: usize,
    bytes: usize,
}

/// The stored rows that some records move.
pub(super) struct MovedRows {
    /// They have only the data columns.
    pub(super) rows: RecordBatch,
    /// Each record's index into `rows`. It is null where the record moves none.
    pub(super) indices: UInt32Array,
}

impl<'a> Moves<'a> {
    /// Reads the rows that leave a file. Their positions must rise.
    pub(super) async fn add(&mut self, job: &Job<'_>, stored: StoredFile<'a>, moving: &[MovingRow]) -> Result<()> {
        let positions: Vec<usize> = moving.iter().map(|row| row.position).collect();
        let source = self.sources.len();
        let mut parts = Vec::new();
        let mut index = 0;
        let measure = |rows: RecordBatch| {
            let sizes = RowSizes::of_batch(&rows);
            for row in 0..rows.num_rows() {
                self.by_record.insert(moving[index].record, MovedRow { source, index, bytes: sizes.row(row) });
                index += 1;
            }
            self.bytes += sizes.bytes(0..rows.num_rows());
            if self.bytes <= MOVED_BYTES {
                parts.push(rows);
            }
            Ok(())
        };
        stored.visit_rows_at(job.storage(), job.definition.schema.arrow(), &positions, measure).await?;
        let held = if self.bytes <= MOVED_BYTES { Some(joined(job, &parts)?) } else { None };
        self.sources.push(SourceFile { stored, positions, held });
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_record.is_empty()
    }

    /// Returns the size of the row that `record` moves, or 0 if it moves none.
    pub(super) fn bytes_of(&self, record: Row) -> usize {
        self.by_record.get(&record).map_or(0, |moved| moved.bytes)
    }

    pub(super) async fn rows_of(&self, job: &Job<'_>, records: &[Row]) -> Result<MovedRows> {
        // For each source file, this maps the index of a wanted row to the number of its record.
        let mut wanted: BTreeMap<usize, BTreeMap<usize, usize>> = BTreeMap::new();
        for (number, record) in records.iter().enumerate() {
            if let Some(moved) = self.by_record.get(record) {
                wanted.entry(moved.source).or_default().insert(moved.index, number);
            }
        }
        let mut indices = vec![None; records.len()];
        for (index, &number) in wanted.values().flat_map(BTreeMap::values).enumerate() {
            indices[number] = Some(index as u32);
        }

        let mut parts = Vec::new();
        for (source, rows) in wanted {
            self.sources[source].read_into(&mut parts, job, rows.into_keys().collect()).await?;
        }
        Ok(MovedRows { rows: joined(job, &parts)?, indices: indices.into() })
    }
}

impl SourceFile<'_> {
    async fn read_into(&self, parts: &mut Vec<RecordBatch>, job: &Job<'_>, indices: Vec<usize>) -> Result<()> {
        if let Some(held) = &self.held {
            let indices = UInt32Array::from_iter_values(indices.into_iter().map(|index| index as u32));
            parts.push(take_record_batch(held, &indices).map_err(Error::from)?);
            return Ok(());
        }
        let positions: Vec<usize> = indices.into_iter().map(|index| self.positions[index]).collect();
        let keep = |rows| {
            parts.push(rows);
            Ok(())
        };
        self.stored.visit_rows_at(job.storage(), job.definition.schema.arrow(), &positions, keep).await
    }
}

fn joined(job: &Job<'_>, parts: &[RecordBatch]) -> Result<RecordBatch> {
    Ok(concat_batches(&job.definition.schema.arrow(), parts).map_err(Error::from)?)
}
