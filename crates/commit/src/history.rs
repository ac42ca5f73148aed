//! Reads what is published, and writes nothing.

use futures::{StreamExt, TryStreamExt, stream};
use tributary_hudi::metadata::CommitMetadata;
use tributary_hudi::properties::Properties;
use tributary_hudi::timeline::{Instant, Timeline};
use tributary_hudi::{CONCURRENT_REQUESTS, Storage};

use crate::carried::Carried;
use crate::{BatchRecord, Checkpoints, Ledger, Result, ledger_file};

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
    if let Some((ledger, _)) = ledger_file::read(storage).await? {
        match ledger.publications.last() {
            Some(last) if !last.is_published(storage).await? => {}
            _ => return Ok(ledger.checkpoints),
        }
    }
    let latest = latest_commit(storage, &load_timeline(storage).await?).await?;
    Ok(latest.map(|latest| latest.carried.writers).unwrap_or_default())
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
