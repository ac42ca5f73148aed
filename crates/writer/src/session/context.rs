//! What all of a worker's sessions share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tributary_commit::{Author, Checkpoint, Clock, PartitionPosition, Result, Stop, TopicPartition};

use crate::source::{Source, SourceState};
use crate::status::{Reporter, summary};
use crate::{WorkerConfig, positions};

/// How often the source is asked for its partitions and their ends.
pub(crate) const SURVEY_INTERVAL: Duration = Duration::from_secs(5);

/// The source's latest answer.
pub(crate) type Surveys = watch::Receiver<Option<Result<SourceState>>>;

pub(crate) struct Context {
    pub(crate) config: WorkerConfig,
    pub(crate) source: Arc<dyn Source>,
    pub(crate) author: Author,
    pub(crate) reporter: Reporter,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) on_commit: OnceLock<Box<dyn Fn(Duration) + Send + Sync>>,
    pub(crate) recalled: Mutex<Recalled>,
    /// The reader's copy of each survey. A channel wakes its waiters in a random order, so one that the session shared
    /// would keep a simulated run from being replayed.
    pub(crate) reader_surveys: watch::Sender<Option<Result<SourceState>>>,
}

/// What one session leaves to the next, and to the surveys.
#[derive(Default)]
pub(crate) struct Recalled {
    /// The stop as it was last seen, which decides whose each partition is.
    pub(super) stop: Option<Stop>,
    /// What is known of each log, for a table that cannot store it until it is upgraded.
    pub(super) logs: BTreeMap<TopicPartition, PartitionPosition>,
}

impl Recalled {
    /// Adds what the ledger could not store.
    pub(super) fn complete(&self, checkpoint: &mut Checkpoint) {
        for (partition, known) in &self.logs {
            if let Some(stored) = checkpoint.position_mut(partition).filter(|stored| stored.is_same_place(known)) {
                stored.learn(known);
            }
        }
    }
}

impl Context {
    pub(super) fn recalled(&self) -> MutexGuard<'_, Recalled> {
        self.recalled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks the source what it holds. Status shows the shard's end offsets, and whatever did not answer.
    pub(crate) async fn survey(&self) -> Result<SourceState> {
        let answer = self.source.describe().await;
        let owned = match &answer {
            Ok(state) => positions::of_shard(&self.config, state, self.recalled().stop.as_ref()),
            Err(_) => Vec::new(),
        };
        let mut outages = BTreeMap::new();
        self.reporter.update(|status| {
            status.partitions.values_mut().for_each(|partition| partition.end_offset = None);
            if let Ok(state) = &answer {
                status
                    .partitions
                    .retain(|at, _| owned.binary_search(at).is_ok() && state.topics.contains_key(&at.topic));
                for at in owned.iter().filter(|at| state.topics.contains_key(&at.topic)) {
                    let partition = status.partitions.entry(at.clone()).or_default();
                    partition.end_offset = state.readable(at).map(|readable| readable.end);
                    outages.extend(state.outage(at).filter(|_| !partition.has_stopped()).map(|it| (at.clone(), it)));
                }
            }
            status.note_waiting(self.clock.now_millis(), false);
        });
        self.reporter.survey_problem(answer.as_ref().err().cloned().or_else(|| summary(&outages)));
        answer
    }
}
