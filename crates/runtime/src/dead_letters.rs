//! Reads back the records that a writer set aside.

use tributary_commit::{Result, read_ledger};
pub use tributary_writer::dead_letters::Letter;
use tributary_writer::dead_letters::Mailbox;

use crate::Subject;
use crate::config::invalid;

/// Visits each commit's letters, oldest first, with its time in milliseconds since the epoch.
pub async fn visit<E: From<tributary_commit::Problem>>(
    subject: &Subject,
    since_millis: i64,
    mut visit: impl FnMut(i64, Vec<Letter>) -> Result<(), E>,
) -> Result<(), E> {
    let writer = subject.writer();
    let no_location = || invalid(format!("StreamWriter {} has no badRecords.location", writer.name.name));
    let location = writer.spec.bad_records.as_ref().and_then(|it| it.location.as_ref()).ok_or_else(no_location)?;
    let (folder, table) = (writer.stores.beside("badRecords.location", location)?, writer.stores.table()?);
    let Some(ledger) = read_ledger(&table).await? else { return Ok(()) };
    let mailbox = Mailbox::new(&folder, &table, writer.spec.writer_id(&writer.name.name));
    for (instant, path, size) in mailbox.files().await? {
        if ledger.moment_of(instant) >= since_millis {
            visit(ledger.moment_of(instant), mailbox.read(&path, size).await?)?;
        }
    }
    Ok(())
}
