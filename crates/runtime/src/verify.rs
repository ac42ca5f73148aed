//! The audit of a table, and of what its writers keep in it.

use tributary_base::Result;
use tributary_maintenance::Audit;
use tributary_source::files::require_whole_journals;
use tributary_storage::Storage;
use tributary_table::require_ledger;

/// Audits a table and its writers' journals. `on_progress` is told how many of how many file groups have been read.
pub async fn verify(storage: &Storage, on_progress: &(dyn Fn(usize, usize) + Sync)) -> Result<Audit> {
    let mut audit = tributary_maintenance::verify(storage, on_progress).await?;
    for (writer_id, checkpoint) in require_ledger(storage).await?.checkpoints {
        audit.unless_damaged(require_whole_journals(storage, &writer_id, &checkpoint.position).await)?;
    }
    Ok(audit)
}
