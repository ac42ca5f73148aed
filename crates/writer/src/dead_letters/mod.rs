//! Bad records, set aside exactly once.
//!
//! A batch stages its letters beside their folder, its commit names the staged file, and only then does the file move
//! into the folder. So whoever finds a staged file can tell from the ledger whether to publish or delete it.
//! The commit names the folder too, so the file is published there even if the spec has moved on.

mod budget;
mod file;
mod publish;
mod store;

pub(crate) use self::budget::Budget;
pub(crate) use self::publish::publish_committed;
pub use self::store::{DeadLetterFile, DeadLetterStore};
pub use crate::config::DeadLetterSettings;
