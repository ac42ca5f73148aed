//! Audits a table, and writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::hash::BuildHasher;

use futures::TryStreamExt;
use serde::Serialize;
use tributary_base::{Problem, Reason, Result};
use tributary_hudi::file::{FileName, PARTITION_METADATA, join, parent_folders, record_keys};
use tributary_hudi::merge::Merger;
use tributary_hudi::properties::{self, Properties};
use tributary_hudi::slice::{Detail, FileSlice};
use tributary_hudi::timeline::{Action, InstantTime, Timeline};
use tributary_hudi::view::{FlawKind, TableView};
use tributary_hudi::{Error, archive};
use tributary_ledger::{LEDGER_PATH, Ledger};
use tributary_storage::Storage;
use tributary_table::{ListReader, lost_commit, overtaking_commit, read_ledger, require_ledger};

use crate::key_hashes::KeyHashes;
use crate::offsets;

const MAX_ATTEMPTS: u32 = 4;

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

    /// Damage is a finding, and any other problem ends the audit.
    pub fn unless_damaged<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Problem { reason: Reason::TableDamaged, message }) => self.found(FaultKind::DamagedFile, message),
            outcome => return outcome.map(Some),
        }
        Ok(None)
    }
}

/// Safe beside running writers. `on_progress` is told how many of how many file groups are read.
pub async fn verify(storage: &Storage, on_progress: &(dyn Fn(usize, usize) + Sync)) -> Result<Audit> {
    let mut attempts = 1;
    loop {
        match audit(storage, require_ledger(storage).await?, on_progress).await {
            // The keeper may archive or clean a file between its listing and its reading.
            Err(problem) if problem.reason == Reason::StorageUnreachable && attempts < MAX_ATTEMPTS => attempts += 1,
            outcome => return outcome,
        }
    }
}

async fn audit(storage: &Storage, ledger: Ledger, on_progress: &(dyn Fn(usize, usize) + Sync)) -> Result<Audit> {
    let mut audit = Audit::default();
    // Without a readable timeline there is no telling which files count.
    let Some(continuity) = audit.unless_damaged(offsets::check(storage, &ledger).await)? else { return Ok(audit) };
    audit.commits = continuity.commits;
    continuity.breaks.iter().for_each(|found| audit.found(FaultKind::OffsetBreak, &found.message));
    let view =
        TableView::audit(storage.clone(), ledger.definition.config.version, ledger.maintenance.archived_before).await;
    let Some(view) = audit.unless_damaged(view.map_err(Problem::from))? else { return Ok(audit) };
    let lost = check_metadata(storage, view.timeline(), &ledger, &mut audit).await?;
    let stored = storage.list_data_files().await?;
    let stored: BTreeMap<&str, u64> = stored.iter().map(|file| (storage.relative(&file.location), file.size)).collect();
    check_strays(&view, &ledger, &stored, &mut audit);
    check_flaws(&view, &mut audit);
    check_lost_compaction(view.timeline(), lost, &stored, &mut audit);
    check_rows(storage, &view, &ledger, &stored, on_progress, &mut audit).await?;
    check_delete_lists(storage, &ledger, &mut audit).await?;
    check_nesting(&view, &stored, &mut audit);
    Ok(audit)
}

/// Fails at the first damage that needs a person, of those that show without reading any rows.
pub async fn require_no_damage(storage: &Storage) -> Result<()> {
    let version = require_ledger(storage).await?.definition.config.version;
    let mut view = TableView::new(storage.clone(), version, Detail::History);
    view.refresh(None).await?;
    view.load_all().await?;
    let damage = view.flaws().find(|(_, flaw)| !flaw.kind.can_be_mended());
    damage.map_or(Ok(()), |(_, flaw)| Err(Error::from(flaw).into()))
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
        audit.unless_damaged(read.await)?;
    }
    Ok(())
}

/// The ledger, the timeline, the properties and the archive. `ledger` was read before the timeline.
/// Returns the commit that is lost, if there is one.
async fn check_metadata(
    storage: &Storage,
    timeline: &Timeline,
    ledger: &Ledger,
    audit: &mut Audit,
) -> Result<Option<InstantTime>> {
    let mut lost = lost_commit(storage, timeline, ledger).await?;
    if let Some(later) = read_ledger(storage).await? {
        let overtaking = overtaking_commit(storage, timeline, &later, &mut BTreeSet::new()).await;
        if let Ok(Some(time)) = overtaking {
            audit.found(FaultKind::DamagedFile, format_args!("{LEDGER_PATH} is an earlier copy, from before {time}"));
        }
        audit.unless_damaged(overtaking)?;
        // The latest commit may be decided and not yet published, which takes its requested or inflight file.
        let is_unpublished = |time| {
            time == ledger.last_commit.instant && !ledger.publications.is_empty() && timeline.get(time).is_some()
        };
        let is_lost = |time: &InstantTime| later.sequence == ledger.sequence && !is_unpublished(*time);
        lost = lost.filter(is_lost);
        if let Some(time) = lost {
            audit.found(FaultKind::MissingFile, format_args!("commit {time} is gone from the timeline"));
        }
    }
    let config = &ledger.definition.config;
    if Properties::require(storage).await?.is_cut_short(config.inherited.is_none().then_some(config.version)) {
        audit.found(FaultKind::DamagedFile, Error::damaged(properties::PATH, "it is cut short"));
    }
    audit.unless_damaged(archive::require_whole(storage, config.version).await.map_err(Problem::from))?;
    Ok(lost)
}

/// What the inventory and the commits tell beyond the rows.
fn check_flaws(view: &TableView, audit: &mut Audit) {
    for (_, flaw) in view.flaws() {
        let kind = match flaw.kind {
            FlawKind::Undescribed => FaultKind::MissingFile,
            FlawKind::Orphan(time) if view.timeline().get(time).is_some() => FaultKind::MissingFile,
            FlawKind::Stray | FlawKind::Unaccounted => FaultKind::StrayFile,
            // The checks of strays and of rows find these.
            FlawKind::Orphan(_) | FlawKind::Missing | FlawKind::WrongSize { .. } => continue,
        };
        audit.found(kind, Error::from(flaw));
    }
}

/// The view takes a compaction's files for work under way. Only the ledger knows that it had completed.
fn check_lost_compaction(
    timeline: &Timeline,
    lost: Option<InstantTime>,
    stored: &BTreeMap<&str, u64>,
    audit: &mut Audit,
) {
    let Some(lost) = lost.and_then(|time| timeline.get(time)).filter(|it| it.action == Action::Compaction) else {
        return;
    };
    for path in stored.keys().filter(|path| FileName::of_path(path).is_some_and(|name| name.instant == lost.time)) {
        audit.found(FaultKind::MissingFile, Error::damaged(path, FlawKind::Orphan(lost.time)));
    }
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
