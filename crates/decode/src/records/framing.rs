//! Confluent's framing: a zero byte and a schema's id before a message's value or key.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::time::sleep;
use tributary_base::{Reason, Result};
use tributary_ledger::Partition;

use super::registry::{Layout, Registry, value_subject};
use crate::chunk::Chunk;

/// Beyond this many entries, a collection here starts afresh.
const MAX_REMEMBERED: usize = 1024;
/// Between the requests for an id that the registry does not know. The replica that answers may only be behind the one
/// that gave the producer that id.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Key,
    Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    /// The place of its message's partition among those that are read.
    partition: usize,
    part: Part,
    pub(super) id: u32,
}

impl Frame {
    /// The frame that `bytes` start with, and what follows it.
    #[inline]
    pub(super) fn split(bytes: &[u8], partition: usize, part: Part) -> Option<(Self, &[u8])> {
        let (id, body) = bytes.strip_prefix(&[0])?.split_first_chunk()?;
        Some((Self { partition, part, id: u32::from_be_bytes(*id) }, body))
    }

    fn subject(self, partitions: &[Partition]) -> String {
        let topic = &partitions[self.partition].stream;
        if self.part == Part::Key { format!("{topic}-key") } else { value_subject(topic) }
    }
}

/// The schemas that the frames of a writer's messages name.
pub(super) struct FramedSchemas {
    registry: Arc<Registry>,
    reads_keys: bool,
    layouts: HashMap<Frame, Arc<Layout>>,
    /// The partitions whose topic has a subject for its keys.
    with_framed_keys: HashSet<usize>,
    /// The ids that have been waited for in vain. They are still asked for, but hold up no more chunks.
    awaited: HashSet<u32>,
}

impl FramedSchemas {
    pub(super) fn new(registry: Arc<Registry>, reads_keys: bool) -> Self {
        let (layouts, with_framed_keys, awaited) = Default::default();
        Self { registry, reads_keys, layouts, with_framed_keys, awaited }
    }

    #[inline]
    pub(super) fn layout(&self, frame: Frame) -> Option<&Arc<Layout>> {
        self.layouts.get(&frame)
    }

    /// Whether the bytes are sure to be a frame. A binary key, such as a small number, starts with a zero byte too.
    pub(super) fn is_certain(&self, frame: Frame) -> bool {
        frame.part == Part::Value || self.with_framed_keys.contains(&frame.partition)
    }

    /// Fetches those that the chunk's messages name.
    pub(super) async fn fetch(&mut self, chunk: &Chunk, partitions: &[Partition]) -> Result<()> {
        if self.layouts.len() > MAX_REMEMBERED + partitions.len() {
            self.layouts.clear();
        }
        if self.awaited.len() > MAX_REMEMBERED {
            self.awaited.clear();
        }
        let mut missing = self.unknown_frames(chunk);
        let mut pauses = PAUSES.into_iter();
        loop {
            for frame in std::mem::take(&mut missing) {
                self.learn_whether_keys_are_framed(frame, partitions).await?;
                match self.registry.layout(&frame.subject(partitions), frame.id).await? {
                    Some(layout) => _ = self.layouts.insert(frame, layout),
                    None => _ = missing.insert(frame),
                }
            }
            let may_appear = |frame: &Frame| self.is_certain(*frame) && !self.awaited.contains(&frame.id);
            match pauses.next() {
                Some(pause) if missing.iter().any(may_appear) => sleep(pause).await,
                Some(_) => return Ok(()),
                None => break,
            }
        }
        self.awaited.extend(missing.into_iter().map(|frame| frame.id));
        Ok(())
    }

    fn unknown_frames(&self, chunk: &Chunk) -> HashSet<Frame> {
        let mut frames = HashSet::default();
        for message in &chunk.messages {
            let key = message.key.as_ref().filter(|_| self.reads_keys);
            for (range, part) in [(message.value.as_ref(), Part::Value), (key, Part::Key)] {
                let frame = range.and_then(|range| Frame::split(&chunk.bytes[range.clone()], message.partition, part));
                frames.extend(frame.map(|(frame, _)| frame).filter(|frame| !self.layouts.contains_key(frame)));
            }
        }
        frames
    }

    async fn learn_whether_keys_are_framed(&mut self, frame: Frame, partitions: &[Partition]) -> Result<()> {
        if self.is_certain(frame) || frame.id == 0 {
            return Ok(());
        }
        let has_subject = match self.registry.latest(&frame.subject(partitions)).await {
            // A login may be allowed to read schemas by their ids alone.
            Err(problem) if problem.reason == Reason::AuthenticationFailed => true,
            latest => latest?.is_some(),
        };
        if has_subject {
            self.with_framed_keys.insert(frame.partition);
        }
        Ok(())
    }
}
