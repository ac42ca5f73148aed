//! A reader that passes on only what continues the log which it has read so far.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::time::sleep;
use tributary_commit::{LeaderEpoch, Reason, Result};

use super::{Tail, Verdict, judge};
use crate::patience::{Patience, RETRY_INTERVAL};
use crate::session::{Context, Surveys};
use crate::source::{Chunk, Reader, SourceState};

/// What it has passed on is one unbroken history, and so may be committed even after it has failed.
///
/// Two records of one epoch have one writer, whose log holds all between them. So it checks only where the epoch
/// changes from one record to the next, and when a survey shows a new leader.
pub(crate) struct CheckedReader {
    context: Arc<Context>,
    surveys: Surveys,
    /// `None` until it is opened at the tails.
    inner: Option<Box<dyn Reader>>,
    tails: Vec<Tail>,
    /// For each tail, the epoch of the leader in whose log it was found at the start.
    first_leaders: Vec<Option<i32>>,
    /// Read and not checked yet. It is kept here because `next` may be dropped at any await.
    unchecked: Option<Chunk>,
    is_review_due: bool,
    /// Set in an atomic run, which would lose all that it has read with its reader.
    patience: Option<Patience>,
    is_failing: bool,
}

impl CheckedReader {
    /// The tails have been judged to continue in `state`.
    pub(crate) fn new(context: Arc<Context>, state: &SourceState, tails: Vec<Tail>) -> Self {
        let surveys = context.reader_surveys.subscribe();
        Self {
            first_leaders: tails.iter().map(|tail| state.leader_epoch(&tail.partition)).collect(),
            patience: context.config.is_atomic.then(|| Patience::new(&context.config)),
            context,
            surveys,
            inner: None,
            tails,
            unchecked: None,
            is_review_due: false,
            is_failing: false,
        }
    }

    async fn next_checked(&mut self) -> Result<Chunk> {
        loop {
            if self.is_review_due {
                self.review().await?;
                self.is_review_due = false;
            }
            if let Some(chunk) = self.unchecked.as_ref() {
                let (seams, epochs) = follow(&self.tails, chunk);
                self.check_seams(seams).await?;
                let chunk = self.unchecked.take().unwrap_or_default();
                self.pass(&chunk, epochs);
                return Ok(chunk);
            }
            let inner = match &mut self.inner {
                Some(inner) => inner,
                closed => {
                    let positions: Vec<_> = self.tails.iter().map(|tail| (tail.partition.clone(), tail.next)).collect();
                    closed.insert(self.context.source.open(&positions).await?)
                }
            };
            tokio::select! {
                biased;
                Ok(()) = self.surveys.changed() => self.is_review_due = true,
                chunk = inner.next() => self.unchecked = Some(chunk.inspect_err(|_| self.inner = None)?),
            }
        }
    }

    /// Finds a log that was cut and has shown no record since. A partition that cannot say is asked again later.
    async fn review(&mut self) -> Result<()> {
        let doubted: Vec<Tail> = match &*self.surveys.borrow() {
            Some(Ok(state)) => {
                let has_other_leader =
                    |tail: &Tail| state.leader_epoch(&tail.partition) != tail.epoch.map(|it| it.number);
                let tails = self.tails.iter().enumerate();
                let tails = tails.filter(|(place, tail)| self.has_new_leader(state, *place) && has_other_leader(tail));
                tails.map(|(_, tail)| tail.clone()).collect()
            }
            _ => Vec::new(),
        };
        if doubted.is_empty() || is_switched_off() {
            return Ok(());
        }
        // The survey may be older than the tails.
        let source = Arc::clone(&self.context.source);
        let Ok(state) = source.describe().await else { return Ok(()) };
        let Ok(verdicts) = judge(&*source, &state, &doubted).await else { return Ok(()) };
        let partings = doubted.iter().zip(verdicts).filter(|(_, verdict)| matches!(verdict, Verdict::PartsAt(_)));
        partings.into_iter().try_for_each(|(tail, verdict)| require_continued(tail, verdict))
    }

    async fn check_seams(&mut self, seams: Vec<(usize, Tail)>) -> Result<()> {
        if seams.is_empty() || is_switched_off() {
            return Ok(());
        }
        let source = Arc::clone(&self.context.source);
        let state = source.describe().await?;
        // Under the first leader still, everything has come from one log.
        let is_in_doubt = |(place, tail): &(usize, Tail)| {
            state.readable(&tail.partition).is_none() || self.has_new_leader(&state, *place)
        };
        let doubted: Vec<Tail> = seams.into_iter().filter(is_in_doubt).map(|(_, tail)| tail).collect();
        let verdicts = judge(&*source, &state, &doubted).await?;
        doubted.iter().zip(verdicts).try_for_each(|(tail, verdict)| require_continued(tail, verdict))
    }

    fn has_new_leader(&self, state: &SourceState, place: usize) -> bool {
        let current = state.leader_epoch(&self.tails[place].partition);
        current.is_some() && current != self.first_leaders[place]
    }

    fn pass(&mut self, chunk: &Chunk, epochs: Vec<Option<LeaderEpoch>>) {
        let after_messages = chunk.messages.iter().map(|message| (message.partition, message.offset + 1));
        for (place, next) in after_messages.chain(chunk.ends.iter().copied()) {
            self.tails[place].next = self.tails[place].next.max(next);
        }
        self.tails.iter_mut().zip(epochs).for_each(|(tail, epoch)| tail.epoch = epoch);
    }
}

#[async_trait]
impl Reader for CheckedReader {
    async fn next(&mut self) -> Result<Chunk> {
        loop {
            match (self.next_checked().await, &mut self.patience) {
                (Ok(chunk), Some(patience)) if self.is_failing => {
                    patience.note_success();
                    self.is_failing = false;
                    self.context.reporter.problem(None);
                    return Ok(chunk);
                }
                (Err(problem), Some(patience)) => {
                    patience.bear(problem.clone())?;
                    self.is_failing = true;
                    self.context.reporter.problem(Some(problem));
                    sleep(RETRY_INTERVAL).await;
                }
                (outcome, _) => return outcome,
            }
        }
    }
}

/// Returns the tail just before each record that begins another epoch, with its place among the tails; and what is
/// known of each log after the chunk.
fn follow(tails: &[Tail], chunk: &Chunk) -> (Vec<(usize, Tail)>, Vec<Option<LeaderEpoch>>) {
    let mut epochs: Vec<_> = tails.iter().map(|tail| tail.epoch).collect();
    let mut seams = Vec::new();
    for message in &chunk.messages {
        let Some(number) = message.leader_epoch else { continue };
        let known = &mut epochs[message.partition];
        if known.is_some_and(|known| known.number != number) {
            let partition = tails[message.partition].partition.clone();
            seams.push((message.partition, Tail { partition, next: message.offset, epoch: *known }));
        }
        *known = Some(LeaderEpoch::after_record(*known, number, message.offset));
    }
    (seams, epochs)
}

/// The next session judges the checkpoint, which may lie before the parting.
fn require_continued(Tail { partition, .. }: &Tail, verdict: Verdict) -> Result<()> {
    match verdict {
        Verdict::Continues => Ok(()),
        Verdict::PartsAt(offset) => {
            Err(Reason::Superseded
                .because(format_args!("Kafka truncated {partition} to offset {offset} as it was read")))
        }
        Verdict::Undecided(problem) => Err(problem),
    }
}

fn is_switched_off() -> bool {
    #[cfg(feature = "sabotage")]
    if tributary_commit::sabotage::Sabotage::NoEpochCheckWhileReading.is_active() {
        return true;
    }
    false
}
