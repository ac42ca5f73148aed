//! Reads the journal's files in turn, on a task of its own, with the next few opened ahead.

use std::sync::Arc;

use arrow::array::{Array, StructArray};
use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tributary_base::{HOW_TO_RAISE, Problem, Reason, Result, compute};
use tributary_decode::{
    BYTE_ORDER_MARK, Chunk, ColumnarRows, DecodeError, Message, PartitionEnd, RowSchema, format_hint,
};
use tributary_hudi::Error;
use tributary_hudi::file::{BATCH_ROWS, ParquetFile, ReadLimits};
use tributary_ledger::Offset;

use super::journal::Journal;
use super::{FileFormat, FileSettings};
use crate::source::Reader;

const FILES_AHEAD: usize = 8;
/// Text is fetched in ranges, since a response that waits for a slow commit would time out.
const RANGE_BYTES: u64 = 2 << 20;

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
                    Opened::Text { size, first_range } => {
                        // A reset to a later row passes over the file's start, and so over this check.
                        if self.wanted <= self.next {
                            require_json_lines(&self.path, &first_range, size)?;
                        }
                        self.read_lines(size, first_range).await.map_err(unreadable)?
                    }
                    Opened::Parquet(file) => self.read_rows(file).await.map_err(unreadable)?,
                }
                self.next = end;
                self.send(Chunk { ends: vec![PartitionEnd { partition: 0, offset: end }], ..Chunk::default() }).await;
            }
        }
    }

    async fn read_lines(&mut self, size: u64, first_range: Bytes) -> tributary_hudi::Result<()> {
        let row_bytes = self.settings.memory.record_bytes();
        let (mut fetched, mut text) = (first_range.len() as u64, Vec::from(first_range));
        loop {
            let is_last = fetched >= size;
            let whole =
                if is_last { text.len() } else { text.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1) };
            let mut partial = if whole == 0 { std::mem::take(&mut text) } else { text.split_off(whole) };
            self.send_lines(text).await?;
            if is_last {
                return Ok(());
            } else if self.next < self.wanted {
                // A line that is passed over may be of any length, and only its end counts.
                partial.clear();
            } else if partial.len() > row_bytes {
                let (path, row, mib) = (&self.path, self.next.index + 1, row_bytes >> 20);
                return Err(Error::invalid(format!("{path} row {row}: it is larger than the limit of {mib} MiB")));
            }
            let more = self.settings.folder.get_range(&self.path, fetched..size.min(fetched + RANGE_BYTES)).await?;
            fetched += RANGE_BYTES;
            text = partial;
            text.extend_from_slice(&more);
        }
    }

    /// Sends whole lines as chunks. A chunk's lines are limited in number, since even an empty one takes a hundred bytes.
    async fn send_lines(&mut self, mut text: Vec<u8>) -> tributary_hudi::Result<()> {
        let (mut messages, mut first, mut start) = (Vec::new(), 0, 0);
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            if messages.len() == BATCH_ROWS {
                let (bytes, messages) = (text[first..start].to_vec(), std::mem::take(&mut messages));
                self.send(Chunk { bytes, messages, ..Chunk::default() }).await;
                first = start;
            }
            if let Some(message) = self.next_message(start - first..start - first + line.len())?
                && !line.trim_ascii().is_empty()
            {
                messages.push(message);
            }
            start += line.len();
        }
        text.drain(..first);
        self.send(Chunk { bytes: text, messages, ..Chunk::default() }).await;
        Ok(())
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
        Ok(Chunk { bytes, messages, row_schema, ..Chunk::default() })
    }

    /// `None` for a row that is committed already.
    fn next_message(&mut self, value: std::ops::Range<usize>) -> tributary_hudi::Result<Option<Message>> {
        let offset = self.next;
        self.next = offset.next();
        if self.next.index == Offset::SEGMENT_LIMIT {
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
        FileFormat::JsonLines => {
            let first_range = folder.get_range(&path, 0..size.min(RANGE_BYTES)).await;
            Opened::Text { size, first_range: first_range.map_err(|error| unreadable(error.into()))? }
        }
    };
    Ok((path, opened))
}

/// A file in another format is no run of bad records. As dead letters, its pieces would count as read and be of no use.
fn require_json_lines(path: &str, start: &[u8], size: u64) -> Result<()> {
    let is_whole = start.len() as u64 == size;
    let start = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start);
    let mut lines =
        start.split_inclusive(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).peekable();
    let Some(first) = lines.peek().map(|line| line.trim_ascii()) else { return Ok(()) };
    let may_be_record = |line: &[u8]| {
        let is_cut_short = !is_whole && !line.ends_with(b"\n");
        line.trim_ascii().starts_with(b"{") && (is_cut_short || serde_json::from_slice::<IgnoredAny>(line).is_ok())
    };
    // The last element of an array, or an inner object, may stand alone on a line.
    let is_one_document = first == b"{" || first.starts_with(b"[");
    if !is_one_document && lines.any(may_be_record) {
        return Ok(());
    }
    let error = DecodeError::new(format!("{path} does not hold a JSON object on each line"));
    let format_hint = if first == b"{" { Some("JSON that is spread over lines") } else { format_hint::of_bytes(start) };
    Err(Reason::BadRecord
        .because(format_args!("{}. Correct the file, or put an empty one in its place", error.of_what(format_hint))))
}

/// Damage to a source's file is no damage to the table.
fn unreadable(error: Error) -> Problem {
    match error {
        Error::Damaged { .. } => Reason::BadRecord.because(error),
        Error::Invalid(_) => Reason::BadRecord.because(format_args!("{error}; {HOW_TO_RAISE}")),
        other => other.into(),
    }
}
