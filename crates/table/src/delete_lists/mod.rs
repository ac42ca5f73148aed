//! The files that remember deleted keys. The ledger names them, and `docs/architecture.md` says why they are needed.

mod deletion;
mod file;

use std::sync::Arc;

pub use deletion::{Deletion, Origin, Removal};
pub use file::{DeletedKey, ListReader, ListWriter};
use tributary_base::{Reason, Result};
use tributary_ledger::{Attempt, Conflict};

use crate::table::Table;

/// Turns a failure to read a list into a conflict, if the lists have been merged. A process that stood still may look
/// for a list that has since been removed, and that is no fault of the table.
pub async fn unless_merged<T>(table: &mut Table, read: Result<T>) -> Attempt<T> {
    if read.as_ref().is_err_and(|problem| problem.reason == Reason::TableDamaged) {
        let known = Arc::clone(table.ledger());
        table.sync().await?;
        if !table.ledger().deletes.lists.starts_with(&known.deletes.lists) {
            return Err(Conflict::ListsMerged.into());
        }
    }
    Ok(read?)
}
