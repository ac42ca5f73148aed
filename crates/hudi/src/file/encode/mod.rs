//! Encodes the column chunks of a row group. The `parquet` crate still writes page headers and the footer.
//!
//! Its own column writers need every column of a row at once, and keep a compressor each. These take chosen rows of
//! any array, cost little while they are open, and let the data be encoded before its commit has an instant. They
//! write what every reader takes: version 1 pages, plain or with a dictionary.

mod blocks;
mod bounds;
mod dictionary;
mod hybrid;
mod leaf;
mod pages;
mod shred;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::SchemaRef;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use self::leaf::Leaf;
use super::stamp::{RECORD_KEY, SEQUENCE_NUMBER};
use super::{BATCH_ROWS, Stamp};
use crate::config::Compression;
use crate::schema::{META_COLUMNS, TableSchema};
use crate::sizes::RowSizes;
use crate::{Error, Result};

/// A row group is held in memory while it is written, and again when it is read.
pub const ROW_GROUP_BYTES: usize = 32 << 20;
const ROW_GROUP_ROWS: usize = 1 << 20;
/// Before compression. With the last step that goes into it, a page is about one block of zstd.
pub const PAGE_BYTES: usize = 120 << 10;
/// What a column may hold in its open page, and again in its dictionary: its share of the total, within the range.
const OPEN_BYTES_OF_ALL_COLUMNS: usize = 16 << 20;
const OPEN_BYTES_OF_A_COLUMN: std::ops::Range<usize> = 2 << 10..128 << 10;

/// What all of a table's files have in common. It includes the meta columns.
#[derive(Clone)]
pub struct Layout {
    arrow: SchemaRef,
    parquet: Arc<SchemaDescriptor>,
    compression: Compression,
}

impl Layout {
    pub fn new(schema: &TableSchema, compression: Compression) -> Result<Self> {
        Ok(Self { arrow: schema.arrow_with_meta(), parquet: schema.parquet_with_meta()?.into(), compression })
    }

    pub(super) fn start_file(&self) -> Result<SerializedFileWriter<Vec<u8>>> {
        let properties = Arc::new(WriterProperties::builder().build());
        SerializedFileWriter::new(Vec::new(), self.parquet.root_schema_ptr(), properties).map_err(Error::encoding)
    }
}

pub struct RowGroup {
    layout: Layout,
    /// The meta columns are one leaf each.
    leaves: Vec<Leaf>,
    rows: usize,
    /// The size of the widest row that came without its meta columns.
    widest_row: usize,
    is_sealed: bool,
}

impl RowGroup {
    pub fn new(layout: &Layout) -> Self {
        let columns = layout.parquet.columns();
        let share = OPEN_BYTES_OF_ALL_COLUMNS / columns.len();
        let open_bytes = share.clamp(OPEN_BYTES_OF_A_COLUMN.start, OPEN_BYTES_OF_A_COLUMN.end);
        let mut leaves: Vec<Leaf> = columns.iter().map(|it| Leaf::new(it, layout.compression, open_bytes)).collect();
        leaves[SEQUENCE_NUMBER].expect_unique();
        leaves[SEQUENCE_NUMBER].keep_no_bounds();
        leaves[RECORD_KEY].expect_unique();
        Self { layout: layout.clone(), leaves, rows: 0, widest_row: 0, is_sealed: false }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn widest_row(&self) -> usize {
        self.widest_row
    }

    /// Whether it has reached about `bytes` in the file, or the most rows that a group takes.
    pub fn is_full(&self, bytes: usize) -> bool {
        self.rows >= ROW_GROUP_ROWS || self.leaves.iter().map(Leaf::stored_bytes).sum::<usize>() >= bytes
    }

    /// The memory that it holds beside its values.
    pub fn overhead_bytes(&self) -> usize {
        self.leaves.iter().map(Leaf::overhead_bytes).sum()
    }

    /// Adds `rows` of `columns`, which are all of the file's.
    pub(super) fn push(&mut self, columns: &[ArrayRef], rows: &[u32]) -> Result<()> {
        self.push_from(0, columns, rows, PAGE_BYTES)
    }

    /// Adds `rows` of the data columns, and leaves the meta columns for later. All rows have `keys`, or none.
    pub fn push_unstamped(
        &mut self,
        keys: Option<&dyn Array>,
        data: &[ArrayRef],
        rows: &[u32],
        page_bytes: usize,
    ) -> Result<()> {
        let sizes = RowSizes::of(keys.into_iter().chain(data.iter().map(AsRef::as_ref)));
        self.widest_row = rows.iter().map(|row| sizes.row(*row as usize)).fold(self.widest_row, usize::max);
        keys.map(|keys| self.push_meta(RECORD_KEY, keys, rows, page_bytes)).transpose()?;
        self.push_from(META_COLUMNS.len(), data, rows, page_bytes)
    }

    pub fn is_sealed(&self) -> bool {
        self.is_sealed
    }

    /// Compresses the data that it holds, and frees the buffers.
    pub fn seal(&mut self) -> Result<()> {
        self.is_sealed = true;
        self.leaves[META_COLUMNS.len()..].iter_mut().try_for_each(Leaf::seal)
    }

    /// Fills the meta columns of rows that came without them.
    pub(super) fn stamp(&mut self, stamp: &mut Stamp) -> Result<()> {
        let (has_keys, all): (_, Vec<u32>) =
            (self.leaves[RECORD_KEY].slots() > 0, (0..BATCH_ROWS.min(self.rows) as u32).collect());
        // Without keys, two columns hold the sequence numbers, and are encoded once.
        let numbered = if has_keys { SEQUENCE_NUMBER } else { RECORD_KEY };
        for first in (0..self.rows).step_by(BATCH_ROWS) {
            let rows = &all[..BATCH_ROWS.min(self.rows - first)];
            self.push_meta(numbered, &stamp.sequence_numbers(rows.len()), rows, PAGE_BYTES)?;
            for (index, text) in stamp.constants() {
                self.leaves[index].push_repeated(text, rows.len())?;
                self.leaves[index].end_rows(PAGE_BYTES)?;
            }
        }
        if !has_keys {
            self.leaves[RECORD_KEY].seal()?;
            self.leaves[SEQUENCE_NUMBER] = self.leaves[RECORD_KEY].clone();
        }
        Ok(())
    }

    pub(super) fn append_to(mut self, file: &mut SerializedFileWriter<Vec<u8>>) -> Result<()> {
        const FOOTER_ROOM: usize = 16 << 10;
        self.leaves.iter_mut().try_for_each(Leaf::seal)?;
        file.inner_mut().reserve(self.leaves.iter().map(Leaf::stored_bytes).sum::<usize>() + FOOTER_ROOM);
        let mut group = file.next_row_group().map_err(Error::encoding)?;
        for (leaf, column) in self.leaves.into_iter().zip(self.layout.parquet.columns()) {
            let (bytes, description) = leaf.finish(column, self.rows)?;
            group.append_column(&bytes, description).map_err(Error::encoding)?;
        }
        group.close().map(drop).map_err(Error::encoding)
    }

    fn push_meta(&mut self, index: usize, column: &dyn Array, rows: &[u32], page_bytes: usize) -> Result<()> {
        shred::column(self.layout.arrow.field(index), column, rows, &mut self.leaves[index..=index].iter_mut())?;
        self.leaves[index].end_rows(page_bytes)
    }

    /// `first` is a meta column, or the first data column.
    fn push_from(&mut self, first: usize, columns: &[ArrayRef], rows: &[u32], page_bytes: usize) -> Result<()> {
        let fields = &self.layout.arrow.fields()[first..];
        if fields.len() != columns.len() {
            return Err(Error::encoding("the rows have other columns than the file"));
        }
        let mut leaves = self.leaves[first..].iter_mut();
        for (field, column) in fields.iter().zip(columns) {
            shred::column(field, column, rows, &mut leaves)?;
        }
        self.rows += rows.len();
        self.leaves[first..].iter_mut().try_for_each(|leaf| leaf.end_rows(page_bytes))
    }
}
