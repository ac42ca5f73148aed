//! The Apache Hudi table format: properties, timeline, file slices, base and log files, keys, merging and schema
//! rules. Table versions differ only in here.

#[cfg(test)]
mod arbitrary;
pub mod archive;
pub mod config;
mod error;
pub mod file;
pub mod foreign;
pub mod inventory;
pub mod keygen;
pub mod log;
pub mod markers;
pub mod merge;
pub mod metadata;
pub mod ordering;
pub mod properties;
pub mod rules;
mod scan;
pub mod schema;
pub mod sizes;
pub mod slice;
mod storage;
pub mod streamer;
mod terms;
pub mod timeline;
pub mod view;

pub use error::{Error, Result};
pub use scan::{committed_schema, scan, scan_columns};
pub use storage::Storage;
pub use terms::Terms;
use tokio::runtime::{Handle, RuntimeFlavor};

/// How many small requests are sent to the store at once.
pub const CONCURRENT_REQUESTS: usize = 16;

/// Runs CPU work without delaying other tasks, such as heartbeats. On a single-threaded runtime it simply runs, which
/// keeps seeded tests deterministic.
pub fn compute<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
