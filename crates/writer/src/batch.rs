//! The records that are written together: their rows, their dead letters, and the counts of both.

use std::collections::BTreeSet;

use tributary_base::BatchShare;
use tributary_decode::Letter;
use tributary_hudi::keygen::Keyed;
use tributary_ledger::{RecordCounts, Tally};

use crate::encode_ahead::EncodedRows;
use crate::rows::{RoutedRows, RowNotes};

#[derive(Default)]
pub(crate) struct Batch {
    /// The rows that are not encoded yet. Unless the table's rows are encoded ahead, these are all.
    pub(crate) rows: RoutedRows,
    /// The rows that have left `rows`. The fields below go on counting them.
    pub(crate) encoded: EncodedRows,
    pub(crate) row_count: usize,
    /// The paths of the partitions that have rows.
    pub(crate) partitions: BTreeSet<String>,
    /// The size of the largest row.
    pub(crate) widest_row: usize,
    /// What the batch counts as against its limit.
    pub(crate) bytes: usize,
    /// The size of its messages in the source.
    pub(crate) message_bytes: usize,
    pub(crate) letters: Vec<Letter>,
    /// How many records have made neither a row nor a letter.
    pub(crate) filtered: usize,
    /// How many records are older than a truncation of their source.
    pub(crate) truncated: usize,
    /// How many records are truncations that have been applied.
    pub(crate) truncations: usize,
    /// It has only the unknown fields, since records can be counted only once they are written.
    pub(crate) tally: Tally,
    /// What it holds of a budget that many workers share.
    pub(crate) share: Option<BatchShare>,
}

impl Batch {
    /// Adds the rows of messages that were `message_bytes` long in the source. `keyed` must have refused none.
    pub(crate) fn add(&mut self, keyed: Keyed, notes: RowNotes, message_bytes: usize) -> tributary_hudi::Result<()> {
        self.message_bytes += message_bytes;
        if keyed.batch.num_rows() == 0 {
            return Ok(());
        }
        self.row_count += keyed.batch.num_rows();
        for path in &keyed.partitions {
            if !self.partitions.contains(path) {
                self.partitions.insert(path.clone());
            }
        }
        self.bytes += self.rows.add(keyed, notes)?.max(message_bytes);
        self.widest_row = self.widest_row.max(self.rows.widest_row);
        Ok(())
    }

    pub(crate) fn set_aside(&mut self, letter: Letter) {
        self.bytes += letter.bytes();
        self.letters.push(letter);
    }

    /// Counts its records, given that `applied` rows have been written and the others have lost to newer ones.
    pub(crate) fn tally_after(&self, applied: usize) -> Tally {
        let mut tally = self.tally.clone();
        tally.add_records(RecordCounts {
            applied: (applied + self.truncations) as u64,
            outdated: (self.row_count - applied + self.truncated) as u64,
            filtered: self.filtered as u64,
            dead_lettered: self.letters.len() as u64,
        });
        tally
    }
}
