//! Turns a batch of decoded records into a batch of the table's rows.
//!
//! The [`Transformer`] applies a writer's `transform`. The [`Requirements`] then find the rows that the table cannot
//! take. The transform's settings are in the `decode` crate, since they also decide what is decoded.
//!
//! # Invariants
//!
//! - The output has one row for each record, in the same order, whether or not that row is kept.
//! - A record's fault counts only if its row is kept, since a record that the filter discards may be of any shape.

#![warn(missing_docs)]

mod requirements;
mod transformer;

pub use requirements::Requirements;
pub use transformer::{Transformed, Transformer};
