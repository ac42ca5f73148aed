//! Keeps every partition's folder out of every other's.
//!
//! Without URL encoding, a `/` in a partition value adds a folder. Hudi's readers do not look for partitions inside a
//! partition, so `a` would hide `a/b`, whichever came first. A folder is therefore either a partition or a parent of
//! partitions, for good. The first writer to need it records which, by a conditional write that precedes all its
//! files, so neither a race nor a request that lands late can make it both.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use tributary_base::{Result, sabotaged};
use tributary_hudi::Error;
use tributary_hudi::file::{PARTITION_METADATA, join, parent_folders};
use tributary_ledger::Definition;
use tributary_storage::{CONCURRENT_REQUESTS, Storage};

use super::concurrency::run_all;

const ROLES_FOLDER: &str = ".hoodie/.aux/tributary/folders";
/// No partition value may make a folder of this name.
const ROLE_FILE: &str = ".hoodie_role";
const PARTITION: &str = "partition";
const PARENT: &str = "parent";

/// Tells whether the table's partition paths can differ in depth.
pub(super) fn can_nest(Definition { config, schema, .. }: &Definition) -> bool {
    let [level] = &config.partition_by[..] else { return false };
    let is_text = schema.field(&level.field).is_some_and(|field| field.ty.arrow().is_string());
    is_text && level.date.is_none() && !config.url_encode
}

/// Makes partitions of as many of these folders as can be, and returns the others.
pub(super) async fn reserve_all(storage: &Storage, folders: &BTreeSet<&str>) -> Result<Vec<String>> {
    // A depth at a time, so that a batch does not race itself.
    let mut by_depth: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for folder in folders {
        by_depth.entry(parent_folders(folder).count()).or_default().push(folder);
    }
    let mut refused = Vec::new();
    for folders in by_depth.into_values() {
        let granted = run_all(folders.iter().map(|it| reserve(storage, it)).collect(), CONCURRENT_REQUESTS).await?;
        for (folder, is_granted) in folders.into_iter().zip(granted) {
            if !is_granted {
                refused.push(folder.to_owned());
            }
        }
    }
    Ok(refused)
}

/// Tells whether the folder is a partition, or has now been reserved as one.
async fn reserve(storage: &Storage, folder: &str) -> Result<bool> {
    // Other engines and earlier releases record no roles, so the partitions that exist come first.
    for parent in parent_folders(folder) {
        if is_partition(storage, parent).await? {
            return Ok(false);
        }
    }
    if is_partition(storage, folder).await? {
        return Ok(true);
    }
    if holds_partition(storage, folder).await? {
        return Ok(false);
    }
    if sabotaged!(NoFolderRoles) {
        return Ok(true);
    }
    for parent in parent_folders(folder) {
        if !takes_role(storage, parent, PARENT).await? {
            return Ok(false);
        }
    }
    takes_role(storage, folder, PARTITION).await
}

async fn is_partition(storage: &Storage, folder: &str) -> Result<bool> {
    Ok(storage.head_if_present(&join(folder, PARTITION_METADATA)).await?.is_some())
}

/// Its own metadata file does not count, since another writer may have just made that.
async fn holds_partition(storage: &Storage, folder: &str) -> Result<bool> {
    let own = storage.path(&join(folder, PARTITION_METADATA))?;
    let is_inner = |path: &object_store::path::Path| path.filename() == Some(PARTITION_METADATA) && *path != own;
    let objects = storage.store().list(Some(&storage.path(folder)?));
    Ok(objects.try_any(|object| std::future::ready(is_inner(&object.location))).await.map_err(Error::from)?)
}

/// Gives the folder this role unless it has one, and tells whether it has this one afterwards.
async fn takes_role(storage: &Storage, folder: &str, role: &'static str) -> Result<bool> {
    let path = format!("{ROLES_FOLDER}/{folder}/{ROLE_FILE}");
    storage.put_if_absent(&path, role).await?;
    let taken = storage.get(&path).await?;
    if taken != PARTITION && taken != PARENT {
        return Err(Error::damaged(path, "it names no role: delete it, and it is made again").into());
    }
    Ok(taken == role)
}
