//! Moves old instants from the active timeline into Hudi's archive.
//!
//! Every step may be repeated, and by two processes at once: files are created only if absent, and nothing leaves the
//! timeline before the archive holds it.

mod history;
mod log;

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use tributary_storage::{CONCURRENT_REQUESTS, Storage};

use crate::config::TableVersion;
use crate::metadata::CommitMetadata;
use crate::timeline::{self, Action, Instant, InstantTime, State, Timeline};
use crate::{Error, Result};

/// A completed instant, with its files' contents.
struct InstantContents {
    instant: Instant,
    /// The content of its completed file.
    metadata: Bytes,
    /// The content of its requested file.
    plan: Option<Bytes>,
}

/// A completed instant, with the paths of its completed file and of its plan.
#[derive(Clone)]
struct InstantFiles {
    instant: Instant,
    path: String,
    plan_path: Option<String>,
}

/// Archives every instant that began before `before`, and returns how many completed ones left the timeline.
/// `round` counts the table's archivals, and is the same for every attempt at one. `scratch` is a folder that no
/// other attempt uses.
pub async fn archive(
    storage: &Storage,
    version: TableVersion,
    before: InstantTime,
    round: u64,
    scratch: &str,
) -> Result<usize> {
    let mut files = timeline::list_files(storage, version, None).await?;
    files.retain(|file| file.instant.time < before && file.instant.action != Action::Savepoint);
    files.sort_by_key(|file| file.instant.time);
    let (completed, pending): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.instant.completed().is_some());

    let plans = pending.iter().filter(|file| file.instant.state == State::Requested && file.size > 0);
    let plans: BTreeMap<InstantTime, &str> = plans.map(|file| (file.instant.time, file.path.as_str())).collect();
    let mut instants = Vec::new();
    for file in &completed {
        let plan_path = plans.get(&file.instant.time).map(|&path| path.to_owned());
        instants.push(InstantFiles { instant: file.instant, path: file.path.clone(), plan_path });
    }
    match version {
        _ if instants.is_empty() => {}
        TableVersion::V6 => log::append(storage, instants, before, round).await?,
        TableVersion::V8 | TableVersion::V9 => history::append(storage, instants, scratch).await?,
    }

    storage.delete(pending.iter().map(|file| &file.path)).await?;
    // Readers take what is older than the timeline's start as committed, so there must never be a hole after it.
    for file in &completed {
        storage.delete([&file.path]).await?;
    }
    Ok(completed.len())
}

/// A function that is shown each archived commit, with its start time.
pub type Visitor<'a> = dyn FnMut(InstantTime, CommitMetadata) + Send + 'a;

/// Reads the whole archive, mostly but not always oldest first.
pub async fn visit_commits(storage: &Storage, version: TableVersion, visit: &mut Visitor<'_>) -> Result<()> {
    match version {
        TableVersion::V6 => log::visit_commits(storage, visit).await,
        TableVersion::V8 | TableVersion::V9 => history::visit_commits(storage, visit).await,
    }
}

/// Loads the active timeline, without the archived commits that have come back to it, as from a backup. Those would
/// make the commits that were archived after them look as if they had never completed. It reads the whole archive.
pub async fn timeline_after_archive(storage: &Storage, version: TableVersion) -> Result<Timeline> {
    let mut timeline = Timeline::load(storage, version).await?;
    let newest = timeline.commits().next_back().map(|commit| commit.time);
    let mut last_hidden = None;
    let mut note = |time: InstantTime, _| {
        if timeline.visible_since(time).is_none() && Some(time) < newest {
            last_hidden = last_hidden.max(Some(time));
        }
    };
    match visit_commits(storage, version, &mut note).await {
        // A damaged archive is named by whatever needs it.
        Ok(()) | Err(Error::Damaged { .. }) => {}
        Err(error) => return Err(error),
    }
    let Some(last_hidden) = last_hidden else { return Ok(timeline) };
    // Hudi can be set to archive past a savepoint, and then leaves the saved commit on the timeline.
    let is_saved = timeline.savepoints().any(|time| time < last_hidden);
    let start = timeline.commits().map(|commit| commit.time).find(|time| *time > last_hidden);
    if !is_saved && let Some(start) = start {
        timeline.archive(start);
    }
    Ok(timeline)
}

/// Fails at the first file of the archive that is known to be missing or cut short.
pub async fn require_whole(storage: &Storage, version: TableVersion) -> Result<()> {
    match version {
        TableVersion::V6 => log::require_whole(storage).await,
        TableVersion::V8 | TableVersion::V9 => history::require_whole(storage).await,
    }
}

/// Reads the files of these instants, several at a time, and yields them in order.
fn read_contents(storage: &Storage, instants: Vec<InstantFiles>) -> BoxStream<'static, Result<InstantContents>> {
    let storage = storage.clone();
    let read = move |InstantFiles { instant, path, plan_path }| {
        let storage = storage.clone();
        async move {
            let plan = match plan_path {
                Some(path) => Some(storage.get(&path).await?),
                None => None,
            };
            Ok(InstantContents { instant, metadata: storage.get(&path).await?, plan })
        }
    };
    stream::iter(instants).map(read).buffered(CONCURRENT_REQUESTS).boxed()
}
