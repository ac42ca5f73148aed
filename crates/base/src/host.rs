//! What a process takes from its machine. Passing it in lets the real code run from a seed.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::{FileMemory, Rest};

/// A wall clock.
pub trait Clock: Send + Sync {
    /// Returns the milliseconds since the Unix epoch. Intervals are timed on tokio's monotonic clock instead.
    fn now_millis(&self) -> i64;
}

struct SystemClock;

impl Clock for SystemClock {
    fn now_millis(&self) -> i64 {
        chrono::Utc::now().timestamp_millis()
    }
}

/// A process's clock, name, memory for files and source of randomness. Its clones share them.
#[derive(Clone)]
pub struct Host {
    /// The wall clock.
    pub clock: Arc<dyn Clock>,
    /// The name of this process in status.
    pub pod: String,
    /// The budget for rewriting files. The keepers and workers of one process are given the same.
    pub file_memory: FileMemory,
    /// It is set if this process runs the table's keeper and all of its workers, beside those of many other tables.
    pub rest: Option<Rest>,
    random: Arc<Mutex<fastrand::Rng>>,
}

impl Host {
    /// Makes a host whose random numbers follow from `seed`.
    pub fn new(pod: impl Into<String>, clock: Arc<dyn Clock>, seed: u64) -> Self {
        let random = Arc::new(Mutex::new(fastrand::Rng::with_seed(seed)));
        Self { clock, pod: pod.into(), file_memory: FileMemory::default(), rest: None, random }
    }

    /// Makes a host with the machine's own clock and randomness.
    pub fn system(pod: impl Into<String>) -> Self {
        // The standard hasher's keys come from the operating system, so no two pods draw the same file ids.
        Self::new(pod, Arc::new(SystemClock), RandomState::new().hash_one(()))
    }

    /// Draws a random number.
    pub fn random(&self) -> u128 {
        self.random.lock().unwrap_or_else(PoisonError::into_inner).u128(..)
    }

    /// Draws a random UUID.
    pub fn unique_id(&self) -> String {
        uuid::Builder::from_random_bytes(self.random().to_be_bytes()).into_uuid().to_string()
    }

    /// Returns a pause that doubles from `first` with each attempt, up to `longest`, and is cut at random by up to
    /// half.
    pub fn backoff(&self, attempt: u32, first: Duration, longest: Duration) -> Duration {
        let pause = first.saturating_mul(1 << attempt.min(20)).min(longest);
        pause.mul_f64(0.5 + f64::from(self.random() as u8) / 512.0)
    }
}
