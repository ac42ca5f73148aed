//! What a worker tells about itself. Status takes its checkpoints from the keeper, which reads them from storage.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::watch;
use tributary_commit::{Problem, Reason, RecordCounts, TopicPartition, Wait};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkerStatus {
    pub activity: Activity,
    pub problem: Option<Problem>,
    pub blocked_by: Option<BlockedBy>,
    /// The partitions of this shard.
    pub partitions: BTreeMap<TopicPartition, PartitionStatus>,
    pub counters: Counters,
    /// Since when it has had records to commit and has stored none, in milliseconds since the epoch.
    pub waiting_since_millis: Option<i64>,
    /// Why the consumer group lacks the committed offsets.
    pub mirror_problem: Option<Problem>,
}

impl WorkerStatus {
    /// `has_progressed` starts the wait anew.
    pub(crate) fn note_waiting(&mut self, now_millis: i64, has_progressed: bool) {
        let is_waiting = self.partitions.values().any(|partition| partition.lag() > Some(0));
        let since = self.waiting_since_millis.filter(|_| !has_progressed);
        self.waiting_since_millis = is_waiting.then(|| since.unwrap_or(now_millis));
    }
}

/// Of this worker's commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    pub commits: u64,
    pub records: RecordCounts,
    /// Of the messages read.
    pub bytes: u64,
    pub unknown_fields: u64,
}

impl std::ops::AddAssign for Counters {
    fn add_assign(&mut self, more: Self) {
        self.commits += more.commits;
        self.records += more.records;
        self.bytes += more.bytes;
        self.unknown_fields += more.unknown_fields;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Starting,
    /// It holds records, or has some to read.
    Committing,
    Idle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedBy {
    /// `None` for the keeper.
    pub writer_id: Option<String>,
    pub pod: String,
    pub since_millis: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionStatus {
    /// `None` while the source does not answer.
    pub end_offset: Option<i64>,
    /// The next offset to read, as the table last showed it to this worker.
    pub committed: Option<i64>,
    /// The first offset not to read.
    pub(crate) stop: Option<i64>,
    /// The timestamp of the partition's first record in each batch that is held, oldest first.
    pub(crate) held: VecDeque<Option<i64>>,
}

impl PartitionStatus {
    /// The offsets that it has yet to commit.
    pub fn lag(&self) -> Option<i64> {
        Some(self.end_offset?.min(self.stop.unwrap_or(i64::MAX)).saturating_sub(self.committed?).max(0))
    }

    pub(crate) fn has_stopped(&self) -> bool {
        self.stop.is_some_and(|stop| self.committed.unwrap_or(0) >= stop)
    }

    /// In milliseconds since the epoch.
    pub fn oldest_uncommitted(&self) -> Option<i64> {
        self.held.front().copied().flatten()
    }
}

/// A worker can have several problems at once, which come and go apart.
#[derive(Default)]
struct Problems {
    /// Why the last session ended, or what this one waits for.
    session: Option<Problem>,
    /// Of the partitions that the session holds back.
    held: Option<Problem>,
    /// What the latest survey met.
    survey: Option<Problem>,
}

/// The first of the problems that need a person, or else the first of all.
pub(crate) fn worst<'a>(problems: impl IntoIterator<Item = &'a Problem>) -> Option<Problem> {
    problems.into_iter().min_by_key(|problem| !problem.reason.stalls()).cloned()
}

/// One problem that speaks for those of several partitions.
pub(crate) fn summary(problems: &BTreeMap<TopicPartition, Problem>) -> Option<Problem> {
    const NAMED: usize = 8;
    let mut summary = worst(problems.values())?;
    let others = problems.iter().filter(|(_, problem)| **problem != summary);
    let mut others: Vec<String> = others.map(|(partition, _)| partition.to_string()).collect();
    if others.len() > NAMED {
        let unnamed = others.split_off(NAMED).len();
        others.push(format!("{unnamed} more"));
    }
    if !others.is_empty() {
        summary.message += &format!(" (also stopped: {})", others.join(", "));
    }
    Some(summary)
}

/// The sending side, which wakes its readers only on a change.
#[derive(Clone, Default)]
pub(crate) struct Reporter {
    status: watch::Sender<WorkerStatus>,
    problems: Arc<Mutex<Problems>>,
}

impl Reporter {
    pub(crate) fn subscribe(&self) -> watch::Receiver<WorkerStatus> {
        self.status.subscribe()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut WorkerStatus)) {
        self.status.send_if_modified(|status| {
            let before = status.clone();
            change(status);
            *status != before
        });
    }

    /// Sets or clears the session's problem. A changed source stays one while the source cannot be asked.
    pub(crate) fn problem(&self, problem: Option<Problem>) {
        self.change_problems(|Problems { session, .. }| {
            let is_lasting = session.as_ref().is_some_and(|earlier| earlier.reason == Reason::SourceChanged);
            if !is_lasting || problem.as_ref().is_none_or(|problem| problem.reason != Reason::SourceUnreachable) {
                *session = problem;
            }
        });
    }

    pub(crate) fn held_partitions(&self, held: &BTreeMap<TopicPartition, Problem>) {
        self.change_problems(|problems| problems.held = summary(held));
    }

    pub(crate) fn survey_problem(&self, problem: Option<Problem>) {
        self.change_problems(|problems| problems.survey = problem);
    }

    pub(crate) fn waiting(&self, wait: Option<Wait>) {
        let mut blocked_by = None;
        self.change_problems(|Problems { session, .. }| match wait {
            None => {
                session.take_if(|problem| matches!(problem.reason, Reason::WaitingForLock | Reason::WaitingForClaim));
            }
            Some(Wait::Lock(error)) => {
                let message = error.unwrap_or_else(|| "another pod holds the table's lock".into());
                *session = Some(Reason::WaitingForLock.because(message));
            }
            Some(Wait::Turn { holder, since_millis }) => {
                let (name, pod) = (holder.writer_id.as_deref().unwrap_or("the keeper"), &holder.pod);
                let message = format!("queued behind an earlier write of {name}, in {pod}");
                *session = Some(Reason::WaitingForClaim.because(message));
                blocked_by = Some(BlockedBy { writer_id: holder.writer_id, pod: holder.pod, since_millis });
            }
        });
        self.update(|status| status.blocked_by = blocked_by);
    }

    fn change_problems(&self, change: impl FnOnce(&mut Problems)) {
        let mut problems = self.problems.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut problems);
        let Problems { session, held, survey } = &*problems;
        // Waiting for other writers is ordinary, and must not hide a partition that is out of reach.
        let is_ordinary = |problem: &&Problem| {
            matches!(problem.reason, Reason::WaitingForLock | Reason::WaitingForClaim | Reason::Superseded)
        };
        let (ordinary, serious): (Vec<_>, Vec<_>) =
            [session, held, survey].into_iter().flatten().partition(is_ordinary);
        let shown = worst(serious.into_iter().chain(ordinary));
        self.update(|status| status.problem = shown);
    }
}
