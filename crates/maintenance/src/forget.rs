//! Drops the checkpoint of a writer that is gone.

use tributary_base::{Host, Reason, Result};
use tributary_ledger::{Outcome, Proposal};
use tributary_storage::Storage;
use tributary_table::{Access, require_ledger};

use crate::author::keeper_author;

/// Drops a writer's checkpoint. That takes a commit, so that a ledger rebuilt from the commits does not bring the
/// checkpoint back.
pub async fn forget(storage: Storage, writer_id: &str, host: Host) -> Result<Outcome> {
    let ledger = require_ledger(&storage).await?;
    if !ledger.checkpoints.contains_key(writer_id) {
        return Err(Reason::InvalidSpec.because(format_args!("the table has no checkpoint of {writer_id}")));
    }
    if ledger.pending.values().any(|pending| pending.author.writer_id.as_deref() == Some(writer_id)) {
        return Err(Reason::WriterIdInUse.because(format_args!("{writer_id} has a write under way")));
    }
    let author = keeper_author(&host);
    let mut table = tributary_table::open(&Access::with_own_lock(storage, host), &ledger.owner).await?;
    tributary_table::require_committable(&mut table).await?;
    let proposal = Proposal { forgets: Some(writer_id.to_owned()), ..Proposal::default() };
    tributary_table::commit_empty(&mut table, &author, proposal).await
}
