//! A reader that passes on only what continues the log which it has read so far.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;
use tributary_base::{Reason, Result, sabotaged};
use tributary_decode::Chunk;
use tributary_ledger::Offset;

use crate::source::{Reader, Source};
use crate::state::SourceState;
use crate::truncation::{Tail, Verdict, judge};

/// The latest answer of a source that is described at regular times.
pub type SourcePolls = watch::Receiver<Option<Result<SourceState>>>;

/// What this reader has passed on is one unbroken history, and so may be committed even after it has failed. A log that
/// is truncated under it gives the error `OffsetsExpired`. After any other error it may be asked again.
///
/// Two records of one epoch have one leader, whose log holds all between them. So it checks only where the epoch changes
/// from one record to the next, and when a poll shows a new leader.
pub struct CheckedReader {
    source: Arc<dyn Source>,
    polls: SourcePolls,
    /// It is opened at the tails when it is first needed, and again after an error.
    inner: Option<Box<dyn Reader>>,
    tails: Vec<Tail>,
    /// For each tail, the epoch of the leader in whose log it was found at the start.
    first_leaders: Vec<Option<i32>>,
    /// For each tail, the later leader in whose log it was last found, and where it stood then.
    confirmed: Vec<Option<(Option<i32>, Offset)>>,
    /// A chunk that is read and not checked yet. It is kept here because `next` may be dropped at any await.
    unchecked: Option<Chunk>,
    has_new_poll: bool,
}

/// The tail of a partition just before a record of another leader epoch.
struct EpochChange {
    /// The index of the partition among the tails.
    partition: usize,
    before: Tail,
}

impl CheckedReader {
    /// Reads on from tails that have been found to continue in `state`.
    pub fn new(source: Arc<dyn Source>, polls: SourcePolls, state: &SourceState, tails: Vec<Tail>) -> Self {
        let first_leaders = tails.iter().map(|tail| state.leader_epoch(&tail.partition)).collect();
        let confirmed = vec![None; tails.len()];
        Self { source, polls, inner: None, tails, first_leaders, confirmed, unchecked: None, has_new_poll: false }
    }

    async fn wait_for_chunk_or_poll(&mut self) -> Result<()> {
        let inner = match &mut self.inner {
            Some(inner) => inner,
            closed => {
                let positions: Vec<_> = self.tails.iter().map(|tail| (tail.partition.clone(), tail.next)).collect();
                closed.insert(self.source.open(&positions).await?)
            }
        };
        tokio::select! {
            biased;
            Ok(()) = self.polls.changed() => self.has_new_poll = true,
            chunk = inner.next() => self.unchecked = Some(chunk.inspect_err(|_| self.inner = None)?),
        }
        Ok(())
    }

    /// Finds a log that was cut and has shown no record since. A partition that cannot say is asked again later.
    async fn check_new_leaders(&mut self) -> Result<()> {
        let (indexes, doubted): (Vec<usize>, Vec<Tail>) = self.tails_with_new_leaders().into_iter().unzip();
        if doubted.is_empty() || sabotaged!(NoEpochCheckWhileReading) {
            return Ok(());
        }
        // The poll may be older than the tails.
        let Ok(state) = self.source.describe().await else { return Ok(()) };
        let Ok(verdicts) = judge(&*self.source, &state, &doubted).await else { return Ok(()) };
        for ((index, tail), verdict) in indexes.into_iter().zip(&doubted).zip(verdicts) {
            match verdict {
                Verdict::DivergesAt(_) => return require_continued(tail, verdict),
                Verdict::Continues => self.confirmed[index] = Some((state.leader_epoch(&tail.partition), tail.next)),
                Verdict::Undecided(_) => {}
            }
        }
        Ok(())
    }

    fn tails_with_new_leaders(&self) -> Vec<(usize, Tail)> {
        let poll = self.polls.borrow();
        let Some(Ok(state)) = &*poll else { return Vec::new() };
        let mut doubted = Vec::new();
        for (index, tail) in self.tails.iter().enumerate() {
            let leader = state.leader_epoch(&tail.partition);
            let has_read_from_it = leader == tail.epoch.map(|epoch| epoch.number);
            let is_confirmed = self.confirmed[index] == Some((leader, tail.next));
            if self.has_new_leader(state, index) && !has_read_from_it && !is_confirmed {
                doubted.push((index, tail.clone()));
            }
        }
        doubted
    }

    async fn check_epoch_changes(&mut self, changes: Vec<EpochChange>) -> Result<()> {
        if changes.is_empty() || sabotaged!(NoEpochCheckWhileReading) {
            return Ok(());
        }
        let state = self.source.describe().await?;
        // While the first leader still leads, everything has come from one log.
        let is_in_doubt = |change: &EpochChange| {
            state.readable(&change.before.partition).is_none() || self.has_new_leader(&state, change.partition)
        };
        let doubted: Vec<Tail> = changes.into_iter().filter(is_in_doubt).map(|change| change.before).collect();
        for (tail, verdict) in doubted.iter().zip(judge(&*self.source, &state, &doubted).await?) {
            require_continued(tail, verdict)?;
        }
        Ok(())
    }

    fn has_new_leader(&self, state: &SourceState, index: usize) -> bool {
        let current = state.leader_epoch(&self.tails[index].partition);
        current.is_some() && current != self.first_leaders[index]
    }
}

#[async_trait]
impl Reader for CheckedReader {
    async fn next(&mut self) -> Result<Chunk> {
        loop {
            if self.has_new_poll {
                self.check_new_leaders().await?;
                self.has_new_poll = false;
            }
            if let Some(chunk) = &self.unchecked {
                let mut tails = self.tails.clone();
                let changes = follow(&mut tails, chunk);
                self.check_epoch_changes(changes).await?;
                self.tails = tails;
                return Ok(self.unchecked.take().unwrap_or_default());
            }
            self.wait_for_chunk_or_poll().await?;
        }
    }
}

/// Moves the tails past a chunk, and returns the places in it where a partition's leader epoch changes.
fn follow(tails: &mut [Tail], chunk: &Chunk) -> Vec<EpochChange> {
    let mut changes = Vec::new();
    for message in &chunk.messages {
        let tail = &mut tails[message.partition];
        if let (Some(known), Some(number)) = (tail.epoch, message.leader_epoch)
            && known.number != number
        {
            let before = Tail { next: message.offset, ..tail.clone() };
            changes.push(EpochChange { partition: message.partition, before });
        }
        tail.pass(message);
    }
    for end in &chunk.ends {
        let tail = &mut tails[end.partition];
        tail.next = tail.next.max(end.offset);
    }
    changes
}

/// The next session judges the checkpoint, which may lie before the parting.
fn require_continued(tail: &Tail, verdict: Verdict) -> Result<()> {
    match verdict {
        Verdict::Continues => Ok(()),
        Verdict::DivergesAt(offset) => Err(Reason::OffsetsExpired
            .because(format_args!("Kafka truncated {} to offset {offset} as it was read", tail.partition))),
        Verdict::Undecided(problem) => Err(problem),
    }
}
