//! Gives up the committed files that are gone for good, so that writers and services go on without them.

use tributary_commit::{Reason, Result, read_ledger};
use tributary_hudi::slice::Detail;
use tributary_hudi::view::{FlawKind, TableView};
use tributary_hudi::{Storage, inventory};

/// Returns the paths of the missing files. They are given up only if `is_applied`.
pub async fn write_off(storage: &Storage, is_applied: bool) -> Result<Vec<String>> {
    let missing = || Reason::ForeignTable.because(format_args!("{} is not a Tributary table", storage.location()));
    let ledger = read_ledger(storage).await?.ok_or_else(missing)?;
    let mut view = TableView::new(storage.clone(), ledger.definition.config.version, Detail::History);
    view.refresh(None).await?;
    view.load_all().await?;
    let lost = view.flaws().filter(|(_, flaw)| flaw.kind == FlawKind::Missing);
    let lost: Vec<String> = lost.map(|(_, flaw)| flaw.path.clone()).collect();
    if is_applied && !lost.is_empty() {
        inventory::write_off(storage, lost.clone()).await?;
    }
    Ok(lost)
}
