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

use super::super::Job;
use super::lookup::Stored;
use crate::batch::Row;

/// The most that is held, and the most that is read again at once.
pub(super) const MOVED_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Moves<'a> {
    sources: Vec<Source<'a>>,
    /// By the record that moves the row.
    places: HashMap<Row, Place>,
    bytes: usize,
}

/// A file that rows leave.
struct Source<'a> {
    stored: Stored<'a>,
    /// Of those rows, rising.
    positions: Vec<usize>,
    held: Option<RecordBatch>,
}

#[derive(Clone, Copy)]
struct Place {
    source: usize,
    /// Among the rows that leave it.
    index: usize,
    bytes: usize,
}

impl<'a> Moves<'a> {
    /// `moves` are rising positions in `stored`, each with the record that moves its row.
    pub(super) async fn add(&mut self, job: &Job<'_>, stored: Stored<'a>, moves: Vec<(usize, Row)>) -> Result<()> {
        let (positions, records): (Vec<usize>, Vec<Row>) = moves.into_iter().unzip();
        let (source, mut records, mut parts) = (self.sources.len(), records.into_iter().enumerate(), Vec::new());
        let note = |rows: RecordBatch| {
            let sizes = RowSizes::of_batch(&rows);
            for (row, (index, record)) in (0..rows.num_rows()).zip(&mut records) {
                self.places.insert(record, Place { source, index, bytes: sizes.row(row) });
            }
            self.bytes += sizes.bytes(0..rows.num_rows());
            if self.bytes <= MOVED_BYTES {
                parts.push(rows);
            }
            Ok(())
        };
        stored.visit_rows_at(job, job.definition.schema.arrow(), &positions, note).await?;
        let held = (self.bytes <= MOVED_BYTES).then(|| joined(job, &parts)).transpose()?;
        self.sources.push(Source { stored, positions, held });
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Of the row that `record` moves, if any.
    pub(super) fn bytes_of(&self, record: Row) -> usize {
        self.places.get(&record).map_or(0, |place| place.bytes)
    }

    /// The data columns of the rows that `records` move, and each record's place in them; null where it moves none.
    pub(super) async fn rows_of(&self, job: &Job<'_>, records: &[Row]) -> Result<(RecordBatch, UInt32Array)> {
        let mut wanted: BTreeMap<usize, BTreeMap<usize, usize>> = BTreeMap::new();
        for (at, record) in records.iter().enumerate() {
            if let Some(Place { source, index, .. }) = self.places.get(record) {
                wanted.entry(*source).or_default().insert(*index, at);
            }
        }
        let mut places = vec![None; records.len()];
        wanted.values().flat_map(BTreeMap::values).zip(0..).for_each(|(at, place)| places[*at] = Some(place));

        let mut parts = Vec::new();
        for (source, indices) in wanted {
            let Source { stored, positions, held } = &self.sources[source];
            if let Some(held) = held {
                let indices = UInt32Array::from_iter_values(indices.into_keys().map(|index| index as u32));
                parts.push(take_record_batch(held, &indices).map_err(Error::from)?);
            } else {
                let positions: Vec<usize> = indices.into_keys().map(|index| positions[index]).collect();
                let keep = |rows| {
                    parts.push(rows);
                    Ok(())
                };
                stored.visit_rows_at(job, job.definition.schema.arrow(), &positions, keep).await?;
            }
        }
        Ok((joined(job, &parts)?, places.into()))
    }
}

fn joined(job: &Job<'_>, parts: &[RecordBatch]) -> Result<RecordBatch> {
    Ok(concat_batches(&job.definition.schema.arrow(), parts).map_err(Error::from)?)
}
