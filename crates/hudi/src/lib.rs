//! The Apache Hudi table format: properties, timeline, file slices, base and log files, keys, merging and schema
//! rules.
//!
//! To read a table, start at [`view::TableView`], which finds the committed files from the [`timeline`], and at
//! [`scan()`], which merges them into rows.
//!
//! # Invariants
//!
//! - Table versions differ only in this crate.
//! - It decides no commit. The `ledger` crate does that, and this crate only spells the result as Hudi would.

#![warn(missing_docs)]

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
pub mod time_text;
pub mod timeline;
pub mod view;

pub use error::{Error, Result};
pub use scan::{committed_schema, scan, scan_columns};
