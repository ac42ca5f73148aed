//! The bytes of one row group, as the `parquet` crate asks for them.
//!
//! A group of the usual size is fetched at once. Other engines write groups of any size, so a larger one is fetched
//! through a window for each column, by a decoder that runs on a thread that may wait.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::{Buf, Bytes};
use parquet::arrow::arrow_reader::RowGroups;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use tokio::runtime::Handle;
use tributary_base::compute;

use super::{ParquetFile, ReadLimits};
use crate::{Error, Result};

/// The most that is held of a row group, before it is decompressed. Ours are smaller.
pub(in crate::file) const MAX_FETCHED_BYTES: u64 = 48 << 20;
/// Enough of a page's header to hold its type and its uncompressed size.
const HEADER_START_BYTES: u64 = 8;

#[derive(Clone)]
pub(super) struct Group(Arc<Shared>);

struct Shared {
    file: ParquetFile,
    index: usize,
    limits: ReadLimits,
    /// For each leaf, this has where the column lies in the file, and its first window.
    columns: BTreeMap<usize, (Range<u64>, Bytes)>,
    stored_bytes: u64,
    /// It is set if the columns are not fetched yet.
    runtime: Option<Handle>,
    open_page_bytes: AtomicUsize,
    /// Carries our error past the decoder, whose own errors all mean damage.
    failure: Mutex<Option<Error>>,
}

impl Group {
    pub(super) async fn open(file: ParquetFile, index: usize, leaves: &[usize], limits: ReadLimits) -> Result<Self> {
        let columns = file.footer.row_group(index).columns();
        let ranges: Option<Vec<Range<u64>>> = leaves.iter().map(|leaf| range_of(columns.get(*leaf)?)).collect();
        let ranges = ranges.filter(|ranges| ranges.iter().all(|range| range.end <= file.size()));
        let ranges = ranges.ok_or_else(|| Error::damaged(&file.path, "a column lies outside the file"))?;
        let stored_bytes = ranges.iter().map(|range| range.end - range.start).sum();
        let is_fetched_at_once = stored_bytes <= MAX_FETCHED_BYTES;
        let windows = if is_fetched_at_once { file.fetch(&ranges).await? } else { vec![Bytes::new(); ranges.len()] };
        Ok(Self(Arc::new(Shared {
            file,
            index,
            limits,
            columns: leaves.iter().copied().zip(ranges.into_iter().zip(windows)).collect(),
            stored_bytes,
            runtime: (!is_fetched_at_once).then(Handle::current),
            open_page_bytes: AtomicUsize::new(0),
            failure: Mutex::new(None),
        })))
    }

    /// Runs work that reads the group's pages.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> ParquetResult<T> + Send + 'static,
    ) -> Result<T> {
        let group = self.clone();
        // The `parquet` crate panics on some damage. What it was working on is dropped with the error.
        let work = move || {
            catch_unwind(AssertUnwindSafe(|| work(&group))).unwrap_or_else(|_| Err(general("a page cannot be decoded")))
        };
        let outcome = match &self.0.runtime {
            Some(runtime) => runtime.spawn_blocking(work).await.map_err(Error::encoding)?,
            None => compute(work),
        };
        outcome
            .map_err(|error| lock(&self.0.failure).take().unwrap_or_else(|| Error::damaged(&self.0.file.path, error)))
    }

    pub(super) fn rows(&self) -> usize {
        self.description().num_rows().try_into().unwrap_or(0)
    }

    pub(super) fn limits(&self) -> ReadLimits {
        self.0.limits
    }

    pub(super) fn column(&self, leaf: usize) -> &ColumnChunkMetaData {
        self.description().column(leaf)
    }

    /// Reads a column from its first page. `leaf` is one that the group was opened with.
    pub(super) fn pages(&self, leaf: usize) -> ParquetResult<Box<dyn PageReader>> {
        let (range, bytes) = self.0.columns.get(&leaf).cloned().ok_or_else(|| general("the column is not read"))?;
        let state = Mutex::new(State { start: range.start, bytes, dictionary_bytes: 0, data_bytes: 0 });
        let column = Column(Arc::new(OpenColumn { group: self.clone(), leaf, range, state }));
        Ok(Box::new(SerializedPageReader::new(Arc::new(column), self.column(leaf), self.rows(), None)?))
    }

    /// Ends the reading, since `what` in this column needs more than `limit` bytes.
    pub(super) fn refuse(&self, leaf: usize, what: &str, limit: usize) -> ParquetError {
        let (path, column, mib) = (&self.0.file.path, self.column(leaf).column_path().string(), limit >> 20);
        self.fail(Error::invalid(format!("{path}, column {column}: {what} more than the limit of {mib} MiB")))
    }

    fn fail(&self, error: Error) -> ParquetError {
        let stand_in = general(&error);
        *lock(&self.0.failure) = Some(error);
        stand_in
    }

    fn description(&self) -> &RowGroupMetaData {
        self.0.file.footer.row_group(self.0.index)
    }
}

impl RowGroups for Group {
    fn num_rows(&self) -> usize {
        self.rows()
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(Some(self.pages(leaf)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.description()))
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.0.file.footer
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

struct Column(Arc<OpenColumn>);

struct OpenColumn {
    group: Group,
    leaf: usize,
    range: Range<u64>,
    state: Mutex<State>,
}

struct State {
    /// Where `bytes`, the window, lies in the file.
    start: u64,
    bytes: Bytes,
    /// The uncompressed sizes of the pages that the decoder holds.
    dictionary_bytes: usize,
    data_bytes: usize,
}

impl OpenColumn {
    /// Returns the bytes from `start` to the end of the window, which is moved if it has fewer than `wanted` of them.
    fn bytes_from(&self, start: u64, wanted: u64) -> ParquetResult<Bytes> {
        if start < self.range.start || start.saturating_add(wanted) > self.range.end {
            return Err(general("a page lies outside its column"));
        }
        let Shared { file, runtime, .. } = &*self.group.0;
        let mut state = lock(&self.state);
        if start < state.start || start + wanted > state.start + state.bytes.len() as u64 {
            let runtime = runtime.as_ref().ok_or_else(|| general("the file is cut short"))?;
            let range = start..self.range.end.min(start + wanted.max(self.window_bytes()));
            state.bytes = Bytes::new();
            let mut fetched = runtime.block_on(file.fetch(&[range])).map_err(|error| self.group.fail(error))?;
            state.start = start;
            state.bytes = fetched.pop().unwrap_or_default();
        }
        let bytes = state.bytes.slice((start - state.start) as usize..);
        if (bytes.len() as u64) < wanted { Err(general("the file is cut short")) } else { Ok(bytes) }
    }

    /// Half of the bytes are shared out evenly, and half by the columns' sizes.
    fn window_bytes(&self) -> u64 {
        let Shared { columns, stored_bytes, .. } = &*self.group.0;
        let share = (self.range.end - self.range.start) as f64 / *stored_bytes as f64;
        (MAX_FETCHED_BYTES as f64 / 2.0 * share.max(1.0 / columns.len() as f64)) as u64
    }

    /// Counts the page that starts with `header`, before it is decompressed.
    fn admit_page(&self, header: &[u8]) -> ParquetResult<()> {
        let Some((is_dictionary, bytes)) = page_of(header) else { return Ok(()) };
        let Shared { open_page_bytes, limits, .. } = &*self.group.0;
        let mut state = lock(&self.state);
        let held = if is_dictionary { &mut state.dictionary_bytes } else { &mut state.data_bytes };
        open_page_bytes.fetch_sub(std::mem::replace(held, bytes), Ordering::Relaxed);
        if open_page_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > limits.page_bytes {
            return Err(self.group.refuse(self.leaf, "the pages that must be read together take", limits.page_bytes));
        }
        Ok(())
    }
}

impl Drop for OpenColumn {
    fn drop(&mut self) {
        let State { dictionary_bytes, data_bytes, .. } = *lock(&self.state);
        self.group.0.open_page_bytes.fetch_sub(dictionary_bytes + data_bytes, Ordering::Relaxed);
    }
}

impl Length for Column {
    fn len(&self) -> u64 {
        self.0.range.end
    }
}

impl ChunkReader for Column {
    type T = HeaderReader;

    fn get_read(&self, start: u64) -> ParquetResult<HeaderReader> {
        Ok(HeaderReader { column: Arc::clone(&self.0), next: start, bytes: Bytes::new(), has_begun: false })
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        Ok(self.0.bytes_from(start, length as u64)?.slice(..length))
    }
}

/// The decoder reads only page headers this way. It also asks for readers that it never uses.
struct HeaderReader {
    column: Arc<OpenColumn>,
    /// Where `bytes` end in the file.
    next: u64,
    bytes: Bytes,
    has_begun: bool,
}

impl Read for HeaderReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.bytes.is_empty() {
            let wanted = HEADER_START_BYTES.min(self.column.range.end.saturating_sub(self.next));
            self.bytes = self.column.bytes_from(self.next, wanted)?;
            self.next += self.bytes.len() as u64;
            if !std::mem::replace(&mut self.has_begun, true) {
                self.column.admit_page(&self.bytes)?;
            }
        }
        (&mut self.bytes).reader().read(into)
    }
}

/// Whether a page is a dictionary, and its uncompressed size: the first two fields of its header, which the `parquet`
/// crate does not show. In Thrift's compact encoding, each is the byte 0x15 and a zigzag varint.
fn page_of(header: &[u8]) -> Option<(bool, usize)> {
    const DICTIONARY: u8 = 2 << 1;
    let [0x15, kind, 0x15, size @ ..] = header else { return None };
    let length = size.iter().take(5).position(|byte| *byte < 0x80)? + 1;
    let zigzag = size[..length].iter().rev().fold(0, |high, low| high << 7 | usize::from(low & 0x7f));
    Some((*kind == DICTIONARY, zigzag >> 1))
}

fn range_of(column: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = u64::try_from(column.dictionary_page_offset().unwrap_or(column.data_page_offset())).ok()?;
    Some(start..start + u64::try_from(column.compressed_size()).ok()?)
}

fn general(message: impl Display) -> ParquetError {
    ParquetError::General(message.to_string())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
