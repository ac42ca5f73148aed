//! The ledger, checkpoints and the commit protocol.

mod checkpoint;
mod lock;
mod problem;
mod storage_problem;

pub use checkpoint::TopicPartition;
pub use lock::{Lock, LockGuard, ProcessLock};
pub use problem::{Problem, Reason, Result};
