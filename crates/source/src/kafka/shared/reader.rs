//! Reads a topic in turns, each of which fetches one chunk through the shared client.
//!
//! Between two turns a reader holds neither a thread nor a message. So one whose table is stalled, or is slow to take
//! its chunks, costs the others nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rdkafka::error::RDKafkaErrorCode;
use tokio_util::task::AbortOnDropHandle;
use tributary_base::{Problem, Reason, Result};
use tributary_decode::{Chunk, PartitionEnd};
use tributary_ledger::{Offset, Partition};

use super::SharedSource;
use super::connection::Surveys;
use crate::kafka::native::{Fetched, Topic};
use crate::kafka::reader::{CHUNK_BYTES, CHUNK_MESSAGES, fetch_problem, push_message, require_plain_offsets};
use crate::source::Reader;

/// A turn ends at the first pause after this many bytes.
const ENOUGH_BYTES: usize = CHUNK_BYTES / 2;
/// It ends in any case after this many, which is also what it reserves of the shared memory.
const MAX_BYTES: usize = 4 * CHUNK_BYTES;
const MAX_MESSAGES: usize = 4 * CHUNK_MESSAGES;
const MAX_PARTITIONS: usize = 8;
/// How long a turn waits for a broker. That doubles after each turn that has got nothing, for the sake of slow links.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_PATIENCE: Duration = Duration::from_secs(16);

pub(super) struct SharedReader(State);

enum State {
    Idle(Box<Turns>),
    /// The turn is a task, so that it keeps its place in every queue when `next` is dropped.
    Reading(AbortOnDropHandle<(Box<Turns>, Result<Chunk>)>),
    Failed(Problem),
}

struct Turns {
    source: SharedSource,
    surveys: Surveys,
    /// There is one for each partition that the reader was opened with.
    cursors: Vec<Cursor>,
    /// The cursor that the next turn starts with, so that no partition starves.
    first: usize,
    topic: Option<Topic>,
    patience: Duration,
    /// What has ended the last turn, whose messages go out first.
    failure: Option<Problem>,
}

struct Cursor {
    partition: Partition,
    next: i64,
    /// The partition's end as the latest survey has it.
    end: i64,
    /// The end up to which it is known to have been read. A survey may be older than what was read.
    read_for: Option<i64>,
}

impl SharedReader {
    pub(super) fn new(source: SharedSource, positions: &[(Partition, Offset)]) -> Result<Self> {
        require_plain_offsets(positions)?;
        let cursor = |(partition, offset): &(Partition, Offset)| Cursor {
            partition: partition.clone(),
            next: offset.index,
            end: offset.index,
            read_for: None,
        };
        Ok(Self(State::Idle(Box::new(Turns {
            surveys: source.connection.surveys(),
            source,
            cursors: positions.iter().map(cursor).collect(),
            first: 0,
            topic: None,
            patience: FIRST_PATIENCE,
            failure: None,
        }))))
    }
}

#[async_trait]
impl Reader for SharedReader {
    async fn next(&mut self) -> Result<Chunk> {
        loop {
            match &mut self.0 {
                State::Failed(problem) => return Err(problem.clone()),
                State::Reading(turn) => match turn.await {
                    Ok((turns, Ok(chunk))) => {
                        self.0 = State::Idle(turns);
                        return Ok(chunk);
                    }
                    Ok((_, Err(problem))) => self.0 = State::Failed(problem),
                    Err(panic) => self.0 = State::Failed(Reason::Internal.because(panic)),
                },
                idle => {
                    let stopped = State::Failed(Reason::Internal.because("the Kafka reader stopped"));
                    if let State::Idle(turns) = std::mem::replace(idle, stopped) {
                        *idle = State::Reading(AbortOnDropHandle::new(tokio::spawn(turns.until_chunk())));
                    }
                }
            }
        }
    }
}

impl Turns {
    async fn until_chunk(mut self: Box<Self>) -> (Box<Self>, Result<Chunk>) {
        loop {
            if let Some(problem) = self.failure.take() {
                return (self, Err(problem));
            }
            let due = self.due_cursors();
            if !due.is_empty() {
                let chunk;
                (self, chunk) = self.take_turn(due).await;
                if !chunk.messages.is_empty() || !chunk.ends.is_empty() {
                    self.patience = FIRST_PATIENCE;
                    return (self, Ok(chunk));
                }
                self.patience = (2 * self.patience).min(LONGEST_PATIENCE);
            }
            if self.failure.is_none() {
                // The connection lives as long as the source.
                _ = self.surveys.changed().await;
            }
        }
    }

    /// Lists the cursors that the latest survey has something for. One that lies beyond its end is tried too, so that
    /// the broker can say that it is out of range.
    fn due_cursors(&mut self) -> Vec<usize> {
        let Some(Ok(survey)) = self.surveys.borrow_and_update().clone() else { return Vec::new() };
        let mut due = Vec::new();
        for index in (self.first..self.cursors.len()).chain(0..self.first) {
            let cursor = &mut self.cursors[index];
            let topic = survey.topics.get(&cursor.partition.stream).and_then(|topic| topic.as_ref().ok());
            let Some(readable) = topic.and_then(|topic| topic.partitions.get(&cursor.partition.number)) else {
                continue;
            };
            cursor.end = readable.end.index;
            if cursor.end != cursor.next && cursor.read_for != Some(cursor.end) && due.len() < MAX_PARTITIONS {
                due.push(index);
            }
        }
        if let (Some(first), Some(last)) = (due.first(), due.last()) {
            self.first = (if due.len() < MAX_PARTITIONS { first } else { last } + 1) % self.cursors.len();
        }
        due
    }

    async fn take_turn(mut self: Box<Self>, due: Vec<usize>) -> (Box<Self>, Chunk) {
        let share = self.source.memory.reserve(MAX_BYTES).await;
        let of_topic = Arc::clone(&self.source.interest.fetching).lock_owned().await;
        let of_client = Arc::clone(&self.source.connection.fetches).acquire_owned().await;
        let fetching = tokio::task::spawn_blocking(move || {
            let _held = (of_topic, of_client);
            let mut chunk = Chunk { share: Some(share), ..Chunk::default() };
            self.failure = self.fetch(due, &mut chunk).err();
            (self, chunk)
        });
        fetching.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
    }

    /// Any error ends the reading: after some, librdkafka would carry on past the records that it could not deliver.
    fn fetch(&mut self, mut unfinished: Vec<usize>, chunk: &mut Chunk) -> Result<()> {
        let failed = |code| Reason::SourceUnreachable.because(format_args!("cannot fetch: {code}"));
        let client = self.source.connection.fetching_client()?;
        let topic = match self.topic.take().filter(|topic| topic.is_of(&client)) {
            Some(topic) => topic,
            None => Topic::new(&client, &self.source.settings.topics[0]).map_err(failed)?,
        };
        let offsets: Vec<_> =
            unfinished.iter().map(|index| (self.cursors[*index].partition.number, self.cursors[*index].next)).collect();
        let fetching = topic.fetch(&offsets).map_err(failed)?;
        let (deadline, mut fetched) = (Instant::now() + self.patience, Vec::new());
        while !unfinished.is_empty() && chunk.bytes.len() < MAX_BYTES && chunk.messages.len() < MAX_MESSAGES {
            let has_enough = chunk.bytes.len() >= ENOUGH_BYTES;
            let wait = if has_enough { Duration::ZERO } else { deadline.saturating_duration_since(Instant::now()) };
            fetching.queue.take(1, wait, &mut fetched);
            let Some(event) = fetched.pop() else { break };
            if let Some(finished) = self.add(&event, chunk)? {
                unfinished.retain(|index| *index != finished);
            }
        }
        drop((fetched, fetching));
        self.topic = Some(topic);
        Ok(())
    }

    /// Adds a message or a partition's end to the chunk. It returns the cursor, if that has nothing more to wait for.
    fn add(&mut self, event: &Fetched<'_>, chunk: &mut Chunk) -> Result<Option<usize>> {
        let is_end = match event.error() {
            None => false,
            Some(RDKafkaErrorCode::PartitionEOF) => true,
            Some(code) => return Err(fetch_problem(event, code)),
        };
        let index = self.cursors.iter().position(|cursor| cursor.partition.number == event.partition());
        let index = index.ok_or_else(|| Reason::Internal.because("Kafka sent a partition not asked for"))?;
        let cursor = &mut self.cursors[index];
        if !is_end {
            // Whatever follows a partition's end makes that end a thing of the past.
            chunk.ends.retain(|end| end.partition != index);
            push_message(chunk, event, index, self.source.settings.reads_keys_and_headers);
            cursor.next = event.offset() + 1;
        } else if event.offset() > cursor.next {
            chunk.ends.push(PartitionEnd { partition: index, offset: Offset::at(event.offset()) });
            cursor.next = event.offset();
        }
        if cursor.next >= cursor.end {
            cursor.read_for = Some(cursor.end);
        }
        Ok((is_end || cursor.next >= cursor.end).then_some(index))
    }
}
