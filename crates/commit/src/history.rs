//! Reads what is published, and writes nothing.

use futures::{StreamExt, TryStreamExt, stream};
use tributary_hudi::config::TableVersion;
use tributary_hudi::metadata::CommitMetadata;
use tributary_hudi::properties::Properties;
use tributary_hudi::timeline::{Action, Instant, InstantTime, State, Timeline};
use tributary_hudi::{CONCURRENT_REQUESTS, Error, Storage, archive};

use crate::carried::{self, Carried};
use crate::{
    BatchRecord, Checkpoints, CommitSummary, LEDGER_PATH, Ledger, Reason, RecordCounts, Result, ledger_file,
    overtaking_commit, surviving,
};

const OWN_FOLDER: &str = ".hoodie/.aux/tributary";

#[derive(Clone, Debug)]
pub struct HistoryEntry {
    pub instant: Instant,
    /// Known for pending writes too.
    pub writer_id: Option<String>,
    pub batch: Option<BatchRecord>,
    /// What became of the records that it read.
    pub records: Option<RecordCounts>,
    /// Of the ledger step that decided it, if it is a commit of ours.
    pub sequence: Option<u64>,
    pub inserts: u64,
    /// On merge-on-read every logged row counts, as nobody looks its key up.
    pub updates: u64,
    pub deletes: u64,
    pub files: usize,
}

/// The active timeline, oldest first.
pub async fn history(storage: &Storage) -> Result<Vec<HistoryEntry>> {
    let timeline = load_timeline(storage).await?;
    let pending = ledger_file::read(storage).await?.map(|(ledger, _)| ledger.pending).unwrap_or_default();
    let (timeline, pending) = (&timeline, &pending);
    let describe = |instant: Instant| async move {
        let is_commit = instant.action.writes_data() && instant.completed().is_some();
        let (metadata, carried) =
            if is_commit { read_commit(storage, timeline, instant).await? } else { <_>::default() };
        let sequence = carried.as_ref().map(|carried| carried.sequence);
        let batch = carried.and_then(|carried| carried.batch);
        let author = pending.get(&instant.time).and_then(|pending| pending.author.writer_id.clone());
        Ok(HistoryEntry {
            instant,
            writer_id: batch.as_ref().map(|batch| batch.writer_id.clone()).or(author),
            batch,
            records: carried::record_counts(&metadata),
            sequence,
            inserts: metadata.stats().map(|stat| stat.num_inserts).sum(),
            updates: metadata.stats().map(|stat| stat.num_update_writes).sum(),
            deletes: metadata.stats().map(|stat| stat.num_deletes).sum(),
            files: metadata.stats().count(),
        })
    };
    let instants: Vec<Instant> = timeline.instants().copied().collect();
    stream::iter(instants).map(describe).buffered(CONCURRENT_REQUESTS).try_collect().await
}

/// The ledger as stored. Its latest change may not be published yet.
pub async fn read_ledger(storage: &Storage) -> Result<Option<Ledger>> {
    Ok(ledger_file::read(storage).await?.map(|(ledger, _)| ledger))
}

/// As [`read_ledger`], for a command that cannot do without one. It says why there is none.
pub async fn require_ledger(storage: &Storage) -> Result<Ledger> {
    if let Some(ledger) = read_ledger(storage).await? {
        return Ok(ledger);
    }
    let location = storage.location();
    let Some(properties) = Properties::read(storage).await? else {
        return Err(Reason::TableNotReady.because(format_args!("there is no table at {location} yet")));
    };
    if let Ok(version) = properties.version()
        && latest_commit(storage, &Timeline::load(storage, version).await?).await?.is_some()
    {
        return Err(Error::damaged(LEDGER_PATH, "it is missing or cut short. The table's keeper rebuilds it").into());
    }
    Err(Reason::ForeignTable.because(format_args!("{location} is not a Tributary table")))
}

/// Every writer's checkpoint, as of the last commit that readers can see.
pub async fn read_checkpoints(storage: &Storage) -> Result<Checkpoints> {
    let ledger = read_ledger(storage).await?;
    let timeline = load_timeline(storage).await?;
    // A commit that is ahead of the ledger has the later checkpoints, whether it is new or the ledger an earlier copy.
    let latest = match ledger {
        Some(ledger) if overtaking_commit(storage, &timeline, &ledger, &mut <_>::default()).await?.is_none() => {
            ledger.checkpoints
        }
        _ => latest_commit(storage, &timeline).await?.map(|latest| latest.carried.writers).unwrap_or_default(),
    };
    let mut shown = surviving::checkpoints(storage, &timeline, latest).await?;
    // A commit that is decided and not yet published has not moved its checkpoint, in any of its fields.
    let is_unpublished = |time| timeline.get(time).is_some_and(|instant| instant.completed().is_none());
    if shown.values().any(|checkpoint| is_unpublished(checkpoint.instant)) {
        shown = latest_commit(storage, &timeline).await?.map(|latest| latest.carried.writers).unwrap_or_default();
    }
    Ok(shown)
}

/// The checkpoints as they were this many milliseconds after the epoch. It reads the archive if need be.
pub async fn checkpoints_at(storage: &Storage, millis: i64) -> Result<Checkpoints> {
    let zone = read_ledger(storage).await?.map(|ledger| ledger.definition.config.timeline_zone()).unwrap_or_default();
    let (timeline, time) = (load_timeline(storage).await?, zone.instant_at(millis));
    let mut latest: Option<Carried> = None;
    for reach in [Reach::Active, Reach::Archive] {
        let mut keep_later = |carried: Carried| {
            let is_later = latest.as_ref().is_none_or(|latest| carried.sequence > latest.sequence);
            if is_later && carried.last_completion().is_some_and(|completed| completed <= time) {
                latest = Some(carried);
            }
        };
        visit_own_commits(storage, &timeline, reach, &mut keep_later).await?;
        if latest.is_some() {
            break;
        }
    }
    Ok(latest.map(|latest| latest.writers).unwrap_or_default())
}

#[derive(Clone, Copy)]
pub(crate) enum Reach {
    Active,
    Archive,
}

/// Shows what each commit of ours carries, in no set order.
pub(crate) async fn visit_own_commits(
    storage: &Storage,
    timeline: &Timeline,
    reach: Reach,
    visit: &mut (dyn FnMut(Carried) + Send),
) -> Result<()> {
    if let Reach::Active = reach {
        let reads: Vec<_> = timeline.commits().map(|commit| read_commit(storage, timeline, *commit)).collect();
        let mut commits = stream::iter(reads).buffered(CONCURRENT_REQUESTS);
        while let Some((_, carried)) = commits.try_next().await? {
            carried.into_iter().for_each(&mut *visit);
        }
        return Ok(());
    }
    let mut outcome = Ok(());
    let mut visit_archived = |time: InstantTime, metadata| match Carried::of(&time.to_string(), &metadata) {
        Ok(carried) => carried.into_iter().for_each(&mut *visit),
        Err(problem) => outcome = Err(problem),
    };
    archive::visit_commits(storage, timeline.version(), &mut visit_archived).await?;
    outcome
}

pub(crate) struct OwnCommit {
    pub(crate) instant: Instant,
    pub(crate) metadata: CommitMetadata,
    pub(crate) carried: Carried,
    /// Our commit that began last, which may be another.
    pub(crate) newest: CommitSummary,
}

/// Our commit with the highest ledger sequence. It is in the archive only if another engine has archived all of ours.
pub(crate) async fn latest_commit(storage: &Storage, timeline: &Timeline) -> Result<Option<OwnCommit>> {
    match latest_active_commit(storage, timeline).await? {
        // The archive of a table that was never ours is not read.
        None if !storage.list_all(OWN_FOLDER).await?.is_empty() => {
            latest_archived_commit(storage, timeline.version()).await
        }
        latest => Ok(latest),
    }
}

async fn latest_active_commit(storage: &Storage, timeline: &Timeline) -> Result<Option<OwnCommit>> {
    let instants: Vec<Instant> = timeline.commits().copied().collect();
    let reads: Vec<_> =
        instants.iter().map(|commit| CommitMetadata::read(storage, timeline.version(), commit)).collect();
    let (mut commits, mut latest) = (stream::iter(reads).buffered(CONCURRENT_REQUESTS), None);
    for instant in &instants {
        let Some(metadata) = commits.try_next().await? else { break };
        keep_latest(&mut latest, *instant, &instant.path(timeline.version()), metadata)?;
    }
    Ok(latest)
}

/// The archive does not tell a commit's action, nor always when it completed.
pub(crate) async fn latest_archived_commit(storage: &Storage, version: TableVersion) -> Result<Option<OwnCommit>> {
    let (mut latest, mut outcome) = (None, Ok(()));
    let mut visit = |time: InstantTime, metadata| {
        let instant = Instant { time, action: Action::Commit, state: State::Completed(time) };
        if outcome.is_ok() {
            outcome = keep_latest(&mut latest, instant, &time.to_string(), metadata);
        }
    };
    archive::visit_commits(storage, version, &mut visit).await?;
    if let Some(OwnCommit { instant, carried, .. }) = &mut latest {
        instant.state = State::Completed(carried.last_completion().unwrap_or(instant.time).max(instant.time));
    }
    outcome.map(|()| latest)
}

fn keep_latest(latest: &mut Option<OwnCommit>, instant: Instant, file: &str, metadata: CommitMetadata) -> Result<()> {
    let Some(carried) = Carried::of(file, &metadata)? else { return Ok(()) };
    let newest = match latest.as_ref().filter(|latest| latest.newest.instant > instant.time) {
        Some(latest) => latest.newest,
        None => CommitSummary {
            instant: instant.time,
            completed: instant.completed().unwrap_or(instant.time),
            revision: carried::definition(file, &metadata)?.revision,
        },
    };
    match latest {
        Some(latest) if latest.carried.sequence >= carried.sequence => latest.newest = newest,
        _ => *latest = Some(OwnCommit { instant, metadata, carried, newest }),
    }
    Ok(())
}

async fn load_timeline(storage: &Storage) -> Result<Timeline> {
    Ok(Timeline::load(storage, Properties::require(storage).await?.version()?).await?)
}

async fn read_commit(
    storage: &Storage,
    timeline: &Timeline,
    instant: Instant,
) -> Result<(CommitMetadata, Option<Carried>)> {
    let metadata = CommitMetadata::read(storage, timeline.version(), &instant).await?;
    let carried = Carried::of(&instant.path(timeline.version()), &metadata)?;
    Ok((metadata, carried))
}
