//! What an unfinished write leaves for whoever must roll it back: a heartbeat, and markers that name its files.

use tributary_storage::Storage;

use crate::Result;
use crate::timeline::InstantTime;

const HEARTBEAT_FOLDER: &str = ".hoodie/.heartbeat";
const MARKER_FOLDER: &str = ".hoodie/.temp";

/// Returns the path of the file that the write at `time` touches while it is alive.
pub fn heartbeat_path(time: InstantTime) -> String {
    format!("{HEARTBEAT_FOLDER}/{time}")
}

/// Lists the times of the writes that have a heartbeat, ours and other engines'.
pub async fn heartbeats(storage: &Storage) -> Result<Vec<InstantTime>> {
    times_in(storage, HEARTBEAT_FOLDER).await
}

/// Lists a folder whose files are named for instants.
pub(crate) async fn times_in<C: FromIterator<InstantTime>>(storage: &Storage, folder: &str) -> Result<C> {
    let objects = storage.list_folder(folder).await?.objects;
    Ok(objects.iter().filter_map(|object| object.location.filename()?.parse().ok()).collect())
}

/// Returns the folder that holds the write's markers, and anything else that must last as long as they do.
pub fn folder(time: InstantTime) -> String {
    format!("{MARKER_FOLDER}/{time}")
}

/// A data file that is about to be written.
#[derive(Clone, Debug)]
pub struct Marker {
    /// The file's path within the table.
    pub path: String,
    /// It is true if the file replaces a base file.
    pub merges: bool,
}

/// Returns the folder for a write's own intermediate files.
pub fn scratch_folder(time: InstantTime) -> String {
    format!("{}/scratch", folder(time))
}

/// Records files in Hudi's batched form, which costs two requests however many there are. `part` counts from 0.
pub async fn write(storage: &Storage, time: InstantTime, part: usize, markers: &[Marker]) -> Result<()> {
    let line = |marker: &Marker| format!("{}.marker.{}\n", marker.path, if marker.merges { "MERGE" } else { "CREATE" });
    let kind = format!("{}/MARKERS.type", folder(time));
    let names = format!("{}/MARKERS{part}", folder(time));
    futures::try_join!(
        storage.put(&kind, "TIMELINE_SERVER_BASED"),
        storage.put(&names, markers.iter().map(line).collect::<String>()),
    )?;
    Ok(())
}

/// Returns the paths of the files that the write at `time` may have made, intermediate ones included.
pub async fn marked_files(storage: &Storage, time: InstantTime) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for object in storage.list_all(&folder(time)).await? {
        let path = storage.relative(&object.location);
        if path.starts_with(&scratch_folder(time)) {
            files.push(path.to_owned());
        } else if path.starts_with(&format!("{}/MARKERS", folder(time))) {
            let bytes = storage.get_if_present(path).await?.unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            files.extend(text.lines().filter_map(|line| Some(line.rsplit_once(".marker.")?.0.to_owned())));
        }
    }
    Ok(files)
}

/// Returns whether the write at `time`, ours or another engine's, has a heartbeat or markers.
pub async fn has_traces(storage: &Storage, time: InstantTime) -> Result<bool> {
    Ok(storage.head_if_present(&heartbeat_path(time)).await?.is_some()
        || !storage.list_all(&folder(time)).await?.is_empty())
}

/// Removes a write's markers, and last its heartbeat, by which leftovers are found.
pub async fn clear(storage: &Storage, time: InstantTime) -> Result<()> {
    let objects = storage.list_all(&folder(time)).await?;
    storage.delete(objects.iter().map(|object| storage.relative(&object.location))).await?;
    Ok(storage.delete([heartbeat_path(time)]).await?)
}
