//! Object stores and local disks, behind one [`Storage`] type: locations, credentials, retries and conditional writes.
//!
//! A store's errors are told apart in this crate and nowhere else, and no message that leaves it holds a secret.

pub mod config;
mod error;
mod opener;
mod problems;
mod storage;
mod terms;

pub use error::{Error, Result};
pub use opener::FolderOpener;
pub use storage::{Storage, Versioned};
pub use terms::Terms;

/// How many small requests are sent to the store at once.
pub const CONCURRENT_REQUESTS: usize = 16;
