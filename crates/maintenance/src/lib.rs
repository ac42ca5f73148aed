//! The table keeper: it creates the table, applies schema changes, rolls back dead writes, runs the table services,
//! syncs catalogs, and reports the ledger.

pub mod catalog;
mod forget;
mod keeper;
mod key_hashes;
mod liveness;
mod maintainer;
mod offsets;
mod rollback;
mod services;
mod verify;
mod write_off;

pub use forget::forget;
pub use keeper::{Keeper, KeeperStatus};
pub use services::{Services, Trigger};
pub use verify::{Audit, Fault, FaultKind, require_no_damage, verify};
pub use write_off::write_off;
