//! Records of which data files a table should have. A listing cannot show that a file has gone missing, and the commit
//! that wrote it soon leaves the active timeline.
//!
//! No reader of the table needs these records, and the keeper writes a lost inventory again.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::PutMode;
use serde::{Deserialize, Serialize};
use tributary_storage::{CONCURRENT_REQUESTS, Storage, Versioned};

use crate::file::join;
use crate::markers::times_in;
use crate::slice::Partition;
use crate::timeline::InstantTime;
use crate::{Error, Result};

/// This folder mirrors the table's partitions, with one file for each.
const FOLDER: &str = ".hoodie/.aux/tributary/inventory";
const FILE_NAME: &str = ".files.json";
const TIME_PATH: &str = ".hoodie/.aux/tributary/inventory-time";
const ABANDONED_FOLDER: &str = ".hoodie/.aux/tributary/abandoned";
const WRITTEN_OFF_PATH: &str = ".hoodie/.aux/tributary/written-off.json";

/// The files that a snapshot of one partition reads.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Inventory {
    /// It reflects every commit that began earlier, and perhaps some later ones.
    pub(crate) complete_before: InstantTime,
    /// The files' sizes, by name.
    pub(crate) files: BTreeMap<String, u64>,
}

fn path_of(partition: &str) -> String {
    format!("{FOLDER}/{}", join(partition, FILE_NAME))
}

/// Returns the time before which every commit is reflected in the inventories, or `None` if there are none.
pub(crate) async fn read_time(storage: &Storage) -> Result<Option<InstantTime>> {
    Ok(storage.get_if_present(TIME_PATH).await?.and_then(|text| str::from_utf8(&text).ok()?.parse().ok()))
}

/// Lists the partitions that have an inventory.
pub(crate) async fn partitions(storage: &Storage) -> Result<BTreeSet<String>> {
    let objects = storage.list_all(FOLDER).await?;
    let folders =
        objects.iter().filter_map(|object| storage.relative(&object.location)[FOLDER.len()..].strip_suffix(FILE_NAME));
    Ok(folders.map(|folder| folder.trim_matches('/').to_owned()).collect())
}

/// Returns those of the partitions' inventories that are there and can be read.
pub(crate) async fn read(storage: &Storage, partitions: &BTreeSet<String>) -> Result<Vec<(String, Inventory)>> {
    let reads: Vec<_> = partitions.iter().map(|partition| read_one(storage, partition)).collect();
    let found: Vec<_> = stream::iter(reads).buffered(CONCURRENT_REQUESTS).try_collect().await?;
    Ok(partitions.iter().zip(found).filter_map(|(path, stored)| Some((path.clone(), stored.inventory?))).collect())
}

/// What the store has of one partition's inventory.
struct Stored {
    /// It is `None` if the file is missing or cannot be read.
    inventory: Option<Inventory>,
    /// The condition under which the file may be replaced.
    condition: PutMode,
}

async fn read_one(storage: &Storage, partition: &str) -> Result<Stored> {
    Ok(match storage.get_versioned(&path_of(partition)).await? {
        Some(Versioned { bytes, version }) => {
            Stored { inventory: serde_json::from_slice(&bytes).ok(), condition: PutMode::Update(version) }
        }
        None => Stored { inventory: None, condition: PutMode::Create },
    })
}

/// Stores the inventories of the partitions that have `changed`, and then the time before which all are complete.
pub(crate) async fn write(storage: &Storage, changed: Vec<(&str, &Partition)>, before: InstantTime) -> Result<()> {
    let writes: Vec<_> = changed.into_iter().map(|(path, files)| write_one(storage, path, files, before)).collect();
    stream::iter(writes).buffered(CONCURRENT_REQUESTS).try_collect::<()>().await?;
    if read_time(storage).await? < Some(before) {
        storage.put(TIME_PATH, before.to_string()).await?;
    }
    Ok(())
}

/// Stores one partition's inventory, unless it is current. The write is conditional, so that a keeper that stood still
/// cannot put an earlier inventory over a later one.
async fn write_one(storage: &Storage, path: &str, partition: &Partition, complete_before: InstantTime) -> Result<()> {
    let files = partition.live_files().map(|file| (file.name.to_string(), file.size)).collect();
    let inventory = Inventory { complete_before, files };
    loop {
        let Stored { inventory: stored, condition } = read_one(storage, path).await?;
        let is_current = match stored {
            Some(stored) => stored.files == inventory.files || stored.complete_before > complete_before,
            None => inventory.files.is_empty(),
        };
        if is_current {
            return Ok(());
        }
        let json = serde_json::to_vec(&inventory).map_err(Error::encoding)?;
        if storage.put_if(&path_of(path), json, condition).await?.is_some() {
            return Ok(());
        }
    }
}

/// Notes for good that the write at `time` never committed, and which files it meant to store. Once the timeline's
/// start has passed that time, nothing else tells such a file from a committed one.
pub async fn note_abandoned(storage: &Storage, time: InstantTime, paths: &[String]) -> Result<()> {
    Ok(storage.put_if_absent(&format!("{ABANDONED_FOLDER}/{time}"), paths.join("\n")).await?)
}

/// Returns the files that the write at `time` meant to store, if it was abandoned.
pub async fn abandoned_files(storage: &Storage, time: InstantTime) -> Result<Vec<String>> {
    let text = storage.get_if_present(&format!("{ABANDONED_FOLDER}/{time}")).await?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&text).lines().map(str::to_owned).collect())
}

/// Returns the times of all the writes that are noted as abandoned.
pub(crate) async fn abandoned_writes(storage: &Storage) -> Result<BTreeSet<InstantTime>> {
    times_in(storage, ABANDONED_FOLDER).await
}

/// Returns what a person has given up: the paths of missing files, and the names of missing commits.
pub async fn written_off(storage: &Storage) -> Result<BTreeSet<String>> {
    let json = storage.get_if_present(WRITTEN_OFF_PATH).await?;
    Ok(json.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
}

/// Lets writers and services go on without these missing files.
pub async fn write_off(storage: &Storage, paths: impl IntoIterator<Item = String>) -> Result<()> {
    let mut all = written_off(storage).await?;
    all.extend(paths);
    Ok(storage.put(WRITTEN_OFF_PATH, serde_json::to_vec(&all).map_err(Error::encoding)?).await?)
}
