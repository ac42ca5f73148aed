//! What each format of text does: it finds the next record in the text that has been fetched.

use tributary_base::Result;
use tributary_decode::{DecodeError, RowSchema};

/// Takes a text file apart, from its start.
pub(super) trait RecordFinder: Send {
    /// Looks at the start of `text`, and appends a record that it finds there to `out`, as JSON. It gives `None` if it
    /// needs more text, or if there is none left of a file whose text `is_last`.
    fn next(&mut self, text: &[u8], is_last: bool, out: &mut Vec<u8>) -> Result<Option<Found>>;

    /// Returns the number of the next row, counted from 0.
    fn next_row(&self) -> i64;

    /// Tells whether it can find the end of a record without its start.
    fn can_pass_over(&self) -> bool {
        false
    }

    /// Returns the names in the file's header, once that has been read.
    fn header(&self) -> Option<RowSchema> {
        None
    }
}

/// A piece of text that has been dealt with.
#[derive(Default)]
pub(super) struct Found {
    pub(super) length: usize,
    /// The number of its row, if it is a record. The numbers of a file rise.
    pub(super) row: Option<i64>,
    /// Why the record is bad, if that shows already. It is then given as it is in the file.
    pub(super) fault: Option<DecodeError>,
}

impl Found {
    pub(super) fn nothing(length: usize) -> Self {
        Self { length, ..Self::default() }
    }

    pub(super) fn record(length: usize, row: i64) -> Self {
        Self { length, row: Some(row), fault: None }
    }
}
