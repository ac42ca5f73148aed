//! What other engines read to find and query a table. Today that is its entry in a Hive metastore or in AWS Glue.
//!
//! A [`CatalogSync`] follows a table, and keeps each of its [`Target`]s in step with it.
//!
//! # Invariants
//!
//! - Publishing takes no lock and decides no change to the table. So a catalog that fails or hangs delays nothing but
//!   itself.
//! - A catalog's tables and partitions are added and updated, and never dropped.
//! - Every step may be repeated, and by two processes at once.

#![warn(missing_docs)]

mod catalog;

pub use catalog::{Catalog, CatalogStatus, CatalogSync, Column, Entry, Found, Glue, HiveMetastore, Partition, Target};
