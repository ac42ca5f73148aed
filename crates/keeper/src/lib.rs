//! The table keeper: it creates the table, applies schema changes, rolls back dead writes, and reports the ledger.

mod keeper;
mod liveness;
mod rollback;

pub use keeper::{Keeper, KeeperStatus};
