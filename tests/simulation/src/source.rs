//! One topic, as one process reaches it.

use async_trait::async_trait;
use tributary_commit::{Reason, Result, TopicPartition};
use tributary_writer::source::{Chunk, Message, Reader, Source, SourceState, TopicState};

use crate::World;
use crate::process::Process;
use crate::record::{Entry, bad_value};

#[derive(Clone)]
pub(crate) struct Topic {
    pub(crate) process: Process,
    pub(crate) name: String,
}

struct TopicReader {
    topic: Topic,
    /// Each partition, and its next offset.
    cursors: Vec<(usize, usize)>,
}

impl World {
    /// Makes each message a chunk of its own.
    pub fn deliver_one_by_one(&self) {
        self.state().longest_chunk = 1;
    }
}

impl Topic {
    async fn reach(&self) -> Result<()> {
        self.process.running().await;
        if self.process.world().strikes() { Err(Reason::SourceUnreachable.because("no answer")) } else { Ok(()) }
    }
}

#[async_trait]
impl Source for Topic {
    async fn describe(&self) -> Result<SourceState> {
        self.reach().await?;
        let state = self.process.world().state();
        let partitions = state.topics.get(&self.name).ok_or_else(|| Reason::TopicNotFound.because(&self.name))?;
        let partitions = (0..).zip(partitions).map(|(number, entries)| (number, 0..entries.len() as i64)).collect();
        let topic = TopicState { id: format!("id-{}", self.name), partitions };
        Ok(SourceState {
            cluster_id: "cluster".into(),
            topics: [(self.name.clone(), topic)].into(),
            ..SourceState::default()
        })
    }

    async fn open(&self, positions: &[(TopicPartition, i64)]) -> Result<Box<dyn Reader>> {
        self.reach().await?;
        let cursors = positions.iter().map(|(at, offset)| (at.partition as usize, *offset as usize)).collect();
        Ok(Box::new(TopicReader { topic: self.clone(), cursors }))
    }
}

#[async_trait]
impl Reader for TopicReader {
    async fn next(&mut self) -> Result<Chunk> {
        let world = self.topic.process.world().clone();
        loop {
            let produced = world.produced().notified();
            self.topic.reach().await?;
            let chunk = self.take();
            if !chunk.messages.is_empty() || !chunk.ends.is_empty() {
                return Ok(chunk);
            }
            produced.await;
        }
    }
}

impl TopicReader {
    /// Under faults, a random share of what is unread, so that batches end anywhere.
    fn take(&mut self) -> Chunk {
        let state = &mut *self.topic.process.world().state();
        let mut chunk = Chunk::default();
        for (place, (partition, next)) in self.cursors.iter_mut().enumerate() {
            let entries = &state.topics[&self.topic.name][*partition];
            if *next >= entries.len() {
                continue;
            }
            let is_whole = state.fault_rate == 0.0 || state.random.bool();
            let end = if is_whole { entries.len() } else { state.random.usize(*next + 1..=entries.len()) };
            let end = end.min(next.saturating_add(state.longest_chunk));
            for (offset, entry) in entries.iter().enumerate().take(end).skip(*next) {
                let start = chunk.bytes.len();
                let value = match entry {
                    Entry::Gap => continue,
                    Entry::Tombstone => None,
                    Entry::Bad(serial) => {
                        chunk.bytes.extend(bad_value(*serial).bytes());
                        Some(start..chunk.bytes.len())
                    }
                    Entry::Message(record, serial) => {
                        chunk.bytes.extend(record.to_json(&self.topic.name, *serial).bytes());
                        Some(start..chunk.bytes.len())
                    }
                };
                chunk.messages.push(Message { partition: place, offset: offset as i64, value, ..Message::default() });
            }
            if end == entries.len() || matches!(entries[end - 1], Entry::Gap) {
                chunk.ends.push((place, end as i64));
            }
            *next = end;
        }
        chunk
    }
}
