//! A batch of decoded records in, and a batch of the table's rows out.
//!
//! # Invariants
//!
//! - The output has one row for each record, in the same order, whether or not that row is kept.
//! - A record's fault counts only if its row is kept, since a record that the filter discards may be of any shape.

mod requirements;
mod transformer;

pub use requirements::Requirements;
pub use transformer::{Transformed, Transformer};
