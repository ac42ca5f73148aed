//! The ingestion writer. It reads a source, turns the records into rows, stores them in files, and commits.
//!
//! A [`Worker`] is one shard of one writer, and runs one session after another. A session starts at the committed
//! checkpoint, and ends at the first doubt. So recovery from any failure is the same as a start.
//!
//! # Invariants
//!
//! - A batch's rows and its offsets are committed together, or not at all.
//! - Every record that is read is applied, outdated, filtered or a dead letter, and its commit says which.
//! - A worker holds at most two batches: one that fills, and one that is being written.

mod batch;
mod batch_limit;
mod batcher;
mod config;
mod context;
pub mod dead_letters;
mod intake;
mod mirror;
mod pack;
mod pipeline;
pub mod preview;
#[cfg(test)]
mod record_tests;
mod retry;
mod session;
mod status;
mod worker;
mod write;

pub use config::WorkerConfig;
pub use status::{Activity, BlockedBy, Counters, PartitionStatus, WorkerStatus};
pub use worker::Worker;
