//! Confluent's framing, which puts a zero byte and a schema's id before a message's value or key.
//!
//! Decoding does no I/O, so all the schemas that a chunk names are fetched before it is decoded.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use lru::LruCache;
use tokio::time::sleep;
use tributary_base::{Reason, Result};
use tributary_ledger::Partition;

use super::client::{Registry, value_subject};
use super::schema::RegisteredSchema;
use crate::chunk::Chunk;

/// This many schemas, and one for each partition, may be kept from one chunk to the next.
const MAX_KEPT: usize = 1024;
const MAX_AWAITED: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
/// These lie between the requests for an id that the registry does not know. The replica that answers may only be
/// behind the one that gave the producer that id.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(500), Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(4)];

/// The part of a message that a frame or a path belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Key,
    Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Frame {
    /// The index of its message's partition among those that are read.
    partition: usize,
    part: Part,
    pub(crate) id: u32,
}

impl Frame {
    /// Returns the frame that `bytes` start with, and what follows it.
    #[inline]
    pub(crate) fn split(bytes: &[u8], partition: usize, part: Part) -> Option<(Self, &[u8])> {
        let (id, body) = bytes.strip_prefix(&[0])?.split_first_chunk()?;
        Some((Self { partition, part, id: u32::from_be_bytes(*id) }, body))
    }

    fn subject(self, partitions: &[Partition]) -> String {
        let topic = &partitions[self.partition].stream;
        if self.part == Part::Key { format!("{topic}-key") } else { value_subject(topic) }
    }
}

/// The schemas that the frames of a writer's messages name.
pub(crate) struct FramedSchemas {
    registry: Arc<Registry>,
    reads_keys: bool,
    /// It must hold all of one chunk's schemas, however many, so it cannot evict. The registry's cache refills it.
    schemas: HashMap<Frame, Arc<RegisteredSchema>>,
    /// The partitions whose topic has a subject for its keys.
    with_framed_keys: HashSet<usize>,
    /// The ids that have been waited for in vain. They are still asked for, but hold up no more chunks.
    awaited: LruCache<u32, ()>,
}

impl FramedSchemas {
    pub(crate) fn new(registry: Arc<Registry>, reads_keys: bool) -> Self {
        Self {
            registry,
            reads_keys,
            schemas: HashMap::default(),
            with_framed_keys: HashSet::default(),
            awaited: LruCache::new(MAX_AWAITED),
        }
    }

    #[inline]
    pub(crate) fn schema(&self, frame: Frame) -> Option<&Arc<RegisteredSchema>> {
        self.schemas.get(&frame)
    }

    /// Tells whether the bytes are sure to be a frame. A binary key, such as a small number, starts with a zero byte
    /// too.
    pub(crate) fn is_certain(&self, frame: Frame) -> bool {
        frame.part == Part::Value || self.with_framed_keys.contains(&frame.partition)
    }

    /// Fetches the schemas that the chunk's messages name.
    pub(crate) async fn fetch(&mut self, chunk: &Chunk, partitions: &[Partition]) -> Result<()> {
        self.fetch_unknown(chunk, partitions).await?;
        // Debezium's deletes for MongoDB have nothing but their key.
        let is_of_mongodb =
            |schema: &Arc<RegisteredSchema>| matches!(&**schema, RegisteredSchema::Avro(wire) if wire.is_of_mongodb());
        if !self.reads_keys && self.schemas.values().any(is_of_mongodb) {
            self.reads_keys = true;
            self.fetch_unknown(chunk, partitions).await?;
        }
        Ok(())
    }

    async fn fetch_unknown(&mut self, chunk: &Chunk, partitions: &[Partition]) -> Result<()> {
        if self.schemas.len() > MAX_KEPT + partitions.len() {
            self.schemas.clear();
        }
        let mut missing = self.unknown_frames(chunk);
        let mut pauses = PAUSES.into_iter();
        loop {
            for frame in std::mem::take(&mut missing) {
                self.learn_whether_keys_are_framed(frame, partitions).await?;
                if let Some(schema) = self.registry.schema(&frame.subject(partitions), frame.id).await? {
                    self.schemas.insert(frame, schema);
                } else {
                    missing.insert(frame);
                }
            }
            let may_appear = |frame: &Frame| self.is_certain(*frame) && !self.awaited.contains(&frame.id);
            match pauses.next() {
                Some(pause) if missing.iter().any(may_appear) => sleep(pause).await,
                Some(_) => return Ok(()),
                None => break,
            }
        }
        for frame in missing {
            self.awaited.put(frame.id, ());
        }
        Ok(())
    }

    fn unknown_frames(&self, chunk: &Chunk) -> HashSet<Frame> {
        let mut frames = HashSet::default();
        for message in &chunk.messages {
            let key = if self.reads_keys { message.key.as_ref() } else { None };
            for (range, part) in [(message.value.as_ref(), Part::Value), (key, Part::Key)] {
                if let Some(range) = range
                    && let Some((frame, _)) = Frame::split(&chunk.bytes[range.clone()], message.partition, part)
                    && !self.schemas.contains_key(&frame)
                {
                    frames.insert(frame);
                }
            }
        }
        frames
    }

    async fn learn_whether_keys_are_framed(&mut self, frame: Frame, partitions: &[Partition]) -> Result<()> {
        if self.is_certain(frame) || frame.id == 0 {
            return Ok(());
        }
        let has_subject = match self.registry.latest_id(&frame.subject(partitions)).await {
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
