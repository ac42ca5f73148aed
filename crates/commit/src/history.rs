//! Reads what is published, and writes nothing.

use futures::{StreamExt, TryStreamExt, stream};
use tributary_hudi::metadata::CommitMetadata;
use tributary_hudi::properties::Properties;
use tributary_hudi::timeline::{Instant, InstantTime, Timeline};
use tributary_hudi::{CONCURRENT_REQUESTS, Storage, archive};

use crate::carried::Carried;
use crate::{BatchRecord, Checkpoints, Ledger, Result, ledger_file, surviving};

#[derive(Clone, Debug)]
pub struct HistoryEntry {
    pub instant: Instant,
    /// Known for pending writes too.
    pub writer_id: Option<String>,
    pub batch: Option<BatchRecord>,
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

/// Every writer's checkpoint, as of the last commit that readers can see.
pub async fn read_checkpoints(storage: &Storage) -> Result<Checkpoints> {
    let ledger = read_ledger(storage).await?;
    let timeline = load_timeline(storage).await?;
    let latest = match ledger {
        Some(ledger) => ledger.checkpoints,
        None => latest_commit(storage, &timeline).await?.map(|latest| latest.carried.writers).unwrap_or_default(),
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
}

/// Our commit with the highest ledger sequence.
pub(crate) async fn latest_commit(storage: &Storage, timeline: &Timeline) -> Result<Option<OwnCommit>> {
    let mut latest: Option<OwnCommit> = None;
    for instant in timeline.commits().copied().collect::<Vec<_>>() {
        if let (metadata, Some(carried)) = read_commit(storage, timeline, instant).await?
            && latest.as_ref().is_none_or(|latest| carried.sequence > latest.carried.sequence)
        {
            latest = Some(OwnCommit { instant, metadata, carried });
        }
    }
    Ok(latest)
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
