//! Reads the cells of one row.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::CsvSettings;

pub(super) struct CellReader {
    parser: Reader,
    delimiter: u8,
    quote: u8,
    escape: Option<u8>,
    /// The contents of the last row's cells, side by side, and where each of the first `count` ends.
    contents: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
}

impl CellReader {
    pub(super) fn new(settings: &CsvSettings) -> Self {
        let (delimiter, quote, escape) = (settings.delimiter.unwrap_or(b','), settings.quote, settings.escape);
        let parser = ReaderBuilder::new().delimiter(delimiter).quote(quote).escape(escape).build();
        Self { parser, delimiter, quote, escape, contents: vec![0; 1024], ends: vec![0; 64], count: 0 }
    }

    /// Reads the row that `text` starts with, and returns its length. It gives `None` if no whole row is there.
    pub(super) fn read(&mut self, text: &[u8], is_last: bool) -> Option<usize> {
        self.parser.reset();
        self.count = 0;
        let (mut length, mut written) = (0, 0);
        loop {
            // The parser takes no more input for the end of the file.
            if length == text.len() && !is_last {
                return None;
            }
            let (result, read, bytes, cells) =
                self.parser.read_record(&text[length..], &mut self.contents[written..], &mut self.ends[self.count..]);
            length += read;
            written += bytes;
            self.count += cells;
            match result {
                ReadRecordResult::Record => return Some(length),
                ReadRecordResult::End => return None,
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.contents.resize(2 * self.contents.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
            }
        }
    }

    /// Returns the cells of the last row, unless one is not UTF-8.
    pub(super) fn cells(&self) -> Option<Vec<&str>> {
        let ends = &self.ends[..self.count];
        let starts = [0].iter().chain(ends);
        starts.zip(ends).map(|(start, end)| str::from_utf8(&self.contents[*start..*end]).ok()).collect()
    }

    /// Tells whether each cell that starts with a quote also ends with one. The parser takes anything, and would join
    /// two rows at a stray quote without a word.
    pub(super) fn is_well_quoted(&self, row: &[u8]) -> bool {
        if memchr::memchr(self.quote, row).is_none() {
            return true;
        }
        let mut bytes = row.iter().copied().peekable();
        let (mut starts_cell, mut is_quoted) = (true, false);
        while let Some(byte) = bytes.next() {
            if !is_quoted {
                is_quoted = starts_cell && byte == self.quote;
                starts_cell = byte == self.delimiter;
            } else if Some(byte) == self.escape && byte != self.quote {
                bytes.next();
            } else if byte == self.quote && bytes.next_if_eq(&self.quote).is_none() {
                is_quoted = false;
                if bytes.peek().is_some_and(|next| ![self.delimiter, b'\r', b'\n'].contains(next)) {
                    return false;
                }
            }
        }
        !is_quoted
    }
}
