//! Keeps CPU work from holding up the async runtime.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs CPU work without delaying other tasks, such as heartbeats. On a single-threaded runtime it simply runs, which
/// keeps seeded tests deterministic.
pub fn compute<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
