//! Reads what a source holds now, and leaves no trace of that.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tributary_base::{Reason, Result};
use tributary_decode::Chunk;
use tributary_ledger::{Offset, Partition};
use tributary_source::{Reader, Seek, Source};

/// A writer that skips what is old is shown this many of each partition's last messages.
const LATEST_MESSAGES: i64 = 1_000;
const READ_LIMIT: Duration = Duration::from_secs(20);

/// Reads up to the end that the source had when this was opened.
pub(super) struct BoundedReader {
    pub(super) partitions: Vec<Partition>,
    /// The end of each partition, until it is reached.
    ends: Vec<Option<Offset>>,
    /// It is `None` if the source is empty.
    reader: Option<Box<dyn Reader>>,
}

impl BoundedReader {
    /// Opens it near where a writer with this `startFrom` would begin.
    pub(super) async fn open(source: &Arc<dyn Source>, start_from: Option<&Seek>) -> Result<Self> {
        let source = source.for_preview()?.unwrap_or_else(|| Arc::clone(source));
        let mut readable: Vec<_> = source.describe().await?.all_readable().collect();
        match start_from {
            None | Some(Seek::Earliest) => {}
            // The earlier records may be of a schema that the writer is meant to leave behind.
            Some(Seek::Timestamp(millis)) => {
                let partitions: Vec<Partition> = readable.iter().map(|(partition, _)| partition.clone()).collect();
                let found = source.offsets_at(*millis, &partitions).await?;
                for (partition, offsets) in &mut readable {
                    offsets.start = found.get(partition).copied().unwrap_or(offsets.end);
                }
            }
            Some(_) => {
                for (_, offsets) in readable.iter_mut().filter(|(_, it)| it.start.segment == it.end.segment) {
                    offsets.start.index = offsets.start.index.max(offsets.end.index - LATEST_MESSAGES);
                }
            }
        }
        readable.retain(|(_, offsets)| !offsets.is_empty());
        let ends = readable.iter().map(|(_, offsets)| Some(offsets.end)).collect();
        let starts: Vec<_> = readable.into_iter().map(|(partition, offsets)| (partition, offsets.start)).collect();
        let reader = if starts.is_empty() { None } else { Some(source.open(&starts).await?) };
        Ok(Self { partitions: starts.into_iter().map(|(partition, _)| partition).collect(), ends, reader })
    }

    pub(super) async fn next(&mut self) -> Result<Option<Chunk>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        if self.ends.iter().all(Option::is_none) {
            return Ok(None);
        }
        let chunk = timeout(READ_LIMIT, reader.next()).await;
        let chunk = chunk.map_err(|_| Reason::SourceUnreachable.because("the source sent no record in time"))??;
        for message in &chunk.messages {
            self.reach(message.partition, message.offset.next());
        }
        for end in &chunk.ends {
            self.reach(end.partition, end.offset);
        }
        Ok(Some(chunk))
    }

    fn reach(&mut self, partition: usize, next: Offset) {
        if self.ends[partition].is_some_and(|end| end <= next) {
            self.ends[partition] = None;
        }
    }
}
