//! What a process takes from its machine. Passing it in lets the real code run from a seed.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::FileMemory;

pub trait Clock: Send + Sync {
    /// Milliseconds since the epoch. Intervals are timed on tokio's monotonic clock instead.
    fn now_millis(&self) -> i64;
}

struct SystemClock;

impl Clock for SystemClock {
    fn now_millis(&self) -> i64 {
        chrono::Utc::now().timestamp_millis()
    }
}

#[derive(Clone)]
pub struct Host {
    pub clock: Arc<dyn Clock>,
    /// Names this process in status.
    pub pod: String,
    /// The keepers and workers of one process are given the same.
    pub file_memory: FileMemory,
    random: Arc<Mutex<fastrand::Rng>>,
}

impl Host {
    pub fn new(pod: impl Into<String>, clock: Arc<dyn Clock>, seed: u64) -> Self {
        let random = Arc::new(Mutex::new(fastrand::Rng::with_seed(seed)));
        Self { clock, pod: pod.into(), file_memory: FileMemory::default(), random }
    }

    pub fn system(pod: impl Into<String>) -> Self {
        // The standard hasher's keys come from the operating system, so no two pods draw the same file ids.
        Self::new(pod, Arc::new(SystemClock), RandomState::new().hash_one(()))
    }

    pub fn random(&self) -> u128 {
        self.random.lock().unwrap_or_else(PoisonError::into_inner).u128(..)
    }

    pub fn unique_id(&self) -> String {
        uuid::Builder::from_random_bytes(self.random().to_be_bytes()).into_uuid().to_string()
    }

    /// A pause that doubles from `first` with each attempt, up to `longest`, and is cut at random by up to half.
    pub fn backoff(&self, attempt: u32, first: Duration, longest: Duration) -> Duration {
        let pause = first.saturating_mul(1 << attempt.min(20)).min(longest);
        pause.mul_f64(0.5 + f64::from(self.random() as u8) / 512.0)
    }
}
