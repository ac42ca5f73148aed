//! Reads the source into batches, and hands each over when it is due. It fills the next while the last is written.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tributary_commit::{Definition, EventClock, LeaderEpoch, Move, Problem, ROWS_PER_FILE, Reason, TopicPartition};
use tributary_hudi::compute;

use crate::Activity;
use crate::batch::Batch;
use crate::continuity::Tail;
use crate::dead_letters::Budget;
use crate::decode::DecodeError;
use crate::intake::{Intake, Stop};
use crate::memory::BatchLimit;
use crate::pack::Packing;
use crate::patience::{Patience, RETRY_INTERVAL};
use crate::records::Halt;
use crate::source::{Chunk, Message, Reader};
use crate::status::Reporter;

/// Where the reading of one partition stands.
pub(crate) struct Cursor {
    partition: TopicPartition,
    /// Where the batch being filled starts.
    from: i64,
    next: i64,
    /// Where the partition ended when the session began.
    backlog_end: i64,
    /// The first offset not to read.
    stop: i64,
    /// What is known of the log up to `next`.
    epoch: Option<LeaderEpoch>,
    /// Whether the batch being filled has a message of it.
    is_held: bool,
}

impl Cursor {
    pub(crate) fn new(Tail { partition, next, epoch }: Tail, backlog_end: i64, stop: Option<i64>) -> Self {
        let stop = stop.unwrap_or(i64::MAX);
        Self { partition, from: next, next, backlog_end: backlog_end.min(stop), stop, epoch, is_held: false }
    }
}

pub(crate) struct Sealed {
    pub(crate) batch: Batch,
    pub(crate) moves: Vec<Move>,
    /// Of the partitions that it moves.
    pub(crate) leader_epochs: Vec<(TopicPartition, LeaderEpoch)>,
    /// Likewise, where the order of change events is derived.
    pub(crate) event_clocks: Vec<(TopicPartition, EventClock)>,
    /// The names in the transform that have matched so far.
    pub(crate) matched_names: BTreeSet<String>,
    /// The partitions that it has messages of.
    pub(crate) held: Vec<TopicPartition>,
    /// Of a files source, the file read last.
    pub(crate) last_path: Option<String>,
    /// How many of the last 1,000 records were bad.
    pub(crate) recent_bad: u32,
    /// No other batch is sealed until this one is dropped.
    _turn: OwnedSemaphorePermit,
}

/// Why filling ended. Everything read before it has been handed over.
pub(crate) enum End {
    Stopped,
    CaughtUp,
    BadRecord {
        partition: TopicPartition,
        offset: i64,
        problem: Problem,
    },
    /// The next record needs this definition.
    Evolve(Arc<Definition>),
    Failed(Problem),
}

pub(crate) struct Filler {
    pub(crate) reader: Box<dyn Reader>,
    pub(crate) intake: Intake,
    pub(crate) cursors: Vec<Cursor>,
    /// `None` seals a batch only when it is full or the last.
    pub(crate) interval: Option<Duration>,
    pub(crate) limit: BatchLimit,
    /// Set on an append table.
    pub(crate) packing: Option<Packing>,
    pub(crate) until_caught_up: bool,
    /// Set in an atomic run, which waits for the schema registry until this is cancelled.
    pub(crate) patience: Option<(Patience, CancellationToken)>,
    pub(crate) reporter: Reporter,
    pub(crate) last_path: Option<String>,
}

impl Filler {
    pub(crate) async fn run(mut self, batches: mpsc::Sender<Sealed>, stop: CancellationToken) -> End {
        let turn = Arc::new(Semaphore::new(1));
        let mut batch = Batch::default();
        // Set while there is something to commit.
        let mut deadline: Option<Instant> = None;
        let mut is_first = true;
        let mut end = None;
        // What is left of a chunk that decodes to too much for one step.
        let mut rest = None;
        loop {
            let is_caught_up = self.cursors.iter().all(|cursor| cursor.next >= cursor.backlog_end);
            if (self.until_caught_up && is_caught_up) || self.cursors.iter().all(|cursor| cursor.next >= cursor.stop) {
                end.get_or_insert(End::CaughtUp);
            }
            if let Some(end) = end.take_if(|_| deadline.is_none()) {
                return end;
            }
            let can_read = end.is_none() && !self.limit.is_reached(&batch);
            let timer = deadline.filter(|_| self.interval.is_some());
            let is_time = timer.is_some_and(|due| (is_first && is_caught_up) || due <= Instant::now());
            let is_due = is_time || (deadline.is_some() && !can_read);
            tokio::select! {
                biased;
                () = stop.cancelled(), if end.is_none() => end = Some(End::Stopped),
                Ok(turn) = Arc::clone(&turn).acquire_owned(), if is_due => {
                    if batches.send(self.seal(std::mem::take(&mut batch), turn)).await.is_err() {
                        return End::Stopped;
                    }
                    (deadline, is_first) = (None, false);
                }
                () = sleep_until(timer.unwrap_or_else(Instant::now)), if timer.is_some() && !is_due => {}
                chunk = next_chunk(&mut rest, &mut *self.reader), if can_read => {
                    let taken = async { self.take(chunk?, &mut batch, &mut rest).await };
                    end = taken.await.unwrap_or_else(|problem| Some(End::Failed(problem)));
                    if deadline.is_none() && self.cursors.iter().any(|cursor| cursor.next > cursor.from) {
                        deadline = Some(Instant::now() + self.interval.unwrap_or_default());
                    }
                }
            }
        }
    }

    async fn take(
        &mut self,
        mut chunk: Chunk,
        batch: &mut Batch,
        rest: &mut Option<Chunk>,
    ) -> Result<Option<End>, Problem> {
        // A message at or past the stop shows that everything before the stop has been read.
        let beyond = chunk.messages.extract_if(.., |message| message.offset >= self.cursors[message.partition].stop);
        chunk.ends.extend(beyond.map(|message| (message.partition, message.offset)));
        self.fetch_schemas(&chunk).await?;
        let stop = compute(|| self.intake.take(&chunk, batch))?;
        if let Some(packing) = &self.packing {
            packing.keep_up(batch).await;
        }
        let taken = stop.as_ref().map_or(chunk.messages.len(), |stop| stop.place);
        if taken > 0 {
            self.last_path.clone_from(&chunk.file);
        }
        let mut firsts = Vec::new();
        for message in &chunk.messages[..taken] {
            let cursor = &mut self.cursors[message.partition];
            cursor.next = message.offset + 1;
            if let Some(number) = message.leader_epoch {
                cursor.epoch = Some(LeaderEpoch::after_record(cursor.epoch, number, message.offset));
            }
            if !std::mem::replace(&mut cursor.is_held, true) {
                firsts.push(message);
            }
        }
        // A refused record is the oldest uncommitted one, once those before it are committed.
        firsts.extend(chunk.messages.get(taken).filter(|_| !matches!(stop, Some(Stop { halt: Halt::Later, .. }))));
        if !firsts.is_empty() {
            self.reporter.update(|status| {
                status.activity = Activity::Committing;
                for message in firsts {
                    let partition = self.cursors[message.partition].partition.clone();
                    status.partitions.entry(partition).or_default().held.push_back(message.timestamp);
                }
            });
        }

        if let Some(Stop { halt, .. }) = stop {
            let end = self.halt_at(&chunk, &chunk.messages[taken], halt);
            chunk.advance(taken);
            *rest = Some(chunk);
            return Ok(end);
        }
        for &(partition, end) in &chunk.ends {
            let cursor = &mut self.cursors[partition];
            cursor.next = cursor.next.max(end.min(cursor.stop));
        }
        Ok(None)
    }

    /// `None` if filling goes on from that message.
    fn halt_at(&mut self, chunk: &Chunk, message: &Message, halt: Halt) -> Option<End> {
        let (cursor, offset) = (&mut self.cursors[message.partition], message.offset);
        cursor.next = offset;
        let partition = cursor.partition.clone();
        let place = match &chunk.file {
            Some(file) => format!("{file} row {}", offset % ROWS_PER_FILE + 1),
            None => format!("{partition} offset {offset}"),
        };
        let problem = match halt {
            Halt::Later => return None,
            Halt::Evolve(definition) => return Some(End::Evolve(definition)),
            Halt::Stall(problem) => problem.reason.because(format_args!("{place}: {}", problem.message)),
            Halt::Bad(DecodeError { field, why, .. }) => {
                let field = field.map(|field| format!(", field {field}")).unwrap_or_default();
                let limit = if self.intake.budget.is_some() { "; more than badRecords.maxPercent are bad" } else { "" };
                Reason::BadRecord.because(format_args!("{place}{field}: {why}{limit}"))
            }
        };
        Some(End::BadRecord { partition, offset, problem })
    }

    async fn fetch_schemas(&mut self, chunk: &Chunk) -> Result<(), Problem> {
        let mut patience = self.patience.clone();
        let mut has_failed = false;
        while let Err(problem) = self.intake.prepare(chunk).await {
            let Some((patience, stop)) = patience.as_mut().filter(|(_, stop)| !stop.is_cancelled()) else {
                return Err(problem);
            };
            patience.bear(problem.clone())?;
            self.reporter.problem(Some(problem));
            has_failed = true;
            stop.run_until_cancelled(sleep(RETRY_INTERVAL)).await;
        }
        if has_failed {
            self.reporter.problem(None);
        }
        Ok(())
    }

    fn seal(&mut self, batch: Batch, turn: OwnedSemaphorePermit) -> Sealed {
        let (mut moves, mut leader_epochs, mut event_clocks, mut held) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (place, cursor) in self.cursors.iter_mut().enumerate().filter(|(_, cursor)| cursor.next > cursor.from) {
            event_clocks.extend(self.intake.clocks().get(place).map(|clock| (cursor.partition.clone(), *clock)));
            moves.push(Move { partition: cursor.partition.clone(), from: Some(cursor.from), to: cursor.next });
            leader_epochs.extend(cursor.epoch.map(|epoch| (cursor.partition.clone(), epoch)));
            cursor.from = cursor.next;
            if std::mem::take(&mut cursor.is_held) {
                held.push(cursor.partition.clone());
            }
        }
        let recent_bad = self.intake.budget.as_ref().map_or(0, Budget::recent);
        let (matched_names, last_path) = (self.intake.matched_names().clone(), self.last_path.take());
        Sealed { batch, moves, leader_epochs, event_clocks, matched_names, held, last_path, recent_bad, _turn: turn }
    }
}

/// Dropping the future loses nothing.
async fn next_chunk(rest: &mut Option<Chunk>, reader: &mut dyn Reader) -> Result<Chunk, Problem> {
    match rest.take() {
        Some(chunk) => Ok(chunk),
        None => reader.next().await,
    }
}
