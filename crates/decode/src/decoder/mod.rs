//! The path of a message, whatever its format.
//!
//! `split.rs` gives each record a message of its own. `batch.rs` takes each message of a chunk in turn. `documents.rs` takes off its framing, `message.rs` finds what a
//! transform's path points at, and `row.rs` makes its row. The other files are the checks and collections that those
//! use.

pub(crate) mod batch;
pub(crate) mod delete_check;
pub(crate) mod documents;
mod file_columns;
pub(crate) mod first_schema;
mod folders;
pub(crate) mod key_finder;
pub(crate) mod message;
mod name_check;
mod row;
mod split;
mod table_names;
mod tested;
