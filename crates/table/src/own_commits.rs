//! Finds our own commits among all of a table's, on the active timeline and in the archive.

use futures::{StreamExt, TryStreamExt, stream};
use tributary_base::Result;
use tributary_hudi::archive;
use tributary_hudi::config::TableVersion;
use tributary_hudi::metadata::CommitMetadata;
use tributary_hudi::timeline::{Action, Instant, InstantTime, State, Timeline};
use tributary_ledger::{CarriedState, CommitSummary, carried_definition};
use tributary_storage::{CONCURRENT_REQUESTS, Storage};

const OWN_FOLDER: &str = ".hoodie/.aux/tributary";

/// Where commits are looked for: on the active timeline, or in its archive.
#[derive(Clone, Copy)]
pub(crate) enum HistoryPart {
    Active,
    Archive,
}

/// A commit of ours.
pub(crate) struct OwnCommit {
    pub(crate) instant: Instant,
    pub(crate) metadata: CommitMetadata,
    pub(crate) carried: CarriedState,
    /// The commit of ours that began last, of all that were searched. It may be another.
    pub(crate) newest: CommitSummary,
}

/// Any engine's commit, as it was read.
struct ReadCommit {
    instant: Instant,
    /// It names the commit in messages.
    file: String,
    metadata: CommitMetadata,
}

/// Shows what each commit of ours carries, in no set order.
pub(crate) async fn visit_carried(
    storage: &Storage,
    timeline: &Timeline,
    part: HistoryPart,
    visit: &mut (dyn FnMut(CarriedState) + Send),
) -> Result<()> {
    let mut visit_commit = |commit: ReadCommit| {
        if let Some(carried) = CarriedState::of(&commit.file, &commit.metadata)? {
            visit(carried);
        }
        Ok(())
    };
    match part {
        HistoryPart::Active => visit_active(storage, timeline, &mut visit_commit).await,
        HistoryPart::Archive => visit_archived(storage, timeline.version(), &mut visit_commit).await,
    }
}

/// Finds our commit with the highest sequence. It is in the archive only if another engine has archived all of ours.
pub(crate) async fn latest_commit(storage: &Storage, timeline: &Timeline) -> Result<Option<OwnCommit>> {
    let mut latest = None;
    visit_active(storage, timeline, &mut |commit| keep_latest(&mut latest, commit)).await?;
    // The archive of a table that was never ours is not read.
    if latest.is_none() && !storage.list_all(OWN_FOLDER).await?.is_empty() {
        return latest_archived_commit(storage, timeline.version()).await;
    }
    Ok(latest)
}

pub(crate) async fn latest_archived_commit(storage: &Storage, version: TableVersion) -> Result<Option<OwnCommit>> {
    let mut latest = None;
    visit_archived(storage, version, &mut |commit| keep_latest(&mut latest, commit)).await?;
    if let Some(OwnCommit { instant, carried, .. }) = &mut latest {
        instant.state = State::Completed(carried.last_completion().unwrap_or(instant.time).max(instant.time));
    }
    Ok(latest)
}

fn keep_latest(latest: &mut Option<OwnCommit>, commit: ReadCommit) -> Result<()> {
    let ReadCommit { instant, file, metadata } = commit;
    let Some(carried) = CarriedState::of(&file, &metadata)? else { return Ok(()) };
    let newest = match latest {
        Some(latest) if latest.newest.instant > instant.time => latest.newest,
        _ => CommitSummary {
            instant: instant.time,
            completed: instant.completed().unwrap_or(instant.time),
            revision: carried_definition(&file, &metadata)?.revision,
        },
    };
    match latest {
        Some(latest) if latest.carried.sequence >= carried.sequence => latest.newest = newest,
        _ => *latest = Some(OwnCommit { instant, metadata, carried, newest }),
    }
    Ok(())
}

type Visitor<'a> = dyn FnMut(ReadCommit) -> Result<()> + Send + 'a;

async fn visit_active(storage: &Storage, timeline: &Timeline, visit: &mut Visitor<'_>) -> Result<()> {
    let version = timeline.version();
    let read = |&instant: &Instant| async move {
        let metadata = CommitMetadata::read(storage, version, &instant).await;
        metadata.map(|metadata| ReadCommit { instant, file: instant.path(version), metadata })
    };
    let mut commits = stream::iter(timeline.commits().map(read).collect::<Vec<_>>()).buffered(CONCURRENT_REQUESTS);
    while let Some(commit) = commits.try_next().await? {
        visit(commit)?;
    }
    Ok(())
}

/// The archive does not tell a commit's action, nor always when it completed.
async fn visit_archived(storage: &Storage, version: TableVersion, visit: &mut Visitor<'_>) -> Result<()> {
    let mut visited = Ok(());
    let mut visit_until_failure = |time: InstantTime, metadata| {
        if visited.is_ok() {
            let instant = Instant { time, action: Action::Commit, state: State::Completed(time) };
            visited = visit(ReadCommit { instant, file: time.to_string(), metadata });
        }
    };
    archive::visit_commits(storage, version, &mut visit_until_failure).await?;
    visited
}
