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
pub mod kind;
pub mod log;
pub mod markers;
pub mod merge;
pub mod metadata;
pub mod ordering;
pub mod precedence;
pub mod properties;
pub mod rules;
mod scan;
pub mod schema;
pub mod sizes;
pub mod slice;
pub mod streamer;
pub mod timeline;
pub mod view;

pub use error::{Error, Result};
pub use scan::{committed_schema, scan, scan_columns};
