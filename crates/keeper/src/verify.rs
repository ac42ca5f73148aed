//! Audits a table, and writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::hash::BuildHasher;

use futures::TryStreamExt;
use serde::Serialize;
use tributary_commit::{
    BatchRecord, LEDGER_PATH, Ledger, ListReader, MoveKind, Problem, Reason, Result, TopicPartition, history,
    lost_commit, overtaking_commit, read_ledger,
};
use tributary_hudi::file::{FileName, PARTITION_METADATA, join, parent_folders, record_keys};
use tributary_hudi::merge::Merger;
use tributary_hudi::properties::{self, Properties};
use tributary_hudi::slice::{Detail, FileSlice};
use tributary_hudi::timeline::{InstantTime, Timeline};
use tributary_hudi::view::{FlawKind, TableView};
use tributary_hudi::{Error, Storage, archive};

use crate::key_hashes::KeyHashes;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Audit {
    pub commits: usize,
    pub files: usize,
    pub rows: u64,
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum FaultKind {
    OffsetBreak,
    DuplicateKey,
    MissingFile,
    DamagedFile,
    StrayFile,
    HiddenPartition,
}

impl Audit {
    fn found(&mut self, kind: FaultKind, message: impl Display) {
        self.faults.push(Fault { kind, message: message.to_string() });
    }

    /// Whether a check went well. Damage is a finding, and any other problem ends the audit.
    fn passes(&mut self, outcome: Result<()>) -> Result<bool> {
        match outcome {
            Err(Problem { reason: Reason::TableDamaged, message }) => self.found(FaultKind::DamagedFile, message),
            outcome => return outcome.map(|()| true),
        }
        Ok(false)
    }
}

/// Safe beside running writers. `on_progress` is told how many of how many file groups are read.
pub async fn verify(storage: &Storage, on_progress: &(dyn Fn(usize, usize) + Sync)) -> Result<Audit> {
    let location = storage.location();
    let missing =
        || format!("{location} is not a Tributary table, or has lost {LEDGER_PATH}, which its keeper rebuilds");
    let missing = || Reason::ForeignTable.because(missing());
    let ledger = read_ledger(storage).await?.ok_or_else(missing)?;
    let mut audit = Audit::default();
    let mut view = TableView::new(storage.clone(), ledger.definition.config.version, Detail::History);
    // Without a readable timeline there is no telling which files count.
    let outcome = check_offsets(storage, &ledger, &mut audit).await;
    if !audit.passes(outcome)? {
        return Ok(audit);
    }
    view.refresh(None).await?;
    let outcome = view.load_all().await.map_err(Problem::from);
    if !audit.passes(outcome)? {
        return Ok(audit);
    }
    check_metadata(storage, view.timeline(), &ledger, &mut audit).await?;
    let stored = storage.list_data_files().await?;
    let stored: BTreeMap<&str, u64> = stored.iter().map(|file| (storage.relative(&file.location), file.size)).collect();
    check_strays(&view, &ledger, &stored, &mut audit);
    check_flaws(&view, &mut audit);
    check_rows(storage, &view, &ledger, &stored, on_progress, &mut audit).await?;
    check_delete_lists(storage, &ledger, &mut audit).await?;
    check_nesting(&view, &stored, &mut audit);
    Ok(audit)
}

async fn check_delete_lists(storage: &Storage, ledger: &Ledger, audit: &mut Audit) -> Result<()> {
    for list in &ledger.deletes.lists {
        let read = async {
            let mut reader = ListReader::open(storage, list).await?;
            while reader.next(|_, _| true).await?.is_some() {}
            Ok::<_, Problem>(())
        };
        if storage.head_if_present(&list.path()).await?.is_none() {
            audit.found(FaultKind::MissingFile, format_args!("{} is committed, but gone", list.path()));
            continue;
        }
        match read.await {
            Err(problem) if problem.reason == Reason::TableDamaged => {
                audit.found(FaultKind::DamagedFile, problem.message)
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

/// The ledger, the timeline, the properties and the archive. `ledger` was read before the timeline.
async fn check_metadata(storage: &Storage, timeline: &Timeline, ledger: &Ledger, audit: &mut Audit) -> Result<()> {
    let lost = lost_commit(storage, timeline, ledger).await?;
    if let Some(later) = read_ledger(storage).await? {
        let overtaking = overtaking_commit(storage, timeline, &later, &mut BTreeSet::new()).await;
        if let Ok(Some(time)) = overtaking {
            audit.found(FaultKind::DamagedFile, format_args!("{LEDGER_PATH} is an earlier copy, from before {time}"));
        }
        audit.passes(overtaking.map(drop))?;
        // The latest commit may be decided and not yet published.
        let is_unpublished = |time| time == ledger.last_commit.instant && !ledger.publications.is_empty();
        let is_lost = |time: &InstantTime| later.sequence == ledger.sequence && !is_unpublished(*time);
        if let Some(time) = lost.filter(is_lost) {
            audit.found(FaultKind::MissingFile, format_args!("commit {time} is gone from the timeline"));
        }
    }
    let config = &ledger.definition.config;
    if Properties::require(storage).await?.is_cut_short(config.inherited.is_none().then_some(config.version)) {
        audit.found(FaultKind::DamagedFile, Error::damaged(properties::PATH, "it is cut short"));
    }
    audit.passes(archive::require_whole(storage, config.version).await.map_err(Problem::from)).map(drop)
}

/// What the inventory and the commits tell beyond the rows.
fn check_flaws(view: &TableView, audit: &mut Audit) {
    for (_, flaw) in view.flaws() {
        let kind = match flaw.kind {
            FlawKind::Undescribed => FaultKind::MissingFile,
            FlawKind::Orphan(time) if view.timeline().get(time).is_some() => FaultKind::MissingFile,
            FlawKind::Stray => FaultKind::StrayFile,
            // The checks of strays and of rows find these.
            FlawKind::Orphan(_) | FlawKind::Missing | FlawKind::WrongSize { .. } => continue,
        };
        audit.found(kind, Error::from(flaw));
    }
}

/// On the active timeline, each batch starts where its writer's last one ended, and the last ends at the checkpoint.
async fn check_offsets(storage: &Storage, ledger: &Ledger, audit: &mut Audit) -> Result<()> {
    let mut commits = history(storage).await?;
    commits.retain(|commit| commit.sequence.is_some_and(|sequence| sequence <= ledger.sequence));
    commits.sort_by_key(|commit| commit.sequence);
    audit.commits = commits.len();
    // Archival goes by start time, so among a writer's shards it leaves holes in the batch numbers. So does a restore.
    let is_whole = ledger.maintenance.archived_before.is_none() && ledger.outside.restored_at.is_none();

    let mut numbers: BTreeMap<&str, u64> = BTreeMap::new();
    let mut offsets: BTreeMap<(&str, &TopicPartition), i64> = BTreeMap::new();
    for commit in &commits {
        let (Some(BatchRecord { writer_id, number, kind, moves, .. }), time) = (&commit.batch, commit.instant.time)
        else {
            continue;
        };
        // A writer id that was forgotten starts again from 0.
        if *number == 0 {
            offsets.retain(|(id, _), _| id != writer_id);
        }
        let last = numbers.insert(writer_id, *number).filter(|_| *number > 0);
        if let Some(last) = last.filter(|last| last >= number || (is_whole && last + 1 < *number)) {
            audit.found(
                FaultKind::OffsetBreak,
                format_args!("{writer_id}: batch {number} at {time} follows batch {last}"),
            );
        }
        for step in moves {
            let reached = offsets.insert((writer_id, &step.partition), step.to);
            if let Some(reached) = reached.filter(|reached| *kind != MoveKind::Reset && step.from != Some(*reached)) {
                let (partition, from) = (&step.partition, step.from.unwrap_or(step.to));
                let message =
                    format!("{writer_id}: {time} reads {partition} from {from}, after a commit up to {reached}");
                audit.found(FaultKind::OffsetBreak, message);
            }
        }
    }
    for ((writer_id, partition), reached) in offsets {
        let position = ledger.checkpoints.get(writer_id).and_then(|checkpoint| checkpoint.log().get(partition));
        // The ledger's latest commit may be decided and not yet published.
        let is_unpublished = |instant| !ledger.publications.is_empty() && instant == ledger.last_commit.instant;
        if let Some(position) =
            position.filter(|position| position.offset != reached && !is_unpublished(position.instant))
        {
            let message =
                format!("{writer_id}: commits reach {reached} of {partition}, the checkpoint {}", position.offset);
            audit.found(FaultKind::OffsetBreak, message);
        }
    }
    Ok(())
}

/// A stray belongs to no commit, nor to a write that the ledger accounts for. Archival would make it visible.
fn check_strays(view: &TableView, ledger: &Ledger, stored: &BTreeMap<&str, u64>, audit: &mut Audit) {
    for path in stored.keys() {
        let Some(FileName { instant, .. }) = FileName::of_path(path) else { continue };
        let is_under_way = instant > ledger.last_time || ledger.pending.contains_key(&instant);
        let is_known = view.timeline().get(instant).is_some() || view.timeline().visible_since(instant).is_some();
        if !is_under_way && !is_known && !ledger.aborted.contains_key(&instant) {
            audit.found(FaultKind::StrayFile, format_args!("{path} belongs to no commit"));
        }
    }
}

/// Hudi's readers do not look for partitions inside a partition, which other engines may still have written.
fn check_nesting(view: &TableView, stored: &BTreeMap<&str, u64>, audit: &mut Audit) {
    let is_partition = |folder: &&str| stored.contains_key(join(folder, PARTITION_METADATA).as_str());
    for (inner, _) in view.partitions().filter(|(_, files)| files.live_files().next().is_some()) {
        if let Some(outer) = parent_folders(inner).find(is_partition) {
            audit.found(FaultKind::HiddenPartition, format_args!("{inner:?} lies in the partition {outer:?}"));
        }
    }
}

/// Reads every row. Keys are compared by a 128-bit hash, and a scope with very many is read several times.
async fn check_rows(
    storage: &Storage,
    view: &TableView,
    ledger: &Ledger,
    stored: &BTreeMap<&str, u64>,
    on_progress: &(dyn Fn(usize, usize) + Sync),
    audit: &mut Audit,
) -> Result<()> {
    let (config, schema) = (&ledger.definition.config, ledger.definition.schema.clone());
    let (ordering_fields, memory_budget) =
        (config.ordering_fields.clone(), ledger.maintenance.policy.memory_budget / 2);
    let merger = Merger::new(storage.clone(), schema, ordering_fields, memory_budget);
    let slices: Vec<Group> =
        view.partitions().flat_map(|(path, files)| files.slices().map(move |(_, slice)| (path, slice))).collect();
    let is_global = config.has_global_index();

    let mut done = 0;
    for scope in slices.chunk_by(|left, right| is_global || left.0 == right.0) {
        let (mut hashes, mut readable) = (KeyHashes::default(), Vec::new());
        for group in scope {
            on_progress(done, slices.len());
            done += 1;
            if !is_present(*group, stored, audit) {
                continue;
            }
            let visit = |key: &str| {
                audit.rows += 1;
                if !config.is_append() {
                    hashes.add(hash(key));
                }
            };
            match visit_keys(&merger, *group, visit).await {
                Ok(()) => readable.push(*group),
                Err(error @ Error::Damaged { .. }) => audit.found(FaultKind::DamagedFile, error),
                Err(error) => return Err(error.into()),
            }
        }
        while hashes.end_reading() {
            for group in &readable {
                visit_keys(&merger, *group, |key| hashes.add(hash(key))).await?;
            }
        }
        name_duplicates(&merger, &readable, hashes.doubled, audit).await?;
    }
    Ok(())
}

/// A partition, and a slice in it.
type Group<'a> = (&'a str, &'a FileSlice);

fn is_present((partition, slice): Group<'_>, stored: &BTreeMap<&str, u64>, audit: &mut Audit) -> bool {
    audit.files += slice.files().count();
    let paths = slice.files().map(|file| join(partition, &file.name));
    let missing: Vec<String> = paths.filter(|path| !stored.contains_key(path.as_str())).collect();
    missing.iter().for_each(|path| audit.found(FaultKind::MissingFile, format_args!("{path} is committed, but gone")));
    missing.is_empty()
}

async fn name_duplicates(
    merger: &Merger,
    groups: &[Group<'_>],
    mut doubled: BTreeSet<u128>,
    audit: &mut Audit,
) -> Result<()> {
    const MAX_NAMED: usize = 10;
    let (total, mut named) = (doubled.len(), 0);
    for group in groups {
        if named == total.min(MAX_NAMED) {
            break;
        }
        let visit = |key: &str| {
            if named < MAX_NAMED && doubled.remove(&hash(key)) {
                named += 1;
                audit
                    .found(FaultKind::DuplicateKey, format_args!("key {key:?} in {:?} has more than one row", group.0));
            }
        };
        visit_keys(merger, *group, visit).await?;
    }
    if total > named {
        audit.found(FaultKind::DuplicateKey, format_args!("{} more keys have more than one row", total - named));
    }
    Ok(())
}

async fn visit_keys(
    merger: &Merger,
    (partition, slice): Group<'_>,
    mut visit: impl FnMut(&str),
) -> tributary_hudi::Result<()> {
    let mut batches = merger.merge(partition, slice).await?.rows();
    while let Some(batch) = batches.try_next().await? {
        record_keys(&batch)?.iter().map(Option::unwrap_or_default).for_each(&mut visit);
    }
    Ok(())
}

fn hash(key: &str) -> u128 {
    let half = |seed: u8| {
        u128::from(std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default().hash_one((seed, key)))
    };
    half(0) << 64 | half(1)
}
