//! Reads assigned partitions on a thread of its own, and hands their messages over in chunks.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use foldhash::HashMap;
use futures::executor::block_on;
use rdkafka::Offset as KafkaOffset;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use tokio::sync::mpsc;
use tributary_base::{Problem, Reason, Result};
use tributary_decode::{Chunk, Header, Message, PartitionEnd};
use tributary_ledger::{Offset, Partition};

use super::KafkaSettings;
use super::client::{self, Consumer};
use super::fetch_size::FetchSize;
use super::native::{FetchQueue, Fetched};
use crate::source::Reader;

pub(super) const CHUNK_BYTES: usize = 1 << 20;
pub(super) const CHUNK_MESSAGES: usize = 8192;
const CHUNKS_IN_FLIGHT: usize = 4;
/// The most messages taken from librdkafka at once.
const TAKE_MESSAGES: usize = 512;
/// How long a chunk that is not full waits for more.
const LINGER: Duration = Duration::from_millis(25);
/// How often an idle thread looks whether it is still wanted.
const IDLE_WAIT: Duration = Duration::from_millis(500);

pub(super) struct KafkaReader {
    chunks: mpsc::Receiver<Result<Chunk>>,
    failure: Option<Problem>,
}

impl KafkaReader {
    pub(super) fn start(settings: Arc<KafkaSettings>, positions: Vec<(Partition, Offset)>) -> Result<Self> {
        require_plain_offsets(&positions)?;
        let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let thread = std::thread::Builder::new().name("kafka-reader".into());
        thread
            .spawn(move || read(&settings, &positions, sender))
            .map_err(|error| Reason::Internal.because(format!("cannot start a thread: {error}")))?;
        Ok(Self { chunks, failure: None })
    }
}

#[async_trait]
impl Reader for KafkaReader {
    async fn next(&mut self) -> Result<Chunk> {
        match self.chunks.recv().await {
            Some(Ok(chunk)) => Ok(chunk),
            Some(Err(problem)) => Err(self.failure.insert(problem).clone()),
            None => Err(self.failure.clone().unwrap_or_else(|| Reason::Internal.because("the Kafka reader stopped"))),
        }
    }
}

/// Any error ends the reading: after some, librdkafka would carry on past the records that it could not deliver.
fn read(settings: &KafkaSettings, positions: &[(Partition, Offset)], sender: mpsc::Sender<Result<Chunk>>) {
    let mut chunker = Chunker::new(positions, settings.reads_keys_and_headers, sender);
    let mut fetch_size = FetchSize::first(settings);
    while !chunker.sender.is_closed() {
        let mut config = settings.client_config();
        fetch_size.configure(&mut config);
        let consumer = client::create_with(config, settings, Some(&settings.group_id));
        let client = consumer.as_ref().map_err(Problem::clone);
        let outcome = client.and_then(|client| pump(client, &mut chunker, &mut fetch_size));
        // The chunk and the problem go out before the client closes, which can take a while.
        chunker.hand_over();
        if let Err(problem) = outcome {
            let _ = chunker.sender.blocking_send(Err(problem));
            drop(chunker);
            return;
        }
    }
}

/// Reads until nobody listens, or until `fetch_size` has changed.
fn pump(consumer: &Consumer, chunker: &mut Chunker, fetch_size: &mut FetchSize) -> Result<()> {
    let queue = assign(consumer, chunker)?;
    let mut fetched = Vec::new();
    let mut limit = 1;
    let mut served = Instant::now();
    while !chunker.sender.is_closed() {
        queue.take(limit, Duration::ZERO, &mut fetched);
        if fetched.is_empty() {
            queue.take(1, chunker.linger_left().unwrap_or(IDLE_WAIT), &mut fetched);
        }
        // What is taken leaves the prefetch cap, so large messages are taken a few at a time.
        if let Some(largest) = fetched.iter().map(|message| message.value().map_or(0, <[u8]>::len)).max() {
            limit = (CHUNK_BYTES / largest.max(1)).clamp(1, TAKE_MESSAGES);
        }
        for message in fetched.drain(..) {
            chunker.add(&message)?;
        }
        if chunker.linger_left() == Some(Duration::ZERO) {
            chunker.hand_over();
        }
        if served.elapsed() >= IDLE_WAIT {
            served = Instant::now();
            check_client(consumer)?;
            if fetch_size.learn(consumer.context().received()) {
                tracing::info!(?fetch_size, "fetching with a new size");
                break;
            }
        }
    }
    Ok(())
}

/// Has the client go on in each partition from where the `chunker` is.
fn assign<'a>(consumer: &'a Consumer, chunker: &Chunker) -> Result<FetchQueue<'a>> {
    let failed = |error: &dyn std::fmt::Display| Reason::Internal.because(format!("cannot assign partitions: {error}"));
    let partitions = chunker.positions.iter().map(|(partition, _)| partition);
    let queue = FetchQueue::new(consumer, partitions.clone()).map_err(|code| failed(&code))?;
    let offsets = chunker.next_offsets.iter().copied().map(KafkaOffset::Offset);
    let assignment = client::partition_list(partitions.zip(offsets));
    assignment.and_then(|assignment| consumer.assign(&assignment)).map_err(|error| failed(&error))?;
    Ok(queue)
}

/// librdkafka rides out a lost connection by itself, and `describe` reports a long one.
fn check_client(consumer: &Consumer) -> Result<()> {
    match client::serve_events(consumer) {
        Some((RDKafkaErrorCode::Fatal, detail)) => Err(Reason::SourceUnreachable.because(detail)),
        Some((RDKafkaErrorCode::Authentication, detail)) => Err(Reason::AuthenticationFailed.because(detail)),
        _ => Ok(()),
    }
}

struct Chunker<'a> {
    positions: &'a [(Partition, Offset)],
    indexes: HashMap<(&'a [u8], i32), usize>,
    /// For each partition, where a new client goes on.
    next_offsets: Vec<i64>,
    /// The previous message's partition. Messages come in long runs from one.
    current: usize,
    reads_keys_and_headers: bool,
    chunk: Chunk,
    /// When the chunk got its first entry.
    opened: Option<Instant>,
    sender: mpsc::Sender<Result<Chunk>>,
}

impl<'a> Chunker<'a> {
    fn new(
        positions: &'a [(Partition, Offset)],
        reads_keys_and_headers: bool,
        sender: mpsc::Sender<Result<Chunk>>,
    ) -> Self {
        let keys = positions.iter().map(|(partition, _)| (partition.stream.as_bytes(), partition.number));
        Self {
            positions,
            indexes: keys.zip(0..).collect(),
            next_offsets: positions.iter().map(|(_, offset)| offset.index).collect(),
            current: 0,
            reads_keys_and_headers,
            chunk: Chunk::default(),
            opened: None,
            sender,
        }
    }

    fn add(&mut self, fetched: &Fetched) -> Result<()> {
        let is_end = match fetched.error() {
            None => false,
            Some(RDKafkaErrorCode::PartitionEOF) => true,
            Some(code) => return Err(fetch_problem(fetched, code)),
        };
        let partition = self.index_of(fetched)?;
        let value = if is_end { None } else { fetched.value() };
        let size = self.chunk.bytes.len() + value.map_or(0, <[u8]>::len);
        if size > CHUNK_BYTES || self.chunk.messages.len() == CHUNK_MESSAGES {
            let (bytes, messages) = (self.chunk.bytes.len(), self.chunk.messages.len());
            self.hand_over();
            // A full chunk is likely to be followed by another.
            self.chunk.bytes.reserve(CHUNK_BYTES.min(2 * bytes));
            self.chunk.messages.reserve(CHUNK_MESSAGES.min(2 * messages));
        }
        self.opened.get_or_insert_with(Instant::now);
        // Whatever follows a partition's end makes that end a thing of the past.
        self.chunk.ends.retain(|end| end.partition != partition);
        self.next_offsets[partition] = fetched.offset() + i64::from(!is_end);
        if is_end {
            self.chunk.ends.push(PartitionEnd { partition, offset: Offset::at(fetched.offset()) });
            return Ok(());
        }
        push_message(&mut self.chunk, fetched, partition, self.reads_keys_and_headers);
        Ok(())
    }

    fn index_of(&mut self, fetched: &Fetched) -> Result<usize> {
        let key = (fetched.topic(), fetched.partition());
        let current = self.positions.get(self.current).map(|(at, _)| (at.stream.as_bytes(), at.number));
        if current != Some(key) {
            let index = self.indexes.get(&key);
            self.current = *index.ok_or_else(|| Reason::Internal.because("Kafka sent a partition not asked for"))?;
        }
        Ok(self.current)
    }

    /// `None` while the chunk is empty.
    fn linger_left(&self) -> Option<Duration> {
        self.opened.map(|opened| LINGER.saturating_sub(opened.elapsed()))
    }

    /// Blocks while the channel is full. A closed one ends `pump` at its next turn.
    fn hand_over(&mut self) {
        if self.opened.take().is_some() {
            // A chunk of one large message waits until it would have the room of several.
            let room = (self.chunk.bytes.len() / CHUNK_BYTES).clamp(1, CHUNKS_IN_FLIGHT);
            let chunk = mem::take(&mut self.chunk);
            if let Some(permit) = block_on(self.sender.reserve_many(room)).ok().and_then(|mut all| all.next()) {
                permit.send(Ok(chunk));
            }
        }
    }
}

/// Copies a message into a chunk. `partition` is the index of its partition among the reader's.
#[inline]
pub(super) fn push_message(chunk: &mut Chunk, fetched: &Fetched, partition: usize, with_key_and_headers: bool) {
    let Chunk { bytes, messages, headers, .. } = chunk;
    let mut keep = |part: &[u8]| {
        bytes.extend_from_slice(part);
        bytes.len() - part.len()..bytes.len()
    };
    let (value, mut key, first_header) = (fetched.value().map(&mut keep), None, headers.len());
    if with_key_and_headers {
        key = fetched.key().map(&mut keep);
        fetched.for_each_header(|name, value| headers.push(Header { name: keep(name), value: value.map(&mut keep) }));
    }
    let (offset, leader_epoch, timestamp) = (Offset::at(fetched.offset()), fetched.leader_epoch(), fetched.timestamp());
    let headers = first_header..headers.len();
    messages.push(Message { partition, offset, leader_epoch, timestamp, value, key, headers });
}

/// librdkafka gives negative offsets meanings such as "the end".
pub(super) fn require_plain_offsets(positions: &[(Partition, Offset)]) -> Result<()> {
    match positions.iter().find(|(_, offset)| offset.index < 0) {
        Some((partition, offset)) => {
            Err(Reason::InvalidSpec.because(format!("{partition}: offset {} is negative", offset.index)))
        }
        None => Ok(()),
    }
}

pub(super) fn fetch_problem(fetched: &Fetched, code: RDKafkaErrorCode) -> Problem {
    let place = format!("{}/{}", String::from_utf8_lossy(fetched.topic()), fetched.partition());
    let offset = fetched.offset();
    let reason = client::reason_for(code);
    reason.because(match (reason, fetched.value()) {
        (Reason::OffsetsExpired, _) if offset >= 0 => format!("{place}: Kafka does not have offset {offset}"),
        (_, Some(detail)) => format!("{place}: {}", String::from_utf8_lossy(detail)),
        (_, None) => format!("{place}: {code}"),
    })
}
