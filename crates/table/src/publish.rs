//! Puts the files of a decided change on the timeline. Anybody may do that, any number of times.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use tributary_base::{Host, Problem, Result, sabotaged};
use tributary_hudi::config::TableVersion;
use tributary_hudi::timeline::{self, Timeline};
use tributary_hudi::{Error, metadata};
use tributary_ledger::{Content, LEDGER_PATH, Ledger, Publication, TimelineFile};
use tributary_storage::{RequestConditions, Storage};

/// It holds the plans and results of services that are too large for the ledger, and their intermediate files.
pub(crate) const STAGING_FOLDER: &str = ".hoodie/.aux/tributary/staged";
/// Larger files are staged beside the ledger, since every change reads and writes the ledger whole.
const MAX_INLINE_BYTES: usize = 64 << 10;

/// Makes the publications for a ledger that is about to be stored. Large files are stored in `staging` first.
pub(crate) async fn publications_of(
    files: Vec<TimelineFile>,
    storage: &Storage,
    host: &Host,
    staging: &str,
) -> Result<Vec<Publication>> {
    let mut publications = Vec::new();
    for file in files {
        if file.bytes.len() <= MAX_INLINE_BYTES {
            publications.push(Publication::inline(file));
        } else {
            // Each try has its own name, since an earlier one may yet turn out to have been decided.
            let staged_at = format!("{staging}/{}", host.unique_id());
            storage.put(&staged_at, file.bytes).await?;
            publications.push(Publication { path: file.path, content: Content::Staged(staged_at) });
        }
    }
    Ok(publications)
}

/// Publishes a file of a change that this process has just decided.
pub(crate) async fn publish(file: &Publication, storage: &Storage) -> Result<()> {
    if let Some(bytes) = bytes_of(file, storage).await? {
        storage.put_if_absent(&file.path, bytes).await?;
    }
    Ok(())
}

/// Publishes the last change of a ledger that was read, in case its own process has died first.
pub(crate) async fn roll_forward(ledger: &Ledger, storage: &Storage, host: &Host) -> Result<()> {
    if sabotaged!(NoRollForward) && ledger.sequence > 1 {
        return Ok(());
    }
    for file in &ledger.publications {
        RequestConditions::prompt(host).apply(publish_if_due(file, storage, ledger.definition.config.version)).await?;
    }
    Ok(())
}

/// Publishes the file if it has yet to appear, or mends it if it is cut short.
pub(crate) async fn publish_if_due(file: &Publication, storage: &Storage, version: TableVersion) -> Result<()> {
    if let Some(published) = storage.head_if_present(&file.path).await? {
        // The table's properties are no instant, and another engine may rightly shorten those.
        if let Content::Base64(text) = &file.content
            && published.size < decoded_length(text)
            && file.instant().is_some()
        {
            storage.replace(&file.path, decode(text)?).await?;
        }
        return Ok(());
    }
    if is_due(file, storage, version).await?
        && let Some(bytes) = bytes_of(file, storage).await?
    {
        if let Content::Staged(path) = &file.content {
            metadata::require_whole(path, &bytes).map_err(|_| lost_staging(path, "cut short"))?;
        }
        storage.put_if_absent(&file.path, bytes).await?;
    }
    Ok(())
}

/// Tells whether a file that is not there has yet to appear. One that another engine has archived or undone must not
/// come back.
async fn is_due(file: &Publication, storage: &Storage, version: TableVersion) -> Result<bool> {
    let Some(instant) = file.instant() else { return Ok(true) };
    if instant.completed().is_none() {
        return Ok(!Timeline::load(storage, version).await?.has_archived(instant.time));
    }
    // An instant is pending on the timeline from before it is decided until it is published.
    let (folder, time) = (timeline::folder(version), instant.time);
    Ok(!storage.list_between(folder, &time.to_string(), &format!("{time}~")).await?.is_empty())
}

/// Gives `None` if the file is published, and its staged bytes have been removed.
async fn bytes_of(file: &Publication, storage: &Storage) -> Result<Option<Bytes>> {
    match &file.content {
        Content::Base64(text) => decode(text).map(Some),
        Content::Staged(path) => match storage.get_if_present(path).await? {
            None if storage.head_if_present(&file.path).await?.is_none() => Err(lost_staging(path, "missing")),
            bytes => Ok(bytes),
        },
    }
}

fn decode(base64: &str) -> Result<Bytes> {
    Ok(STANDARD.decode(base64).map_err(|error| Error::damaged(LEDGER_PATH, error))?.into())
}

fn decoded_length(base64: &str) -> u64 {
    base64.trim_end_matches('=').len() as u64 * 3 / 4
}

/// Undoing the decision is left to a person, since a frozen process may still hold the bytes and publish them.
fn lost_staging(path: &str, harm: &str) -> Problem {
    let remedy = format!("Put it back, or stop the pods and delete {LEDGER_PATH}, so that the work is done again");
    Error::damaged(path, format_args!("it is {harm}, and its instant is not published. {remedy}")).into()
}
