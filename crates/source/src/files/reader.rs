//! Reads the journal's files in turn, on a task of its own, with the next few opened ahead.

use std::sync::Arc;

use arrow::array::{Array, StructArray};
use async_trait::async_trait;
use bytes::Bytes;
use encoding_rs::UTF_8;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tributary_base::{Reason, Result, compute};
use tributary_decode::{Chunk, ColumnarRows, Message, PartitionEnd, RowSchema};
use tributary_hudi::Error;
use tributary_hudi::file::BATCH_BYTES;
use tributary_hudi::file::{BATCH_ROWS, ParquetFile, ReadLimits};
use tributary_ledger::Offset;

use super::csv::CsvRecords;
use super::journal::Journal;
use super::json;
use super::records::{Found, RecordFinder};
use super::text::{RANGE_BYTES, TextFile, unreadable};
use super::{FileFormat, FileSettings};
use crate::source::Reader;

const FILES_AHEAD: usize = 8;

pub(super) struct FileReader {
    chunks: mpsc::Receiver<Result<Chunk>>,
    _task: AbortOnDropHandle<()>,
}

#[async_trait]
impl Reader for FileReader {
    async fn next(&mut self) -> Result<Chunk> {
        self.chunks.recv().await.unwrap_or_else(|| Err(Reason::Internal.because("the file reader stopped")))
    }
}

pub(super) fn start(settings: Arc<FileSettings>, journal: Arc<Journal>, wanted: Offset) -> FileReader {
    let (sender, chunks) = mpsc::channel(1);
    let task = tokio::spawn(async move {
        let mut feed = Feed { settings, sender, wanted, next: Offset::start_of(wanted.segment), path: String::new() };
        if let Err(problem) = feed.run(&journal).await {
            _ = feed.sender.send(Err(problem)).await;
        }
    });
    FileReader { chunks, _task: AbortOnDropHandle::new(task) }
}

enum Opened {
    Empty,
    Text { size: u64, first_range: Bytes },
    Parquet(ParquetFile),
}

struct Feed {
    settings: Arc<FileSettings>,
    sender: mpsc::Sender<Result<Chunk>>,
    /// The first offset to hand over.
    wanted: Offset,
    /// The offset of the next row.
    next: Offset,
    path: String,
}

impl Feed {
    async fn run(&mut self, journal: &Journal) -> Result<()> {
        loop {
            let paths = journal.paths_from(self.next.segment.unsigned_abs()).await?;
            let settings = Arc::clone(&self.settings);
            let mut files =
                stream::iter(paths).map(move |path| open(Arc::clone(&settings), path)).buffered(FILES_AHEAD);
            while let Some((path, opened)) = files.try_next().await? {
                let end = Offset::start_of(self.next.segment + 1);
                self.path = path;
                match opened {
                    Opened::Empty => {}
                    Opened::Text { size, first_range } => self.read_text(size, first_range).await?,
                    Opened::Parquet(file) => self.read_rows(file).await.map_err(unreadable)?,
                }
                self.next = end;
                self.send(Chunk { ends: vec![PartitionEnd { partition: 0, offset: end }], ..Chunk::default() }).await;
            }
        }
    }

    async fn read_text(&mut self, size: u64, first_range: Bytes) -> Result<()> {
        let settings = Arc::clone(&self.settings);
        let csv = if let FileFormat::Csv(csv) = &settings.format { Some(csv) } else { None };
        let mut file =
            TextFile::new(&settings.folder, &self.path, size, first_range, csv.map_or(UTF_8, |csv| csv.encoding));
        let mut text = Vec::new();
        let mut is_last = file.read_into(&mut text).await?;
        let mut finder = match csv {
            Some(csv) => Box::new(CsvRecords::new(&self.path, csv)),
            None => json::finder(&self.path, &text, is_last, self.wanted > self.next)?,
        };
        loop {
            let length = self.send_records(&mut *finder, &text, is_last).await?;
            text.drain(..length);
            if is_last {
                return Ok(());
            }
            let row = Offset { index: finder.next_row(), ..self.next };
            if row < self.wanted && finder.can_pass_over() {
                // A line that is passed over may be of any length, and only its end counts.
                text.clear();
            } else if text.len() > settings.memory.record_bytes() {
                let (path, row, mib) = (&self.path, row.index + 1, settings.memory.record_bytes() >> 20);
                return Err(unreadable(Error::invalid(format!(
                    "{path} row {row}: it is larger than the limit of {mib} MiB"
                ))));
            }
            is_last = file.read_into(&mut text).await?;
        }
    }

    /// Sends the whole records in `text`, and returns how much of it they are. Those before an error are sent too.
    async fn send_records(&mut self, finder: &mut dyn RecordFinder, text: &[u8], is_last: bool) -> Result<usize> {
        let mut length = 0;
        loop {
            let mut chunk = Chunk { bytes: Vec::with_capacity(text.len() - length), ..Chunk::default() };
            let is_full = compute(|| self.fill(&mut chunk, finder, text, &mut length, is_last));
            self.send(Chunk { header: finder.header(), ..chunk }).await;
            if !is_full? {
                return Ok(length);
            }
        }
    }

    /// Adds the records from `at` on, and returns whether the chunk is full. Its records are limited in number, since
    /// even an empty one takes a hundred bytes.
    fn fill(
        &mut self,
        chunk: &mut Chunk,
        finder: &mut dyn RecordFinder,
        text: &[u8],
        at: &mut usize,
        is_last: bool,
    ) -> Result<bool> {
        while chunk.messages.len() < BATCH_ROWS && chunk.bytes.len() < BATCH_BYTES {
            let start = chunk.bytes.len();
            let Some(Found { length, row, fault }) = finder.next(&text[*at..], is_last, &mut chunk.bytes)? else {
                return Ok(false);
            };
            *at += length;
            let Some(row) = row else { continue };
            self.next.index = row;
            match self.next_message(start..chunk.bytes.len()).map_err(unreadable)? {
                Some(message) => {
                    chunk.messages.push(message);
                    chunk.faults.extend(fault.map(|fault| (start, fault)));
                }
                None => chunk.bytes.truncate(start),
            }
        }
        Ok(true)
    }

    async fn read_rows(&mut self, file: ParquetFile) -> tributary_hudi::Result<()> {
        let memory = self.settings.memory;
        let limits = ReadLimits { row_bytes: memory.record_bytes(), page_bytes: memory.process_bytes / 4 };
        let mut batches = file.read_as_stored(limits)?;
        let mut row_schema = None;
        while let Some(rows) = batches.try_next().await? {
            let chunk = compute(|| self.rewrite_rows(&rows.into(), &mut row_schema))?;
            self.send(chunk).await;
        }
        Ok(())
    }

    fn rewrite_rows(&mut self, rows: &StructArray, schema: &mut Option<RowSchema>) -> tributary_hudi::Result<Chunk> {
        let too_large = |why| Error::damaged(&self.path, format_args!("its schema cannot be used: {why}"));
        let columnar = ColumnarRows::new(rows).map_err(too_large)?;
        let (mut bytes, mut messages) = (Vec::new(), Vec::with_capacity(rows.len()));
        for row in 0..rows.len() {
            let start = bytes.len();
            if self.next >= self.wanted {
                columnar.append_as_avro(row, &mut bytes);
            }
            if let Some(message) = self.next_message(start..bytes.len())? {
                messages.push(message);
            }
        }
        let row_schema = Some(schema.get_or_insert_with(|| columnar.into_schema()).clone());
        let columns = rows.column_names().into_iter().zip(rows.columns());
        let null_columns =
            columns.filter(|(_, values)| values.null_count() == rows.len()).map(|(name, _)| name.to_owned()).collect();
        Ok(Chunk { bytes, messages, row_schema, null_columns, ..Chunk::default() })
    }

    /// `None` for a row that is committed already.
    fn next_message(&mut self, value: std::ops::Range<usize>) -> tributary_hudi::Result<Option<Message>> {
        let offset = self.next;
        self.next = offset.next();
        if self.next.index >= Offset::SEGMENT_LIMIT {
            let why = format!("it has more than the limit of {} rows", Offset::SEGMENT_LIMIT);
            return Err(Error::damaged(&self.path, why));
        }
        Ok((offset >= self.wanted).then_some(Message { offset, value: Some(value), ..Message::default() }))
    }

    async fn send(&self, chunk: Chunk) {
        if !chunk.messages.is_empty() || !chunk.ends.is_empty() {
            _ = self.sender.send(Ok(Chunk { file: Some(self.path.clone()), ..chunk })).await;
        }
    }
}

async fn open(settings: Arc<FileSettings>, path: String) -> Result<(String, Opened)> {
    let folder = &settings.folder;
    let gone = || format!("{path} was deleted before it was read: put it back, or an empty file in its place");
    let size = folder.head_if_present(&path).await?.ok_or_else(|| Reason::SourceChanged.because(gone()))?.size;
    let opened = match settings.format {
        _ if size == 0 => Opened::Empty,
        FileFormat::Parquet => Opened::Parquet(ParquetFile::open(folder, &path, 0..size).await.map_err(unreadable)?),
        FileFormat::Json | FileFormat::Csv(_) => {
            let first_range = folder.get_range(&path, 0..size.min(RANGE_BYTES)).await;
            Opened::Text { size, first_range: first_range.map_err(|error| unreadable(error.into()))? }
        }
    };
    Ok((path, opened))
}
