//! The Apache Hudi table format: properties, timeline, file slices, base and log files, keys, merging and schema
//! rules. Table versions differ only in here.

pub mod config;
mod error;
pub mod keygen;
pub mod schema;
mod storage;

pub use error::{Error, Result};
pub use storage::Storage;
