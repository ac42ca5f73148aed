//! Reads back the records that a writer set aside.

use tributary_base::{Reason, Result};
pub use tributary_decode::Letter;
use tributary_table::require_ledger;
use tributary_writer::dead_letters::DeadLetterStore;

use crate::config::invalid;
use crate::writers::Writer;

/// Visits each commit's letters, oldest first, with its time in milliseconds since the epoch. They are those in
/// `location`, or in the one that the writer has now.
pub async fn visit<E: From<tributary_base::Problem>>(
    writer: &Writer,
    location: Option<&str>,
    since_millis: i64,
    mut visit: impl FnMut(i64, Vec<Letter>) -> Result<(), E>,
) -> Result<(), E> {
    let no_location = || invalid(format!("StreamWriter {} has no badRecords.location", writer.name.name));
    let current = writer.spec.bad_records.as_ref().and_then(|policy| policy.location.as_deref());
    let location = location.or(current).ok_or_else(no_location)?;
    let (folder, table) = (writer.stores.beside("badRecords.location", location)?, writer.stores.table()?);
    let ledger = match require_ledger(&table).await {
        Err(problem) if problem.reason == Reason::TableNotReady => return Ok(()),
        ledger => ledger?,
    };
    let store = DeadLetterStore::new(&folder, &table, writer.id());
    for file in store.files().await? {
        let millis = ledger.moment_of(file.instant);
        if millis >= since_millis {
            visit(millis, store.read(&file).await?)?;
        }
    }
    Ok(())
}
