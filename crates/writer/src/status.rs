//! What a worker tells about itself. Status takes its checkpoints from the keeper, which reads them from storage.

use std::collections::{BTreeMap, VecDeque};

use tokio::sync::watch;
use tributary_commit::{Problem, Reason, TopicPartition, Wait};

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
    pub rows: u64,
    /// Of the messages read.
    pub bytes: u64,
    pub dead_letters: u64,
    pub unknown_fields: u64,
}

impl std::ops::AddAssign for Counters {
    fn add_assign(&mut self, more: Self) {
        self.commits += more.commits;
        self.rows += more.rows;
        self.bytes += more.bytes;
        self.dead_letters += more.dead_letters;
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

    /// In milliseconds since the epoch.
    pub fn oldest_uncommitted(&self) -> Option<i64> {
        self.held.front().copied().flatten()
    }
}

/// The sending side, which wakes its readers only on a change.
#[derive(Clone, Default)]
pub(crate) struct Reporter(watch::Sender<WorkerStatus>);

impl Reporter {
    pub(crate) fn subscribe(&self) -> watch::Receiver<WorkerStatus> {
        self.0.subscribe()
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut WorkerStatus)) {
        self.0.send_if_modified(|status| {
            let before = status.clone();
            change(status);
            *status != before
        });
    }

    pub(crate) fn problem(&self, problem: Option<Problem>) {
        self.update(|status| status.problem = problem);
    }

    pub(crate) fn waiting(&self, wait: Option<Wait>) {
        self.update(|status| {
            status.blocked_by = None;
            match wait {
                None => {
                    let is_wait = |reason| matches!(reason, Reason::WaitingForLock | Reason::WaitingForClaim);
                    status.problem.take_if(|problem| is_wait(problem.reason));
                }
                Some(Wait::Lock(error)) => {
                    let message = error.unwrap_or_else(|| "another pod holds the table's lock".into());
                    status.problem = Some(Reason::WaitingForLock.because(message));
                }
                Some(Wait::Turn { holder, since_millis }) => {
                    let (name, pod) = (holder.writer_id.as_deref().unwrap_or("the keeper"), &holder.pod);
                    let message = format!("queued behind an earlier write of {name}, in {pod}");
                    status.problem = Some(Reason::WaitingForClaim.because(message));
                    status.blocked_by = Some(BlockedBy { writer_id: holder.writer_id, pod: holder.pod, since_millis });
                }
            }
        });
    }
}
