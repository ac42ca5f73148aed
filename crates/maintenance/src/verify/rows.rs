//! Reads every row of a table, and finds the keys that have more than one.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use futures::TryStreamExt;
use tributary_base::Result;
use tributary_hudi::Error;
use tributary_hudi::file::{join, record_keys};
use tributary_hudi::kind::Layout;
use tributary_hudi::merge::Merger;
use tributary_hudi::view::{FileGroup, TableView};
use tributary_ledger::Ledger;
use tributary_storage::Storage;

use super::audit::{Audit, FaultKind};
use super::key_hashes::KeyHashes;

/// Of the duplicate keys in one scope, this many are named and the rest are counted.
const MAX_NAMED: usize = 10;

/// Keys are compared by a 128-bit hash within their scope, which is a partition or, with a global index, the table. A
/// scope with very many keys is read several times. `stored` has the paths of the files that exist.
pub(super) async fn check(
    storage: &Storage,
    view: &TableView,
    ledger: &Ledger,
    stored: &BTreeSet<&str>,
    on_progress: &(dyn Fn(usize, usize) + Sync),
    audit: &mut Audit,
) -> Result<()> {
    let config = &ledger.definition.config;
    let schema = ledger.definition.schema.clone();
    let memory_budget = ledger.maintenance.policy.memory_budget / 2;
    let merger = Merger::new(storage.clone(), schema, config.ordering_fields.clone(), memory_budget);
    let groups: Vec<FileGroup> = view.file_groups().collect();
    let is_global = config.has_global_index();

    let mut done = 0;
    for scope in groups.chunk_by(|left, right| is_global || left.partition == right.partition) {
        let mut hashes = KeyHashes::default();
        let mut readable = Vec::new();
        for &group in scope {
            on_progress(done, groups.len());
            done += 1;
            if !check_present(group, stored, audit) {
                continue;
            }
            let visit = |key: &str| {
                audit.rows += 1;
                if config.kind().layout != Layout::NewFile {
                    hashes.add(hash(key));
                }
            };
            match visit_keys(&merger, group, visit).await {
                Ok(()) => readable.push(group),
                Err(error @ Error::Damaged { .. }) => audit.found(FaultKind::DamagedFile, error),
                Err(error) => return Err(error.into()),
            }
        }
        while hashes.end_reading() {
            for &group in &readable {
                visit_keys(&merger, group, |key| hashes.add(hash(key))).await?;
            }
        }
        name_duplicates(&merger, &readable, hashes.duplicates, audit).await?;
    }
    Ok(())
}

/// Counts the group's files, and returns whether all of them exist.
fn check_present(group: FileGroup<'_>, stored: &BTreeSet<&str>, audit: &mut Audit) -> bool {
    let mut is_present = true;
    for file in group.slice.files() {
        audit.files += 1;
        let path = join(group.partition, &file.name);
        if !stored.contains(path.as_str()) {
            audit.found_missing(&path);
            is_present = false;
        }
    }
    is_present
}

async fn name_duplicates(
    merger: &Merger,
    groups: &[FileGroup<'_>],
    mut duplicates: BTreeSet<u128>,
    audit: &mut Audit,
) -> Result<()> {
    let total = duplicates.len();
    let mut named = 0;
    for &group in groups {
        if named == total.min(MAX_NAMED) {
            break;
        }
        let visit = |key: &str| {
            if named < MAX_NAMED && duplicates.remove(&hash(key)) {
                named += 1;
                let message = format!("key {key:?} in {:?} has more than one row", group.partition);
                audit.found(FaultKind::DuplicateKey, message);
            }
        };
        visit_keys(merger, group, visit).await?;
    }
    if total > named {
        audit.found(FaultKind::DuplicateKey, format_args!("{} more keys have more than one row", total - named));
    }
    Ok(())
}

async fn visit_keys(merger: &Merger, group: FileGroup<'_>, mut visit: impl FnMut(&str)) -> Result<(), Error> {
    let mut batches = merger.merge(group.partition, group.slice).await?.rows();
    while let Some(batch) = batches.try_next().await? {
        for key in record_keys(&batch)?.iter() {
            visit(key.unwrap_or_default());
        }
    }
    Ok(())
}

fn hash(key: &str) -> u128 {
    let half = |seed: u8| u128::from(BuildHasherDefault::<DefaultHasher>::default().hash_one((seed, key)));
    half(0) << 64 | half(1)
}
